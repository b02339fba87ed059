import { InputError } from "../util/errors.js";
import type { FAILURE_REASONS, ProgressReason } from "./public-status.js";

export const PREFLIGHT_REASONS = [
  "IncorrectVersionFormat",
  "UnsupportedProviderDowngradeReason",
  "IncorrectCoreProviderNameReason",
  "FetchConfigValidationError",
  "InvalidGithubTokenError",
  "MoreThanOneExists",
  "WaitingForCoreProviderReady",
  "CrossNamespaceReference",
] as const satisfies Reason[];

export type Reason = keyof typeof FAILURE_REASONS | Extract<ProgressReason, "Downloading" | "WaitingForUpgrade">;

/**
 * What clears a failure. `stall`: only a change to a watched input. `retry`: perhaps time, so back off and try again.
 * `wait`: something expected, which is not a fault.
 */
export type Recovery = "stall" | "retry" | "wait";

export interface ProviderErrorOptions extends ErrorOptions {
  recovery?: Recovery;
  /** No retry is useful before this long has passed. */
  retryAfterMs?: number;
}

/** A failure that carries the reason for its condition. */
export class ProviderError extends Error {
  override name = "ProviderError";
  readonly recovery: Recovery;
  readonly retryAfterMs: number | undefined;

  constructor(
    readonly reason: Reason,
    message: string,
    options: ProviderErrorOptions = {},
  ) {
    super(message, options);
    this.recovery = options.recovery ?? "stall";
    this.retryAfterMs = options.retryAfterMs;
  }
}

/** Whether the error is one that we raise with a complete message, and so neither a bug nor a failed API request. */
export function isExpectedError(error: unknown): error is InputError | ProviderError {
  return error instanceof InputError || error instanceof ProviderError;
}

/** Gives bad input the reason of the step that met it. Other errors pass unchanged. */
export function withReason(reason: Reason, error: unknown): unknown {
  return error instanceof InputError ? new ProviderError(reason, error.message, { cause: error }) : error;
}

export function failingAs<T>(reason: Reason, step: () => T): T {
  try {
    return step();
  } catch (error) {
    throw withReason(reason, error);
  }
}
