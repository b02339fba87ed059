import { setTimeout as sleep } from "node:timers/promises";
import type { Api, Resource } from "./api.js";

const INTERVAL_MS = 200;

export interface Writes {
  count: number;
  /** The error of each write that failed. */
  failures: string[];
  /** The time from the start of each failed write to the start of the next write, added up. */
  failingMs: number;
}

/** Runs `action` while a client labels `object` five times a second. A write that takes `timeoutMs` has failed. */
export async function writesDuring(
  api: Api,
  object: Resource,
  action: () => Promise<unknown>,
  timeoutMs?: number,
): Promise<Writes> {
  const writes: Writes = { count: 0, failures: [], failingMs: 0 };
  let isDone = false;
  async function keepWriting(): Promise<void> {
    while (!isDone) {
      const started = performance.now();
      const pause = sleep(INTERVAL_MS);
      writes.count++;
      try {
        await api.merge(object, { metadata: { labels: { written: String(Date.now()) } } }, timeoutMs);
        await pause;
      } catch (error) {
        writes.failures.push(`${new Date().toISOString()} ${String(error)}`);
        await pause;
        writes.failingMs += performance.now() - started;
      }
    }
  }
  await Promise.all([keepWriting(), action().finally(() => (isDone = true))]);
  return writes;
}
