import { isMap, own, type Json } from "../../manifest/json.js";

/** Whether `actual` still has all that `wanted` has. It may have more, since an addition overrides nothing. */
export function holds(actual: Json | undefined, wanted: Json | undefined): boolean {
  if (actual === wanted) return true;
  if (isMap(wanted)) return isMap(actual) && Object.keys(wanted).every((key) => holds(own(actual, key), wanted[key]));
  if (!Array.isArray(wanted) || !Array.isArray(actual)) return false;
  return wanted.every(
    (item, i) =>
      actual[i] === item ||
      actual.includes(item) ||
      holds(actual[i], item) ||
      actual.some((other) => holds(other, item)),
  );
}
