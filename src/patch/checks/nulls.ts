import { LAST_APPLIED } from "../../diff/mask.js";
import { asList, equal, isMap, mapValues, without, type Json } from "../../manifest/json.js";
import { parseJson } from "../../manifest/json-text.js";
import { measure } from "../../manifest/limits.js";
import { formatPath, getAt, type IndexPath } from "../../manifest/path.js";
import { listSome } from "../../util/text.js";
import { warning, type Diagnostic } from "../diagnostic.js";
import type { Entry } from "../entry.js";
import { patchOrigin } from "../origin.js";

// The CRD keeps a null in a structured patch, but client-side `kubectl apply` strips it before it gets there.

const REMEDY = 'write the patch as a string, after "patch: |"';

function nullsIn(value: Json, path: IndexPath): IndexPath[] {
  if (value === null) return [path];
  if (Array.isArray(value)) return value.flatMap((item, index) => nullsIn(item, [...path, index]));
  return isMap(value) ? Object.entries(value).flatMap(([key, item]) => nullsIn(item, [...path, key])) : [];
}

/** Those that remove something. An entry's own field or a target's means the same when it is absent. */
function meaningfulNulls(entry: Json | undefined): IndexPath[] {
  return isMap(entry) ? nullsIn(without(entry, "target"), []).filter((path) => path.length > 1) : [];
}

function withoutNulls(value: Json): Json {
  if (Array.isArray(value)) return value.map(withoutNulls);
  if (!isMap(value)) return value;
  return mapValues(Object.fromEntries(Object.entries(value).filter(([, item]) => item !== null)), withoutNulls);
}

export function checkFragileNull(entry: Entry): Diagnostic[] {
  if (entry.place.list !== "patches" || meaningfulNulls(entry.raw).length === 0) return [];
  const detail = `holds a null, which client-side kubectl apply drops; ${REMEDY}`;
  return [{ ...warning("fragile-null", patchOrigin(entry), detail), severity: "note" }];
}

/** The `patches` of the file that kubectl last applied, which it records with their nulls. */
function writtenPatches(annotations: Readonly<Record<string, string>>): Json[] {
  try {
    const applied = parseJson(annotations[LAST_APPLIED] ?? "{}");
    measure(applied);
    return asList(getAt(applied, ["spec", "patches"]));
  } catch {
    // Anyone may write anything into an annotation.
    return [];
  }
}

/** Entries that are as the applied file has them, except for its nulls. `annotations` are the Provider's. */
export function droppedNullWarnings(entries: readonly Entry[], annotations: Record<string, string> = {}): Diagnostic[] {
  const written = writtenPatches(annotations);
  return entries.flatMap((entry): Diagnostic[] => {
    const original = entry.place.list === "patches" && !entry.place.policy ? written[entry.place.index] : undefined;
    const lost = meaningfulNulls(original).filter((path) => getAt(entry.raw, path) === undefined);
    if (lost.length === 0 || !equal(withoutNulls(original ?? null), withoutNulls(entry.raw))) return [];
    const detail = `${entry.title}: client-side kubectl apply dropped the null at ${listSome(lost.map(formatPath), 3)}, so nothing is removed there; ${REMEDY}, or apply with --server-side`;
    return [{ ...warning("fragile-null", patchOrigin(entry), detail), form: "sentence" }];
  });
}
