import { statSync } from "node:fs";
import { join } from "node:path";
import { InputError, within } from "../util/errors.js";
import { fileTooLarge, MAX_FILE_BYTES } from "../manifest/limits.js";
import { parseManifests, type KubeObject } from "../manifest/object.js";
import { decodeText } from "../util/text.js";
import { listFolder, readTextFile } from "../source/store/local-repository.js";

export interface TextFile {
  name: string;
  text: string;
}

const STDIN = "standard input";
let hasReadStdin = false;

export async function readFile(path: string): Promise<TextFile> {
  if (path !== "-") return { name: path, text: readTextFile(path) };
  if (hasReadStdin) throw new InputError(`${STDIN} can be read only once`);
  hasReadStdin = true;
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of process.stdin as AsyncIterable<Buffer>) {
    chunks.push(chunk);
    if ((size += chunk.length) > MAX_FILE_BYTES) throw new InputError(`${STDIN}: ${fileTooLarge().message}`);
  }
  return { name: STDIN, text: within(STDIN, () => decodeText(Buffer.concat(chunks))) };
}

/** A folder stands for the YAML and JSON files in it, as in kubectl. */
export function expandFolders(paths: readonly string[]): string[] {
  return paths.flatMap((path) => {
    if (path === "-" || !statSync(path, { throwIfNoEntry: false })?.isDirectory()) return [path];
    return listFolder(path)
      .filter((name) => /\.(?:ya?ml|json)$/.test(name))
      .map((name) => join(path, name));
  });
}

export async function readObjects(paths: readonly string[]): Promise<KubeObject[]> {
  const files = await Promise.all(expandFolders(paths).map(readFile));
  return files.flatMap(({ name, text }) => within(name, () => parseManifests(text)));
}
