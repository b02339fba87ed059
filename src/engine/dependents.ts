import { providerTitle, type Provider } from "../api/provider.js";
import type { InventoryEntry } from "../apply/inventory.js";
import { crdStateOf, type CrdState } from "../apply/observed.js";
import type { KubeClient } from "../kube/client.js";
import { hasCode } from "../kube/errors.js";
import { asMap, asText } from "../manifest/json.js";
import { CRD_KIND, labelOf, nameOf, namespaceOf, splitApiVersion, type KubeObject } from "../manifest/object.js";
import { getAt } from "../manifest/path.js";
import { mapSeveral } from "../util/concurrency.js";
import type { ProviderIndex } from "./provider-index.js";

const CLUSTER_CRD = { apiVersion: "apiextensions.k8s.io/v1", kind: CRD_KIND, name: "clusters.cluster.x-k8s.io" };
const CLUSTER_NAME_LABEL = "cluster.x-k8s.io/cluster-name";

/** Lists at the storage version, which needs no conversion webhook. */
async function listAll(client: KubeClient, crd: CrdState, options = {}): Promise<KubeObject[]> {
  const version = crd.served.includes(crd.storage) ? crd.storage : crd.served[0];
  return version ? (await client.list({ apiVersion: `${crd.group}/${version}`, kind: crd.kind }, options)).items : [];
}

function refersToAny(cluster: KubeObject, crds: readonly CrdState[]): boolean {
  return ["infrastructureRef", "controlPlaneRef"].some((field) => {
    const { kind, apiGroup, apiVersion } = asMap(getAt(cluster, ["spec", field]));
    const group = asText(apiGroup) || splitApiVersion(asText(apiVersion)).group;
    return crds.some((crd) => crd.kind === kind && crd.group === group);
  });
}

/**
 * Names what still needs a provider. The core provider is needed by every Cluster and every other Provider. Any other
 * is needed by a Cluster that refers to one of its kinds, or that has an object of one.
 */
export async function dependentsOf(
  provider: Provider,
  inventory: readonly InventoryEntry[],
  client: KubeClient,
  providers: ProviderIndex,
): Promise<string[]> {
  const clusterCrd = await client.get(CLUSTER_CRD);
  const clusters = clusterCrd ? await listAll(client, crdStateOf(clusterCrd)) : [];
  const title = (cluster: KubeObject): string => `Cluster ${namespaceOf(cluster)}/${nameOf(cluster)}`;
  if (provider.kind === "CoreProvider")
    return [
      ...clusters.map(title),
      ...providers
        .all()
        .filter(({ kind }) => kind !== "CoreProvider")
        .map(providerTitle),
    ];
  if (clusters.length === 0) return [];

  const live = await mapSeveral(
    inventory.filter(({ kind }) => kind === CRD_KIND),
    (entry) => client.get(entry),
  );
  const crds = live.flatMap((crd) => (crd ? [crdStateOf(crd)] : []));
  try {
    const members = await mapSeveral(crds, (crd) =>
      listAll(client, crd, { labelSelector: CLUSTER_NAME_LABEL, metadataOnly: true }),
    );
    const named = new Set(members.flat().map((one) => `${namespaceOf(one)}/${labelOf(one, CLUSTER_NAME_LABEL)}`));
    return clusters
      .filter((one) => refersToAny(one, crds) || named.has(`${namespaceOf(one)}/${nameOf(one)}`))
      .map(title);
  } catch (error) {
    // Without the right to look, any Cluster may need it.
    if (hasCode(error, 403)) return clusters.map(title);
    throw error;
  }
}
