import { setTimeout as sleep } from "node:timers/promises";
import { asMap, asText } from "../manifest/json.js";
import { parseJson } from "../manifest/json-text.js";
import { resourceVersionOf, type KubeObject } from "../manifest/object.js";
import { backoffMs } from "../util/retry.js";
import { METADATA_ONLY, type KubeClient, type ListOptions } from "./client.js";
import { resourcePath, type KindRef } from "./discovery.js";
import { ApiError, ConnectionError, hasCode } from "./errors.js";

export interface WatchSettings {
  /** Each watch lasts between one and two of these. One that outlives its time has gone silent, and is replaced. */
  timeoutMs: number;
  onError: (kind: KindRef, error: unknown) => void;
}

interface WatchHandler {
  /** Catches up, at the start and after history has expired. Returns the resourceVersion to watch from. */
  sync: () => Promise<string>;
  onEvent: (object: KubeObject, deleted: boolean) => void;
  /** Returns whether to go on. */
  onError?: (error: unknown) => boolean;
}

const BACKOFF = { firstMs: 800, longestMs: 30_000, jitter: 0.25 };
/** How long past its own timeout a watch may stay open before it counts as silent. */
const LONGEST_GRACE_MS = 10_000;

/** Watches until the client's signal ends, through disconnects and expired history. Never rejects. */
export async function keepWatching(
  client: KubeClient,
  kind: KindRef,
  options: ListOptions & WatchSettings,
  handler: WatchHandler,
): Promise<void> {
  const { signal } = client;
  let resourceVersion = "";
  let failures = 0;
  while (!signal?.aborted) {
    const started = performance.now();
    const seconds = Math.ceil((options.timeoutMs * (1 + Math.random())) / 1000);
    try {
      if (failures > 0 && resourceVersion && (await isFromTheFuture(client, kind, options, resourceVersion)))
        resourceVersion = "";
      resourceVersion ||= await handler.sync();
      let events = 0;
      for await (const { type, object } of watchOnce(client, kind, options, resourceVersion, seconds)) {
        events++;
        resourceVersion = resourceVersionOf(object);
        if (type !== "BOOKMARK")
          handler.onEvent({ ...object, apiVersion: kind.apiVersion, kind: kind.kind }, type === "DELETED");
      }
      if (events === 0 && performance.now() - started < 900) throw new ConnectionError("the watch closed at once");
      failures = 0;
    } catch (error) {
      if (signal?.aborted || handler.onError?.(client.explainNotFound(kind, error)) === false) return;
      const lastedMs = performance.now() - started;
      failures = lastedMs > Math.min(options.timeoutMs, BACKOFF.longestMs) ? 1 : failures + 1;
      // Whatever swallowed this watch may swallow the next one too, and only a list gets past it.
      const wasSilent = lastedMs > seconds * 1000;
      // A 410 or 504 says that the server has no history from this version. A server that stayed away may come back
      // with a restored etcd, whose versions mean something else.
      const hasExpired = hasCode(error, 410, 504);
      if (hasExpired || wasSilent || failures > 1) resourceVersion = "";
      if (!hasExpired) options.onError(kind, wasSilent ? new ConnectionError("the watch has gone silent") : error);
      await sleep(backoffMs(failures, BACKOFF), undefined, { signal }).catch(() => undefined);
    }
  }
}

/** After etcd is restored, a watch from a version that it has not reached yet stays silent. */
async function isFromTheFuture(
  client: KubeClient,
  kind: KindRef,
  { namespace }: ListOptions,
  resourceVersion: string,
): Promise<boolean> {
  const current = await client.page(kind, { namespace, metadataOnly: true }, 1);
  return BigInt(current.resourceVersion) < BigInt(resourceVersion);
}

async function* watchOnce(
  client: KubeClient,
  kind: KindRef,
  options: ListOptions & WatchSettings,
  resourceVersion: string,
  seconds: number,
): AsyncGenerator<{ type: string; object: KubeObject }> {
  const chunks = client.transport.stream({
    path: resourcePath(await client.resource(kind), options.namespace),
    query: { watch: "true", allowWatchBookmarks: "true", resourceVersion, timeoutSeconds: String(seconds) },
    accept: options.metadataOnly ? METADATA_ONLY : undefined,
    timeoutMs: seconds * 1000 + Math.min(options.timeoutMs, LONGEST_GRACE_MS),
    signal: client.signal,
  });
  let partial = "";
  for await (const chunk of chunks) {
    const lines = chunk.split("\n");
    lines[0] = partial + lines[0];
    partial = lines.pop() ?? "";
    for (const line of lines.filter(Boolean)) {
      const event = asMap(parseJson(line));
      const object = asMap(event.object);
      if (event.type === "ERROR") throw new ApiError(Number(object.code), object);
      yield { type: asText(event.type), object };
    }
  }
}
