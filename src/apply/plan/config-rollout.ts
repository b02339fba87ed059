import type { KubeClient } from "../../kube/client.js";
import { asMap, asText, isMap, mapValues, own, type Json } from "../../manifest/json.js";
import { keyOf, namespaceOf, refOf, type KubeObject } from "../../manifest/object.js";
import { getAt, setAt } from "../../manifest/path.js";
import { rollsOut } from "../../manifest/workload.js";
import { hashOf } from "../hash.js";

const ANNOTATION = ["spec", "template", "metadata", "annotations", "operator.cluster.x-k8s.io/config-digest"];

/** The fields of a pod spec that name a Secret or ConfigMap whose content its containers read. */
const REFERENCES: Record<string, string> = {
  configMap: "ConfigMap",
  configMapRef: "ConfigMap",
  configMapKeyRef: "ConfigMap",
  secret: "Secret",
  secretRef: "Secret",
  secretKeyRef: "Secret",
};

function referencesIn(value: Json | undefined, namespace: string): string[] {
  if (Array.isArray(value)) return value.flatMap((item) => referencesIn(item, namespace));
  return Object.entries(asMap(value)).flatMap(([field, child]) => {
    const kind = own(REFERENCES, field);
    if (!kind || !isMap(child)) return referencesIn(child, namespace);
    return [keyOf({ apiVersion: "v1", kind, namespace, name: asText(child.secretName ?? child.name) })];
  });
}

/** The rendered Secrets and ConfigMaps that a workload's pods use. */
export function configsUsedBy(workload: KubeObject, rendered: ReadonlyMap<string, KubeObject>): KubeObject[] {
  if (!rollsOut(workload)) return [];
  const keys = new Set(referencesIn(getAt(workload, ["spec", "template", "spec"]), namespaceOf(workload)));
  return [...keys]
    .sort()
    .map((key) => rendered.get(key))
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
  client: KubeClient,
  configs: readonly KubeObject[],
): Promise<string | undefined> {
  const contents = configs.map(async (config) => {
    const live = await client.get(refOf(config));
    const renderedKeys = (field: string): Json =>
      mapValues(asMap(config[field]), (_, key) => getAt(live, [field, key]) ?? null);
    return { data: renderedKeys("data"), binaryData: renderedKeys("binaryData") };
  });
  return configDigestOf(await Promise.all(contents));
}

/** The annotation appears with the first change of configuration, so an install or adoption rolls nothing. */
export function withConfigRollout(
  workload: KubeObject,
  live: KubeObject,
  wanted?: string,
  running?: string,
): KubeObject {
  const isNeeded = wanted !== undefined && (wanted !== running || getAt(live, ANNOTATION) !== undefined);
  return isNeeded ? setAt(workload, ANNOTATION, wanted) : workload;
}
