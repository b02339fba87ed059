import { asList, keysOf, isMap, own, type Json } from "../../manifest/json.js";
import { spend } from "../../util/work.js";

/** Whether `actual` still has all that `wanted` has. It may have more, since an addition overrides nothing. */
export function holds(actual: Json | undefined, wanted: Json | undefined): boolean {
  spend(1);
  if (actual === wanted) return true;
  if (isMap(wanted)) return isMap(actual) && keysOf(wanted).every((key) => holds(own(actual, key), wanted[key]));
  if (!Array.isArray(wanted) || !Array.isArray(actual)) return false;
  spend(wanted.length);
  let present: Set<Json> | undefined;
  function isPresent(item: Json): boolean {
    if (!present) spend(4 * asList(actual).length);
    return (present ??= new Set(asList(actual))).has(item);
  }
  return wanted.every(
    (item, i) =>
      actual[i] === item || isPresent(item) || holds(actual[i], item) || actual.some((other) => holds(other, item)),
  );
}
