import type { ProviderSpec, ProviderStatus } from "../../api/provider.js";
import { withVersionNotes } from "../../apply/rollout/crd-versions.js";
import type { PodReport } from "../../apply/rollout/inspect.js";
import type { RolloutResult } from "../../apply/rollout/roll-out.js";
import type { Schedule } from "../../apply/rollout/schedule.js";
import { isCustomResource } from "../../apply/stages.js";
import type { Mask } from "../../diff/mask.js";
import { keyOf } from "../../manifest/object.js";
import { combine, type Result } from "../result.js";
import { assess, deadlineOf, type Assessment } from "./assess.js";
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

type Inventory = NonNullable<ProviderStatus["inventory"]>;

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
}

/** The outcome by the health of the objects, and the record of the rollout that follows from it. A pure function. */
export function judgeHealth(spec: ProviderSpec, applied: Applied, now: number): Result {
  const { target, planned, schedule, done, status } = applied;
  const held = new Set(schedule.awaitingSwitch.filter(({ live }) => !live).map(({ entry }) => keyOf(entry)));
  const entries = planned.plan.inventoryAfter.filter((entry) => !held.has(keyOf(entry)));
  const rewritten = new Set(done.written.map(({ change }) => keyOf(change.entry)));
  const pods = new Map([...applied.pods].filter(([key]) => !rewritten.has(key)));
  const timeLeftMs = (deadlineOf(status, spec, done.observed.values()) ?? Infinity) - now;
  const health = assess(entries, done.observed, pods, status, timeLeftMs <= 0);
  const inventory = withFinalizerMarks(applied);
  if (health.status !== "Current")
    return combine(awaitHealth(health, applied, now, timeLeftMs), { status: { inventory } });

  const finished = done.written.filter(({ isLast }) => isLast).length + done.needless.length;
  const hasWritesLeft = finished < planned.plan.changes.length && !awaitsCommit(status);
  if (schedule.awaitingSwitch.length > 0 || hasWritesLeft || hasMark(inventory) !== hasMark(status.inventory)) {
    const message = "the workloads have rolled out, and the rest follows";
    return { outcome: { state: "progressing", reason: "Progressing", message }, status: { inventory }, recheckMs: 0 };
  }
  if (!isUnderWay(status)) return { outcome: { state: "ready" } };
  if (awaitsCommit(status)) return stabilize(spec, { ...applied, pods }, now);
  const withoutNotes = inventory.map((entry) => withVersionNotes(entry, {}));
  return { outcome: { state: "ready" }, status: { ...finishRollout(status, target.version), inventory: withoutNotes } };
}

function awaitHealth(health: Assessment, { done, mask, status }: Applied, now: number, timeLeftMs: number): Result {
  const hasFailed = health.status === "Failed";
  const message = mask.redact(health.message);
  const state = isUnderWay(status)
    ? whileUnhealthy(status, now, hasFailed ? message : undefined, health.crash && mask.redact(health.crash))
    : undefined;
  const waitsForPods = [...done.observed.values()].some((one) => one.workload && one.health.status !== "Current");
  const pollMs = waitsForPods ? (state ? POD_POLL_MS : STEADY_POLL_MS) : Infinity;
  const recheckMs = Math.min(pollMs, timeLeftMs > 0 ? timeLeftMs : Infinity);
  return {
    outcome: hasFailed ? { state: "unhealthy", message } : { state: "progressing", reason: "Progressing", message },
    status: state,
    recheckMs: Number.isFinite(recheckMs) ? recheckMs : undefined,
  };
}

/** The Provider is Ready. The commit begins once its pods have stayed so for the stabilization window. */
function stabilize(spec: ProviderSpec, { done, pods, status }: Applied, now: number): Result {
  const restarts = [...pods.values()].reduce((sum, report) => sum + report.restarts, 0);
  const workloads = [...done.observed.values()].flatMap(({ workload }) => workload ?? []);
  // Workloads that are all scaled to zero prove nothing about the new version.
  const hasPods = workloads.length === 0 || workloads.some(({ wanted }) => wanted > 0) || windowMsOf(spec) === 0;
  const state = whileStabilizing(status, now, restarts, hasPods);
  const commitTime = commitTimeOf(state, spec);
  const outcome = { state: "ready" } as const;
  if (commitTime === undefined || commitTime > now)
    return { outcome, status: state, recheckMs: commitTime && commitTime - now };
  return { outcome, status: { ...state, rollout: { ...state.rollout, committing: true } } };
}

/**
 * Marks the custom resources that have a finalizer. In a foreground deletion the garbage collector would remove their
 * controller at once, so a Provider with such an entry takes its owner references off.
 */
function withFinalizerMarks({ status, done }: Applied): Inventory {
  return (status.inventory ?? []).map((entry) =>
    done.observed.get(keyOf(entry))?.hasFinalizer && isCustomResource(entry) ? { ...entry, hasFinalizer: true } : entry,
  );
}

const hasMark = (inventory: Inventory = []): boolean => inventory.some(({ hasFinalizer }) => hasFinalizer);
