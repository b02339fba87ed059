import { equal, isMap, own, put, type Json, type JsonMap } from "../../manifest/json.js";
import { printJson } from "../../manifest/json-text.js";
import { fieldSchema, itemSchema, listKeys, type Schema } from "../../manifest/schema/schema.js";
import { mergesElements, orderMerged } from "../dialects/strategic-list.js";
import { DELETE_FROM, SET_ORDER } from "../dialects/strategic.js";

/** The smallest strategic merge patch between two maps. The caller verifies it by applying it. */
export function createStrategicPatch(original: JsonMap, edited: JsonMap, schema: Schema | undefined): JsonMap {
  const patch: JsonMap = {};
  for (const [key, after] of Object.entries(edited)) {
    const [before, field] = [own(original, key), fieldSchema(schema, key)];
    if (equal(before, after)) continue;
    if (isMap(before) && isMap(after) && field?.["x-kubernetes-patch-strategy"] !== "replace") {
      put(patch, key, createStrategicPatch(before, after, field));
    } else if (Array.isArray(before) && Array.isArray(after) && mergesElements(field)) {
      for (const [name, value] of listPatch(key, before, after, field)) put(patch, name, value);
    } else {
      put(patch, key, after);
    }
  }
  for (const key of Object.keys(original)) if (own(edited, key) === undefined) put(patch, key, null);
  return patch;
}

function listPatch(field: string, before: Json[], after: Json[], schema: Schema | undefined): [string, Json][] {
  const keys = listKeys(schema);
  const item = itemSchema(schema);
  const stub = (element: Json): Json =>
    isMap(element) ? Object.fromEntries(Object.entries(element).filter(([key]) => keys.includes(key))) : element;
  const idOf = (element: Json): string =>
    printJson(isMap(element) ? keys.map((key) => own(element, key) ?? fieldSchema(item, key)?.default) : element);
  const [old, current] = [before, after].map((list) => new Map(list.map((element) => [idOf(element), element])));
  if (old?.size !== before.length || current?.size !== after.length)
    return [[field, [...after, { $patch: "replace" }]]];

  const removed = before.filter((element) => !current.has(idOf(element)));
  const changed = after.filter((element) => !equal(old.get(idOf(element)), element));
  const edits = changed.map((element) => {
    const earlier = old.get(idOf(element));
    return isMap(earlier) && isMap(element)
      ? { ...(stub(element) as JsonMap), ...createStrategicPatch(earlier, element, item) }
      : element;
  });
  const deletions =
    keys.length > 0 ? removed.map((element) => ({ ...(stub(element) as JsonMap), $patch: "delete" })) : [];
  // Scalars are deleted after the merge, so they still take part in its ordering.
  const present = before.filter((element) => keys.length === 0 || current.has(idOf(element))).map(idOf);
  const merged = orderMerged([...new Set([...present, ...current.keys()])], (id) => id, changed.map(idOf), present);
  const inOrder = equal(
    merged.filter((id) => current.has(id)),
    [...current.keys()],
  );
  const parts: [string, Json[]][] = [
    [SET_ORDER + field, inOrder ? [] : after.map(stub)],
    [DELETE_FROM + field, keys.length > 0 ? [] : removed],
    [field, [...deletions, ...edits]],
  ];
  return parts.filter(([, list]) => list.length > 0);
}
