import { manifestLabel, PROVIDER_LABEL } from "../api/kinds.js";
import { parsePolicies } from "../api/policies.js";
import { providerTitle, type Provider } from "../api/provider.js";
import type { ApplySpec } from "../apply/change.js";
import type { InventoryEntry, Ownership } from "../apply/inventory.js";
import { configRefsOf } from "../apply/plan/config-rollout.js";
import type { KubeClient } from "../kube/client.js";
import { asText } from "../manifest/json.js";
import { keyOf, labelOf, nameOf, namespaceOf, objectKey, type KubeObject, type ObjectRef } from "../manifest/object.js";
import { getAt } from "../manifest/path.js";
import { isReleasedField } from "../render/unknown-fields.js";
import { mapSeveral } from "../util/concurrency.js";
import { findInstalled } from "./clusterctl/adoption.js";
import { recordRefOf } from "./clusterctl/inventory.js";
import { allInputs } from "./guards/inputs.js";
import type { ProviderIndex } from "./provider-index.js";
import type { RenderedRevision } from "./rollout/revision.js";

/** What the Provider has installed. Where another installer did that, the objects are found by their labels. */
export async function inventoryOf(
  provider: Provider,
  client: KubeClient,
  running: string | undefined,
): Promise<InventoryEntry[]> {
  const inventory = provider.status?.inventory ?? (running ? await findInstalled(client, provider) : []);
  // Format version 1 listed clusterctl's record among the installed objects.
  const record = keyOf(recordRefOf(provider));
  return inventory.filter((entry) => keyOf(entry) !== record);
}

export function ownershipOf(
  provider: Provider,
  providers: ProviderIndex,
  records: readonly KubeObject[] = [],
  sources: readonly ObjectRef[] = [],
): Ownership {
  const value = manifestLabel(provider);
  const inputs = allInputs(provider, sources);
  /** Where there is no inventory to ask, the label is all there is. */
  function ownerByLabel(label: string): string | undefined {
    if (label === value) return undefined;
    const labelled = providers.withLabel(label);
    if (labelled.some((peer) => providers.hasObjects(peer))) return undefined;
    const installer = labelled.find(({ status }) => status?.installedVersion);
    if (installer) return providerTitle(installer);
    return records.some((object) => nameOf(object) === label) ? `clusterctl's provider ${label}` : undefined;
  }
  return {
    mark: { label: PROVIDER_LABEL, value },
    inputField: (ref) => inputs.get(keyOf(ref)),
    otherOwner(ref, live) {
      const holder = providers.otherHolder(provider, ref);
      return holder ? providerTitle(holder) : live && ownerByLabel(labelOf(live, PROVIDER_LABEL));
    },
  };
}

/** Only under Delete may the garbage collector act on a deletion, which in the foreground it does at once. */
export function forgoesOwnership({ spec }: Provider): boolean {
  return spec?.deletionPolicy !== "Delete";
}

/** Turns a revision and the Provider's policies into what `apply` works from, which knows no Provider. */
export function applySpecOf(
  provider: Provider,
  revision: RenderedRevision,
  inventory: readonly InventoryEntry[],
  providers: ProviderIndex,
  records: readonly KubeObject[] = [],
): ApplySpec {
  return {
    objects: revision.objects,
    inventory,
    secretFields: revision.secretFields,
    ownerUid: provider.metadata.uid,
    omitsOwner: forgoesOwnership(provider) || inventory.some(({ hasFinalizer }) => hasFinalizer),
    mayDropUnknown(object, path) {
      const history = revision.source?.histories.find(({ current }) => objectKey(current) === objectKey(object));
      // A kept revision has been applied before, so whatever the server refuses in it was dropped then too.
      return history ? isReleasedField(history, path) : true;
    },
    ...parsePolicies(provider.spec ?? {}),
    ...ownershipOf(provider, providers, records, revision.source?.sources),
  };
}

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
