import { InputError, LimitError } from "../util/errors.js";
import type { Json } from "./json.js";
import { spend } from "../util/work.js";

const MIB = 1024 * 1024;
export const MAX_FILE_BYTES = 64 * MIB;
export const MAX_OBJECT_BYTES = 16 * MIB;
export const MAX_DEPTH = 256;
export const MAX_PATCH_ENTRIES = 1000;
export const MAX_OPERATIONS = 10_000;
/** How many places one path with `[*]` may stand for in one object. */
export const MAX_WILDCARD_PLACES = 10_000;
/** Of one regular expression, and of those in the targets of all patches together, as `patternSize` measures it. */
export const MAX_PATTERN_SIZE = 10_000;
export const MAX_PATTERNS_SIZE = 100_000;

/** How large a release may be, together with its additional manifests. */
export interface Limits {
  /** After decompression, variable substitution and alias expansion. */
  bytes: number;
  /** Map entries and list elements. Parsed, each takes far more memory than its text. */
  values: number;
  /** The same two for each YAML document. Parsing one takes many times its size for a moment. */
  documentBytes: number;
  documentValues: number;
  /** In the render. The server records a manager for each of them, which it does not do inside a CRD's schema. */
  valuesOutsideCrds: number;
  objects: number;
  /** Of `${` and `$$`. */
  variableUses: number;
  /** In all of a Provider's patches. */
  patchValues: number;
  /** The same, counting a patch once for each object that it is applied to. Each result is kept, for `explain`. */
  appliedPatchValues: number;
  /** In the maps and lists that those results do not share with the object before them. */
  copiedValues: number;
  /** The steps that `spend` counts: between two pauses of a render, and in all of it. */
  stretchSteps: number;
  steps: number;
}

export const COMMAND_LIMITS: Limits = {
  bytes: MAX_FILE_BYTES,
  values: Infinity,
  documentBytes: MAX_FILE_BYTES,
  documentValues: Infinity,
  valuesOutsideCrds: Infinity,
  objects: Infinity,
  variableUses: Infinity,
  patchValues: Infinity,
  appliedPatchValues: Infinity,
  copiedValues: Infinity,
  stretchSteps: Infinity,
  steps: Infinity,
};

/** Low enough that one release cannot exhaust the memory that the operator is shipped with. */
export const OPERATOR_LIMITS: Limits = {
  bytes: 12 * MIB,
  values: 150_000,
  // The largest real document, a CRD of the Azure provider v1.17, has 2.5 MiB and 52,000 values.
  documentBytes: 4 * MIB,
  documentValues: 75_000,
  valuesOutsideCrds: 50_000,
  objects: 2000,
  variableUses: 10_000,
  patchValues: 200_000,
  appliedPatchValues: 1_000_000,
  copiedValues: 1_500_000,
  // About a third of a second, and ten seconds.
  stretchSteps: 10_000_000,
  steps: 300_000_000,
};

/** How far a render may pass `bytes` and `values`: room for labels, owner references and ordinary patches. */
export const GROWTH = 1.25;

export function fileTooLarge(when = "", limit = MAX_FILE_BYTES): InputError {
  return new LimitError(`larger than the limit of ${limit / MIB} MiB${when && ` ${when}`}`);
}

export function tooMany(things: string, limit: number, when = ""): InputError {
  return new LimitError(`holds more than the limit of ${limit.toLocaleString("en")} ${things}${when && ` ${when}`}`);
}

/** How often `pattern` occurs in `text`. Counting stops once it is past `limit`. */
export function countUpTo(limit: number, pattern: RegExp, text: string): number {
  if (limit === Infinity) return 0;
  const matcher = new RegExp(pattern, "g");
  let count = 0;
  while (count <= limit && matcher.test(text)) count++;
  return count;
}

export function tooDeep(): InputError {
  return new InputError(`nested deeper than the limit of ${MAX_DEPTH} levels`);
}

export interface Extent {
  /** About the length of the value as compact JSON. */
  bytes: number;
  values: number;
  depth: number;
}

/** Values already measured. With it, a subtree shared a billion times over is walked once. */
export type Extents = WeakMap<object, Extent>;

const WORTH_REMEMBERING = 1024;

/** Throws on a value that nests too deeply, which includes one that contains itself. */
export function measure(value: Json, known: Extents = new WeakMap(), level = 0): Extent {
  if (typeof value !== "object" || value === null) return { bytes: scalarBytes(value), values: 0, depth: 0 };
  const extent = known.get(value) ?? measureChildren(value, known, level);
  if (level + extent.depth > MAX_DEPTH) throw tooDeep();
  return extent;
}

function scalarBytes(value: Exclude<Json, object> | undefined): number {
  return typeof value === "string" ? value.length + 2 : String(value).length;
}

function measureChildren(value: Extract<Json, object>, known: Extents, level: number): Extent {
  if (level >= MAX_DEPTH) throw tooDeep();
  const extent = { bytes: 2, values: 0, depth: 1 };
  if (Array.isArray(value)) for (const item of value) grow(extent, 1, item, known, level);
  else for (const key in value) grow(extent, key.length + 4, value[key], known, level);
  if (extent.bytes > WORTH_REMEMBERING) known.set(value, extent);
  return extent;
}

function grow(extent: Extent, overhead: number, child: Json | undefined, known: Extents, level: number): void {
  spend(3);
  extent.values++;
  if (typeof child !== "object" || child === null) {
    extent.bytes += overhead + scalarBytes(child);
    return;
  }
  const { bytes, values, depth } = measure(child, known, level + 1);
  extent.values += values;
  extent.bytes += overhead + bytes;
  extent.depth = Math.max(extent.depth, depth + 1);
}

export function checkObjectSize(value: Json, known?: Extents): void {
  if (measure(value, known).bytes > MAX_OBJECT_BYTES) {
    throw new InputError(`the patched object is larger than the limit of ${MAX_OBJECT_BYTES / MIB} MiB`);
  }
}
