import { setImmediate } from "node:timers/promises";
import { LimitError } from "./errors.js";

/** A long computation that yields wherever it can pause. */
export type Work<T> = Generator<void, T, void>;

export function finish<T>(work: Work<T>): T {
  for (;;) {
    const step = work.next();
    if (step.done) return step.value;
  }
}

/** Timed by `process.uptime`, since the first use of `performance` loads several modules. */
const SLICE_SECONDS = 0.025;

/** Lets the event loop turn between slices, so that Lease renewals and probes are not held up. */
export async function finishInSlices<T>(work: Work<T>, signal?: AbortSignal): Promise<T> {
  for (let sliceStart = process.uptime(); ;) {
    const step = work.next();
    if (step.done) return step.value;
    if (process.uptime() - sliceStart < SLICE_SECONDS) continue;
    await setImmediate(undefined, { signal });
    sliceStart = process.uptime();
  }
}

// Limits on size do not bound time, because one large thing can be multiplied by another: each element of a patch by
// each of a list, or each target by each name. So the functions that such loops are made of count their steps. Unlike
// a clock, the count gives the same verdict on every machine.

let stepsLeft = Infinity;

/** Counts work, in steps of about the time that it takes to read one key of a map. Free unless a limit is in force. */
export function spend(steps: number): void {
  if ((stepsLeft -= steps) >= 0) return;
  // Wording the error takes steps too.
  stepsLeft = Infinity;
  throw new LimitError("takes more work than the operator's limit; use fewer or smaller patches, lists or patterns");
}

/** Runs `action`, which fails with a LimitError once it has taken more than `most` steps. */
export function limitingSteps<T>(most: number, action: () => T): T {
  const outer = stepsLeft;
  const allowed = (stepsLeft = Math.min(most, outer));
  try {
    return action();
  } finally {
    stepsLeft = Number.isFinite(stepsLeft) ? outer - (allowed - stepsLeft) : outer;
  }
}

/** The same work, with one limit for each stretch between two pauses and another for all of them together. */
export function* limitingWork<T>(work: Work<T>, { stretchSteps = Infinity, steps = Infinity } = {}): Work<T> {
  for (let left = steps; ; yield) {
    const allowed = Math.min(stretchSteps, left);
    const step = limitingSteps(allowed, () => {
      const next = work.next();
      if (Number.isFinite(stepsLeft)) left -= allowed - stepsLeft;
      return next;
    });
    if (step.done) return step.value;
  }
}

/** As `flatMap`, with a pause after each item. */
export function* flatMapping<T, U>(items: Iterable<T>, convert: (item: T) => readonly U[]): Work<U[]> {
  const results: (readonly U[])[] = [];
  for (const item of items) {
    results.push(convert(item));
    yield;
  }
  return results.flat();
}
