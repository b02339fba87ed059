import { fileURLToPath } from "node:url";

/** A file that ships in the package. This module is two folders below its root, in the source and in the bundle. */
export function packageFile(path: string): string {
  return fileURLToPath(new URL(`../../${path}`, import.meta.url));
}
