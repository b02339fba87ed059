import { ProviderError } from "../api/errors.js";
import { asMap, asText, type JsonMap } from "../manifest/json.js";
import { nameOf, type KubeObject } from "../manifest/object.js";
import { scalarText } from "../manifest/path.js";

/** The keys of a Secret or ConfigMap, as text. */
export function dataOf(object: KubeObject): Map<string, string> {
  const [encoded, plain] =
    object.kind === "Secret" ? [object.data, object.stringData] : [object.binaryData, object.data];
  const entries = (map: JsonMap, read: (text: string) => string): [string, string][] =>
    Object.entries(map).map(([key, value]) => {
      if (typeof value === "string" || value === null) return [key, read(asText(value))];
      const message = `${scalarText(object.kind ?? "")} ${nameOf(object)}: the value of ${key} must be a string; put it in quotes`;
      throw new ProviderError("ComponentsFetchError", message);
    });
  return new Map([
    ...entries(asMap(encoded), (text) => Buffer.from(text, "base64").toString()),
    ...entries(asMap(plain), String),
  ]);
}
