import { setFlagsFromString } from "node:v8";

/**
 * V8 sizes its heap for the machine, and would let a few renders of garbage pile up before it collects any. These
 * flags are ones that it reads at each collection, so they hold however the command was started.
 */
export function keepHeapSmall(): void {
  // The young generation keeps the size that it has now, for which a second thread would only add work.
  setFlagsFromString("--semi-space-growth-factor=1");
  setFlagsFromString("--no-parallel-scavenge");
  // The old generation is collected when it has grown by half, where the default lets it grow up to fourfold.
  setFlagsFromString("--heap-growing-percent=50");
}
