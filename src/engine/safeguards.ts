import { ProviderError } from "../api/errors.js";
import type { Change } from "../apply/change.js";
import { causesRollout } from "../apply/describe.js";
import { displayName, keyOf, objectKey, type KubeObject, type ObjectRef } from "../manifest/object.js";
import { listSome } from "../util/text.js";
import type { LoadedReferences } from "../source/references.js";

/** As upstream, a missing key adds nothing. But upstream never prunes, and here a renamed key would delete the extras. */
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

/** A Provider that lost its status finds its workloads still running, at a version that it cannot tell. */
export function checkNoBlindUpgrade(
  { version, isGuess }: { version: string; isGuess: boolean },
  changes: readonly Change[],
): void {
  if (!isGuess) return;
  const running = changes.find(
    (change) => causesRollout(change) && change.fields.some(({ path }) => path.at(-1) === "image"),
  );
  if (!running) return;
  const message = `${displayName(running.entry)} runs already, with another image than that of the newest version, ${version}; set spec.version to the one that should run`;
  throw new ProviderError("ComponentsUpgradeError", message);
}
