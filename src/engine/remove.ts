import { FINALIZER } from "../api/kinds.js";
import { providerKey, type Provider } from "../api/provider.js";
import type { InventoryEntry } from "../apply/inventory.js";
import { orphan, prune } from "../apply/write/delete.js";
import type { KubeClient } from "../kube/client.js";
import { CRDS, isTerminating, keyOf, type ObjectRef } from "../manifest/object.js";
import { timestamp } from "../util/time.js";
import { forgoesOwnership, inventoryOf, ownershipOf } from "./apply-spec.js";
import { recordRefOf } from "./clusterctl/inventory.js";
import type { ReconcileContext } from "./context.js";
import { crdNameOf, isDeletedOnlyIfUnused, unprotect } from "./protection/policy.js";
import { describeNeed, hasInstalled, plainReader } from "./protection/usage.js";
import { failure, type Result } from "./result.js";
import { dropNotes } from "./rollout/execute.js";
import { notesOfPrune } from "./status/last-change.js";
import { describeSurvivors, outcomeOfSurvivors, redactorAfterRestart } from "./survivors.js";

/** A deleted Provider that waits for its users asks this often. */
const IN_USE_RECHECK_MS = 5000;
/** In this last part of the time the order of deletion is given up, so that all else still goes. */
const LAST_PHASE_SHARE = 0.1;
/** Long enough for the server to give up on a webhook and name it. */
const SHORTEST_ATTEMPT_MS = 15_000;
/** Once every object has had its turn, a further attempt must not put off the end. */
const SHORTEST_REPEAT_MS = 2000;

/** Removes a deleted Provider's objects, and then lets it go. It needs only the inventory: the inputs may be gone. */
export async function remove(context: ReconcileContext): Promise<Result> {
  const { client, store, cache } = context;
  if (!store.provider.metadata.finalizers?.includes(FINALIZER)) return { outcome: { state: "gone" } };
  await store.confirm();
  const isOrphaning = await orphans(client, store.provider);
  const { orderlyUntil, endsAt } = timetableOf(context);
  const ignoreOrder = Date.now() >= orderlyUntil;
  const phaseEndsAt = ignoreOrder ? endsAt : orderlyUntil;
  const shortestMs = cache.hasTriedEveryDeletion ? SHORTEST_REPEAT_MS : SHORTEST_ATTEMPT_MS;
  const bounded = { ...context, client: client.within(Math.max(phaseEndsAt - Date.now(), shortestMs)) };
  const { left, ...result } = await cleanUp(bounded, { isOrphaning, ignoreOrder }).catch((error: unknown) => {
    const outcome = failure(error, "OldComponentsDeletionError", cache.redactor());
    return { outcome, left: `whatever it installed; ${outcome.error.message}` };
  });
  cache.hasTriedEveryDeletion = ignoreOrder;
  if (left && (!ignoreOrder || Date.now() < endsAt))
    return { ...result, recheckMs: Math.max(0, phaseEndsAt - Date.now()) };

  const message = `${isOrphaning ? "left to the garbage collector" : "left behind"}: ${left}`;
  const notices = left ? [{ type: "Warning", reason: "CleanupIncomplete", message } as const] : [];
  // The operator may be uninstalled the moment that the last Provider has gone. If this fails, it is done later.
  await unprotect(client, providerKey(store.provider)).catch(() => undefined);
  // If only the reply is lost, there is no later reconcile to give the notice.
  return store.setFinalizer(false).then(
    () => ({ ...result, outcome: { state: "gone" }, notices }),
    (error: unknown) => ({
      ...result,
      outcome: failure(error, "OldComponentsDeletionError", cache.redactor()),
      notices,
    }),
  );
}

/** An operator that was down for most of the time, or whose clock is ahead, still gets a short turn at each phase. */
function timetableOf({ store, cache, deletionTimeoutMs }: ReconcileContext): { orderlyUntil: number; endsAt: number } {
  const { metadata, status } = store.provider;
  const deletedAt = Date.parse(status?.unusedSince ?? metadata.deletionTimestamp ?? "");
  const began = (cache.removalBegan ??= Date.now());
  const lastPhaseMs = deletionTimeoutMs * LAST_PHASE_SHARE;
  const endsAt = deletedAt + deletionTimeoutMs;
  return {
    orderlyUntil: Math.max(endsAt - lastPhaseMs, began + lastPhaseMs / 2),
    endsAt: Math.max(endsAt, began + lastPhaseMs),
  };
}

/** Whether everything stays. To delete the Providers' CRD is to uninstall the operator, and not the providers. */
async function orphans(client: KubeClient, provider: Provider): Promise<boolean> {
  // `kubectl delete --cascade=orphan` adds the finalizer "orphan".
  if (provider.spec?.deletionPolicy === "Orphan" || provider.metadata.finalizers?.includes("orphan")) return true;
  return isBeingDeleted(client, { ...CRDS, name: crdNameOf(provider) });
}

async function isBeingDeleted(client: KubeClient, ref: ObjectRef): Promise<boolean> {
  const live = await client.get(ref, { metadataOnly: true });
  return live !== undefined && isTerminating(live);
}

/** Whether the deletion of this Provider depends on its use. */
export async function dependsOnUse(client: KubeClient, provider: Provider): Promise<boolean> {
  if (!isDeletedOnlyIfUnused(provider) || !hasInstalled(provider) || provider.status?.unusedSince) return false;
  // The pods go with their Namespace, so to wait would only keep Git from making it again.
  const namespace = { apiVersion: "v1", kind: "Namespace", name: provider.metadata.namespace };
  return !(await orphans(client, provider)) && !(await isBeingDeleted(client, namespace));
}

/** The outcome of a deleted Provider that is still needed. Meanwhile it is managed like any other. */
export async function whyDeletionWaits(context: ReconcileContext): Promise<Result | undefined> {
  const { client, store, providers, deletionTimeoutMs } = context;
  const { provider } = store;
  const { metadata, status } = provider;
  if (!metadata.finalizers?.includes(FINALIZER) || !(await dependsOnUse(client, provider))) return undefined;
  const waitsIfUnsure = Date.now() < Date.parse(metadata.deletionTimestamp ?? "") + deletionTimeoutMs;
  const need = await describeNeed(plainReader(client, providers), provider, waitsIfUnsure);
  if (!need) return void (await store.saveStatus({ ...status, unusedSince: timestamp() }));
  const message =
    `the deletion waits, because the provider is ${need}. To cancel it, set spec.deletionPolicy to Orphan, which ` +
    "leaves the provider running, and apply the Provider again once it has gone. To insist, set it to Delete.";
  return { outcome: { state: "progressing", reason: "InUse", message }, recheckMs: IN_USE_RECHECK_MS };
}

/**
 * The garbage collector is faster than a finalizer, so the policy must act beforehand, even under `suspend`. An object
 * that cannot be reached stops nothing else, since this very reconcile may be what mends its webhook.
 */
export async function disownIfAsked(context: ReconcileContext): Promise<Partial<Result>> {
  const { client, store, cache } = context;
  const { provider } = store;
  const isDue = forgoesOwnership(provider) && !cache.hasDisowned;
  const inventory = isDue ? await inventoryOf(provider, client, provider.status?.installedVersion) : [];
  // The owner reference is part of how another installer's objects are found, so they are recorded before it goes.
  if (inventory.length > 0 && !provider.status?.inventory) await store.saveStatus({ ...provider.status, inventory });
  const stillOwned = await orphan(client, inventory, provider.metadata.uid);
  cache.hasDisowned = forgoesOwnership(provider) && stillOwned.length === 0;
  if (stillOwned.length === 0) return {};
  const names = describeSurvivors(stillOwned, await redactorAfterRestart(context));
  const warning = `deletionPolicy does not protect these from the garbage collector yet: ${names}`;
  return { remarks: [warning], recheckMs: IN_USE_RECHECK_MS };
}

/** `left` names what is not done yet. */
async function cleanUp(
  context: ReconcileContext,
  { isOrphaning, ignoreOrder }: { isOrphaning: boolean; ignoreOrder: boolean },
): Promise<Result & { left?: string }> {
  const { client, store, providers, cache } = context;
  const { provider } = store;
  const { metadata, status = {} } = provider;
  const inventory = await inventoryOf(provider, client, status.installedVersion);
  const entries: InventoryEntry[] = hasInstalled(provider) ? [...inventory, recordRefOf(provider)] : inventory;
  if (!isOrphaning && !cache.hasTriedEveryDeletion) await context.watch([], entries);
  const options = { ...ownershipOf(provider, providers), ownerUid: metadata.uid, ignoreOrder };
  const { decisions, survivors } = isOrphaning
    ? { decisions: [], survivors: await orphan(client, inventory, metadata.uid) }
    : await prune(client, entries, options);
  // If this fails, the garbage collector sees to it.
  if (status.history ?? status.trialPull) await dropNotes(client, provider).catch(() => undefined);

  const isRefused = survivors.some(({ error }) => error !== undefined);
  const redact = isRefused ? await redactorAfterRestart(context) : cache.redactor();
  const remaining = new Set(survivors.map(({ entry }) => keyOf(entry)));
  return {
    ...notesOfPrune(decisions, redact),
    outcome: outcomeOfSurvivors(survivors, "Deleting", redact, isOrphaning ? "orphan" : "delete"),
    status: isOrphaning ? {} : { inventory: inventory.filter((entry) => remaining.has(keyOf(entry))) },
    left: describeSurvivors(survivors, redact),
  };
}
