import { isMap, mapValues, type Json } from "../manifest/json.js";
import { printJson } from "../manifest/json-text.js";
import { shortHash } from "../util/hash.js";

const known = new WeakMap<object, string>();

/**
 * Hashes the top `levels` of a value part by part. Successive renders share the subtrees that no patch touched, so a
 * large CRD's schema is hashed once. Stored inventories hold the result, so the method must not change.
 */
export function hashOf(value: Json, levels = 2): string {
  if (isMap(value) && levels > 0) return shortHash(printJson(mapValues(value, (item) => hashOf(item, levels - 1))));
  if (typeof value !== "object" || value === null) return printJson(value);
  const hash = known.get(value) ?? shortHash(printJson(value));
  known.set(value, hash);
  return hash;
}
