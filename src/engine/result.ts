import { ProviderError, type Reason } from "../api/errors.js";
import type { ProviderStatus } from "../api/provider.js";
import { isMissingPermission } from "../kube/server-wording.js";
import { messageOf } from "../util/errors.js";

export const PERMISSION_REMEDY =
  "grant it to the operator with a ClusterRole labelled operator.cluster.x-k8s.io/aggregate-to-operator=true";

/** How a reconcile ended. The conditions, the metrics and the next reconcile all follow from it. */
export type Outcome =
  | { state: "ready" | "suspended" | "gone" }
  | {
      state: "progressing";
      reason: "Downloading" | "Applying" | "Progressing" | "Pruning" | "RollingBack" | "Deleting" | "InUse";
      message: string;
    }
  | { state: "unhealthy"; message: string }
  | { state: "failed"; error: ProviderError };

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

/** The account of two steps, one after the other. What `later` says wins, and lists are joined. */
export function combine(earlier: Result, later: Partial<Result>): Result {
  const rechecks = [earlier.recheckMs, later.recheckMs].filter((ms) => ms !== undefined);
  return {
    ...earlier,
    ...later,
    status: { ...earlier.status, ...later.status },
    writes: [...(earlier.writes ?? []), ...(later.writes ?? [])],
    remarks: [...(earlier.remarks ?? []), ...(later.remarks ?? [])],
    notices: [...(earlier.notices ?? []), ...(later.notices ?? [])],
    recheckMs: rechecks.length > 0 ? Math.min(...rechecks) : undefined,
  };
}

/** An error that has no reason of its own gets `reason`, and is worth a retry. */
export function failure(
  error: unknown,
  reason: Reason,
  redact: (text: string) => string,
): Outcome & { state: "failed" } {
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
