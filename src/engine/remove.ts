import { FINALIZER } from "../api/kinds.js";
import type { InventoryEntry } from "../apply/inventory.js";
import { orphan, prune } from "../apply/write/delete.js";
import { keyOf } from "../manifest/object.js";
import { listSome } from "../util/text.js";
import { timestamp } from "../util/time.js";
import { inventoryOf, ownershipOf } from "./apply-spec.js";
import { recordRefOf } from "./clusterctl/inventory.js";
import type { ReconcileContext } from "./context.js";
import { dependentsOf } from "./dependents.js";
import { combine, failure, type Result } from "./result.js";
import { lastApplied, repairLastApplied } from "./rollout/hold.js";
import { dropKept } from "./rollout/rollback-store.js";
import { notesOfPrune } from "./status/last-change.js";
import { describeSurvivors, outcomeOfSurvivors, redactorAfterRestart } from "./survivors.js";

/** Clusters are not watched, so a Provider that waits for them asks this often. */
const IN_USE_RECHECK_MS = 5000;
/** In this last part of the time the order of deletion is given up, so that all else still goes. */
const LAST_PHASE_SHARE = 0.1;
/** Long enough for the server to give up on a webhook and name it. */
const SHORTEST_ATTEMPT_MS = 15_000;
/** Once every object has had its turn, a further attempt must not put off the end. */
const SHORTEST_REPEAT_MS = 2000;

/** Removes a deleted Provider's objects, and then lets it go. It needs only the inventory: the inputs may be gone. */
export async function remove(context: ReconcileContext): Promise<Result> {
  const { client, store, providers, cache } = context;
  const { metadata, spec, status } = store.provider;
  if (!metadata.finalizers?.includes(FINALIZER)) return { outcome: { state: "gone" } };
  await store.confirm();
  // `kubectl delete --cascade=orphan` adds the finalizer "orphan".
  const isOrphaning = spec?.deletionPolicy === "Orphan" || metadata.finalizers.includes("orphan");

  if (
    spec?.deletionPolicy === "DeleteIfUnused" &&
    !isOrphaning &&
    !status?.unusedSince &&
    (status?.inventory ?? status?.installedVersion)
  ) {
    const inventory = await inventoryOf(store.provider, client, status.installedVersion);
    const dependents = await dependentsOf(store.provider, inventory, client, providers);
    if (dependents.length > 0) return waitWhileInUse(context, dependents);
    await store.saveStatus({ ...status, unusedSince: timestamp() });
  }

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

/** The provider must keep working meanwhile, so its drift is still repaired. */
async function waitWhileInUse(context: ReconcileContext, dependents: string[]): Promise<Result> {
  const { provider } = context.store;
  const message = `deletionPolicy is DeleteIfUnused, and the provider is still needed by ${listSome(dependents)}`;
  const waiting: Result = { outcome: { state: "progressing", reason: "InUse", message }, recheckMs: IN_USE_RECHECK_MS };
  const applied = provider.spec?.suspend ? undefined : await lastApplied(context);
  return applied ? combine(waiting, await repairLastApplied(context, provider, applied)) : waiting;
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
  const hasInstalled = Boolean(status.installedVersion ?? status.inventory);
  const entries: InventoryEntry[] = hasInstalled ? [...inventory, recordRefOf(provider)] : inventory;
  if (!isOrphaning && !cache.hasTriedEveryDeletion) await context.watch([], entries);
  const options = { ...ownershipOf(provider, providers), ownerUid: metadata.uid, ignoreOrder };
  const { decisions, survivors } = isOrphaning
    ? { decisions: [], survivors: await orphan(client, inventory, metadata.uid) }
    : await prune(client, entries, options);
  // If this fails, the garbage collector sees to it.
  if (status.rollbackDigest) await dropKept(client, provider).catch(() => undefined);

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
