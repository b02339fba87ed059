import { InputError } from "../../util/errors.js";
import { isMap, own, typeName, type Json, type JsonMap } from "../../manifest/json.js";
import { printJson } from "../../manifest/json-text.js";
import { formatPath, type Path } from "../../manifest/path.js";
import { fieldSchema, itemSchema, listKeys, type Schema } from "../../manifest/schema/schema.js";
import { matchFor } from "../../diff/compare.js";
import { spend } from "../../util/work.js";

interface ListMerge {
  original: Json[];
  patch: Json[];
  /** From `$setElementOrder`. */
  order: Json[] | undefined;
  schema: Schema | undefined;
  path: Path;
  /** Merges one patch element into its match, or into nothing. */
  mergeElement: (original: Json | undefined, patch: Json, path: Path) => Json;
}

export function patchError(path: Path, message: string): InputError {
  return new InputError(`${formatPath(path) || "the top level"}: ${message}`);
}

export function directiveOf(value: Json | undefined, path: Path): "replace" | "delete" | undefined {
  const directive = isMap(value) ? own(value, "$patch") : undefined;
  if (directive === undefined || directive === "replace" || directive === "delete") return directive;
  throw patchError(
    path,
    `unknown directive "$patch: ${printJson(directive).replaceAll('"', "")}"; use replace or delete`,
  );
}

export function mergesElements(schema: Schema | undefined): boolean {
  return schema?.["x-kubernetes-list-type"] === "set" || listKeys(schema).length > 0;
}

/** Merges a list whose elements have keys, or a set of scalars. */
export function mergeList({ original, patch, order, schema, path, mergeElement }: ListMerge): Json[] {
  spend(40 * (original.length + patch.length));
  const keys = listKeys(schema);
  const { idOf, idInPatch } = identities(original, schema, path);
  const edits = patch.filter((element) => !directiveOf(element, path));
  const deleted = new Set(patch.filter((element) => directiveOf(element, path) === "delete").map(idInPatch));
  const replaces = patch.some((element) => directiveOf(element, path) === "replace");
  const kept = replaces ? [] : original.filter((element) => !deleted.has(idOf(element)));

  const merged = keys.length > 0 ? [...kept] : [...new Map(kept.map((element) => [idOf(element), element])).values()];
  const positions = new Map(merged.map((element, index) => [idOf(element), index] as const).reverse());
  const editIds = edits.map((edit) => {
    const id = positions.has(idInPatch(edit)) ? idInPatch(edit) : idOf(edit);
    const index = positions.get(id) ?? merged.length;
    positions.set(id, index);
    merged[index] = mergeElement(merged[index], edit, [...path, isMap(edit) ? matchFor(edit, keys) : index]);
    return id;
  });

  const result = orderMerged(merged, idOf, editIds, kept.map(idOf));
  if (!order) return result;
  const orderIds = order.map(idInPatch);
  if (orderIds.length > 0 && !isSubsequence(edits.map(idInPatch), orderIds)) {
    throw patchError(path, "$setElementOrder must name every element of the patch's list, in the same order");
  }
  return orderMerged(result, idOf, orderIds, original.filter((element) => !deleted.has(idOf(element))).map(idOf));
}

interface Identities {
  idOf: (element: Json) => string;
  /** A patch may leave out a key that has a default, such as a port's protocol, and still mean the one that is there. */
  idInPatch: (element: Json) => string;
}

function identities(original: Json[], schema: Schema | undefined, path: Path): Identities {
  const keys = listKeys(schema);
  if (keys.length === 0) return { idOf: (element) => printJson(element), idInPatch: (element) => printJson(element) };
  const defaults = keys.map((key) => fieldSchema(itemSchema(schema), key)?.default);
  const valuesOf = (element: Json): (Json | undefined)[] =>
    keys.map((key, i) => (isMap(element) ? own(element, key) : undefined) ?? defaults[i]);
  // The ids are cached, because a merge asks for each one many times.
  const ids = new Map<Json, string>();
  function idOf(element: Json): string {
    const id = ids.get(element) ?? printJson(valuesOf(element));
    ids.set(element, id);
    return id;
  }
  const present = new Set(original.map(idOf));

  function idInPatch(element: Json): string {
    if (!isMap(element)) {
      throw patchError(
        path,
        `this list merges by ${keys.join(" and ")}, so each element must be a map, not ${typeName(element)}`,
      );
    }
    const absent = keys[valuesOf(element).indexOf(undefined)];
    if (absent !== undefined) throw patchError(path, `an element has no "${absent}", which this list merges by`);
    const given = keys.filter((key) => own(element, key) !== undefined);
    if (given.length === keys.length || present.has(idOf(element))) return idOf(element);
    spend(3 * original.length);
    const isMeant = (other: JsonMap): boolean => given.every((key) => own(other, key) === own(element, key));
    return idOf(original.filter(isMap).find(isMeant) ?? element);
  }

  return { idOf, idInPatch };
}

/**
 * kubectl's order for a merged list. Elements that `wanted` names follow that order. The others keep their original
 * order, and each goes before a named element only if it stood before that element in the original.
 */
export function orderMerged<T>(
  merged: readonly T[],
  idOf: (item: T) => string,
  wanted: string[],
  original: string[],
): T[] {
  const [wantedRank, originalRank] = [ranks(wanted), ranks(original)];
  const sorted = (items: T[], rank: Map<string, number>): T[] =>
    items.sort((a, b) => (rank.get(idOf(a)) ?? rank.size) - (rank.get(idOf(b)) ?? rank.size));
  const named = sorted(
    merged.filter((item) => wantedRank.has(idOf(item))),
    wantedRank,
  );
  const others = sorted(
    merged.filter((item) => !wantedRank.has(idOf(item))),
    originalRank,
  );
  const result: T[] = [];
  let next = 0;
  for (const item of named) {
    const position = originalRank.get(idOf(item)) ?? -1;
    while (next < others.length && (originalRank.get(idOf(others[next] as T)) ?? Infinity) < position) {
      result.push(others[next++] as T);
    }
    result.push(item);
  }
  return [...result, ...others.slice(next)];
}

function ranks(ids: readonly string[]): Map<string, number> {
  return new Map([...new Set(ids)].map((id, rank) => [id, rank]));
}

function isSubsequence(part: readonly string[], whole: readonly string[]): boolean {
  return whole.reduce((found, id) => (part[found] === id ? found + 1 : found), 0) === part.length;
}
