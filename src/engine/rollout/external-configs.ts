import { type Provider } from "../../api/provider.js";
import { configRefsOf } from "../../apply/plan/config-rollout.js";
import type { KubeClient } from "../../kube/client.js";
import { asText } from "../../manifest/json.js";
import { keyOf, namespaceOf, objectKey, type KubeObject, type ObjectRef } from "../../manifest/object.js";
import { getAt } from "../../manifest/path.js";
import { mapSeveral } from "../../util/concurrency.js";

/** The Secrets and ConfigMaps that the rendered pods read, and that neither the release nor its Certificates make. */
export function externalConfigRefs({ spec }: Provider, objects: readonly KubeObject[]): ObjectRef[] | undefined {
  if (!spec?.rollout?.restartOnConfigChange) return undefined;
  const issued = objects
    .filter(({ kind }) => kind === "Certificate")
    .map((one) => ({
      apiVersion: "v1",
      kind: "Secret",
      namespace: namespaceOf(one),
      name: asText(getAt(one, ["spec", "secretName"])),
    }));
  const own = new Set([...objects.map(objectKey), ...issued.map(keyOf)]);
  return objects.flatMap(configRefsOf).filter((ref) => !own.has(keyOf(ref)));
}

export async function readExternalConfigs(
  client: KubeClient,
  refs: readonly ObjectRef[],
): Promise<Map<string, KubeObject>> {
  const found = await mapSeveral(refs, (ref) => client.get(ref));
  return new Map(found.flatMap((object) => (object ? [[objectKey(object), object]] : [])));
}
