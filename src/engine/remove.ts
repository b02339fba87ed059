import { FINALIZER } from "../api/kinds.js";
import type { InventoryEntry } from "../apply/inventory.js";
import { prune } from "../apply/write/delete.js";
import { disown } from "../apply/write/metadata.js";
import { Mask } from "../diff/mask.js";
import { messageOf } from "../util/errors.js";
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
import { describeSurvivor, outcomeOfSurvivors } from "./survivors.js";

/** Clusters are not watched, so a Provider that waits for them asks this often. */
const IN_USE_RECHECK_MS = 5000;
/** The share of the time after which the order of deletion is given up, so that all else still goes in time. */
const ORDERLY_SHARE = 0.9;
const LAST_ATTEMPT_MS = 20_000;

/** Removes a deleted Provider's objects, and then lets it go. It needs only the inventory: the inputs may be gone. */
export async function remove(context: ReconcileContext): Promise<Result> {
  const { client, store, providers, cache, deletionTimeoutMs } = context;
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

  const elapsedMs = Date.now() - Date.parse(store.provider.status?.unusedSince ?? metadata.deletionTimestamp ?? "");
  const ignoreOrder = elapsedMs >= deletionTimeoutMs * ORDERLY_SHARE;
  const untilNextPhaseMs = deletionTimeoutMs * (ignoreOrder ? 1 : ORDERLY_SHARE) - elapsedMs;
  const bounded = { ...context, client: client.within(Math.max(untilNextPhaseMs, LAST_ATTEMPT_MS)) };
  const { redact } = new Mask().addSecrets(cache.renderer.knownSecrets);
  const { left, ...result } = await cleanUp(bounded, { isOrphaning, ignoreOrder, redact }).catch((error: unknown) => ({
    outcome: failure(error, "OldComponentsDeletionError", redact),
    left: [`whatever it installed (${messageOf(error)})`],
  }));
  if (left.length > 0 && elapsedMs < deletionTimeoutMs) return { ...result, recheckMs: untilNextPhaseMs };

  await store.setFinalizer(false);
  const message = redact(`left behind: ${listSome(left, 50)}`);
  const notices = left.length > 0 ? [{ type: "Warning", reason: "CleanupIncomplete", message } as const] : [];
  return { ...result, outcome: { state: "gone" }, notices };
}

/** The provider must keep working meanwhile, so its drift is still repaired. */
async function waitWhileInUse(context: ReconcileContext, dependents: string[]): Promise<Result> {
  const { provider } = context.store;
  const message = `deletionPolicy is DeleteIfUnused, and the provider is still needed by ${listSome(dependents)}`;
  const waiting: Result = { outcome: { state: "progressing", reason: "InUse", message }, recheckMs: IN_USE_RECHECK_MS };
  const applied = provider.spec?.suspend ? undefined : await lastApplied(context);
  return applied ? combine(waiting, await repairLastApplied(context, provider, applied)) : waiting;
}

async function cleanUp(
  context: ReconcileContext,
  {
    isOrphaning,
    ignoreOrder,
    redact,
  }: { isOrphaning: boolean; ignoreOrder: boolean; redact: (text: string) => string },
): Promise<Result & { left: string[] }> {
  const { client, store, providers } = context;
  const { provider } = store;
  const { metadata, status = {} } = provider;
  const inventory = await inventoryOf(provider, client, status.installedVersion);
  if (status.rollbackDigest) await dropKept(client, provider).catch(() => undefined);
  if (isOrphaning) {
    await disown(client, inventory, metadata.uid);
    return { outcome: { state: "gone" }, left: [] };
  }
  const entries: InventoryEntry[] =
    (status.installedVersion ?? status.inventory) ? [...inventory, recordRefOf(provider)] : inventory;
  await context.watch([], entries);
  const options = { ...ownershipOf(provider, providers), ownerUid: metadata.uid, ignoreOrder };
  const { decisions, survivors } = await prune(client, entries, options);
  const outcome = outcomeOfSurvivors(survivors, "Deleting", redact);
  return { ...notesOfPrune(decisions, redact), outcome, left: survivors.map(describeSurvivor) };
}
