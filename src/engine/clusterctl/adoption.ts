import { CLUSTERCTL_LABEL, isCertManager, manifestLabel, PROVIDER_LABEL } from "../../api/kinds.js";
import type { Provider } from "../../api/provider.js";
import type { InventoryEntry } from "../../apply/inventory.js";
import { managerNames } from "../../apply/managed-fields/managed-fields.js";
import type { KubeClient } from "../../kube/client.js";
import { mapsIn } from "../../manifest/json.js";
import { metadataOf, namespaceOf, refOf, type KubeObject } from "../../manifest/object.js";
import { formatSelector } from "../../manifest/selector.js";
import { refersTo } from "../../render/ownership.js";
import { mapSeveral } from "../../util/concurrency.js";

/** The kinds that releases install, besides CRDs, which are never deleted. */
export const USUAL_KINDS = Object.entries({
  v1: ["Secret", "ConfigMap", "Service", "ServiceAccount"],
  "apps/v1": ["Deployment", "DaemonSet"],
  "rbac.authorization.k8s.io/v1": ["Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"],
  "admissionregistration.k8s.io/v1": ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"],
  "cert-manager.io/v1": ["Certificate", "Issuer"],
}).flatMap(([apiVersion, kinds]) => kinds.map((kind) => ({ apiVersion, kind })));

/** Controllers copy labels to what they create, and many are called `manager`, so labels alone are no proof. */
function wasInstalledFor(provider: Provider, object: KubeObject): boolean {
  const managers = managerNames(object);
  if (managers.some((name) => ["clusterctl", "capi-operator", "provider-operator"].includes(name))) return true;
  const isOwned = mapsIn(metadataOf(object).ownerReferences).some((owner) => refersTo(owner, provider));
  return managers.includes("manager") && (isOwned || !namespaceOf(object));
}

/** What upstream or clusterctl installed for a provider. Neither keeps a list that can be trusted. */
export async function findInstalled(client: KubeClient, provider: Provider): Promise<InventoryEntry[]> {
  const labelSelector = formatSelector({
    matchLabels: { [CLUSTERCTL_LABEL]: "", [PROVIDER_LABEL]: manifestLabel(provider) },
  });
  const namespace = isCertManager(provider) ? undefined : provider.metadata.namespace;
  const options = { namespace, labelSelector, metadataOnly: true };
  const found = await mapSeveral(USUAL_KINDS, async (kind) =>
    (await client.discovery.find(kind)) ? (await client.list(kind, options)).items : [],
  );
  return found
    .flat()
    .filter((object) => wasInstalledFor(provider, object))
    .map(refOf);
}
