import { isMap, without, type JsonMap } from "../manifest/json.js";
import { metadataOf, type KubeObject } from "../manifest/object.js";

const pick = (map: JsonMap, keys: string[]): JsonMap =>
  Object.fromEntries(Object.entries(map).filter(([key]) => keys.includes(key)));

/** Only the `apiVersion`, `kind`, name and namespace. In a map patch these select objects, and change nothing. */
export function identityOf(document: JsonMap): JsonMap {
  return { ...pick(document, ["apiVersion", "kind"]), metadata: pick(metadataOf(document), ["name", "namespace"]) };
}

export function withoutIdentity(document: JsonMap): JsonMap {
  const patch = without(document, "apiVersion", "kind");
  if (!isMap(patch.metadata)) return patch;
  const metadata = without(patch.metadata, "name", "namespace");
  return Object.keys(metadata).length > 0 ? { ...patch, metadata } : without(patch, "metadata");
}

/** Puts back the identity that `$patch: replace` or `$retainKeys` took away, since the patch's own was left out. */
export function keepingIdentity(before: KubeObject, after: KubeObject | undefined): KubeObject | undefined {
  if (!after || (after.kind === before.kind && metadataOf(after).name === metadataOf(before).name)) return after;
  const metadata = { ...metadataOf(identityOf(before)), ...metadataOf(after) };
  return { ...pick(before, ["apiVersion", "kind"]), ...after, metadata };
}
