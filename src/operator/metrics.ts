import { collectDefaultMetrics, Counter, exponentialBuckets, Gauge, Histogram, Registry } from "prom-client";
import { PROVIDER_KINDS } from "../api/kinds.js";
import type { Provider } from "../api/provider.js";
import {
  RECONCILE_RESULTS,
  type ProviderView,
  type ReconcileMetrics,
  type ReconcileSample,
} from "../controller/observability.js";
import type { WorkQueue } from "../controller/queue.js";
import { providerGauges } from "./provider-gauges.js";

const PROVIDER_LABELS = ["kind", "namespace", "name"];
const DRIFT_ACTIONS = ["repaired", "reported"] as const;

/** Upstream has a controller and a queue for each kind, named after it. */
const controllerOf = (key: string): string => (key.split("/")[0] ?? "").toLowerCase();
const queueOf = (key: string): Record<string, string> => ({ controller: controllerOf(key), name: controllerOf(key) });
const labelsOf = ({ kind, metadata }: Provider): Record<string, string> => ({
  kind,
  namespace: metadata.namespace,
  name: metadata.name,
});

/** controller-runtime's names, so that existing dashboards and alerts keep working, and ours for each Provider. */
export class Metrics implements ReconcileMetrics {
  readonly registry = new Registry();
  readonly leader = this.gauge("leader_election_master_status", "Whether this replica holds the Lease.", ["name"]);
  readonly requests = this.counter("rest_client_requests_total", "Requests to the API server.", [
    "code",
    "method",
    "host",
  ]);
  private readonly reconciles = this.counter("controller_runtime_reconcile_total", "Reconciles, by result.", [
    "controller",
    "result",
  ]);
  private readonly errors = this.counter("controller_runtime_reconcile_errors_total", "Reconciles that failed.", [
    "controller",
  ]);
  private readonly faults = {
    terminal: this.counter("controller_runtime_terminal_reconcile_errors_total", "Failures that a retry cannot fix.", [
      "controller",
    ]),
    panic: this.counter("controller_runtime_reconcile_panics_total", "Failures from a fault in the operator.", [
      "controller",
    ]),
    timeout: this.counter("controller_runtime_reconcile_timeouts_total", "Reconciles that ran out of time.", [
      "controller",
    ]),
  };
  private readonly reconcileTime = this.histogram(
    "controller_runtime_reconcile_time_seconds",
    "How long a reconcile takes.",
    ["controller"],
  );
  private readonly adds = this.counter("workqueue_adds_total", "Keys added to the queue.");
  private readonly retries = this.counter("workqueue_retries_total", "Keys put back after a failure.");
  private readonly waitTime = this.histogram("workqueue_queue_duration_seconds", "How long a key waits.");
  private readonly workTime = this.histogram("workqueue_work_duration_seconds", "How long a key is worked on.");
  private readonly drift: Counter = new Counter({
    name: "provider_operator_drift_total",
    help: "Drift found, by what was done.",
    labelNames: [...PROVIDER_LABELS, "action"],
    registers: [this.registry],
    // Each series starts at 0, because increase() does not count the first sample of one that starts at 1.
    collect: () => {
      for (const provider of this.view?.providers() ?? [])
        for (const action of DRIFT_ACTIONS) this.drift.inc({ ...labelsOf(provider), action }, 0);
    },
  });
  private view: ProviderView | undefined;

  constructor() {
    collectDefaultMetrics({ register: this.registry, eventLoopMonitoringPrecision: 200 });
    // Gauges that end in _total, which promtool refuses.
    for (const name of ["handles", "requests", "resources"])
      this.registry.removeSingleMetric(`nodejs_active_${name}_total`);
    for (const kind of PROVIDER_KINDS) {
      const controller = controllerOf(kind);
      for (const result of RECONCILE_RESULTS) this.reconciles.inc({ controller, result }, 0);
      for (const counter of [this.errors, ...Object.values(this.faults)]) counter.inc({ controller }, 0);
      for (const counter of [this.adds, this.retries]) counter.inc(queueOf(kind), 0);
      for (const histogram of [this.waitTime, this.workTime]) histogram.zero(queueOf(kind));
      this.reconcileTime.zero({ controller });
    }
  }

  readonly onAdd = (key: string): void => this.adds.inc(queueOf(key));
  readonly onRetry = (key: string): void => this.retries.inc(queueOf(key));
  readonly onStart = (key: string, waitedMs: number): void => this.waitTime.observe(queueOf(key), waitedMs / 1000);

  onReconcile(key: string, { result, seconds, fault }: ReconcileSample): void {
    const controller = controllerOf(key);
    this.reconciles.inc({ controller, result });
    if (result === "error") this.errors.inc({ controller });
    if (fault) this.faults[fault].inc({ controller });
    this.reconcileTime.observe({ controller }, seconds);
    this.workTime.observe(queueOf(key), seconds);
  }

  onDrift(provider: Provider, action: (typeof DRIFT_ACTIONS)[number]): void {
    this.drift.inc({ ...labelsOf(provider), action });
  }

  forget(provider: Provider): void {
    for (const action of DRIFT_ACTIONS) this.drift.remove({ ...labelsOf(provider), action });
  }

  /** These are read when scraped. */
  observe(queue: WorkQueue, concurrency: number, view: ProviderView): void {
    this.view = view;
    const ages = (kind: string): number[] =>
      [...queue.running]
        .filter(([key]) => key.startsWith(`${kind}/`))
        .map(([, since]) => (performance.now() - since) / 1000);
    const perKind = (name: string, help: string, read: (kind: string) => number): void => {
      const labels = (kind: string): Record<string, string> =>
        name.startsWith("workqueue") ? queueOf(kind) : { controller: controllerOf(kind) };
      this.gauge(name, help, Object.keys(labels("")), () => PROVIDER_KINDS.map((kind) => [labels(kind), read(kind)]));
    };
    perKind("controller_runtime_active_workers", "Reconciles under way.", (kind) => ages(kind).length);
    perKind("controller_runtime_max_concurrent_reconciles", "The most reconciles at once.", () => concurrency);
    perKind(
      "workqueue_depth",
      "Keys waiting.",
      (kind) => queue.waiting.filter((key) => key.startsWith(`${kind}/`)).length,
    );
    perKind("workqueue_unfinished_work_seconds", "Time spent in reconciles under way.", (kind) =>
      ages(kind).reduce((sum, age) => sum + age, 0),
    );
    perKind("workqueue_longest_running_processor_seconds", "Age of the oldest reconcile under way.", (kind) =>
      Math.max(0, ...ages(kind)),
    );
    for (const { name, help, label, read } of providerGauges(view)) {
      const samplesOf = (provider: Provider): [Record<string, string>, number][] => {
        const value = read(provider);
        if (value === undefined) return [];
        return [label ? [{ ...labelsOf(provider), [label]: String(value) }, 1] : [labelsOf(provider), Number(value)]];
      };
      const labelNames = label ? [...PROVIDER_LABELS, label] : PROVIDER_LABELS;
      this.gauge(`provider_operator_${name}`, help, labelNames, () => view.providers().flatMap(samplesOf));
    }
  }

  private counter(name: string, help: string, labelNames = ["controller", "name"]): Counter {
    return new Counter({ name, help, labelNames, registers: [this.registry] });
  }

  private histogram(name: string, help: string, labelNames = ["controller", "name"]): Histogram {
    return new Histogram({
      name,
      help,
      labelNames,
      buckets: exponentialBuckets(0.001, 3, 12),
      registers: [this.registry],
    });
  }

  private gauge(
    name: string,
    help: string,
    labelNames: string[],
    read?: () => [Record<string, string>, number][],
  ): Gauge {
    function collect(this: Gauge): void {
      this.reset();
      for (const [labels, value] of read?.() ?? []) this.set(labels, value);
    }
    return new Gauge({ name, help, labelNames, registers: [this.registry], ...(read && { collect }) });
  }
}
