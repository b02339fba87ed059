// What the controller needs of the process around it.
import type { Provider } from "../api/provider.js";
import type { Upgrade } from "../engine/upgrade/goals.js";
import type { QueueListener, WorkQueue } from "./queue.js";

type Log = (message: string, fields?: object) => unknown;

export interface Logger {
  debug: Log;
  info: Log;
  warn: Log;
  error: Log;
  child: (fields: object) => Logger;
}

export const RECONCILE_RESULTS = ["success", "error", "requeue", "requeue_after"] as const;

export interface ReconcileSample {
  result: (typeof RECONCILE_RESULTS)[number];
  seconds: number;
  fault?: "terminal" | "panic" | "timeout";
}

export interface ProviderView {
  /** Those of this shard. */
  providers: () => Provider[];
  upgrade: () => Upgrade | undefined;
  newestVersion: (provider: Provider) => string | undefined;
}

export interface ReconcileMetrics extends QueueListener {
  onReconcile: (key: string, sample: ReconcileSample) => void;
  onDrift: (provider: Provider, action: "repaired" | "reported") => void;
  forget: (provider: Provider) => void;
  /** The queue and the Providers are read whenever the metrics are scraped. */
  observe: (queue: WorkQueue, concurrency: number, view: ProviderView) => void;
}
