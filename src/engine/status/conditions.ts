import { PREFLIGHT_REASONS } from "../../api/errors.js";
import { conditionOf, type Condition, type Provider, type ProviderStatus } from "../../api/provider.js";
import type { ConditionReason } from "../../api/public-status.js";
import { wantedVersionOf } from "../../api/wanted-version.js";
import { truncate } from "../../util/text.js";
import { timestamp } from "../../util/time.js";
import { sameVersion } from "../../util/version.js";
import type { Outcome, Result } from "../result.js";
import { isUnderWay, outcomeOf } from "../rollout/notes.js";

type ConditionUpdate = [holds: boolean, reason: ConditionReason, message?: string];
/** A null removes the condition, and one that is absent stays as it was. */
type ConditionUpdates = Record<string, ConditionUpdate | null>;

// The schema allows 32,768 bytes, and a character takes up to three.
const LONGEST_MESSAGE = 10_000;

export function isReady(provider: Provider): boolean {
  const ready = conditionOf(provider, "Ready");
  return (
    ready?.status === "True" &&
    (ready.observedGeneration === provider.metadata.generation || provider.spec?.suspend === true)
  );
}

/** Whether waiting is of no use: the current spec is not Ready, and will not be until somebody changes something. */
export function isStuck(provider: Provider): boolean {
  const holds = (type: string): boolean => {
    const condition = conditionOf(provider, type);
    return condition?.status === "True" && condition.observedGeneration === provider.metadata.generation;
  };
  return !isReady(provider) && (holds("Stalled") || holds("Suspended"));
}

/** The reason and message of an outcome that is not Ready. */
function causeOf(outcome: Outcome): ConditionUpdate {
  if (outcome.state === "progressing") return [false, outcome.reason, outcome.message];
  if (outcome.state === "unhealthy") return [false, "WorkloadFailed", outcome.message];
  return outcome.state === "failed" ? [false, outcome.error.reason, outcome.error.message] : [false, "Progressing"];
}

function readiness(outcome: Outcome, provider: Provider): ConditionUpdates {
  if (outcome.state === "ready")
    return { Ready: [true, "DeploymentAvailable", "the current spec is applied, and every workload has rolled out"] };
  if (outcome.state === "suspended" || outcome.state === "gone") {
    const message = "spec.suspend is set, so nothing is checked or written";
    return {
      Suspended: [true, "Suspended", message],
      ...(!conditionOf(provider, "Ready") && { Ready: [false, "Suspended", message] }),
    };
  }
  const [, reason, message] = causeOf(outcome);
  const isStalled = outcome.state === "unhealthy" || (outcome.state === "failed" && outcome.error.recovery === "stall");
  return { Ready: [false, reason, message], [isStalled ? "Stalled" : "Reconciling"]: [true, reason, message] };
}

/** The three conditions that cluster-api-operator has too. */
function installation(
  { outcome, isApplied, openUntil }: Result,
  provider: Provider,
  status: ProviderStatus,
): ConditionUpdates {
  if (outcome.state === "suspended") return {};
  const cause = causeOf(outcome);
  if (provider.metadata.deletionTimestamp) return outcome.state === "failed" ? { ProviderInstalled: cause } : {};
  const failsPreflight = PREFLIGHT_REASONS.some((reason) => reason === cause[1]);
  return {
    PreflightCheckPassed: failsPreflight ? cause : [true, "PreflightChecksPassed"],
    ProviderInstalled: isApplied ? [true, "ProviderInstalled"] : cause,
    ProviderUpgraded: upgrade(outcome, provider, status, openUntil),
  };
}

function upgrade(outcome: Outcome, provider: Provider, status: ProviderStatus, until = ""): ConditionUpdate | null {
  const wanted = wantedVersionOf({ ...provider, status });
  const { installedVersion = "", stableVersion = "", rollout = {} } = status;
  const isFault = outcome.state === "failed" && outcome.error.recovery !== "wait" && !rollout.rolledBack;
  const notYet: ConditionUpdate = isFault ? [false, "ComponentsUpgradeError", outcome.error.message] : causeOf(outcome);
  const isOtherVersion = (version: string): boolean => version !== "" && !sameVersion(wanted ?? version, version);
  if (isOtherVersion(installedVersion) && isOtherVersion(stableVersion || installedVersion)) return notYet;
  if (rollout.from === undefined) {
    // An upgrade that was called off or taken back no longer describes the present.
    const earlier = conditionOf(provider, "ProviderUpgraded");
    return earlier?.status === "True" && !rollout.changesVersion ? [true, "ProviderUpgraded", earlier.message] : null;
  }
  const done = `upgraded to ${installedVersion}`;
  if (!isUnderWay(status) || rollout.committing) return [true, "ProviderUpgraded", done];
  if (outcomeOf(status) !== "Stabilizing" || outcome.state !== "ready") return notYet;
  return [true, "ProviderUpgraded", `${done}; the way back to ${rollout.from} is open until ${until}`];
}

/** `status` is the new one, but for its conditions. */
export function conditionsAfter(provider: Provider, result: Result, status: ProviderStatus): Condition[] {
  const { drift } = result;
  const updates: ConditionUpdates = {
    ...installation(result, provider, status),
    Reconciling: null,
    Stalled: null,
    Suspended: null,
    ...readiness(result.outcome, provider),
    ...(drift !== undefined && { Drifted: drift && [true, drift.reason, drift.message] }),
  };
  const types = new Set([...(provider.status?.conditions ?? []).map(({ type }) => type), ...Object.keys(updates)]);
  return [...types].flatMap((type): Condition[] => {
    const [update, earlier] = [updates[type], conditionOf(provider, type)];
    if (!update) return update === undefined && earlier ? [earlier] : [];
    const [holds, reason, message = ""] = update;
    const value = holds ? "True" : "False";
    return [
      {
        type,
        status: value,
        reason,
        message: truncate(message, LONGEST_MESSAGE),
        observedGeneration: provider.metadata.generation,
        lastTransitionTime: earlier?.status === value ? earlier.lastTransitionTime : timestamp(),
      },
    ];
  });
}
