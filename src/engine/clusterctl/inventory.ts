// clusterctl keeps one record of each provider. `clusterctl move` and `generate cluster` find the providers by them.
import { ProviderError } from "../../api/errors.js";
import { ALLOW_DOWNGRADE_ANNOTATION, CLUSTERCTL_LABEL, manifestLabel, PROVIDER_LABEL } from "../../api/kinds.js";
import { conditionOf, type Provider } from "../../api/provider.js";
import type { Change } from "../../apply/change.js";
import { otherWriters } from "../../apply/managed-fields/managed-fields.js";
import { FIELD_MANAGER, type KubeClient } from "../../kube/client.js";
import { asText } from "../../manifest/json.js";
import { nameOf, namespaceOf, type KubeObject, type ObjectRef } from "../../manifest/object.js";
import { isCrd } from "../../manifest/schema/schema.js";
import { rollsOut } from "../../manifest/workload.js";
import { sameVersion } from "../../util/version.js";

export const CLUSTERCTL_INVENTORY = { apiVersion: `${CLUSTERCTL_LABEL}/v1alpha3`, kind: "Provider" };
export const MANAGED_BY = "app.kubernetes.io/managed-by";

export function recordRefOf(provider: Provider): ObjectRef {
  return { ...CLUSTERCTL_INVENTORY, namespace: provider.metadata.namespace, name: manifestLabel(provider) };
}

export function recordOf(provider: Provider, version: string): KubeObject {
  const { name, namespace = "" } = recordRefOf(provider);
  const labels = {
    [CLUSTERCTL_LABEL]: "",
    [PROVIDER_LABEL]: name,
    [`${CLUSTERCTL_LABEL}/core`]: "inventory",
    [MANAGED_BY]: FIELD_MANAGER,
  };
  const metadata = { name, namespace, labels };
  return { ...CLUSTERCTL_INVENTORY, metadata, providerName: provider.metadata.name, type: provider.kind, version };
}

export async function listAllRecords(client: KubeClient): Promise<KubeObject[]> {
  return (await client.discovery.find(CLUSTERCTL_INVENTORY)) ? (await client.list(CLUSTERCTL_INVENTORY)).items : [];
}

/** The Provider's own record, in whichever namespace, and the records of the providers that we did not install. */
export async function listRecords(client: KubeClient, provider: Provider): Promise<KubeObject[]> {
  if (!(await client.discovery.find(CLUSTERCTL_INVENTORY))) return [];
  const [others, own] = await Promise.all([
    // Every first install asks this, so reading all records from etcd would cost the square of their number.
    client.list(CLUSTERCTL_INVENTORY, { labelSelector: `${MANAGED_BY}!=${FIELD_MANAGER}`, fromCache: true }),
    client.get(recordRefOf(provider)),
  ]);
  return own ? [own, ...others.items] : others.items;
}

/** The version that runs, for a Provider whose status does not say. */
export function recordedVersion(provider: Provider, records: readonly KubeObject[]): string | undefined {
  const record = records.find((object) => nameOf(object) === manifestLabel(provider));
  if (!record || namespaceOf(record) === provider.metadata.namespace) return record && asText(record.version);
  const message = `clusterctl installed this provider in namespace ${namespaceOf(record)}; to adopt it, create the Provider there`;
  throw new ProviderError("MoreThanOneExists", message, { recovery: "retry" });
}

/** Repairing what `clusterctl upgrade apply` has changed would be a downgrade that nobody asked for. */
export function checkNotUpgradedByClusterctl(
  provider: Provider,
  record: KubeObject | undefined,
  changes: readonly Change[],
): void {
  const installed = provider.status?.installedVersion ?? "";
  const recorded = asText(record?.version);
  const hasFinished =
    record && !sameVersion(recorded, installed) && otherWriters(record, [["version"]]).includes("clusterctl");
  // clusterctl scales the workloads down, deletes the objects, creates the new ones, and writes its record last.
  const isItsDoing = ({ object, driftedBy }: Change): boolean =>
    (rollsOut(object) || isCrd(object)) && Boolean(driftedBy?.includes("clusterctl"));
  // Nothing says who deleted an object, so what was seen before still counts.
  const ready = conditionOf(provider, "Ready");
  const wasSeen = ready?.reason === "UpgradedByClusterctl" && ready.observedGeneration === provider.metadata.generation;
  const hasBegun = changes.some(isItsDoing) || (wasSeen && changes.some(({ driftedBy }) => driftedBy));
  if (!hasFinished && !hasBegun) return;
  const what = hasFinished
    ? `has upgraded this provider to ${recorded}`
    : "has changed this provider's objects, as it does in an upgrade";
  const message =
    `clusterctl ${what}, but the Provider is at ${installed}, so nothing is repaired; set spec.version to the version that ` +
    `should run or, to put ${installed} back, set the annotation ${ALLOW_DOWNGRADE_ANNOTATION}: ${installed}`;
  throw new ProviderError("UpgradedByClusterctl", message);
}
