import { setMaxListeners } from "node:events";
import { groupKindOf, type KubeObject } from "../manifest/object.js";
import type { KubeClient } from "./client.js";
import type { KindRef } from "./discovery.js";
import { isNotFound, UnknownKindError } from "./errors.js";
import { keepWatching, type WatchSettings } from "./watch.js";

interface FeedListener {
  /** `object` holds only metadata, unless it is a Job. */
  onChange: (object: KubeObject, deleted: boolean) => void;
  /** Changes may have been missed. */
  onGap: () => void;
}

/** Names one watch: a kind, in one namespace or in all. */
export function watchKey(kind: KindRef, namespace = ""): string {
  return `${groupKindOf(kind)}/${namespace}`;
}

/**
 * Says that objects changed, and keeps none of them. It watches metadata from the present on, without a list, so a
 * cluster's unrelated Secrets cost no memory. Follow a kind before reading from it, and no change is missed.
 */
export class ChangeFeed {
  private readonly watches = new Map<string, { opened: Promise<void>; stop: AbortController }>();
  private readonly empty = new Set<string>();

  constructor(
    private readonly client: KubeClient,
    private readonly settings: WatchSettings,
    private readonly listener: FeedListener,
  ) {
    client.signal?.addEventListener("abort", () => this.closeUnless(() => false));
  }

  follow({ apiVersion, kind }: KindRef, namespace?: string): Promise<void> {
    this.client.signal?.throwIfAborted();
    const key = watchKey({ apiVersion, kind }, namespace);
    const known = this.watches.get(key);
    if (known) return known.opened;
    const stop = new AbortController();
    setMaxListeners(0, stop.signal);
    const opened = this.open(key, { apiVersion, kind }, namespace, this.client.until(stop.signal));
    this.watches.set(key, { opened, stop });
    return opened;
  }

  /** Whether a kind that is followed had no object when its watch began, and has had none since. */
  isEmpty(kind: KindRef): boolean {
    return this.watches.has(watchKey(kind)) && this.empty.has(watchKey(kind));
  }

  closeUnless(isUsed: (key: string) => boolean): void {
    for (const [key, { stop }] of this.watches) {
      if (isUsed(key)) continue;
      this.watches.delete(key);
      stop.abort();
    }
  }

  private open(key: string, kind: KindRef, namespace: string | undefined, client: KubeClient): Promise<void> {
    // Only its last status tells whether a deleted Job had finished.
    const options = { ...this.settings, namespace, metadataOnly: kind.kind !== "Job" };
    let isOpen = false;
    return new Promise((opened, failed) => {
      const sync = async (): Promise<string> => {
        this.empty.delete(key);
        const { resourceVersion, items, next } = await client.page(kind, options, 1);
        if (items.length === 0 && !next) this.empty.add(key);
        if (isOpen) this.listener.onGap();
        isOpen = true;
        opened();
        return resourceVersion;
      };
      const onEvent = (object: KubeObject, deleted: boolean): void => {
        this.empty.delete(key);
        this.listener.onChange(object, deleted);
      };
      const onError = (error: unknown): boolean => {
        // A kind that has gone, or has moved to another version, ends the watch. Whoever needs it follows it again.
        if (isOpen && !isNotFound(error) && !(error instanceof UnknownKindError)) return true;
        this.watches.delete(key);
        if (isOpen) this.listener.onGap();
        failed(error instanceof Error ? error : new Error(String(error)));
        return false;
      };
      void keepWatching(client, kind, options, { sync, onError, onEvent }).then(() =>
        failed(new Error(`the watch of ${kind.kind} was closed`)),
      );
    });
  }
}
