import type { KubeClient } from "../kube/client.js";
import { without } from "../manifest/json.js";
import {
  CRD_KIND,
  keyOf,
  metadataOf,
  objectKey,
  resourceVersionOf,
  uidOf,
  type KubeObject,
  type ObjectRef,
} from "../manifest/object.js";
import type { Change } from "./change.js";
import { hashOf } from "./hash.js";
import { CURRENT, isFinishedJob } from "./health.js";
import { crdStateOf, observe, type CrdState, type Observed } from "./observed.js";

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
  /** Newest first. */
  comparisons: Comparison[];
  /** Whether no later change of its status can matter. */
  isFinal?: boolean;
  /** Whether it must be read again. Its comparisons still hold if only its status has changed. */
  isExpired?: boolean;
}

/** A rollout compares an object with the spec's render, with the one that runs, and with an interim form. */
const MOST_COMPARISONS = 3;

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
  private readonly newestEvent = new Map<string, { version: bigint; crdHash?: string }>();
  /** By key, the uid of each Job that was deleted before it had finished, and has not been made again. */
  private readonly unfinishedJobs = new Map<string, string>();
  private watched: ReadonlySet<string> = new Set();

  /** Takes a read of an object. Earlier comparisons still hold if only its status has changed. */
  record(live: KubeObject, comparison?: Comparison): Observed {
    const key = objectKey(live);
    const others = this.comparisonsOf(live).filter(({ planCacheKey }) => planCacheKey !== comparison?.planCacheKey);
    const comparisons = [...(comparison ? [comparison] : []), ...others].slice(0, MOST_COMPARISONS);
    const [version, observed] = [BigInt(resourceVersionOf(live)), observe(live)];
    this.known.set(key, { version, liveHash: liveHashOf(live), observed, comparisons });
    // A read that was under way when the Job was deleted still shows that Job.
    if (this.unfinishedJobs.get(key) !== uidOf(live)) this.unfinishedJobs.delete(key);
    return observed;
  }

  /** Takes a CRD that was just written and is established. The server then edits its status, which is not worth a read. */
  recordEstablished(crd: KubeObject): void {
    const known = this.known.get(objectKey(crd));
    if (known)
      Object.assign(known, { isFinal: true, observed: { ...known.observed, health: CURRENT, crd: crdStateOf(crd) } });
  }

  /** A CRD as it was last read or written. */
  crdOf(ref: ObjectRef): CrdState | undefined {
    return this.trusted(ref)?.observed.crd;
  }

  forget(ref: ObjectRef): void {
    this.known.delete(keyOf(ref));
  }

  /** For a caller without watches, before each look: workloads and whatever is not healthy may have moved on. */
  expireChanging(): void {
    for (const known of this.known.values())
      known.isExpired = known.observed.workload !== undefined || known.observed.health.status !== "Current";
  }

  /** Returns whether the event is news, and not the echo of a write. */
  onWatchEvent(object: KubeObject, deleted: boolean): boolean {
    const key = objectKey(object);
    const crdHash = object.kind === CRD_KIND && !deleted ? liveHashOf(object) : undefined;
    this.newestEvent.set(key, { version: BigInt(resourceVersionOf(object)), crdHash });
    if (deleted && object.kind === "Job" && !isFinishedJob(object)) this.unfinishedJobs.set(key, uidOf(object));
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
  trusted(ref: ObjectRef): Pick<Known, "observed" | "comparisons"> | undefined {
    const known = this.known.get(keyOf(ref));
    const isSettled = known?.observed.health.status === "Current" || ref.kind === CRD_KIND;
    return isSettled && this.isUpToDate(keyOf(ref)) ? known : undefined;
  }

  /** Whether an earlier read of an object is still what the server has. */
  isLatest(live: KubeObject): boolean {
    const key = objectKey(live);
    return this.isUpToDate(key) && this.known.get(key)?.version === BigInt(resourceVersionOf(live));
  }

  /** The comparisons of an object of which only the status has changed since. */
  comparisonsOf(live: KubeObject): Comparison[] {
    const known = this.known.get(objectKey(live));
    return known?.liveHash === liveHashOf(live) ? known.comparisons : [];
  }

  /** The state of an object, from the server unless what is known can be trusted. */
  async read(client: KubeClient, ref: ObjectRef): Promise<Observed | undefined> {
    const known = this.trusted(ref);
    if (known) return known.observed;
    const live = await client.get(ref);
    return live && this.record(live);
  }

  /** Call with the keys of the objects that are watched now. Any other may have changed unseen, as may a new one. */
  retainWatched(watched: ReadonlySet<string>): void {
    for (const map of [this.known, this.newestEvent])
      for (const key of map.keys()) if (!watched.has(key) || !this.watched.has(key)) map.delete(key);
    this.watched = watched;
  }

  /** Drops everything, and again at the next `retainWatched`. Call when a watch may have missed an event. */
  invalidate(): void {
    this.known.clear();
    this.watched = new Set();
  }

  private isUpToDate(key: string): boolean {
    const [known, event] = [this.known.get(key), this.newestEvent.get(key)];
    if (!known || known.isExpired) return false;
    if (!event) return true;
    return known.version >= event.version || (known.isFinal === true && known.liveHash === event.crdHash);
  }
}
