import { setImmediate } from "node:timers/promises";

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
