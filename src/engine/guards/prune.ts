import { ProviderError } from "../../api/errors.js";
import { ALLOW_PRUNE_ANNOTATION } from "../../api/kinds.js";
import { asJson, conditionOf, type Provider } from "../../api/provider.js";
import type { InventoryEntry } from "../../apply/inventory.js";
import { hasApplied } from "../../apply/inventory.js";
import { alwaysKeptReason } from "../../apply/prune.js";
import { parseJson } from "../../manifest/json-text.js";
import { asMap, equal, without } from "../../manifest/json.js";
import { displayName, keyOf, objectKey, type KubeObject, type ObjectRef } from "../../manifest/object.js";
import type { LoadedReferences } from "../../source/references.js";
import { shortHash } from "../../util/hash.js";
import { listSome } from "../../util/text.js";
import { sameVersion } from "../../util/version.js";

/** A ConfigMap without the key `manifests` adds nothing, as upstream. Here a renamed key would also prune the extras. */
export function checkManifestsKey(
  { strayManifestKeys }: LoadedReferences,
  inventory: readonly ObjectRef[],
  objects: readonly KubeObject[],
): void {
  if (strayManifestKeys.length === 0) return;
  const rendered = new Set(objects.map(objectKey));
  const lost = inventory.filter((entry) => !rendered.has(keyOf(entry))).map(displayName);
  if (lost.length === 0) return;
  const message = `spec.additionalManifests: its ConfigMap has no key "manifests", only ${listSome(strayManifestKeys)}, and ${listSome(lost)} would be pruned; rename the key, or add an empty one if that is meant`;
  throw new ProviderError("ComponentsFetchError", message);
}

export interface SuspectPrune {
  /** The value of the annotation that confirms it. */
  digest: string;
  error: ProviderError;
}

/**
 * A release that loses objects although neither the version nor the spec changed is more likely damaged than meant.
 * What is left of it may be damaged too, so none of it is applied.
 * Once found, the suspicion stays until the objects return, the version changes, or the user confirms it.
 */
export function suspectPrune(
  provider: Provider,
  release: { version: string; releaseHash: string },
  stale: readonly InventoryEntry[],
): SuspectPrune | undefined {
  const { metadata, status = {} } = provider;
  const lost = stale.filter((entry) => !alwaysKeptReason(entry) && !entry.awaitsPrune);
  if (lost.length === 0 || !sameVersion(status.installedVersion ?? "", release.version)) return undefined;
  if (!status.withheldPrune && !hasOnlyReleaseChanged(provider, release.releaseHash)) return undefined;
  const digest = shortHash(lost.map(keyOf).sort().join());
  if (metadata.annotations?.[ALLOW_PRUNE_ANNOTATION] === digest) return undefined;
  const message =
    `release ${release.version} has lost ${listSome(lost.map(displayName))}, although neither the version nor the spec changed, ` +
    `so it is not applied, and nothing is pruned; mend the release or, if this is meant, set the annotation ${ALLOW_PRUNE_ANNOTATION}: ${digest}`;
  return { digest, error: new ProviderError("PruneWithheld", message) };
}

function hasOnlyReleaseChanged(provider: Provider, releaseHash: string): boolean {
  const { metadata, spec = {}, status = {} } = provider;
  const { applied } = status;
  if (applied) {
    // A spec that was suspended and resumed, or edited and reverted, has a new generation and is still the same.
    const isSameSpec =
      applied.generation === metadata.generation ||
      (applied.spec !== undefined &&
        equal(without(asMap(parseJson(applied.spec)), "suspend"), without(asJson(spec), "suspend")));
    return isSameSpec && applied.releaseDigest !== releaseHash;
  }
  // An older status does not say which release was applied. Where no other input can drop an object, it must be that.
  const ready = conditionOf(provider, "Ready");
  const wasSettled =
    ready?.observedGeneration === metadata.generation &&
    (ready?.status === "True" || ready?.reason === "PruneWithheld");
  return wasSettled && hasApplied(status.inventory) && !spec.additionalManifests && !spec.patchesFrom;
}
