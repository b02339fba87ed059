import type { ProviderStatus } from "../../api/provider.js";
import { withVersionNotes } from "../../apply/rollout/crd-versions.js";
import type { PodReport } from "../../apply/rollout/inspect.js";
import type { RolloutResult } from "../../apply/rollout/roll-out.js";
import type { Schedule } from "../../apply/rollout/schedule.js";
import { isCustomResource } from "../../apply/stages.js";
import { prune } from "../../apply/write/delete.js";
import type { Mask } from "../../diff/mask.js";
import { printJson } from "../../manifest/json-text.js";
import { displayName, keyOf } from "../../manifest/object.js";
import { messageOf } from "../../util/errors.js";

import { keepRecord } from "../clusterctl/keep-record.js";
import type { ReconcileContext } from "../context.js";
import { suspectPrune } from "../guards/prune.js";
import { combine, failure, type Result } from "../result.js";
import { notesOfPrune } from "../status/last-change.js";
import { outcomeOfSurvivors } from "../survivors.js";
import { assess, deadlineOf } from "./assess.js";
import type { WatchedPlan } from "./plan-target.js";
import {
  awaitsCommit,
  commitTimeOf,
  finishRollout,
  isUnderWay,
  whileStabilizing,
  whileUnhealthy,
  windowMsOf,
} from "./state.js";
import type { Target } from "./target.js";

/** Pods are not watched, since a cluster has many. They are listed this often while a workload is unhealthy. */
export const POD_POLL_MS = 2000;
const STEADY_POLL_MS = 5000;
const LONGEST_KEPT_SPEC = 32_768;

/** A revision whose writes, as far as they may go, have all landed. */
export interface Applied {
  target: Target;
  planned: WatchedPlan;
  schedule: Schedule;
  done: RolloutResult;
  /** From before the writes. */
  pods: ReadonlyMap<string, PodReport>;
  mask: Mask;
  /** The inventory and the record of the rollout. */
  status: ProviderStatus;
  isRollback: boolean;
}

/** What follows the writes: the health check, the prune, and the decision to commit. */
export async function settle(context: ReconcileContext, applied: Applied): Promise<Result> {
  const { store, cache } = context;
  const { target, planned, done, mask, isRollback } = applied;
  const suspect = isRollback ? undefined : suspectPrune(store.provider, target, planned.plan.stale);
  cache.lastApplied = target;
  const warnings = planned.plan.inventoryAfter.flatMap((entry) =>
    (done.observed.get(keyOf(entry))?.warnings ?? []).map((text) => `${displayName(entry)}: ${text}`),
  );
  await keepRecord(context, planned.record, target.version).catch((error: unknown) =>
    warnings.push(`clusterctl cannot find this provider, since its record cannot be written: ${messageOf(error)}`),
  );
  const spec = printJson(target.spec);
  const status = {
    installedVersion: target.version,
    contract: target.contract,
    applied: {
      generation: store.provider.metadata.generation,
      releaseDigest: target.releaseHash,
      spec: spec.length <= LONGEST_KEPT_SPEC ? spec : undefined,
    },
    withheldPrune: suspect?.digest,
    warnings: warnings.map(mask.redact),
  };
  const result = combine(judgeHealth(context, applied), { isApplied: true, status });
  if (suspect?.error) return { ...result, outcome: failure(suspect.error, "PruneWithheld", mask.redact) };
  // The prune waits for health, because the old pods still need what the old version gave them.
  return result.outcome.state === "ready"
    ? combine(result, await pruneStale(context, applied, result.status ?? {}))
    : result;
}

/** The outcome by the health of the objects, and the record of the rollout that follows from it. */
function judgeHealth({ store }: ReconcileContext, applied: Applied): Result {
  const { target, planned, schedule, done, pods, mask, status } = applied;
  const { spec = {} } = store.provider;
  const now = Date.now();
  const held = new Set(schedule.awaitingSwitch.filter(({ live }) => !live).map(({ entry }) => keyOf(entry)));
  const entries = planned.plan.inventoryAfter.filter((entry) => !held.has(keyOf(entry)));
  const rewritten = new Set(done.written.map(({ change }) => keyOf(change.entry)));
  const currentPods = new Map([...pods].filter(([key]) => !rewritten.has(key)));
  const deadline = deadlineOf(status, spec, done.observed.values());
  const health = assess(entries, done.observed, currentPods, status, deadline !== undefined && now >= deadline);
  const message = mask.redact(health.message);
  const inventory = withFinalizerMarks(applied);

  if (health.status !== "Current") {
    const hasFailed = health.status === "Failed";
    const state =
      isUnderWay(status) &&
      whileUnhealthy(status, now, hasFailed ? message : undefined, health.crash && mask.redact(health.crash));
    const hasUnhealthyWorkload = [...done.observed.values()].some(
      (one) => one.workload && one.health.status !== "Current",
    );
    const pollMs = hasUnhealthyWorkload ? (state ? POD_POLL_MS : STEADY_POLL_MS) : Infinity;
    const recheckMs = Math.min(pollMs, deadline !== undefined && deadline > now ? deadline - now : Infinity);
    return {
      outcome: hasFailed ? { state: "unhealthy", message } : { state: "progressing", reason: "Progressing", message },
      status: { ...state, inventory },
      recheckMs: Number.isFinite(recheckMs) ? recheckMs : undefined,
    };
  }
  const isAllWritten =
    done.written.filter(({ isLast }) => isLast).length + done.needless.length === planned.plan.changes.length;
  if (
    schedule.awaitingSwitch.length > 0 ||
    (!isAllWritten && !awaitsCommit(status)) ||
    !equalMarks(inventory, status)
  ) {
    const outcome = {
      state: "progressing",
      reason: "Progressing",
      message: "the workloads have rolled out, and the rest follows",
    } as const;
    return { outcome, status: { inventory }, recheckMs: 0 };
  }
  const outcome = { state: "ready" } as const;
  if (!isUnderWay(status)) return { outcome };
  if (!awaitsCommit(status))
    return {
      outcome,
      status: {
        ...finishRollout(status, target.version),
        inventory: inventory.map((entry) => withVersionNotes(entry, {})),
      },
    };

  const restarts = [...currentPods.values()].reduce((sum, report) => sum + report.restarts, 0);
  const workloads = [...done.observed.values()].flatMap(({ workload }) => workload ?? []);
  // Workloads that are all scaled to zero prove nothing about the new version.
  const hasPods = workloads.length === 0 || workloads.some(({ wanted }) => wanted > 0) || windowMsOf(spec) === 0;
  const state = whileStabilizing(status, now, restarts, hasPods);
  const commitTime = commitTimeOf(state, spec);
  if (commitTime === undefined || commitTime > now)
    return { outcome, status: state, recheckMs: commitTime && commitTime - now };
  return { outcome, status: { ...state, rollout: { ...state.rollout, committing: true } } };
}

/**
 * Marks the custom resources that have a finalizer. In a foreground deletion the garbage collector would remove their
 * controller at once, so a Provider with such an entry takes its owner references off.
 */
function withFinalizerMarks({ status, done }: Applied): NonNullable<ProviderStatus["inventory"]> {
  return (status.inventory ?? []).map((entry) =>
    done.observed.get(keyOf(entry))?.hasFinalizer && isCustomResource(entry) ? { ...entry, hasFinalizer: true } : entry,
  );
}

function equalMarks(inventory: NonNullable<ProviderStatus["inventory"]>, status: ProviderStatus): boolean {
  return (
    inventory.some(({ hasFinalizer }) => hasFinalizer) ===
    (status.inventory ?? []).some(({ hasFinalizer }) => hasFinalizer)
  );
}

async function pruneStale(
  context: ReconcileContext,
  { planned, mask, status }: Applied,
  changed: ProviderStatus,
): Promise<Partial<Result>> {
  const { spec, plan } = planned;
  if (plan.stale.length === 0) return {};
  await context.store.confirm();
  const { decisions, survivors } = await prune(context.client, plan.stale, { ...spec, rendered: plan.inventoryAfter });
  const remaining = new Set([...plan.inventoryAfter, ...survivors.map(({ entry }) => entry)].map(keyOf));
  const inventory = (changed.inventory ?? status.inventory ?? []).filter((entry) => remaining.has(keyOf(entry)));
  const pruned = { ...notesOfPrune(decisions, mask.redact), status: { inventory } };
  if (survivors.length === 0) return { ...pruned, status: { inventory, withheldPrune: undefined } };
  return { ...pruned, outcome: outcomeOfSurvivors(survivors, "Pruning", mask.redact) };
}
