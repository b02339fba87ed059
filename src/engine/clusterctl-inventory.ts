import { CLUSTERCTL_LABEL, manifestLabel, PROVIDER_LABEL } from "../api/kinds.js";
import type { Provider } from "../api/provider.js";
import type { KubeClient } from "../kube/client.js";
import type { KubeObject } from "../manifest/object.js";

export const CLUSTERCTL_INVENTORY = { apiVersion: "clusterctl.cluster.x-k8s.io/v1alpha3", kind: "Provider" };

export async function hasClusterctlInventory(client: KubeClient): Promise<boolean> {
  return (await client.discovery.recall(CLUSTERCTL_INVENTORY)) !== undefined;
}

/** One object for each provider that clusterctl knows of, named by its label. */
export async function listClusterctlInventory(client: KubeClient): Promise<KubeObject[]> {
  return (await client.discovery.find(CLUSTERCTL_INVENTORY)) ? (await client.list(CLUSTERCTL_INVENTORY)).items : [];
}

/** `clusterctl move` and `upgrade plan` read this. */
export function clusterctlRecord(provider: Provider, version: string): KubeObject {
  const name = manifestLabel(provider);
  const labels = { [CLUSTERCTL_LABEL]: "", [PROVIDER_LABEL]: name, [`${CLUSTERCTL_LABEL}/core`]: "inventory" };
  const metadata = { name, namespace: provider.metadata.namespace, labels };
  return { ...CLUSTERCTL_INVENTORY, metadata, providerName: provider.metadata.name, type: provider.kind, version };
}
