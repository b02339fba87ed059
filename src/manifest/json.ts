import { spend } from "../util/work.js";

/** A JSON value. Integers that a double cannot hold exactly are bigints. */
export type Json = null | boolean | number | bigint | string | Json[] | JsonMap;

export interface JsonMap {
  [key: string]: Json;
}

export function isMap(value: unknown): value is JsonMap {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Reads a key without falling through to the prototype: `constructor` is a legal label. */
export function own<T>(map: Readonly<Record<string, T>> | undefined, key: string): T | undefined {
  return map !== undefined && Object.hasOwn(map, key) ? map[key] : undefined;
}

/** Writes a key as data: `__proto__` is a legal ConfigMap key. */
export function put(map: JsonMap, key: string, value: Json): void {
  if (key !== "__proto__") map[key] = value;
  else Object.defineProperty(map, key, { value, enumerable: true, writable: true, configurable: true });
}

export function asMap(value: Json | undefined): JsonMap {
  return isMap(value) ? value : {};
}

export function asList(value: Json | undefined): Json[] {
  return Array.isArray(value) ? value : [];
}

export function asText(value: Json | undefined): string {
  return typeof value === "string" ? value : "";
}

export function mapsIn(value: Json | undefined): JsonMap[] {
  spend(asList(value).length);
  return asList(value).filter(isMap);
}

export function without(map: JsonMap, ...keys: string[]): JsonMap {
  const copy = copyOf(map);
  for (const key of keys) delete copy[key];
  return copy;
}

export function withKey(map: JsonMap, key: string, value: Json): JsonMap {
  const copy = copyOf(map);
  put(copy, key, value);
  return copy;
}

/** A shallow copy. Edits make theirs here, where the work is counted. */
export function copyOf<T extends JsonMap | Json[]>(container: T): T {
  const isList = Array.isArray(container);
  spend(isList ? container.length / 4 : keysOf(container).length * 5);
  return (isList ? [...container] : { ...container }) as T;
}

/** `Object.keys`, with the work counted. V8 has to sort the keys of a large map each time. */
export function keysOf(map: object): string[] {
  const keys = Object.keys(map);
  spend(keys.length * (keys.length > 100 ? 8 : 1));
  return keys;
}

export function mapValues<T, U>(
  map: Readonly<Record<string, T>>,
  convert: (value: T, key: string) => U,
): Record<string, U> {
  return Object.fromEntries(Object.entries(map).map(([key, value]) => [key, convert(value, key)]));
}

/** Key order does not count. Edits share untouched subtrees, so comparing two revisions costs only what differs. */
export function equal(a: Json | undefined, b: Json | undefined): boolean {
  spend(1);
  if (a === b) return true;
  if (Array.isArray(a)) return Array.isArray(b) && a.length === b.length && a.every((item, i) => equal(item, b[i]));
  if (!isMap(a) || !isMap(b)) return false;
  const keys = keysOf(a);
  return keys.length === keysOf(b).length && keys.every((key) => equal(a[key], own(b, key)));
}

/** A copy whose text is the same for all values that are `equal`. */
export function withSortedKeys(value: Json): Json {
  spend(10);
  if (Array.isArray(value)) return value.map(withSortedKeys);
  if (!isMap(value)) return value;
  const entries = Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1));
  return Object.fromEntries(entries.map(([key, item]) => [key, withSortedKeys(item)]));
}

/** Unlike structuredClone, this also separates subtrees that the value shares with itself. */
export function clone<T extends Json>(value: T): T {
  if (Array.isArray(value)) return value.map(clone) as T;
  return isMap(value) ? (mapValues(value, clone) as T) : value;
}

export function integer(value: bigint): number | bigint {
  return Number.isSafeInteger(Number(value)) ? Number(value) : value;
}

/** The type of a value, as a message names it. */
export function typeName(value: Json | undefined): string {
  if (value === undefined || value === null) return value === null ? "null" : "nothing";
  if (typeof value === "object") return Array.isArray(value) ? "a list" : "a map";
  return typeof value === "bigint" ? "a number" : `a ${typeof value}`;
}
