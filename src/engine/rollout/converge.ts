import type { Provider } from "../../api/provider.js";
import type { Plan } from "../../apply/change.js";
import type { InventoryEntry } from "../../apply/inventory.js";
import { ApplyError } from "../../apply/problems.js";
import { versionNotesOf, type VersionNotes } from "../../apply/rollout/crd-versions.js";
import { cleanUpWhileDown, findBlockedCleanup, planExemptions } from "../../apply/rollout/exemption.js";
import { inspectPods } from "../../apply/rollout/inspect.js";
import { inventoryAfterWriting, inventoryBeforeWriting } from "../../apply/rollout/record.js";
import { rollOut, verifySchedule } from "../../apply/rollout/roll-out.js";
import { aboutToRoll, scheduleWrites, type RolloutPolicy, type Write } from "../../apply/rollout/schedule.js";
import { serveVersions } from "../../apply/rollout/serve-versions.js";
import type { Mask } from "../../diff/mask.js";
import { type KubeObject } from "../../manifest/object.js";
import { compareVersions } from "../../util/version.js";
import { applySpecOf, inventoryOf } from "../apply-spec.js";
import type { ReconcileContext } from "../context.js";
import { combine, failure, type Result } from "../result.js";
import { explainApplyError } from "../status/explain-problems.js";
import { noteOfExemption, noteOfServed } from "../status/last-change.js";
import { recordResult } from "../status/next-status.js";
import { deadlineOf } from "./assess.js";
import { checkpoint } from "./checkpoint.js";
import { noteWrites, reportDrift } from "./drift-report.js";
import { claimObjects, planWatched } from "./plan-target.js";
import { settle } from "./settle.js";
import { awaitsCommit, beginRollout, isUnderWay, type RolloutStatus } from "./state.js";
import { maskOf, type Target } from "./target.js";

export interface ConvergeOptions {
  /** The version that runs, by the status or else by clusterctl's inventory. */
  running: string | undefined;
  records?: readonly KubeObject[];
  isRollback?: boolean;
  /** Set for the rest of a pass that has tried to exempt the operator from the provider's webhooks. */
  hasExempted?: boolean;
  /** Throws to stop the revision before its first write. */
  guard?: (plan: Plan, inventory: readonly InventoryEntry[]) => void;
}

function policyOf({ spec, status }: Provider, state: RolloutStatus, running: string | undefined): RolloutPolicy {
  return {
    // A first install has no old pods to spare.
    isStaged: spec?.rollout?.staged !== false && (running ?? status?.installedVersion) !== undefined,
    isNewVersion: isUnderWay(state) && state.rollout?.changesVersion === true,
    mayCommit: !awaitsCommit(state),
  };
}

/**
 * Takes the cluster as far towards a revision as its pods allow now: plan, expand, roll, switch, prune, commit. An
 * install, an upgrade, a changed patch, a drift repair, an adoption and a rollback all come through here.
 */
export async function converge(context: ReconcileContext, target: Target, options: ConvergeOptions): Promise<Result> {
  const { client, store, cache } = context;
  const inventory = await inventoryOf(store.provider, client, options.running);
  const mask = maskOf(target, inventory, cache.renderer.knownSecrets);
  try {
    return await planAndWrite(context, target, inventory, mask, options);
  } catch (error) {
    return { outcome: failureOf(error, context, target, mask) };
  }
}

function failureOf(error: unknown, { store }: ReconcileContext, target: Target, mask: Mask): Result["outcome"] {
  const { status = {} } = store.provider;
  // An entry without a hash is left by any attempt that stopped part of the way, also one for an earlier spec.
  const isPartlyWritten =
    (status.rollout?.digest === target.digest && isUnderWay(status)) || status.inventory?.some(({ digest }) => !digest);
  const explained =
    error instanceof ApplyError ? explainApplyError(error, target.histories ?? [], mask, !isPartlyWritten) : error;
  return failure(explained, "InstallFailed", mask.redact);
}

async function planAndWrite(
  context: ReconcileContext,
  target: Target,
  inventory: readonly InventoryEntry[],
  mask: Mask,
  options: ConvergeOptions,
): Promise<Result> {
  const { client, store, providers, cache } = context;
  const { provider } = store;
  const { running, records, isRollback = false } = options;
  const planned = await planWatched(
    context,
    applySpecOf(provider, target, inventory, providers, records),
    target.version,
  );
  const { spec, plan } = planned;
  options.guard?.(plan, inventory);

  const state = beginRollout(provider.status ?? {}, target, running, { isRollback, now: Date.now() });
  const policy = policyOf(provider, state, running);
  const schedule = scheduleWrites(plan, policy);
  await verifySchedule(client, plan, schedule);
  const isDowngrade = compareVersions(target.version, running ?? "") < 0;
  const notes = isUnderWay(state) ? versionNotesOf(plan, isDowngrade) : new Map<string, VersionNotes>();
  const isDelicate = ({ object }: Write): boolean =>
    policy.isNewVersion || schedule.awaitingSwitch.length > 0 || spec.driftMode(object) !== "Repair";
  const blocked = await findBlockedCleanup(client, plan, notes);
  const exemptions = options.hasExempted ? [] : await planExemptions(client, blocked);
  const before = inventoryBeforeWriting(plan, [...exemptions, ...schedule.batches.flat()], notes, isDelicate);
  if (schedule.batches.length > 0 || before.some(({ withdrawnVersions }) => withdrawnVersions)) {
    await store.confirm();
    claimObjects(context, planned);
    await checkpoint(context, { ...state, inventory: before }, plan, policy);
  }

  const deadline = deadlineOf(state, provider.spec ?? {}, plan.observed.values());
  const isOverdue = deadline !== undefined && Date.now() >= deadline;
  const pods = await inspectPods(client, plan.inventoryAfter, plan.observed, {
    everyOne: awaitsCommit(state),
    isOverdue,
  });
  const rolling = aboutToRoll(plan);
  const canStart = (key: string): boolean => rolling.has(key) || (pods.get(key)?.canStart ?? true);
  const served = await serveVersions(client, before, plan.observed, canStart);
  if (served.length > 0) {
    // The plan was made against the CRDs as they were.
    for (const { entry } of served) cache.liveState.forget(entry);
    const replanned = await converge(context, target, options);
    return { ...replanned, writes: [...served.map(noteOfServed), ...(replanned.writes ?? [])] };
  }

  if (exemptions.length > 0) {
    // Whatever comes of it, the old pods must be rolled out. The clean-up is tried again before the version is dropped.
    const exempted = await rollOut(client, spec, plan, { batches: [exemptions] }, cache.liveState);
    const replanned = await converge(context, target, { ...options, hasExempted: true });
    return { ...replanned, writes: [...exempted.written.map(noteOfExemption), ...(replanned.writes ?? [])] };
  }
  await cleanUpWhileDown(client, spec, plan, blocked);

  const done = await rollOut(client, spec, plan, schedule, cache.liveState);
  const written: Result = {
    outcome: { state: "ready" },
    status: { ...state, inventory: inventoryAfterWriting(plan, before, notes, done) },
    writes: noteWrites(context, done, mask),
    notices: done.warnings.map((text) => ({
      type: "Warning",
      reason: "MissingPermission",
      message: mask.redact(text),
    })),
    recheckMs: planned.recheckMs,
  };
  const result = combine(written, reportDrift(context, plan, mask));
  if ("error" in done) return { ...result, outcome: failureOf(done.error, context, target, mask) };

  const settled = combine(
    result,
    await settle(context, { target, planned, schedule, done, pods, mask, status: result.status ?? {} }),
  );
  if (!settled.status?.rollout?.committing || state.rollout?.committing) return settled;
  // The commit is recorded first, so that a crash in the middle of it does not reopen the way back.
  await recordResult(store, settled);
  return combine(settled, await converge(context, target, { ...options, running: target.version }));
}
