import { PREFLIGHT_REASONS } from "../../api/errors.js";
import { conditionOf, type Condition, type Provider } from "../../api/provider.js";
import { truncate } from "../../util/text.js";
import type { Outcome } from "../outcome.js";

/** What a pass found out on its way, whatever its outcome. */
export interface Milestones {
  /** The version that it set out to replace the running one with. */
  upgradeTo?: string;
  /** Whether every object of the current spec is written. */
  applied?: boolean;
  /** Drift that was left in place; null when there is none, and absent when it was not looked for. */
  drift?: { reason: string; message: string } | null;
}

type Statement = [holds: boolean, reason: string, message?: string];
/** A null removes the condition; one that is absent stays as it was. */
type Statements = Record<string, Statement | null>;

// The schema allows 32,768 bytes, and a character takes up to three.
const LONGEST_MESSAGE = 10_000;

function readiness(outcome: Outcome, provider: Provider): Statements {
  const notReady = (type: "Reconciling" | "Stalled", reason: string, message: string): Statements => ({
    Ready: [false, reason, message],
    [type]: [true, reason, message],
  });
  switch (outcome.state) {
    case "ready":
      return { Ready: [true, "DeploymentAvailable", "the current spec is applied, and every workload has rolled out"] };
    case "progressing":
      return notReady("Reconciling", outcome.reason, outcome.message);
    case "unhealthy":
      return notReady("Stalled", "WorkloadFailed", outcome.message);
    case "failed":
      return notReady(
        outcome.error.recovery === "stall" ? "Stalled" : "Reconciling",
        outcome.error.reason,
        outcome.error.message,
      );
    default: {
      const suspended: Statement = [true, "Suspended", "spec.suspend is set, so nothing is checked or written"];
      return {
        Suspended: suspended,
        ...(!conditionOf(provider, "Ready") && { Ready: [false, "Suspended", suspended[2]] }),
      };
    }
  }
}

/** Upstream's three conditions. */
function installation(outcome: Outcome, { applied, upgradeTo }: Milestones, provider: Provider): Statements {
  if (outcome.state === "suspended") return {};
  const failure = outcome.state === "failed" ? outcome.error : undefined;
  if (provider.metadata.deletionTimestamp)
    return failure ? { ProviderInstalled: [false, failure.reason, failure.message] } : {};
  const cause: Statement = [false, failure?.reason ?? "Applying", failure?.message];
  const failsPreflight = PREFLIGHT_REASONS.some((reason) => reason === failure?.reason);
  const statements: Statements = {
    PreflightCheckPassed: failsPreflight ? cause : [true, "PreflightChecksPassed"],
    ProviderInstalled: applied ? [true, "ProviderInstalled"] : cause,
  };
  if (upgradeTo && applied)
    return { ...statements, ProviderUpgraded: [true, "ProviderUpgraded", `upgraded to ${upgradeTo}`] };
  if (upgradeTo)
    return {
      ...statements,
      ProviderUpgraded:
        failure && failure.recovery !== "wait" ? [false, "ComponentsUpgradeError", failure.message] : cause,
    };
  const earlier = conditionOf(provider, "ProviderUpgraded");
  // A failed upgrade that was called off no longer describes the present.
  return {
    ...statements,
    ProviderUpgraded: earlier?.status === "True" ? [true, earlier.reason, earlier.message] : null,
  };
}

export function conditionsAfter(
  provider: Provider,
  outcome: Outcome,
  milestones: Milestones,
  redact: (text: string) => string,
): Condition[] {
  const { drift } = milestones;
  const statements: Statements = {
    ...installation(outcome, milestones, provider),
    Reconciling: null,
    Stalled: null,
    Suspended: null,
    ...readiness(outcome, provider),
    ...(drift !== undefined && { Drifted: drift && [true, drift.reason, drift.message] }),
  };
  const types = new Set([...(provider.status?.conditions ?? []).map(({ type }) => type), ...Object.keys(statements)]);
  const now = timestamp();
  return [...types].flatMap((type): Condition[] => {
    const [statement, earlier] = [statements[type], conditionOf(provider, type)];
    if (!statement) return statement === undefined && earlier ? [earlier] : [];
    const [holds, reason, message = ""] = statement;
    const status = holds ? "True" : "False";
    const lastTransitionTime = earlier?.status === status ? earlier.lastTransitionTime : now;
    return [
      {
        type,
        status,
        reason,
        message: truncate(redact(message), LONGEST_MESSAGE),
        observedGeneration: provider.metadata.generation,
        lastTransitionTime,
      },
    ];
  });
}

export function timestamp(): string {
  return new Date().toISOString().replace(/\.\d+Z$/, "Z");
}
