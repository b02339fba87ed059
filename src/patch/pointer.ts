import { InputError } from "../util/errors.js";
import { isMap, own, type Json } from "../manifest/json.js";
import { parsePath, type IndexPath, type Path } from "../manifest/path.js";
import { spend } from "../util/work.js";
import { MAX_DEPTH, tooDeep } from "../manifest/limits.js";

const INDEX = /^(?:0|-?[1-9]\d*)$/;

/** The reference tokens of an RFC 6901 pointer. */
export function parsePointer(pointer: string): string[] {
  if (pointer !== "" && !pointer.startsWith("/")) {
    throw new InputError(`${JSON.stringify(pointer)} must start with "/", as in /spec/replicas`);
  }
  if (/~(?![01])/.test(pointer)) throw new InputError(`${pointer}: write "~" as ~0 and a "/" inside a key as ~1`);
  const tokens = pointer.split("/").slice(1);
  if (tokens.length > MAX_DEPTH) throw tooDeep();
  return tokens.map((token) => token.replaceAll("~1", "/").replaceAll("~0", "~"));
}

export function formatPointer(path: IndexPath): string {
  spend(5 * path.length);
  return path.map((token) => `/${String(token).replaceAll("~", "~0").replaceAll("/", "~1")}`).join("");
}

export function listIndex(token: string): number | undefined {
  return INDEX.test(token) ? Number(token) : undefined;
}

/** The position that a token names in a list of this length. A negative index counts from the end, as in kubectl. */
export function positionOfToken(token: string, length: number): number | undefined {
  const index = listIndex(token) ?? length;
  const position = index < 0 ? length + index : index;
  return position >= 0 && position < length ? position : undefined;
}

export function childAtToken(parent: Json | undefined, token: string): Json | undefined {
  spend(2);
  if (Array.isArray(parent)) return parent[positionOfToken(token, parent.length) ?? -1];
  return isMap(parent) ? own(parent, token) : undefined;
}

/** Turns tokens into a path. The token `0` is an index where `root` has a list, and a key where it has a map. */
export function pathOfTokens(root: Json, tokens: readonly string[]): IndexPath {
  let value: Json | undefined = root;
  return tokens.map((token) => {
    const segment = Array.isArray(value) ? (positionOfToken(token, value.length) ?? listIndex(token) ?? token) : token;
    value = childAtToken(value, token);
    return segment;
  });
}

/** Reads a pointer such as /spec/replicas, or a path such as spec.replicas. A pointer's meaning depends on the object. */
export function pathReader(text: string): (root: Json) => Path {
  if (text.startsWith("/")) {
    const tokens = parsePointer(text);
    return (root) => pathOfTokens(root, tokens);
  }
  const path = parsePath(text);
  return () => path;
}
