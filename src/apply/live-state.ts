import type { KubeClient } from "../kube/client.js";
import { without } from "../manifest/json.js";
import {
  CRD_KIND,
  keyOf,
  metadataOf,
  objectKey,
  resourceVersionOf,
  type KubeObject,
  type ObjectRef,
} from "../manifest/object.js";
import type { Change } from "./change.js";
import { hashOf } from "./hash.js";
import { isFinishedJob } from "./health.js";
import { observe, type Observed } from "./observed.js";

/** The outcome of comparing a live object with a render. */
export interface Comparison {
  planCacheKey: string;
  /** Absent when the two agree. */
  change?: Change;
  warnings?: string[];
  /** Why the server could not be asked. */
  unverified?: string;
}

interface Known {
  version: bigint;
  liveHash: string;
  observed: Observed;
  comparison?: Comparison;
}

/** Stays the same through a change of status alone. */
export function liveHashOf(live: KubeObject): string {
  const metadata = metadataOf(live);
  return metadata.generation
    ? hashOf(without(metadata, "resourceVersion", "managedFields"), 0)
    : resourceVersionOf(live);
}

/**
 * What is known of live objects, so that a reconcile asks the server only about what has changed. An entry is trusted
 * only while the object has been watched without a gap, and no watch event has been newer than the entry.
 */
export class LiveStateCache {
  private readonly known = new Map<string, Known>();
  private readonly newestEvent = new Map<string, bigint>();
  private readonly unfinishedJobs = new Set<string>();
  private watched: ReadonlySet<string> = new Set();

  record(live: KubeObject, comparison?: Comparison): Observed {
    const key = objectKey(live);
    const observed = { ...observe(live), warnings: comparison?.warnings };
    this.known.set(key, { version: BigInt(resourceVersionOf(live)), liveHash: liveHashOf(live), observed, comparison });
    this.unfinishedJobs.delete(key);
    return observed;
  }

  /** Takes a newer read of an object. An earlier comparison still holds if only the status has changed. */
  refresh(live: KubeObject): Observed {
    const known = this.known.get(objectKey(live));
    return this.record(live, known?.liveHash === liveHashOf(live) ? known.comparison : undefined);
  }

  forget(ref: ObjectRef): void {
    this.known.delete(keyOf(ref));
  }

  /** Returns whether the event is news, and not the echo of a write. */
  onWatchEvent(object: KubeObject, deleted: boolean): boolean {
    const key = objectKey(object);
    this.newestEvent.set(key, BigInt(resourceVersionOf(object)));
    if (deleted && object.kind === "Job" && !isFinishedJob(object)) this.unfinishedJobs.add(key);
    return !this.isUpToDate(key);
  }

  /** Whether the watch saw this Job deleted before it had finished. */
  wasDeletedUnfinished(ref: ObjectRef): boolean {
    return this.unfinishedJobs.has(keyOf(ref));
  }

  /**
   * What is known of an object that nobody has touched since. An unhealthy one is read again in case its watch lags,
   * unless it is a CRD, which is too large to poll.
   */
  trusted(ref: ObjectRef): Pick<Known, "observed" | "comparison"> | undefined {
    const known = this.known.get(keyOf(ref));
    const isSettled = known?.observed.health.status === "Current" || ref.kind === CRD_KIND;
    return isSettled && this.isUpToDate(keyOf(ref)) ? known : undefined;
  }

  /** The last comparison of an object of which only the status has changed since. */
  comparisonOf(live: KubeObject): Comparison | undefined {
    const known = this.known.get(objectKey(live));
    return known?.liveHash === liveHashOf(live) ? known.comparison : undefined;
  }

  /** The state of an object, from the server unless what is known can be trusted. */
  async read(client: KubeClient, ref: ObjectRef): Promise<Observed | undefined> {
    const known = this.trusted(ref);
    if (known) return known.observed;
    const live = await client.get(ref);
    return live && this.refresh(live);
  }

  /** Call with the keys of the objects that are watched now. Any other may have changed unseen, as may a new one. */
  retainWatched(watched: ReadonlySet<string>): void {
    for (const map of [this.known, this.newestEvent])
      for (const key of map.keys()) if (!watched.has(key) || !this.watched.has(key)) map.delete(key);
    this.watched = watched;
  }

  /** Makes the next `retainWatched` drop everything. Call when a watch may have missed an event. */
  invalidate(): void {
    this.watched = new Set();
  }

  private isUpToDate(key: string): boolean {
    return (this.known.get(key)?.version ?? -1n) >= (this.newestEvent.get(key) ?? 0n);
  }
}
