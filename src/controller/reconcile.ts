import { asJson } from "../api/provider.js";
import type { Change, ApplySpec, Plan } from "../apply/change.js";
import { mergeInventories, type InventoryEntry } from "../apply/inventory.js";
import { planChanges } from "../apply/plan/plan.js";
import { ApplyError } from "../apply/problems.js";
import { Writer } from "../apply/writer.js";
import { equal } from "../manifest/json.js";
import { displayName, keyOf, objectKey, refOf } from "../manifest/object.js";
import { count, listSome } from "../util/text.js";
import { sameVersion } from "../util/version.js";
import { CLUSTERCTL_INVENTORY } from "../engine/clusterctl-inventory.js";
import { disownOrphans, finalize, setFinalizer } from "./finalizer.js";
import { asProviderError, type Outcome } from "./outcome.js";
import type { Pass } from "./context.js";
import { reportStatus } from "../engine/status/patch-status.js";
import { prepare, type Desired } from "../engine/prepare.js";
import { explainRefused } from "../engine/explain-problems.js";
import { checkNoBlindUpgrade } from "../engine/safeguards.js";

const UNWATCHED_RECHECK_MS = 5000;

/** The one path: install, upgrade, a changed patch, drift repair and adoption all take it. */
export async function reconcile(pass: Pass): Promise<Outcome> {
  const { provider, recorder, cache } = pass;
  if (provider.metadata.deletionTimestamp) return finalize(pass);
  await setFinalizer(pass, true);
  await disownOrphans(pass);
  if (provider.spec?.suspend) return { state: "suspended" };

  const desired = await fetchAndRender(pass);
  try {
    const plan = await planWatched(pass, desired.intent);
    checkNoBlindUpgrade(desired, plan.changes);
    await apply(pass, plan, desired.intent);
    recorder.milestones.applied = true;
    recorder.set({
      installedVersion: desired.version,
      contract: desired.contract,
      inventory: [...plan.inventoryAfter, ...plan.stale],
    });
    // Pruning waits for health, because the old pods still need what the old version gave them.
    return assessHealth(pass, plan) ?? (await prune(pass, plan, desired.intent));
  } catch (error) {
    throw error instanceof ApplyError ? explainRefused(error, desired.rendered.histories, cache.renderer.mask) : error;
  }
}

async function fetchAndRender({ key, provider, client, peers, dependencies, cache, recorder }: Pass): Promise<Desired> {
  const { spec = {}, status = {}, metadata } = provider;
  const { renderer, downloads } = cache;
  if (spec.version && status.installedVersion && !sameVersion(spec.version, status.installedVersion))
    recorder.milestones.upgradeTo = spec.version;
  if (spec.version || (!status.inventory && status.observedGeneration !== metadata.generation))
    recorder.set({ resolvedVersion: undefined });
  const desired = await prepare(provider, {
    client,
    peers,
    renderer,
    openReader: () => dependencies.openReader(key),
    loadRelease: (inputs, version) => downloads.load(provider, inputs, version, client),
    onVersion: (version) => recorder.set(spec.version ? {} : { resolvedVersion: version }),
  });
  if (desired.isUpgrade) recorder.milestones.upgradeTo = desired.version;
  recorder.set(reportStatus(desired.rendered, renderer.mask.redact));
  return desired;
}

async function planWatched(
  { key, client, dependencies, cache, recorder, onDrift, recheckIn }: Pass,
  intent: ApplySpec,
): Promise<Plan> {
  const refs = mergeInventories(intent.inventory, intent.objects.map(refOf));
  const watched = await dependencies.watchInstalled(key, refs, [CLUSTERCTL_INVENTORY]);
  cache.trustOnly(watched);
  const holds = cache.driftBackoff.holds();
  const driftMode: ApplySpec["driftMode"] = (object) =>
    holds.has(objectKey(object)) && intent.driftMode(object) === "Repair" ? "Report" : intent.driftMode(object);
  const plan = await planChanges(client, { ...intent, driftMode }, cache.liveState);

  if (plan.inventoryAfter.some((entry) => !watched.has(keyOf(entry)))) recheckIn(UNWATCHED_RECHECK_MS);
  const contested = plan.tolerated.map(({ entry }) => keyOf(entry)).filter((held) => holds.has(held));
  for (const held of contested) {
    cache.driftBackoff.noteHeld(held);
    recheckIn((holds.get(held) ?? 0) + 5);
  }
  if (recorder.tolerated(plan.tolerated, contested.length > 0 ? "Contested" : "DriftReported")) onDrift("reported");
  return plan;
}

async function apply(pass: Pass, plan: Plan, intent: ApplySpec): Promise<void> {
  const { changes, inventoryBefore } = plan;
  const { provider, client, peers, cache, recorder } = pass;
  if (changes.length === 0) return;
  // Asked again, with no wait before the claim: another pass may have planned the same object meanwhile.
  const taken = changes.flatMap(({ entry, object }) => {
    const owner = intent.otherOwner(entry);
    return owner ? [{ type: "foreign", object, owner } as const] : [];
  });
  if (taken.length > 0) throw new ApplyError(taken);
  peers.claim(provider, inventoryBefore);

  // Recorded first: a crash in mid-apply must not leave an object that nothing tracks.
  recorder.set({ inventory: inventoryBefore });
  if (!equal(asJson({ inventory: inventoryBefore }), asJson({ inventory: provider.status?.inventory ?? [] }))) {
    await recorder.saveStatus({
      state: "progressing",
      reason: "Applying",
      message: `applying ${count(changes.length, "object")}`,
    });
  }
  const written: InventoryEntry[] = [];
  const onWritten = (change: Change): void => {
    written.push(change.entry);
    recorder.wrote(change);
    if (!change.driftedBy) return;
    cache.driftBackoff.noteRepair(keyOf(change.entry));
    pass.onDrift("repaired");
  };
  try {
    await new Writer(client).apply(plan, cache.liveState, onWritten);
  } finally {
    recorder.set({ inventory: mergeInventories(inventoryBefore, written) });
  }
}

/** Undefined when all is well. */
function assessHealth({ cache }: Pass, { inventoryAfter }: Plan): Outcome | undefined {
  const ailments = inventoryAfter.flatMap((entry) => {
    const ailment = cache.liveState.ailment(keyOf(entry));
    return ailment ? [{ failed: ailment.failed, text: `${displayName(entry)} ${ailment.message}` }] : [];
  });
  const failures = ailments.filter(({ failed }) => failed);
  if (failures.length > 0) return { state: "unhealthy", message: listSome(failures.map(({ text }) => text)) };
  return ailments.length > 0
    ? { state: "progressing", reason: "Progressing", message: listSome(ailments.map(({ text }) => text)) }
    : undefined;
}

async function prune({ client, recorder }: Pass, { stale, inventoryAfter }: Plan, intent: ApplySpec): Promise<Outcome> {
  const options = { ...intent, rendered: inventoryAfter, onVerdict: recorder.pruned };
  const survivors = await new Writer(client).prune(stale, options).catch((error: unknown): never => {
    throw asProviderError(error, "OldComponentsDeletionError");
  });
  recorder.set({ inventory: [...inventoryAfter, ...survivors] });
  if (survivors.length === 0) return { state: "ready" };
  return {
    state: "progressing",
    reason: "Pruning",
    message: `waiting for the deletion of ${listSome(survivors.map(displayName))}`,
  };
}
