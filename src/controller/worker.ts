import { randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import { hasCode } from "../kube/errors.js";
import { messageOf } from "../util/errors.js";
import { StatusRecorder } from "./status/recorder.js";
import type { Logger } from "../operator/logger.js";
import type { Metrics, PassResult } from "../operator/metrics.js";
import { asProviderError, type Outcome } from "./outcome.js";
import type { Pass } from "./context.js";
import type { Requeue } from "./queue.js";
import { reconcile } from "./reconcile.js";

export type PassInput = Omit<Pass, "recorder" | "onDrift" | "recheckIn"> & { logger: Logger; metrics: Metrics };

const DEADLINE_MS = 600_000;
/** A wait ends with a watch event. This is for what no watch shows, such as an aggregated API that comes up. */
const WAIT_RECHECK_MS = 30_000;
const CONFLICT_RECHECK_MS = 50;

const isBug = (error: unknown): error is Error =>
  [TypeError, RangeError, ReferenceError].some((type) => error instanceof type);

/** Runs one pass under a deadline, records how it ended, and says when the next is due. Never rejects. */
export async function runPass(input: PassInput): Promise<Requeue & { outcome: Outcome }> {
  const { key, provider, client, peers, cache, metrics, onSaved } = input;
  const started = performance.now();
  const logger = input.logger.child({ provider: key, reconcileID: randomUUID() });
  const redact = (text: string): string => cache.renderer.mask.redact(text);
  const recorder = new StatusRecorder(provider, { client, logger, mask: () => cache.renderer.mask, onSaved });
  const deadline = new AbortController();
  const stop = (): void => deadline.abort(client.signal?.reason);
  const timer = setTimeout(
    () => deadline.abort(new Error(`the pass took more than ${DEADLINE_MS / 60_000} minutes`)),
    DEADLINE_MS,
  );
  setMaxListeners(0, deadline.signal);
  client.signal?.addEventListener("abort", stop);
  let afterMs: number | undefined;
  const recheckIn = (ms: number): void => void (afterMs = Math.min(afterMs ?? ms, ms));

  const outcome = await reconcile({
    ...input,
    client: client.until(deadline.signal),
    recorder,
    recheckIn,
    onDrift: (action) => metrics.onDrift(provider, action),
  }).catch((error: unknown): Outcome => ({ state: "failed", error: asProviderError(error, "InstallFailed") }));
  clearTimeout(timer);
  client.signal?.removeEventListener("abort", stop);
  if (client.signal?.aborted) return { outcome };

  const error = outcome.state === "failed" ? outcome.error : undefined;
  // The Provider was edited under the finalizer's write. That is no news for its status.
  const isConflict = hasCode(error?.cause, 409) && error.cause.message.includes(".operator.cluster.x-k8s.io ");
  let failed = error?.recovery === "retry" && !isConflict;
  if (isBug(error?.cause))
    logger.error("the operator has a fault; please report it", { stack: redact(error.cause.stack ?? "") });
  try {
    if (outcome.state !== "gone" && !isConflict) await recorder.saveStatus(outcome);
  } catch (cause) {
    failed = !hasCode(cause, 404);
    if (failed)
      logger.warn("cannot write the status", {
        error: redact(messageOf(cause)),
        outcome: redact(error?.message ?? outcome.state),
      });
  }
  peers.claim(provider, []);
  await recorder.sendEvents();

  if (isConflict) recheckIn(CONFLICT_RECHECK_MS);
  if (error?.recovery === "wait") recheckIn(WAIT_RECHECK_MS);
  if (failed) afterMs = error?.recovery === "retry" ? error.retryAfterMs : undefined;
  const fault = deadline.signal.aborted
    ? "timeout"
    : isBug(error?.cause)
      ? "panic"
      : error?.recovery === "stall"
        ? "terminal"
        : undefined;
  const result: PassResult["result"] =
    failed || fault ? "error" : isConflict ? "requeue" : afterMs === undefined ? "success" : "requeue_after";
  metrics.onPass(key, { result, fault, seconds: (performance.now() - started) / 1000 });
  logger.debug("pass ended", { state: outcome.state, ms: Math.round(performance.now() - started) });
  return { outcome, failed, afterMs };
}
