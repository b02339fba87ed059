import { keyOf, objectKey, resourceVersionOf, uidOf, type KubeObject, type ObjectRef } from "../manifest/object.js";
import { setAt } from "../manifest/path.js";
import type { KubeClient } from "./client.js";
import type { KindRef } from "./discovery.js";
import { keepWatching, type WatchSettings } from "./watch.js";

type ChangeListener = (before: KubeObject | undefined, after: KubeObject | undefined) => void;

/** Keeps every object of one kind. */
export class Informer {
  private readonly objects = new Map<string, KubeObject>();

  constructor(
    private readonly kind: KindRef,
    private readonly listener: ChangeListener,
  ) {}

  /** Resolves once the first list is in. The watch goes on until the client's signal ends. */
  start(client: KubeClient, settings: WatchSettings): Promise<void> {
    return new Promise((synced) => {
      const sync = async (): Promise<string> => {
        const { items, resourceVersion } = await client.list(this.kind);
        const present = new Set(items.map(objectKey));
        for (const key of this.objects.keys()) if (!present.has(key)) this.store(key, undefined);
        for (const item of items) this.store(objectKey(item), item);
        synced();
        return resourceVersion;
      };
      const onEvent = (object: KubeObject, deleted: boolean): void =>
        deleted ? this.store(objectKey(object), undefined) : this.advance(object);
      void keepWatching(client, this.kind, settings, { sync, onEvent });
    });
  }

  /** Takes the reply to a write, so that the next read does not see the state before it while the watch catches up. */
  noteWrite(object: KubeObject): void {
    const known = this.objects.get(objectKey(object));
    if (known && uidOf(known) === uidOf(object)) this.advance(object);
  }

  /** Takes a direct read that contradicts the cache, which is then behind, or ahead of a restored etcd. */
  correct(ref: ObjectRef, object: KubeObject | undefined): void {
    this.store(keyOf(ref), object);
  }

  private advance(object: KubeObject): void {
    const known = this.objects.get(objectKey(object));
    if (!known || BigInt(resourceVersionOf(object)) > BigInt(resourceVersionOf(known)))
      this.store(objectKey(object), object);
  }

  private store(key: string, object: KubeObject | undefined): void {
    const before = this.objects.get(key);
    const after = object && setAt(object, ["metadata", "managedFields"], undefined);
    if (after) this.objects.set(key, after);
    else this.objects.delete(key);
    this.listener(before, after);
  }
}
