import { PerformanceObserver } from "node:perf_hooks";
import { getHeapSpaceStatistics, setFlagsFromString } from "node:v8";

/** Both halves together. With less, most of a render's garbage would be copied before it dies. */
const YOUNG_BYTES = 8 * 2 ** 20;

/**
 * V8 is tuned for programs that compute all the time and have the machine to themselves. These flags are ones that it
 * reads again and again, so they hold however the command was started.
 */
export function tuneV8(): void {
  limitYoungGeneration();
  // V8 takes a limit for the young generation only at launch, so its growth is switched after each collection.
  new PerformanceObserver(limitYoungGeneration).observe({ type: "gc" });
  // At this size, a second thread would only add work.
  setFlagsFromString("--no-parallel-scavenge");
  // The old generation is collected when it has grown by half, where the default lets it grow up to fourfold.
  setFlagsFromString("--heap-growing-percent=50");
  // Node.js 20 optimizes code that a reconcile is about to be done with. Later ones wait longer, and lack this flag.
  if (process.versions.node.startsWith("20.")) setFlagsFromString("--interrupt-budget=500000");
}

function limitYoungGeneration(): void {
  const size = getHeapSpaceStatistics().find(({ space_name }) => space_name === "new_space")?.space_size ?? 0;
  setFlagsFromString(`--semi-space-growth-factor=${size > YOUNG_BYTES / 2 ? 1 : 2}`);
}
