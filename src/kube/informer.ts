import { objectKey, resourceVersionOf, uidOf, type KubeObject } from "../manifest/object.js";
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

  /**
   * Takes a direct read that contradicts `wrong`, since the cache is then behind, or ahead of a restored etcd. If the
   * cache has moved on meanwhile, the watch may have overtaken the read, and would not repeat its event.
   */
  correct(wrong: KubeObject, read: KubeObject | undefined): void {
    const known = this.objects.get(objectKey(wrong));
    if (known && resourceVersionOf(known) === resourceVersionOf(wrong)) this.store(objectKey(wrong), read);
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
