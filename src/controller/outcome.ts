import { ProviderError, type Reason } from "../api/errors.js";
import { ApiError } from "../kube/errors.js";
import { messageOf } from "../util/errors.js";
import { PERMISSION_REMEDY } from "../engine/explain-problems.js";

/** How a pass ended. Status, events, metrics and the next pass all follow from it. */
export type Outcome =
  | { state: "ready" | "suspended" | "gone" }
  | { state: "progressing"; reason: "Applying" | "Progressing" | "Pruning" | "Deleting"; message: string }
  | { state: "unhealthy"; message: string }
  | { state: "failed"; error: ProviderError };

/** Anything unforeseen is worth a retry. */
export function asProviderError(error: unknown, reason: Reason): ProviderError {
  if (error instanceof ProviderError) return error;
  if (error instanceof ApiError && error.isMissingPermission) {
    return new ProviderError("MissingPermission", `${error.message}; ${PERMISSION_REMEDY}`, {
      recovery: "retry",
      cause: error,
    });
  }
  return new ProviderError(reason, messageOf(error), { recovery: "retry", cause: error });
}
