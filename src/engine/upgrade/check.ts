// One Provider's side of an upgrade: the verdict that it publishes for the others, and whether it may begin. All pure.
import { ProviderError, type Reason, type Recovery } from "../../api/errors.js";
import type { Provider, ProviderStatus } from "../../api/provider.js";
import { wantedVersionOf } from "../../api/wanted-version.js";
import { dropsStorageVersion } from "../../apply/plan/crd-checks.js";
import { isConflict } from "../../kube/errors.js";
import { sameVersion } from "../../util/version.js";
import { isLegalStep } from "../guards/versions.js";
import { progressing, type Outcome } from "../result.js";
import {
  asksForFailed,
  begunVersionOf,
  isFurtherStep,
  isUnderWay,
  precise,
  stableVersionOf,
} from "../rollout/notes.js";
import type { Decision, Desired, Intent } from "../rollout/snapshot.js";
import { nextTrial } from "./trial-pull.js";

type Check = NonNullable<ProviderStatus["check"]>;

function versionAskedBy(provider: Provider, { revision }: Desired): string | undefined {
  return revision?.version ?? wantedVersionOf(provider);
}

/** Whether the spec asks for a version that is not begun. A first install is no member of an upgrade. */
export function asksForVersion(provider: Provider, desired: Desired): "stable" | "another" | undefined {
  const { status = {} } = provider;
  const stable = status.history ? stableVersionOf(status) : (stableVersionOf(status) ?? desired.running);
  const wanted = versionAskedBy(provider, desired);
  if (!stable || !wanted || sameVersion(wanted, begunVersionOf(status) ?? stable)) return undefined;
  return sameVersion(wanted, stable) ? "stable" : "another";
}

/** One commit may move a setting from the spec into a policy. An edit that may mend something does not wait for that. */
function policyWaitOf({ provider: { status = {} }, desired, goal }: Intent): Outcome | undefined {
  const isEdit = desired.revision?.ref.id !== status.rollout?.current?.id;
  const isWell = !isUnderWay(status) && ["Ready", "Waiting"].includes(status.phase ?? "");
  return isEdit && (isWell || !status.history) ? goal.policyWait : undefined;
}

/** Why a version that has passed its own checks may not be begun yet. */
export function waitOf(intent: Intent): Outcome | undefined {
  const { provider, desired, goal } = intent;
  const asked = asksForVersion(provider, desired);
  if (!asked) return policyWaitOf(intent);
  if (goal.isAlone) return undefined;
  const { note, isPulled } = nextTrial(
    intent.trial,
    provider.status?.trialPull,
    intent.now,
    desired.planned?.mask.redact,
  );
  const failed = (reason: Reason, message: string, recovery?: Recovery): Outcome => ({
    state: "failed",
    error: new ProviderError(reason, message, { recovery }),
  });
  if (note?.failure)
    return failed("ImagePullFailed", `${note.failure}; nothing was written, and the pull is tried again`);
  if (goal.refusal) return failed("CAPIVersionIncompatibility", goal.refusal);
  if (!isPulled) return progressing("WaitingForUpgrade", "pulling the new images on trial");
  if (goal.mayBegin && sameVersion(goal.mayBegin, versionAskedBy(provider, desired) ?? "")) return undefined;
  if (goal.waitsForCore) return failed("WaitingForCoreProviderReady", goal.waitsForCore, "wait");
  return progressing("WaitingForUpgrade", goal.waitsFor ?? "waiting for the rest of the upgrade");
}

/** What the status tells the other members, and what the trial pull does next. */
export function checkOf(intent: Intent): Pick<Decision, "status" | "actions" | "recheckMs"> {
  const { provider, desired, goal, now } = intent;
  const { metadata, status = {} } = provider;
  const redact = desired.planned?.mask.redact;
  const { note, isPulled, actions, recheckMs } = nextTrial(intent.trial, status.trialPull, now, redact);
  const version = versionAskedBy(provider, desired);
  if (!version || !asksForVersion(provider, desired) || asksForFailed(provider, desired.revision))
    return { status: { check: undefined, trialPull: note }, actions, recheckMs };

  const { obstacle, planned } = desired;
  const from = stableVersionOf(status) ?? desired.running;
  const isRefused = note?.failure || (obstacle?.state === "failed" && !isConflict(obstacle.error.cause));
  const passed = goal.pullsFirst && isPulled ? "Pulled" : "Passed";
  const isSame = status.check?.version === version && status.check.generation === metadata.generation;
  const needsCommit =
    isFurtherStep(status, version) &&
    (!isLegalStep(provider, from ?? "", version) || planned?.plan.changes.some(dropsStorageVersion));
  const check: Check = {
    ...{ generation: metadata.generation, from, version, contract: desired.revision?.contract },
    since: (isSame && status.check?.since) || precise(now),
    result: isRefused ? "Refused" : obstacle ? "Pending" : passed,
    needsCommit: needsCommit || undefined,
  };
  return { status: { check, trialPull: note }, actions, recheckMs };
}
