// Sets a Provider's version and digest in the text of its file, and leaves every other character as it is.
import { equal, type Json } from "../../manifest/json.js";
import type { KubeObject } from "../../manifest/object.js";
import { formatPath, getAt, setAt, type IndexPath } from "../../manifest/path.js";
import { locateValues, type Location } from "../../manifest/yaml/locate.js";
import { documentsOf, readDocuments, YamlError } from "../../manifest/yaml/read.js";
import { InputError } from "../../util/errors.js";

const VERSION = ["spec", "version"];
const FETCH_CONFIG = ["spec", "fetchConfig"];
const DIGEST = [...FETCH_CONFIG, "digest"];

export interface Values {
  version: string;
  digest?: string;
}

/** Edits the last object for which `isTarget` holds. It must have a `spec.version` already. */
export function withValues(text: string, isTarget: (object: KubeObject) => boolean, values: Values): string {
  const edited = withValue(text, isTarget, VERSION, values.version);
  return values.digest ? withValue(edited, isTarget, DIGEST, values.digest) : edited;
}

/** The paths to the objects of a document, which may be a List or an array. */
function objectPaths(value: Json | undefined, path: IndexPath = []): IndexPath[] {
  if (Array.isArray(value)) return value.flatMap((item, index) => objectPaths(item, [...path, index]));
  const items = getAt(value, ["items"]);
  return Array.isArray(items) ? objectPaths(items, [...path, "items"]) : [path];
}

function withValue(text: string, isTarget: (object: KubeObject) => boolean, field: string[], value: string): string {
  const documents = [...documentsOf(text)];
  const found = documents
    .flatMap((document) => objectPaths(document.value).map((root) => ({ document, root })))
    .findLast(({ document, root }) => isTarget(getAt(document.value, root) as KubeObject));
  if (!found) throw new Error("the object to edit is not in the text");
  const { document, root } = found;
  const path = [...root, ...field];
  if (getAt(document.value, path) === value) return text;

  const locations = locateValues(document);
  const at = (keys: string[]): Location | undefined =>
    locations.findLast((location) => equal([...location.path], [...root, ...keys]));
  const scalar = at(field)?.scalar;
  const edited = scalar
    ? text.slice(0, scalar.start) + value + text.slice(scalar.end)
    : field === DIGEST && withNewDigest(text, value, at, locations);
  // An alias, a merge key or a folded scalar can make an edit mean something else, so the result is read back.
  const expected = documents.map((one) => (one === document ? setAt(one.value, path, value) : one.value));
  if (edited && readsAs(edited, expected)) return edited;
  throw new InputError(
    `${formatPath(field)} is written in a form that cannot be edited alone; set it to ${value} by hand`,
  );
}

function readsAs(text: string, expected: Json[]): boolean {
  try {
    return equal(readDocuments(text), expected);
  } catch (error) {
    if (error instanceof YamlError) return false;
    throw error;
  }
}

/** Adds the key at the top of `fetchConfig` or, where there is none, adds that after `version`. */
function withNewDigest(
  text: string,
  digest: string,
  at: (keys: string[]) => Location | undefined,
  locations: readonly Location[],
): string | undefined {
  const fetchConfig = at(FETCH_CONFIG);
  const sibling = fetchConfig ? locations[locations.indexOf(fetchConfig) + 1] : at(VERSION);
  const parent = fetchConfig ?? at(["spec"]);
  if (!sibling || !parent) return undefined;
  const insert = (offset: number, added: string): string => text.slice(0, offset) + added + text.slice(offset);
  const lineEnd = (offset: number): number => offset + text.slice(offset).search(/\r?\n|$/);
  const indentOf = ({ offset }: Location): string =>
    /^ */.exec(text.slice(text.lastIndexOf("\n", offset) + 1))?.[0] ?? "";
  const newline = /\r?\n/.exec(text)?.[0] ?? "\n";
  const indent = indentOf(sibling);
  const afterVersion = sibling.scalar ? sibling.scalar.end + Number(sibling.scalar.style.endsWith("quoted")) : 0;

  // A key's offset is that of its text, inside any quotes.
  const opening = /^\w+["']?\s*:\s*\{/.exec(text.slice(parent.offset));
  if (!opening) {
    if (fetchConfig) return insert(lineEnd(parent.offset), `${newline}${indent}digest: ${digest}`);
    const step = indent.slice(indentOf(parent).length) || "  ";
    return insert(lineEnd(afterVersion), `${newline}${indent}fetchConfig:${newline}${indent}${step}digest: ${digest}`);
  }
  const quote = text[sibling.offset - 1] === '"' ? '"' : "";
  const entry = `${quote}digest${quote}: "${digest}"`;
  const gap = /\n[ \t]*["']?$/.exec(text.slice(parent.offset, sibling.offset))?.[0].replace(/^\n|["']$/g, "");
  const space = gap === undefined ? " " : newline + gap;
  return fetchConfig
    ? insert(parent.offset + opening[0].length, `${gap === undefined ? "" : space}${entry},`)
    : insert(afterVersion, `,${space}${quote}fetchConfig${quote}: {${entry}}`);
}
