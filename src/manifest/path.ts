import { InputError, LimitError } from "../util/errors.js";
import { asList, asText, copyOf, isMap, own, withKey, without, type Json } from "./json.js";
import { printJson } from "./json-text.js";
import { spend } from "../util/work.js";
import { MAX_DEPTH, MAX_WILDCARD_PLACES, tooDeep } from "./limits.js";

/** Picks the list element whose fields have these values, compared as text. */
export type ElementMatch = Readonly<Record<string, string>>;
export type Segment = string | number | ElementMatch;
export type Path = readonly Segment[];
/** A path with positions only. */
export type IndexPath = readonly (string | number)[];

/** `[*]`, which every element fits. `expandPath` turns it into one path for each. */
const EVERY_ELEMENT: ElementMatch = Object.freeze({});

const QUOTED = String.raw`"(?:[^"\\]|\\.)*"|'[^']*'`;
const BRACKET = new RegExp(String.raw`\[((?:${QUOTED}|[^\]"'])*)\]`, "y");
const FIELD_MATCH = new RegExp(String.raw`([^=,]+)=(${QUOTED}|[^,]*)(?:,|$)`, "gy");
const WHOLLY_QUOTED = new RegExp(`^(?:${QUOTED})$`);
const KEY = /[^.[\]]+/y;

/** Reads `spec.containers[name=manager].args[0]` and `metadata.labels["example.com/a"]`. */
export function parsePath(text: string): Path {
  const path: Segment[] = [];
  let at = 0;
  do {
    const bracketed = text[at] === "[";
    const dotted = !bracketed && at > 0;
    if (dotted && text[at] !== ".") throw new InputError(`path ${text}: expected "." or "[" at position ${at + 1}`);
    const pattern = bracketed ? BRACKET : KEY;
    pattern.lastIndex = dotted ? at + 1 : at;
    const match = pattern.exec(text);
    if (!match) throw new InputError(`path ${text}: ${bracketed ? 'a "[" is not closed' : "a segment is empty"}`);
    at = pattern.lastIndex;
    if (path.length === MAX_DEPTH) throw tooDeep();
    path.push(bracketed ? parseBracket(match[1] ?? "", text) : match[0]);
  } while (at < text.length);
  return path;
}

function parseBracket(content: string, text: string): Segment {
  if (content === "*") return EVERY_ELEMENT;
  if (/^\d+$/.test(content)) return Number(content);
  if (WHOLLY_QUOTED.test(content)) return unquote(content);
  const fields = [...content.matchAll(FIELD_MATCH)];
  if (content === "" || fields.map(([whole]) => whole).join("") !== content) {
    throw new InputError(`path ${text}: [${content}] is not an index from 0, a ["quoted key"], [field=value] or [*]`);
  }
  return Object.fromEntries(fields.map(([, field = "", value = ""]) => [field.trim(), unquote(value.trim())]));
}

function unquote(text: string): string {
  if (!WHOLLY_QUOTED.test(text)) return text;
  return text.startsWith("'") ? text.slice(1, -1) : text.slice(1, -1).replace(/\\(.)/g, "$1");
}

export function formatPath(path: Path): string {
  spend(5 * path.length);
  const parts = path.map((segment, index) => {
    if (typeof segment === "number") return `[${segment}]`;
    if (typeof segment === "string") {
      return /^[\w$/-]+$/.test(segment) ? `${index > 0 ? "." : ""}${segment}` : `[${JSON.stringify(segment)}]`;
    }
    if (segment === EVERY_ELEMENT) return "[*]";
    const quoted = (value: string): string => (/^[\w./:-]+$/.test(value) ? value : JSON.stringify(value));
    return `[${Object.entries(segment)
      .map(([field, value]) => `${field}=${quoted(value)}`)
      .join(",")}]`;
  });
  return parts.join("");
}

export function scalarText(value: Json): string {
  return typeof value === "string" ? value : printJson(value);
}

function elementMatches(element: Json, fields: readonly [string, string][]): boolean {
  spend(2 * fields.length);
  return fields.every(([field, wanted]) => {
    const value = isMap(element) ? own(element, field) : undefined;
    return value !== undefined && scalarText(value) === wanted;
  });
}

/** The position that a segment names in a list, or -1. */
export function indexIn(list: readonly Json[], segment: Exclude<Segment, string>): number {
  if (typeof segment === "number") return segment;
  const fields = Object.entries(segment);
  return list.findIndex((element) => elementMatches(element, fields));
}

export function childOf(parent: Json | undefined, segment: Segment): Json | undefined {
  spend(1);
  if (typeof segment === "string") return isMap(parent) ? own(parent, segment) : undefined;
  return Array.isArray(parent) ? parent[indexIn(parent, segment)] : undefined;
}

export function getAt(root: Json | undefined, path: Path): Json | undefined {
  return path.reduce(childOf, root);
}

/**
 * The paths that one with `[*]` stands for in `root`. An element is picked by its name where that is unique, so that
 * the path also fits a copy of the list that has another order.
 */
export function expandPath(root: Json | undefined, path: Path): Path[] {
  const paths: Path[] = [];
  // Lists share their elements, so a small object can hold billions of places. Those on the way count too.
  let places = 0;
  function expand(value: Json | undefined, done: Path): void {
    spend(5 + path.length);
    const at = path.indexOf(EVERY_ELEMENT, done.length);
    if (at === -1) return void paths.push([...done, ...path.slice(done.length)]);
    const head = path.slice(done.length, at);
    const list = asList(getAt(value, head));
    if ((places += list.length) > MAX_WILDCARD_PLACES)
      throw new LimitError(`[*] stands for more than the limit of ${MAX_WILDCARD_PLACES.toLocaleString("en")} places`);
    const names = list.map((element) => asText(childOf(element, "name")));
    const hasNames = !names.includes("") && new Set(names).size === names.length;
    list.forEach((element, index) =>
      expand(element, [...done, ...head, hasNames ? { name: names[index] ?? "" } : index]),
    );
  }
  expand(root, []);
  return paths;
}

/** The part of a path before its first `[*]`, or undefined if it has none. */
export function beforeWildcard(path: Path): Path | undefined {
  const at = path.indexOf(EVERY_ELEMENT);
  return at === -1 ? undefined : path.slice(0, at);
}

/** The same place by position, or undefined when nothing is there. */
export function toIndexPath(root: Json, path: Path): IndexPath | undefined {
  let value: Json | undefined = root;
  const resolved = path.map((segment) => {
    const parent = value;
    value = childOf(parent, segment);
    return typeof segment === "object" ? indexIn(Array.isArray(parent) ? parent : [], segment) : segment;
  });
  return value === undefined ? undefined : resolved;
}

export function startsWith(path: IndexPath, prefix: IndexPath): boolean {
  return prefix.every((segment, index) => path[index] === segment);
}

/**
 * A copy with the value at `path` replaced, or removed when `update` returns undefined. Everything off the path is
 * shared. Absent parent maps are created; a list element that is not there leaves the root as it is.
 */
export function updateAt<T extends Json>(
  root: T,
  path: Path,
  update: (value: Json | undefined) => Json | undefined,
): T {
  function descend(parent: Json | undefined, depth: number): Json | undefined {
    const segment = path[depth];
    if (segment === undefined) return update(parent);
    const before = childOf(parent, segment);
    if (typeof segment !== "string" && before === undefined) return parent;
    const after = descend(before, depth + 1);
    if (after === before) return parent;
    if (typeof segment === "string") {
      const map = isMap(parent) ? parent : {};
      return after === undefined ? without(map, segment) : withKey(map, segment, after);
    }
    const list = copyOf(parent as Json[]);
    list.splice(indexIn(list, segment), 1, ...(after === undefined ? [] : [after]));
    return list;
  }
  return descend(root, 0) as T;
}

export function setAt<T extends Json>(root: T, path: Path, value: Json | undefined): T {
  return updateAt(root, path, () => value);
}
