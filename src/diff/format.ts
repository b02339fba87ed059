import { diffArrays } from "diff";
import { isMap, type Json } from "../manifest/json.js";
import { printJson } from "../manifest/json-text.js";
import type { KubeObject } from "../manifest/object.js";
import { formatPath, type Path } from "../manifest/path.js";
import { schemaOf } from "../manifest/schema/schema.js";
import { count, truncate } from "../util/text.js";
import { hasChildren, inline } from "../manifest/yaml/write.js";
import { compare, type FieldChange } from "./compare.js";
import { maskChange, type Mask } from "./mask.js";

export interface FormatOptions {
  /** Hides more than the data of Secrets, which is always hidden. */
  mask?: Mask;
  /** Lines past this many are counted instead of shown, and long values are cut. */
  maxLines?: number;
  /**
   * Set when someone else wrote the old values, from secrets that the mask may not know. Old arguments, environment
   * values, annotations, data and fields of custom kinds are then hidden.
   */
  isAdoption?: boolean;
}

export interface ObjectDiff {
  /** With real values, Secret data included. */
  changes: FieldChange[];
  /** Each starts with `+`, `-` or `~` and names its path. The last may count what is not shown. */
  lines: string[];
}

const LONGEST_VALUE = 300;
const MOST_EDITS = 2000;

export function diffObjects(before: KubeObject, after: KubeObject, options: FormatOptions = {}): ObjectDiff {
  const changes = compare(before, after, schemaOf(after));
  return { changes, lines: formatChanges(changes, before, options) };
}

/** `object` is what the changes are made to. */
export function formatChanges(changes: readonly FieldChange[], object: KubeObject, options: FormatOptions): string[] {
  if (changes.length === 0) return [];
  const rows = changes.flatMap((change) => rowsOf(maskChange(change, object, options.mask, options.isAdoption)));
  const { maxLines = Infinity } = options;
  const cut = (text: string): string => (maxLines === Infinity ? text : truncate(text, LONGEST_VALUE));
  // A key or the name of an element may be a secret too.
  const place = (path: Path): string => options.mask?.redact(formatPath(path)) ?? formatPath(path);
  const lines = rows.slice(0, maxLines).map(({ sign, path, text }) => `${sign} ${place(path)}: ${cut(text)}`);
  const touched = changes.flatMap((change) => (change.reordered ? [] : rowsOf(change, false)));
  const unchanged = leafCount(object) - touched.filter(({ sign }) => sign === "-").length;
  const folded = [
    ...(rows.length > lines.length ? [count(rows.length - lines.length, "more changed line")] : []),
    ...(unchanged > 0 ? [`${count(unchanged, "field")} unchanged`] : []),
  ];
  return folded.length > 0 ? [...lines, `  (${folded.join(", ")})`] : lines;
}

interface Row {
  sign: "+" | "-" | "~";
  path: Path;
  text: string;
}

function rowsOf({ path, before, after, reordered }: FieldChange, byLine = true): Row[] {
  if (reordered) return [{ sign: "~", path, text: `order ${printJson(before)} becomes ${printJson(after)}` }];
  if (Array.isArray(before) && Array.isArray(after)) {
    return editsOf(before, after).flatMap(({ sign, index, item }) => leafRows(sign, [...path, index], item));
  }
  if (byLine && typeof before === "string" && typeof after === "string" && `${before}${after}`.includes("\n")) {
    const edits = editsOf(before.split("\n"), after.split("\n"));
    const rows = edits.map(({ sign, index, item }) => ({ sign, path, text: `(line ${index + 1}) ${inline(item)}` }));
    if (rows.length > 0) return rows;
  }
  return [...leafRows("-", path, before), ...leafRows("+", path, after)];
}

function editsOf(before: Json[], after: Json[]): { sign: "+" | "-"; index: number; item: Json }[] {
  const texts = (list: Json[]): string[] => list.map((item) => printJson(item));
  const runs = diffArrays(texts(before), texts(after), { maxEditLength: MOST_EDITS }) ?? [
    { removed: true, added: false, count: before.length },
    { removed: false, added: true, count: after.length },
  ];
  const position = { "-": 0, "+": 0 };
  return runs.flatMap((run) => {
    const sign = run.added ? "+" : "-";
    const start = position[sign];
    if (!run.added) position["-"] += run.count;
    if (!run.removed) position["+"] += run.count;
    const items = run.added || run.removed ? (run.added ? after : before).slice(start, start + run.count) : [];
    return items.map((item, offset) => ({ sign, index: start + offset, item }) as const);
  });
}

function leafRows(sign: Row["sign"], path: Path, value: Json | undefined): Row[] {
  if (value === undefined) return [];
  if (!hasChildren(value)) return [{ sign, path, text: inline(value) }];
  const children = isMap(value) ? Object.entries(value) : [...value.entries()];
  return children.flatMap(([key, child]) => leafRows(sign, [...path, key], child));
}

function leafCount(value: Json): number {
  return hasChildren(value) ? Object.values(value).reduce<number>((sum, child) => sum + leafCount(child), 0) : 1;
}
