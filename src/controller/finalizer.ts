import { FINALIZER } from "../api/kinds.js";
import { asJson } from "../api/provider.js";
import { Writer } from "../apply/writer.js";
import { absentOn404, ApiError } from "../kube/errors.js";
import { displayName, refOf } from "../manifest/object.js";
import { listSome } from "../util/text.js";
import { asProviderError, type Outcome } from "./outcome.js";
import type { Pass } from "./context.js";
import { inventoryOf, ownershipOf } from "../engine/prepare.js";

/** After this long, what cannot be deleted is reported and left, so that the namespace can finish terminating. */
const PATIENCE_MS = 300_000;

export async function setFinalizer({ provider, client, onSaved }: Pass, isWanted: boolean): Promise<void> {
  const { finalizers = [], resourceVersion = "" } = provider.metadata;
  if (finalizers.includes(FINALIZER) === isWanted) return;
  const metadata = {
    resourceVersion,
    finalizers: isWanted ? [...finalizers, FINALIZER] : finalizers.filter((name) => name !== FINALIZER),
  };
  const write = client.mergePatch(refOf(asJson(provider)), { metadata });
  const saved = await (isWanted ? write : write.catch(absentOn404));
  if (saved) onSaved(saved);
}

/**
 * In a foreground deletion the garbage collector is faster than the finalizer, so `deletionPolicy: Orphan` must take
 * effect beforehand, even for a Provider that is suspended or cannot be rendered.
 */
export async function disownOrphans({ provider, client, cache }: Pass): Promise<void> {
  const { metadata, spec, status } = provider;
  const isOrphaning = spec?.deletionPolicy === "Orphan";
  if (isOrphaning && !cache.hasDisowned)
    await new Writer(client).disown(await inventoryOf(provider, client, status?.installedVersion), metadata.uid);
  cache.hasDisowned = isOrphaning;
}

/** Works from the inventory alone: the release and the config Secret may be gone. */
export async function finalize(pass: Pass): Promise<Outcome> {
  const { metadata } = pass.provider;
  if (!metadata.finalizers?.includes(FINALIZER)) return { state: "gone" };
  const patienceMs = Date.parse(metadata.deletionTimestamp ?? "") + PATIENCE_MS - Date.now();
  const left = await cleanUp(pass, patienceMs <= 0).catch((error: unknown) => {
    if (patienceMs <= 0 && error instanceof ApiError && error.isMissingPermission) return [error.message];
    throw asProviderError(error, "OldComponentsDeletionError");
  });
  if (left.length > 0 && patienceMs > 0) {
    pass.recheckIn(patienceMs);
    return { state: "progressing", reason: "Deleting", message: `waiting for the deletion of ${listSome(left)}` };
  }
  if (left.length > 0) pass.recorder.warn("CleanupIncomplete", `left behind: ${listSome(left, 50)}`);
  await setFinalizer(pass, false);
  return { state: "gone" };
}

/** Returns what is still there. */
async function cleanUp(
  { key, provider, client, peers, dependencies, recorder }: Pass,
  impatient: boolean,
): Promise<string[]> {
  const { metadata, spec, status } = provider;
  const inventory = await inventoryOf(provider, client, status?.installedVersion);
  const writer = new Writer(client);
  // `kubectl delete --cascade=orphan` adds the finalizer "orphan".
  if (spec?.deletionPolicy === "Orphan" || metadata.finalizers?.includes("orphan")) {
    await writer.disown(inventory, metadata.uid);
    return [];
  }
  await dependencies.watchInstalled(key, inventory);
  const options = { ...ownershipOf(provider, peers), ownerUid: metadata.uid, impatient, onVerdict: recorder.pruned };
  const survivors = await writer.prune(inventory, options);
  return survivors.map(displayName);
}
