import { lstatSync, statSync } from "node:fs";
import { join } from "node:path";
import { listFolder } from "../../source/store/local-repository.js";

export interface FoundPath {
  path: string;
  /** False for a file that was only found in a folder. */
  isNamed: boolean;
}

/** A folder stands for the YAML and JSON files in it, as in kubectl. */
export function expandFolders(paths: readonly string[], recursive = false): FoundPath[] {
  return paths.flatMap((path): FoundPath[] =>
    path !== "-" && isFolder(path)
      ? filesIn(path, recursive).map((found) => ({ path: found, isNamed: false }))
      : [{ path, isNamed: true }],
  );
}

function isFolder(path: string): boolean {
  return statSync(path, { throwIfNoEntry: false })?.isDirectory() ?? false;
}

function filesIn(folder: string, recursive: boolean): string[] {
  const names = listFolder(folder);
  // A chart's templates are not YAML until Helm has rendered them.
  const passedOver = ["node_modules", ...(names.includes("Chart.yaml") ? ["templates"] : [])];
  return names.flatMap((name) => {
    const path = join(folder, name);
    if (!isFolder(path)) return /\.(?:ya?ml|json)$/.test(name) ? [path] : [];
    // A link to a folder is not followed, since it may lead in a circle.
    const isEntered = recursive && !name.startsWith(".") && !passedOver.includes(name) && lstatSync(path).isDirectory();
    return isEntered ? filesIn(path, recursive) : [];
  });
}
