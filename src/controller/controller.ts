import { API_VERSION, PROVIDER_KINDS } from "../api/kinds.js";
import { asProvider, providerKey, type Provider } from "../api/provider.js";
import { ChangeFeed } from "../kube/change-feed.js";
import type { KubeClient } from "../kube/client.js";
import { Informer } from "../kube/informer.js";
import type { WatchSettings } from "../kube/watch.js";
import { messageOf } from "../util/errors.js";
import { CRD_KIND, nameOf, type KubeObject } from "../manifest/object.js";
import { groupOfCrd } from "../manifest/schema/schema.js";
import { Dependencies } from "./dependencies.js";
import type { Logger } from "../operator/logger.js";
import type { Metrics } from "../operator/metrics.js";
import type { OperatorOptions } from "../operator/options.js";
import { ProviderCache } from "./context.js";
import { ProviderIndex } from "../engine/provider-index.js";
import { isReady } from "../engine/guards.js";
import { WorkQueue, type Requeue } from "./queue.js";
import { runPass } from "./worker.js";

const WATCH_FILTER_LABEL = "cluster.x-k8s.io/watch-filter";

/** Failures that only a change to another Provider can clear. */
const PEER_REASONS = [
  "WaitingForCoreProviderReady",
  "MoreThanOneExists",
  "OwnedByAnotherProvider",
  "CAPIVersionIncompatibility",
];
/** Discovery can lag behind the event for a CRD. */
const DISCOVERY_LAG_MS = 1000;

/** All that a user asks of a Provider. A change of status alone starts no pass. */
function asked(provider: Provider | undefined): string {
  const { uid, generation, deletionTimestamp, labels, finalizers } = provider?.metadata ?? {};
  return JSON.stringify([uid, generation, deletionTimestamp, labels, finalizers]);
}

function mayUnblockOthers(before: Provider | undefined, after: Provider | undefined): boolean {
  if (!after) return true;
  if (after.kind === "CoreProvider" && (!before || isReady(before) !== isReady(after))) return true;
  const [was = {}, is = {}] = [before?.status, after.status];
  return (was.contract ?? is.contract) !== is.contract || (is.inventory?.length ?? 0) < (was.inventory?.length ?? 0);
}

/** Turns what happens in the cluster into passes. */
export class Controller {
  private readonly peers = new ProviderIndex();
  private readonly caches = new Map<string, ProviderCache>();
  private readonly informers = new Map<string, Informer>();
  private readonly blockedByPeers = new Set<string>();
  private readonly queue: WorkQueue;
  private readonly feed: ChangeFeed;
  private readonly dependencies: Dependencies;
  private readonly watchSettings: WatchSettings;
  private resyncTimer: NodeJS.Timeout | undefined;

  constructor(
    /** Everything ends when its signal does. */
    private readonly client: KubeClient,
    private readonly options: OperatorOptions,
    private readonly logger: Logger,
    private readonly metrics: Metrics,
  ) {
    this.watchSettings = {
      timeoutMs: options.watchTimeout,
      onError: ({ kind }, error) => logger.warn(`cannot watch ${kind}; trying again`, { error: messageOf(error) }),
    };
    this.queue = new WorkQueue((key) => this.pass(key), options, metrics);
    this.feed = new ChangeFeed(client, this.watchSettings, {
      onChange: (object) => this.onObject(object),
      onGap: () => this.resync(),
    });
    this.dependencies = new Dependencies(this.feed, client, Boolean(options.namespace));
    metrics.observe(this.queue, options.concurrency, () =>
      this.peers.all().filter((provider) => this.isOurs(provider)),
    );
  }

  /** Resolves once every Provider is known; only then do passes begin. */
  async start(): Promise<void> {
    for (const kind of PROVIDER_KINDS) {
      const listener = (before?: KubeObject, after?: KubeObject): void =>
        this.onProvider(before && asProvider(before), after && asProvider(after));
      this.informers.set(kind, new Informer({ apiVersion: API_VERSION, kind }, listener));
    }
    await Promise.all([...this.informers.values()].map((informer) => informer.start(this.client, this.watchSettings)));
    await this.feed.follow({ apiVersion: "apiextensions.k8s.io/v1", kind: CRD_KIND });
    this.resyncTimer = setInterval(() => this.resync(), this.options.syncPeriod);
    this.queue.start();
  }

  /** Resolves when the passes under way have ended. */
  async stop(): Promise<void> {
    clearInterval(this.resyncTimer);
    await this.queue.drain();
    for (const { downloads } of this.caches.values()) downloads.cancel();
  }

  /** Other shards' Providers are known too, as cores, duplicates and owners. */
  private isOurs({ metadata }: Provider): boolean {
    const { namespace, watchFilter } = this.options;
    return (
      (!namespace || metadata.namespace === namespace) &&
      (!watchFilter || metadata.labels?.[WATCH_FILTER_LABEL] === watchFilter)
    );
  }

  private onProvider(before: Provider | undefined, after: Provider | undefined): void {
    const provider = after ?? before;
    if (!provider) return;
    const key = providerKey(provider);
    this.peers.set(key, after);
    if (asked(before) !== asked(after) && [before, after].some((one) => one && this.isOurs(one))) this.queue.add(key);
    // A pass under way may have looked at this Provider already, and be about to block on it.
    const concerned = mayUnblockOthers(before, after) ? [...this.blockedByPeers, ...this.queue.running.keys()] : [];
    for (const other of concerned) if (other !== key) this.queue.add(other);
    if (!after) this.metrics.forget(provider);
  }

  private onObject(object: KubeObject): void {
    for (const key of this.dependencies.readersOf(object)) {
      this.caches.get(key)?.renderer.invalidate();
      this.queue.add(key);
    }
    for (const key of this.dependencies.installersOf(object)) {
      if (this.caches.get(key)?.liveState.announce(object)) this.queue.add(key);
    }
    if (object.kind !== CRD_KIND) return;
    const group = groupOfCrd(nameOf(object));
    const onGroupChanged = (): void => {
      this.client.discovery.forget(group);
      for (const key of this.dependencies.usersOfGroup(group)) this.queue.add(key);
    };
    onGroupChanged();
    setTimeout(onGroupChanged, DISCOVERY_LAG_MS).unref();
  }

  private resync(): void {
    this.client.discovery.forget();
    for (const [key, cache] of this.caches) {
      cache.doubt();
      this.queue.add(key, "routine");
    }
  }

  private async pass(key: string): Promise<Requeue> {
    const provider = this.peers.get(key);
    const isOurs = provider !== undefined && this.isOurs(provider);
    if (!isOurs || this.caches.get(key)?.uid !== provider.metadata.uid) this.forget(key);
    if (!isOurs) return {};
    const cache =
      this.caches.get(key) ?? new ProviderCache(provider.metadata.uid, this.options, () => this.queue.add(key));
    this.caches.set(key, cache);
    const { client, peers, dependencies, logger, metrics } = this;
    const onSaved = (object: KubeObject): void => this.informers.get(provider.kind)?.noteWrite(object);
    const { outcome, ...requeue } = await runPass({
      key,
      provider,
      client,
      peers,
      dependencies,
      cache,
      onSaved,
      logger,
      metrics,
    });
    if (outcome.state === "failed" && PEER_REASONS.includes(outcome.error.reason)) this.blockedByPeers.add(key);
    else this.blockedByPeers.delete(key);
    return requeue;
  }

  private forget(key: string): void {
    this.caches.get(key)?.downloads.cancel();
    this.caches.delete(key);
    this.dependencies.forget(key);
    this.blockedByPeers.delete(key);
  }
}
