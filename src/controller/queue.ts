import { backoffMs } from "../util/retry.js";

/** What a reconcile asks of the queue. With none of these, the key rests until it is added again. */
export interface Requeue {
  /** Back off, unless `retryAfterMs` says how long to wait. */
  failed?: boolean;
  retryAfterMs?: number;
  /** Run again after this long at the latest, whatever the backoff. */
  atMostMs?: number;
}

export interface QueueOptions {
  concurrency: number;
  minRetryDelay: number;
  maxRetryDelay: number;
}

export interface QueueListener {
  onAdd: (key: string) => void;
  onRetry: (key: string) => void;
  onStart: (key: string, waitedMs: number) => void;
}

/** A longer timer would overflow, and fire at once. */
const LONGEST_TIMER_MS = 2 ** 30;
const SOON_MS = 500;

/** Holds keys, not events. Duplicates merge, a key never runs twice at once, and one added while it runs runs again. */
export class WorkQueue {
  /** When each running reconcile began. */
  readonly running = new Map<string, number>();
  /** Each holds when its keys were added. */
  private readonly urgent = new Map<string, number>();
  private readonly routine = new Map<string, number>();
  private readonly timers = new Map<string, NodeJS.Timeout>();
  private readonly soon = new Set<string>();
  private readonly failures = new Map<string, number>();
  private readonly runs = new Set<Promise<void>>();
  private isOpen = false;

  constructor(
    /** Must not reject. */
    private readonly reconcile: (key: string, failures: number) => Promise<Requeue>,
    private readonly options: QueueOptions,
    private readonly listener: QueueListener,
  ) {}

  get waiting(): string[] {
    return [...this.urgent.keys(), ...this.routine.keys()];
  }

  /** Routine keys, such as those of a resync, wait for all urgent ones. */
  add(key: string, priority: "urgent" | "routine" = "urgent"): void {
    if (this.urgent.has(key)) return;
    const since = this.routine.get(key);
    if (since === undefined) this.listener.onAdd(key);
    if (priority === "urgent") this.routine.delete(key);
    this[priority].set(key, since ?? performance.now());
    // Later, so that the other events of the same chunk merge into this reconcile.
    queueMicrotask(() => this.dispatch());
  }

  /** For events that come in floods. All that come within a short time lead to one reconcile, at its end. */
  addSoon(key: string, delayMs = SOON_MS): void {
    const timer = `${delayMs} ${key}`;
    if (this.soon.has(timer)) return;
    this.soon.add(timer);
    setTimeout(() => this.soon.delete(timer) && this.add(key), delayMs).unref();
  }

  start(): void {
    this.isOpen = true;
    this.dispatch();
  }

  /** Starts no more reconciles, and resolves when those under way have ended. */
  async drain(): Promise<void> {
    this.isOpen = false;
    await Promise.all(this.runs);
    for (const timer of this.timers.values()) clearTimeout(timer);
  }

  private dispatch(): void {
    for (const lane of [this.urgent, this.routine]) {
      for (const [key, since] of lane) {
        if (!this.isOpen || this.running.size >= this.options.concurrency) return;
        if (this.running.has(key)) continue;
        lane.delete(key);
        this.running.set(key, performance.now());
        this.listener.onStart(key, performance.now() - since);
        const run = this.run(key).finally(() => this.runs.delete(run));
        this.runs.add(run);
      }
    }
  }

  private async run(key: string): Promise<void> {
    clearTimeout(this.timers.get(key));
    this.timers.delete(key);
    const earlier = this.failures.get(key) ?? 0;
    // Not within dispatch, since a reconcile may add keys before it first waits.
    const {
      failed,
      retryAfterMs,
      atMostMs = Infinity,
    } = await Promise.resolve().then(() => this.reconcile(key, earlier));
    if (failed) this.listener.onRetry(key);
    if (failed) this.failures.set(key, earlier + 1);
    else this.failures.delete(key);
    const backoff = { firstMs: this.options.minRetryDelay, longestMs: this.options.maxRetryDelay, jitter: 0.05 };
    const delayMs = Math.min(atMostMs, failed ? (retryAfterMs ?? backoffMs(earlier + 1, backoff)) : Infinity);
    if (delayMs < Infinity)
      this.timers.set(
        key,
        setTimeout(() => this.add(key), Math.min(delayMs, LONGEST_TIMER_MS)),
      );
    this.running.delete(key);
    this.dispatch();
  }
}
