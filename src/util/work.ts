import { setImmediate } from "node:timers/promises";

/** A long computation that yields wherever it can pause. */
export type Work<T> = Generator<void, T, void>;

export function finish<T>(work: Work<T>): T {
  for (;;) {
    const step = work.next();
    if (step.done) return step.value;
  }
}

const SLICE_MS = 25;

/** Lets the event loop turn between slices, so that Lease renewals and probes are not held up. */
export async function finishInSlices<T>(work: Work<T>, signal?: AbortSignal): Promise<T> {
  for (let sliceStart = performance.now(); ;) {
    const step = work.next();
    if (step.done) return step.value;
    if (performance.now() - sliceStart < SLICE_MS) continue;
    await setImmediate(undefined, { signal });
    sliceStart = performance.now();
  }
}
