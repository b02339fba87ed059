import { ProviderError, type Reason } from "../api/errors.js";
import type { ProviderStatus } from "../api/provider.js";
import type { ProgressReason } from "../api/public-status.js";
import { isMissingPermission } from "../kube/server-wording.js";
import { messageOf } from "../util/errors.js";

export const PERMISSION_REMEDY =
  "grant it to the operator with a ClusterRole labelled operator.cluster.x-k8s.io/aggregate-to-operator=true";

/** How a reconcile ended. The conditions, the metrics and the next reconcile all follow from it. */
export type Outcome =
  | { state: "ready" | "suspended" | "gone" }
  | { state: "progressing"; reason: ProgressReason; message: string }
  | { state: "unhealthy"; message: string }
  | Failure;

export interface Failure {
  state: "failed";
  error: ProviderError;
}

/** One write to an installed object, as people read it. */
export interface WriteNote {
  headline: string;
  /** The changed fields. */
  lines: string[];
  type: "rollout" | "crd" | "other";
  isDrift: boolean;
}

/** Something that is worth an Event, though no condition says it. */
export interface Notice {
  type: "Normal" | "Warning";
  reason: string;
  message: string;
}

export interface DriftReport {
  reason: "DriftReported" | "Contested";
  message: string;
  /** The changed fields. */
  lines: string[];
}

/** What the engine did and found for one Provider. Its text is already free of secret values. */
export interface Result {
  outcome: Outcome;
  /** The fields of the status that change. One that is set to undefined leaves the status. */
  status?: ProviderStatus;
  /** Whether the workloads of the current spec are written. */
  isApplied?: boolean;
  /** Until when the way back is open, in words. */
  openUntil?: string;
  writes?: WriteNote[];
  /** For the log only, such as why an object that is no longer wanted stays. */
  remarks?: string[];
  /** Drift that was left in place. Null when there is none, and absent when it was not looked for. */
  drift?: DriftReport | null;
  notices?: Notice[];
  /** When to look again, even if no watch reports anything. */
  recheckMs?: number;
}

export function errorOf({ outcome }: Result): ProviderError | undefined {
  return outcome.state === "failed" ? outcome.error : undefined;
}

export function progressing(reason: ProgressReason, message: string): Outcome {
  return { state: "progressing", reason, message };
}

/** The shortest of some delays. One that has passed or never ends does not count. */
export function soonest(delays: readonly (number | undefined)[]): number | undefined {
  const due = delays.filter((ms): ms is number => ms !== undefined && ms >= 0 && ms < Infinity);
  return due.length > 0 ? Math.min(...due) : undefined;
}

/** An error that has no reason of its own gets `reason`, and is worth a retry. */
export function failure(error: unknown, reason: Reason, redact: (text: string) => string): Failure {
  if (error instanceof ProviderError) {
    const { recovery, retryAfterMs, cause } = error;
    const redacted = new ProviderError(error.reason, redact(error.message), { recovery, retryAfterMs, cause });
    return { state: "failed", error: redacted };
  }
  const options = { recovery: "retry", cause: error } as const;
  return {
    state: "failed",
    error: isMissingPermission(error)
      ? new ProviderError("MissingPermission", `${redact(error.message)}; ${PERMISSION_REMEDY}`, options)
      : new ProviderError(reason, redact(messageOf(error)), options),
  };
}
