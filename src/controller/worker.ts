import { randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import { ProviderError } from "../api/errors.js";
import type { ReconcileContext } from "../engine/context.js";
import { OLD_CRD, StaleProviderError } from "../engine/provider-store.js";
import { reconcile } from "../engine/reconcile.js";
import { errorOf, type Outcome, type Result } from "../engine/result.js";
import { recordResult } from "../engine/status/next-status.js";
import { isConflict, isNotFound } from "../kube/errors.js";
import { messageOf } from "../util/errors.js";
import type { Logger, ReconcileMetrics } from "./observability.js";
import type { Requeue } from "./queue.js";
import { report } from "./report.js";

const DEADLINE_MS = 600_000;
/** A wait ends with a watch event. This is for what no watch shows, such as an aggregated API that comes up. */
const WAIT_RECHECK_MS = 30_000;
/** A conflict or two is ordinary, and no news for the status. */
const QUIET_CONFLICTS = 3;
const CONFLICT_RECHECK_MS = 50;
const STILL_APPLYING: Outcome = {
  state: "progressing",
  reason: "Applying",
  message: "an object changed while it was being applied, so the rest is planned again",
};

export interface Job {
  key: string;
  context: ReconcileContext;
  /** How many reconciles of this Provider have failed in a row. */
  failures: number;
  logger: Logger;
  metrics: ReconcileMetrics;
}

const isBug = (error: unknown): error is Error =>
  [TypeError, RangeError, ReferenceError].some((type) => error instanceof type);

/** Runs one reconcile under a deadline, records how it ended, and says when the next is due. Never rejects. */
export async function runJob(job: Job): Promise<Requeue & { outcome: Outcome }> {
  const { key, context, metrics } = job;
  const { client, store, providers } = context;
  const started = performance.now();
  const logger = job.logger.child({ provider: key, reconcileID: randomUUID() });
  const before = store.provider;
  const { timedOut, ...reconciled } = await reconcileWithDeadline(context);
  if (client.signal?.aborted) return { outcome: reconciled.outcome };

  const cause = errorOf(reconciled)?.cause;
  const isQuiet = isConflict(cause) && job.failures < QUIET_CONFLICTS;
  const needsNoRecord = cause instanceof StaleProviderError || (isQuiet && !reconciled.writes?.length);
  if (isBug(cause)) logger.error("the operator has a fault; please report it", { stack: stackOf(cause) });
  const { result, isSaved } =
    reconciled.outcome.state === "gone" || needsNoRecord
      ? { result: reconciled, isSaved: true }
      : await record(context, isQuiet ? { ...reconciled, outcome: STILL_APPLYING } : reconciled, logger);
  providers.claim(before, []);
  await report({ client, logger, metrics }, before, store.provider, result);

  const error = errorOf(result);
  const failed = isQuiet || error?.recovery === "retry" || !isSaved;
  const rechecks = [result.recheckMs, error?.recovery === "wait" ? (error.retryAfterMs ?? WAIT_RECHECK_MS) : undefined];
  const atMostMs = Math.min(...rechecks.map((ms) => ms ?? Infinity));
  const retryAfterMs = isQuiet ? CONFLICT_RECHECK_MS * 2 ** job.failures : error?.retryAfterMs;
  const fault = timedOut ? "timeout" : isBug(cause) ? "panic" : error?.recovery === "stall" ? "terminal" : undefined;
  const idle = atMostMs === Infinity ? "success" : "requeue_after";
  const seconds = (performance.now() - started) / 1000;
  metrics.onReconcile(key, { result: isQuiet ? "requeue" : failed || fault ? "error" : idle, fault, seconds });
  logger.debug("pass ended", { state: result.outcome.state, ms: Math.round(seconds * 1000) });
  return { outcome: result.outcome, failed, retryAfterMs, atMostMs };
}

/** Without the message, which may quote a secret value. The outcome has it in a masked form. */
function stackOf({ stack = "", name, message }: Error): string {
  return stack.replace(`${name}: ${message}`, name);
}

async function reconcileWithDeadline(context: ReconcileContext): Promise<Result & { timedOut: boolean }> {
  const { client } = context;
  const deadline = new AbortController();
  const stop = (): void => deadline.abort(client.signal?.reason);
  const expire = (): void => deadline.abort(new Error(`the reconcile took more than ${DEADLINE_MS / 60_000} minutes`));
  const timer = setTimeout(expire, DEADLINE_MS);
  setMaxListeners(0, deadline.signal);
  client.signal?.addEventListener("abort", stop);
  const result = await reconcile({ ...context, client: client.until(deadline.signal) });
  clearTimeout(timer);
  client.signal?.removeEventListener("abort", stop);
  return { ...result, timedOut: deadline.signal.aborted };
}

/** Returns the result that the status now shows, which is another one if the first was too large to store. */
async function record(
  context: ReconcileContext,
  result: Result,
  logger: Logger,
): Promise<{ result: Result; isSaved: boolean }> {
  try {
    await recordResult(context.store, result);
    if (context.store.isPruned) logger.warn(OLD_CRD);
    return { result, isSaved: true };
  } catch (error) {
    if (error instanceof ProviderError && errorOf(result)?.reason !== error.reason)
      return record(context, { outcome: { state: "failed", error } }, logger);
    if (isNotFound(error)) return { result, isSaved: true };
    if (error instanceof ProviderError) {
      const notice = { type: "Warning", reason: error.reason, message: error.message } as const;
      return { result: { ...result, notices: [notice] }, isSaved: false };
    }
    if (!(error instanceof StaleProviderError)) {
      const outcome = errorOf(result)?.message ?? result.outcome.state;
      logger.warn("cannot write the status", { error: messageOf(error), outcome });
    }
    return { result, isSaved: false };
  }
}
