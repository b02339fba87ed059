import { manifestLabel, PROVIDER_LABEL } from "../api/kinds.js";
import { parsePolicies } from "../api/policies.js";
import { providerTitle, type Provider } from "../api/provider.js";
import type { ApplySpec } from "../apply/change.js";
import type { InventoryEntry } from "../apply/inventory.js";
import type { Ownership } from "../apply/ownership.js";
import type { KubeClient } from "../kube/client.js";
import { keyOf, labelOf, nameOf, objectKey, type KubeObject, type ObjectRef } from "../manifest/object.js";
import { isReleasedField } from "../render/unknown-fields.js";
import { findInstalled } from "./clusterctl/adoption.js";
import { recordRefOf } from "./clusterctl/inventory.js";
import { allInputs } from "./guards/inputs.js";
import type { ProviderIndex } from "./provider-index.js";
import type { Target } from "./rollout/target.js";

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
  target: Target,
  inventory: readonly InventoryEntry[],
  providers: ProviderIndex,
  records: readonly KubeObject[] = [],
): ApplySpec {
  return {
    objects: target.objects,
    inventory,
    secretFields: target.secretFields,
    ownerUid: provider.metadata.uid,
    omitsOwner: forgoesOwnership(provider) || inventory.some(({ hasFinalizer }) => hasFinalizer),
    mayDropUnknown(object, path) {
      const history = target.histories?.find(({ current }) => objectKey(current) === objectKey(object));
      // A kept revision has been applied before, so whatever the server refuses in it was dropped then too.
      return history ? isReleasedField(history, path) : true;
    },
    ...parsePolicies(provider.spec ?? {}),
    ...ownershipOf(provider, providers, records, target.sources),
  };
}
