import { InputError, within } from "../../util/errors.js";
import { fileTooLarge, MAX_FILE_BYTES } from "../../manifest/limits.js";
import { parseManifests, type KubeObject } from "../../manifest/object.js";
import { decodeText } from "../../util/text.js";
import { readTextFile } from "../../source/store/local-repository.js";
import { expandFolders } from "./folders.js";

export interface TextFile {
  name: string;
  text: string;
}

const STDIN = "standard input";

/** The path `-` is standard input. */
export async function readFile(path: string): Promise<TextFile> {
  if (path !== "-") return { name: path, text: readTextFile(path) };
  if (process.stdin.readableEnded) throw new InputError(`${STDIN} can be read only once`);
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of process.stdin as AsyncIterable<Buffer>) {
    chunks.push(chunk);
    if ((size += chunk.length) > MAX_FILE_BYTES) throw new InputError(`${STDIN}: ${fileTooLarge().message}`);
  }
  return { name: STDIN, text: within(STDIN, () => decodeText(Buffer.concat(chunks))) };
}

/** Every document must be an object. For the files of a Git repository, where not all are, see manifest-files.ts. */
export async function readObjects(paths: readonly string[]): Promise<KubeObject[]> {
  const objects: KubeObject[][] = [];
  for (const { path } of expandFolders(paths)) {
    const { name, text } = await readFile(path);
    objects.push(within(name, () => parseManifests(text)));
  }
  return objects.flat();
}
