import { without } from "../manifest/json.js";
import { metadataOf, objectKey, resourceVersionOf, type KubeObject } from "../manifest/object.js";
import { hashOf } from "./hash.js";
import { ailmentOf, type Ailment } from "./health.js";

interface Observation {
  /** What the object was found to agree with; absent when it did not agree. */
  agreesWith?: string;
  version: bigint;
  fingerprint: string;
  ailment: Ailment | undefined;
}

/** Stays the same through a change of status alone. */
function fingerprintOf(live: KubeObject): string {
  const metadata = metadataOf(live);
  return metadata.generation
    ? hashOf(without(metadata, "resourceVersion", "managedFields"), 0)
    : resourceVersionOf(live);
}

/** What is known of live objects without keeping them, so that a pass asks the server only about what has changed. */
export class LiveStateCache {
  private readonly known = new Map<string, Observation>();
  private readonly announced = new Map<string, bigint>();

  record(live: KubeObject, agreesWith?: string): void {
    const version = BigInt(resourceVersionOf(live));
    this.known.set(objectKey(live), {
      agreesWith,
      version,
      fingerprint: fingerprintOf(live),
      ailment: ailmentOf(live),
    });
  }

  /** Takes a newer read of an object, which still agrees with what it did if only its status has changed. */
  refresh(live: KubeObject): void {
    const known = this.known.get(objectKey(live));
    this.record(live, known?.fingerprint === fingerprintOf(live) ? known.agreesWith : undefined);
  }

  recordMissing(key: string, ailment: Ailment | undefined): void {
    this.known.set(key, { version: 0n, fingerprint: "", ailment });
  }

  /** Takes word of a change from a watch. Returns whether it is news, and not the echo of a write. */
  announce(object: KubeObject): boolean {
    const key = objectKey(object);
    this.announced.set(key, BigInt(resourceVersionOf(object)));
    return !this.isCurrent(key);
  }

  /** Whether the object was healthy, agreed with `intent`, and has not been touched since. */
  stillAgrees(key: string, intent: string): boolean {
    return this.known.get(key)?.agreesWith === intent && this.isCurrent(key) && !this.ailment(key);
  }

  /** Whether the object agreed with `intent` and only its status has changed since. */
  agreesButForStatus(live: KubeObject, intent: string): boolean {
    const known = this.known.get(objectKey(live));
    return known?.agreesWith === intent && known.fingerprint === fingerprintOf(live);
  }

  ailment(key: string): Ailment | undefined {
    return this.known.get(key)?.ailment;
  }

  /** An object that is no longer watched may change unseen. */
  keepOnly(keys: ReadonlySet<string>): void {
    for (const map of [this.known, this.announced]) for (const key of map.keys()) if (!keys.has(key)) map.delete(key);
  }

  private isCurrent(key: string): boolean {
    return (this.known.get(key)?.version ?? -1n) >= (this.announced.get(key) ?? 0n);
  }
}
