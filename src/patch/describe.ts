import { asText, isMap, typeName, type Json } from "../manifest/json.js";
import { count, listSome } from "../util/text.js";

/** Describes a value, for the message about a path that does not exist. It names keys but no values, which may be secret. */
export function describeContents(value: Json | undefined): string {
  if (isMap(value)) {
    const keys = Object.keys(value);
    return keys.length === 0 ? "is an empty map" : `has the keys ${listSome(keys, 16)}`;
  }
  if (!Array.isArray(value)) return `is ${typeName(value)}`;
  const names = value.map((item, index) => (isMap(item) && asText(item.name) ? `${index}: ${asText(item.name)}` : ""));
  const named = value.length > 0 && names.every(Boolean) ? ` (${listSome(names)})` : "";
  return `is a list of ${count(value.length, "element")}${named}`;
}
