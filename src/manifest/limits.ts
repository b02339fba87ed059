import { InputError } from "../util/errors.js";
import type { Json } from "./json.js";

const MIB = 1024 * 1024;
export const MAX_FILE_BYTES = 64 * MIB;
export const MAX_OBJECT_BYTES = 16 * MIB;
export const MAX_DEPTH = 256;
export const MAX_PATCH_ENTRIES = 1000;
export const MAX_OPERATIONS = 10_000;

export function fileTooLarge(when = ""): InputError {
  return new InputError(`larger than the limit of ${MAX_FILE_BYTES / MIB} MiB${when && ` ${when}`}`);
}

export function tooDeep(): InputError {
  return new InputError(`nested deeper than the limit of ${MAX_DEPTH} levels`);
}

export interface Extent {
  /** About the length of the value as compact JSON. */
  bytes: number;
  depth: number;
}

/** Values already measured. With it, a subtree shared a billion times over is walked once. */
export type Extents = WeakMap<object, Extent>;

const WORTH_REMEMBERING = 1024;

/** Throws on a value that nests too deeply, which includes one that contains itself. */
export function measure(value: Json, known: Extents = new WeakMap(), level = 0): Extent {
  if (typeof value !== "object" || value === null) return { bytes: scalarBytes(value), depth: 0 };
  const extent = known.get(value) ?? measureChildren(value, known, level);
  if (level + extent.depth > MAX_DEPTH) throw tooDeep();
  return extent;
}

function scalarBytes(value: Exclude<Json, object> | undefined): number {
  return typeof value === "string" ? value.length + 2 : String(value).length;
}

function measureChildren(value: Extract<Json, object>, known: Extents, level: number): Extent {
  if (level >= MAX_DEPTH) throw tooDeep();
  const extent = { bytes: 2, depth: 1 };
  if (Array.isArray(value)) for (const item of value) grow(extent, 1, item, known, level);
  else for (const key in value) grow(extent, key.length + 4, value[key], known, level);
  if (extent.bytes > WORTH_REMEMBERING) known.set(value, extent);
  return extent;
}

function grow(extent: Extent, overhead: number, child: Json | undefined, known: Extents, level: number): void {
  if (typeof child !== "object" || child === null) {
    extent.bytes += overhead + scalarBytes(child);
    return;
  }
  const { bytes, depth } = measure(child, known, level + 1);
  extent.bytes += overhead + bytes;
  extent.depth = Math.max(extent.depth, depth + 1);
}

export function checkObjectSize(value: Json, known?: Extents): void {
  if (measure(value, known).bytes > MAX_OBJECT_BYTES) {
    throw new InputError(`the patched object is larger than the limit of ${MAX_OBJECT_BYTES / MIB} MiB`);
  }
}
