import { asList, asMap, asText, isMap, mapsIn, mapValues, without, type Json } from "../../manifest/json.js";
import { metadataOf, SERVER_METADATA, type KubeObject } from "../../manifest/object.js";
import { setAt, updateAt, type IndexPath } from "../../manifest/path.js";
import { isCrd } from "../../manifest/schema/schema.js";
import { containersOf, effectiveEnv } from "../../manifest/workload.js";
import { memoized } from "../../util/lazy.js";
import { ownerlessIfOptedOut } from "../prune.js";

/** Where an object holds certificate bundles that an injector may fill. */
export function caBundlePaths(object: KubeObject): IndexPath[] {
  if (isCrd(object)) return [["spec", "conversion", "webhook", "clientConfig", "caBundle"]];
  if (object.kind === "APIService") return [["spec", "caBundle"]];
  return asList(object.webhooks).map((_, index) => ["webhooks", index, "clientConfig", "caBundle"]);
}

/** A rendered object in the form that server-side apply can own and later take back, field by field. */
export const normalizeForApply = memoized((rendered: KubeObject): KubeObject =>
  [
    withoutServerFields,
    foldStringData,
    withoutAggregatedRules,
    withoutPlaceholderBundles,
    withoutShadowedEnv,
    ownerlessIfOptedOut,
  ].reduce((object, step) => step(object), rendered),
);

export function withoutServerFields(object: KubeObject): KubeObject {
  const metadata = without(metadataOf(object), ...SERVER_METADATA);
  return { ...without(object, "status"), metadata };
}

/** stringData is never stored, so a key removed from it would stay. */
function foldStringData(object: KubeObject): KubeObject {
  const { stringData } = object;
  if (object.kind !== "Secret" || !isMap(stringData)) return object;
  if (!Object.values(stringData).every((value) => value === null || typeof value === "string")) return object;
  const encoded = mapValues(stringData, (value) => Buffer.from(asText(value)).toString("base64"));
  return { ...without(object, "stringData"), data: { ...asMap(object.data), ...encoded } };
}

function withoutAggregatedRules(object: KubeObject): KubeObject {
  return object.kind === "ClusterRole" && object.aggregationRule ? without(object, "rules") : object;
}

function withoutPlaceholderBundles(object: KubeObject): KubeObject {
  const unlessBlank = (bundle: Json | undefined): Json | undefined =>
    Buffer.from(asText(bundle), "base64").toString().trim() ? bundle : undefined;
  return caBundlePaths(object).reduce((result, path) => updateAt(result, path, unlessBlank), object);
}

/** Of two variables with one name a pod gets the later; server-side apply refuses the pair. */
function withoutShadowedEnv(object: KubeObject): KubeObject {
  return containersOf(object).reduce((result, { path, container }) => {
    const effective = effectiveEnv(container);
    return effective.length === mapsIn(container.env).length ? result : setAt(result, [...path, "env"], effective);
  }, object);
}
