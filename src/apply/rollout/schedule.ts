import { keyOf, objectKey, type KubeObject } from "../../manifest/object.js";
import { rollsOut } from "../../manifest/workload.js";
import type { Change, Plan } from "../change.js";
import { causesRollout } from "../describe.js";
import type { Observed } from "../observed.js";
import { partsOfPlan, type Part, type Step } from "./steps.js";

export interface RolloutPolicy {
  /** False writes every change whole, and at once. */
  isStaged: boolean;
  /** In a change of version, the switch waits for healthy pods, and not only for the old ones to go. */
  isNewVersion: boolean;
  mayCommit: boolean;
}

export const AT_ONCE: RolloutPolicy = { isStaged: false, isNewVersion: false, mayCommit: true };

export interface Write {
  change: Change;
  object: KubeObject;
  step?: Step;
  /** Whether this completes the change. */
  isLast: boolean;
}

export interface Schedule {
  /** What may be written now. Each batch must be complete before the next begins. */
  batches: Write[][];
  /** The changes that must wait for the switch, in part or whole. */
  awaitingSwitch: Change[];
}

/** The keys of the workloads whose pods the plan has yet to replace. */
export function aboutToRoll({ changes }: Plan): Set<string> {
  const rolling = changes.filter(
    (change) =>
      causesRollout(change) || (rollsOut(change.object) && change.action !== "update" && change.action !== "adopt"),
  );
  return new Set(rolling.map(({ entry }) => keyOf(entry)));
}

/** More pods are ready than there are old ones. This needs no look at the pods themselves. */
export function hasNewReadyPod({ health, workload }: Observed): boolean {
  if (health.status === "Current") return true;
  return (
    workload !== undefined && workload.isObserved && workload.ready > Math.max(0, workload.total - workload.updated)
  );
}

function hasRolledOut({ health, workload }: Observed, { isNewVersion }: RolloutPolicy): boolean {
  if (health.status === "Current") return true;
  return !isNewVersion && workload !== undefined && workload.isObserved && workload.total <= workload.updated;
}

/**
 * Decides how far a rollout may go now. A pure function of the plan, which holds the state of the workloads, so a
 * restart or a new leader goes on where the last one stopped.
 */
export function scheduleWrites(plan: Plan, policy: RolloutPolicy): Schedule {
  const workloads = plan.objects.filter(rollsOut).map(objectKey);
  const hasPodsToProtect = workloads.some((key) => plan.observed.get(key)?.workload?.ready);
  if (!policy.isStaged || !(policy.isNewVersion || hasPodsToProtect)) {
    const writes = plan.changes.map((change) => ({ change, object: change.object, isLast: true }));
    return { batches: writes.length > 0 ? [writes] : [], awaitingSwitch: [] };
  }
  const pending = aboutToRoll(plan);
  const all = (keys: readonly string[], test: (observed: Observed) => boolean): boolean =>
    keys.every((key) => {
      const observed = plan.observed.get(key);
      return !pending.has(key) && observed !== undefined && test(observed);
    });
  const isRolledOut = all(workloads, (observed) => hasRolledOut(observed, policy));
  function isOpen({ step, backends }: Part, { live }: Change): boolean {
    if (step === "expand" || step === "roll") return true;
    // A new admission configuration without a ready backend would refuse every request.
    if (backends) return all(backends, hasNewReadyPod) || (isRolledOut && live !== undefined);
    return isRolledOut && (step === "switch" || policy.mayCommit);
  }

  const batches = { expand: [] as Write[], roll: [] as Write[], admission: [] as Write[], rest: [] as Write[] };
  const awaitingSwitch: Change[] = [];
  for (const [change, parts] of partsOfPlan(plan)) {
    // Each part holds all of those before it, so only the furthest open one is written.
    const part = parts.findLast((one) => isOpen(one, change));
    if (parts.some((one) => one.step === "switch" && !isOpen(one, change))) awaitingSwitch.push(change);
    if (!part) continue;
    const batch = part.step === "expand" || part.step === "roll" ? part.step : part.backends ? "admission" : "rest";
    batches[batch].push({ change, object: part.object, step: part.step, isLast: part === parts.at(-1) });
  }
  return { batches: Object.values(batches).filter((batch) => batch.length > 0), awaitingSwitch };
}
