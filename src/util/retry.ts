import { setTimeout as sleep } from "node:timers/promises";

interface Backoff {
  firstMs: number;
  longestMs: number;
  /** The share by which a delay is randomly longer or shorter, so that clients that failed together part ways. */
  jitter?: number;
}

/** The delay after this many failures in a row. It doubles each time. */
export function backoffMs(failures: number, { firstMs, longestMs, jitter = 0 }: Backoff): number {
  return Math.min(firstMs * 2 ** (failures - 1), longestMs) * (1 + jitter * (2 * Math.random() - 1));
}

interface RetryOptions {
  attempts: number;
  /** How long to wait before trying again, or undefined when this error is final. */
  delayMs: (error: unknown, failures: number) => number | undefined;
  signal?: AbortSignal;
}

/** Runs `action` until it succeeds. Throws its last error when that is final, or when the attempts are used up. */
export async function retry<T>(action: (attempt: number) => Promise<T>, options: RetryOptions): Promise<T> {
  const { attempts, delayMs, signal } = options;
  for (let attempt = 1; ; attempt++) {
    try {
      return await action(attempt);
    } catch (error) {
      signal?.throwIfAborted();
      const delay = attempt < attempts ? delayMs(error, attempt) : undefined;
      if (delay === undefined) throw error;
      await sleep(Math.max(0, delay), undefined, { signal });
    }
  }
}

/** Each pause is a tenth of the time so far, so that a wait is never much longer than it has to be. */
const pauseAfter = (waitedMs: number): number => Math.min(Math.max(waitedMs / 10, 20), 1000);

interface WaitOptions {
  timeoutMs?: number;
  signal?: AbortSignal;
}

const TIMEOUT_MS = 60_000;

/** Polls `holds`, and resolves to whether it came true in time. */
export async function holdsInTime(
  holds: () => Promise<boolean>,
  { timeoutMs = TIMEOUT_MS, signal }: WaitOptions,
): Promise<boolean> {
  const started = performance.now();
  while (!(await holds())) {
    const waitedMs = performance.now() - started;
    if (waitedMs > timeoutMs) return false;
    await sleep(pauseAfter(waitedMs), undefined, { signal });
  }
  return true;
}

/** `condition` completes the sentence "waiting until ..." in the error for a timeout. */
export async function waitUntil(
  condition: string,
  holds: () => Promise<boolean>,
  { timeoutMs = TIMEOUT_MS, signal }: WaitOptions = {},
): Promise<void> {
  if (!(await holdsInTime(holds, { timeoutMs, signal })))
    throw new Error(`gave up after ${timeoutMs / 1000} s of waiting until ${condition}`);
}
