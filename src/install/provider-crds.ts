// Deleting a provider's CRDs, which a reconcile never does.
import { PROVIDER_LABEL } from "../api/kinds.js";
import { providerTitle } from "../api/provider.js";
import { PRUNE_ANNOTATION } from "../apply/inventory.js";
import { crdStateOf } from "../apply/observed.js";
import { storedKindOf } from "../engine/protection/usage.js";
import type { ProviderIndex } from "../engine/provider-index.js";
import type { KubeClient } from "../kube/client.js";
import { annotationOf, CRDS, displayName, keyOf, objectKey, refOf, type KubeObject } from "../manifest/object.js";
import { formatSelector } from "../manifest/selector.js";
import { mapSeveral } from "../util/concurrency.js";
import { InputError } from "../util/errors.js";
import { listSome } from "../util/text.js";

/** They are found by their label, so that those of a provider that is gone already are found too. */
export async function crdsOf(client: KubeClient, label: string): Promise<KubeObject[]> {
  const labelSelector = formatSelector({ matchLabels: { [PROVIDER_LABEL]: label } });
  return (await client.list(CRDS, { labelSelector })).items;
}

/** `remaining` holds the Providers that are not being deleted. */
export function reasonToKeepCrd(crd: KubeObject, label: string, remaining: ProviderIndex): string | undefined {
  if (annotationOf(crd, PRUNE_ANNOTATION) === "disabled") return `it has the annotation ${PRUNE_ANNOTATION}: disabled`;
  const holder =
    remaining.withLabel(label)[0] ??
    remaining.all().find(({ status }) => status?.inventory?.some((entry) => keyOf(entry) === objectKey(crd)));
  return holder && `${providerTitle(holder)} needs it`;
}

/**
 * Refuses while the CRDs have objects, other than those whose keys are in `released`. Deleting a CRD would delete them,
 * with no controller left to take down the machines that they stand for.
 */
export async function checkCrdsUnused(
  client: KubeClient,
  crds: readonly KubeObject[],
  released: ReadonlySet<string> = new Set(),
): Promise<void> {
  const lists = await mapSeveral(crds.map(crdStateOf), async (crd) => {
    const kind = storedKindOf(crd);
    if (!kind)
      throw new InputError(`the CRD of ${crd.kind} serves no version, so it may have objects that cannot be seen`);
    return (await client.list(kind, { metadataOnly: true })).items;
  });
  const used = lists.flat().filter((object) => !released.has(objectKey(object)));
  const named = (object: KubeObject): string =>
    [displayName(object), refOf(object).namespace].filter(Boolean).join(" in ");
  if (used.length > 0)
    throw new InputError(`deleting the CRDs would delete ${listSome(used.map(named))}; delete or move those first`);
}
