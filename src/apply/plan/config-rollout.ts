import { asMap, asText, isMap, mapValues, own, type Json } from "../../manifest/json.js";
import { keyOf, namespaceOf, refOf, type KubeObject, type ObjectRef } from "../../manifest/object.js";
import { getAt, setAt } from "../../manifest/path.js";
import { rollsOut } from "../../manifest/workload.js";
import { memoized } from "../../util/lazy.js";
import { hashOf } from "../hash.js";
import type { InventoryEntry } from "../inventory.js";

const ANNOTATIONS = ["spec", "template", "metadata", "annotations"];
const RENDERED_CONFIG = [...ANNOTATIONS, "operator.cluster.x-k8s.io/config-digest"];
const EXTERNAL_CONFIG = [...ANNOTATIONS, "operator.cluster.x-k8s.io/external-config-digest"];

/** The fields of a pod spec that name a Secret or ConfigMap whose content its containers read. */
const REFERENCES: Record<string, string> = {
  configMap: "ConfigMap",
  configMapRef: "ConfigMap",
  configMapKeyRef: "ConfigMap",
  secret: "Secret",
  secretRef: "Secret",
  secretKeyRef: "Secret",
};

function referencesIn(value: Json | undefined, namespace: string): ObjectRef[] {
  if (Array.isArray(value)) return value.flatMap((item) => referencesIn(item, namespace));
  return Object.entries(asMap(value)).flatMap(([field, child]) => {
    const kind = own(REFERENCES, field);
    if (!kind || !isMap(child)) return referencesIn(child, namespace);
    return [{ apiVersion: "v1", kind, namespace, name: asText(child.secretName ?? child.name) }];
  });
}

/** The Secrets and ConfigMaps that a workload's pods read. */
export const configRefsOf = memoized((workload: KubeObject): ObjectRef[] =>
  rollsOut(workload) ? referencesIn(getAt(workload, ["spec", "template", "spec"]), namespaceOf(workload)) : [],
);

/** Those of `configs`, given by key, that a workload's pods read. */
export function configsUsedBy(workload: KubeObject, configs: ReadonlyMap<string, KubeObject>): KubeObject[] {
  return [...new Set(configRefsOf(workload).map(keyOf))]
    .sort()
    .map((key) => configs.get(key))
    .filter(isMap);
}

export function configDigestOf(configs: readonly KubeObject[]): string | undefined {
  const sorted = (data: Json | undefined): Json => Object.entries(asMap(data)).sort(([a], [b]) => (a < b ? -1 : 1));
  return configs.length === 0
    ? undefined
    : hashOf(configs.map(({ data, binaryData }) => [sorted(data), sorted(binaryData)]));
}

/** What the pods of an adopted workload were started with, as far as the cluster shows. */
export async function liveConfigDigest(
  read: (ref: ObjectRef) => Promise<KubeObject | undefined>,
  configs: readonly KubeObject[],
): Promise<string | undefined> {
  const contents = configs.map(async (config) => {
    const live = await read(refOf(config));
    const renderedKeys = (field: string): Json =>
      mapValues(asMap(config[field]), (_, key) => getAt(live, [field, key]) ?? null);
    return { data: renderedKeys("data"), binaryData: renderedKeys("binaryData") };
  });
  return configDigestOf(await Promise.all(contents));
}

type Digests = Pick<InventoryEntry, "configDigest" | "externalConfigDigest">;

/**
 * Makes a workload roll when its configuration differs from what its pods were started with. Each annotation appears
 * only with the first such change, so that an install, an adoption or opting in rolls nothing.
 */
export function withConfigRollout(
  workload: KubeObject,
  live: KubeObject,
  wanted: Digests,
  running: Digests,
): KubeObject {
  const { configDigest, externalConfigDigest } = wanted;
  const hasChanged = configDigest !== running.configDigest || getAt(live, RENDERED_CONFIG) !== undefined;
  const annotated = configDigest && hasChanged ? setAt(workload, RENDERED_CONFIG, configDigest) : workload;
  const isExternalNew = externalConfigDigest !== (running.externalConfigDigest ?? externalConfigDigest);
  const external = (isExternalNew && externalConfigDigest) || getAt(live, EXTERNAL_CONFIG);
  return external ? setAt(annotated, EXTERNAL_CONFIG, external) : annotated;
}
