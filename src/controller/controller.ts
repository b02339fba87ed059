import { API_VERSION, GROUP, PROVIDER_KINDS } from "../api/kinds.js";
import { asProvider, providerKey, type Provider } from "../api/provider.js";
import { ensureInventoryCrd } from "../engine/clusterctl/keep-record.js";
import type { RenderSettings } from "../engine/load/inputs.js";
import { ProviderIndex } from "../engine/provider-index.js";
import type { StoreListener } from "../engine/provider-store.js";
import { giveUpProviders } from "../install/field-ownership.js";
import { upgradeOwnCrds } from "../install/own-crds.js";
import { ChangeFeed } from "../kube/change-feed.js";
import type { KubeClient } from "../kube/client.js";
import { isTransient } from "../kube/errors.js";
import { Informer } from "../kube/informer.js";
import type { WatchSettings } from "../kube/watch.js";
import { CRD_KIND, CRDS, nameOf, objectKey, type KubeObject } from "../manifest/object.js";
import { groupOfCrd } from "../manifest/schema/schema.js";
import { clusterReader } from "../source/config-reader.js";
import { messageOf } from "../util/errors.js";
import { retry } from "../util/retry.js";
import { Dependencies } from "./dependencies.js";
import type { DownloadSettings } from "./downloads.js";
import { CurrentGoals } from "./goals.js";
import { RangeListings } from "./listings.js";
import { NewestVersions } from "./newest-versions.js";
import type { Logger, ReconcileMetrics } from "./observability.js";
import { PolicyWatch } from "./policies.js";
import { Protection } from "./protection.js";
import { ProviderState } from "./provider-state.js";
import { WorkQueue, type QueueOptions, type Requeue } from "./queue.js";
import { hasRequestChanged, hasStatusChanged, isBlockedByPeer, mayUnblockOthers } from "./triggers.js";
import { runJob } from "./worker.js";

/** Durations are in milliseconds. */
export interface ControllerOptions extends RenderSettings, QueueOptions, DownloadSettings {
  namespace?: string;
  watchFilter?: string;
  syncPeriod: number;
  watchTimeout: number;
  deletionTimeout: number;
}

const WATCH_FILTER_LABEL = "cluster.x-k8s.io/watch-filter";
/** Discovery can lag behind the event for a CRD. */
const DISCOVERY_LAG_MS = 1000;

/** Turns what happens in the cluster into reconciles. */
export class Controller {
  private readonly providers = new ProviderIndex();
  private readonly states = new Map<string, ProviderState>();
  private readonly informers = new Map<string, Informer>();
  private readonly goals = new CurrentGoals(
    this.providers,
    (key) => this.states.has(key) && this.queue.add(key),
    () => this.policies.recordSoon(),
  );
  private readonly listings = new RangeListings(
    (key) => this.queue.add(key),
    (error) => this.redact(error),
  );
  private readonly newest: NewestVersions;
  private readonly queue: WorkQueue;
  private readonly feed: ChangeFeed;
  private readonly dependencies: Dependencies;
  private readonly protection: Protection;
  private readonly policies: PolicyWatch;
  private readonly watchSettings: WatchSettings;
  private resyncTimer: NodeJS.Timeout | undefined;

  constructor(
    /** Everything ends when its signal does. */
    private readonly client: KubeClient,
    private readonly options: ControllerOptions,
    private readonly logger: Logger,
    private readonly metrics: ReconcileMetrics,
  ) {
    this.watchSettings = {
      timeoutMs: options.watchTimeout,
      onError: ({ kind }, error) => logger.warn(`cannot watch ${kind}; trying again`, { error: this.redact(error) }),
    };
    this.queue = new WorkQueue((key, failures) => this.reconcile(key, failures), options, metrics);
    this.feed = new ChangeFeed(client, this.watchSettings, {
      onChange: (object, deleted) => this.onObject(object, deleted),
      onGap: () => this.resync(),
    });
    this.dependencies = new Dependencies(this.feed, client, Boolean(options.namespace));
    this.policies = new PolicyWatch(client, this.providers, logger, () => this.goals.spreads());
    this.protection = new Protection({
      client,
      logger,
      providers: this.providers,
      watchSettings: this.watchSettings,
      isOurs: (provider) => this.isOurs(provider),
      redact: (error) => this.redact(error),
      knownCrd: (name) => {
        const [installer = ""] = this.dependencies.installersOf({ ...CRDS, metadata: { name } });
        return this.states.get(installer)?.cache.liveState.crdOf({ ...CRDS, name });
      },
    });
    this.newest = new NewestVersions(clusterReader(client), options, () => this.providers.all());
    metrics.observe(this.queue, options.concurrency, {
      providers: () => this.providers.all().filter((one) => this.isOurs(one)),
      upgrade: () => this.goals.upgrade,
      newestVersion: (provider) => this.newest.of(provider),
    });
  }

  /**
   * Resolves once every Provider is known. Only then do reconciles begin. `onConnected` is called earlier, when the
   * cluster serves all Provider kinds and has answered the first list.
   */
  async start(onConnected: () => void): Promise<void> {
    for (const kind of PROVIDER_KINDS) {
      const listener = (before?: KubeObject, after?: KubeObject): void =>
        this.onProvider(before && asProvider(before), after && asProvider(after));
      this.informers.set(kind, new Informer({ apiVersion: API_VERSION, kind }, listener));
    }
    const lists = [...this.informers.values()].map((informer) => informer.start(this.client, this.watchSettings));
    await Promise.all([
      ...lists,
      Promise.race(lists).then(() => this.servesEveryKind().then((all) => all && onConnected())),
    ]);
    const follow = (): Promise<void> => this.feed.follow(CRDS);
    await retry(follow, { attempts: Infinity, delayMs: () => this.options.minRetryDelay, signal: this.client.signal });
    await this.upgradeCrds();
    await this.policies.start(this.watchSettings, () => this.goals.invalidate());
    this.resyncTimer = setInterval(() => this.resync(), this.options.syncPeriod);
    this.queue.start();
    this.protection.start();
    this.dependencies.watchUsualKinds();
    // The first install need not wait for this. If it fails, that install tries again and reports it.
    ensureInventoryCrd(this.client).catch(() => undefined);
    giveUpProviders(this.client, (provider) => this.isOurs(provider)).catch((error: unknown) =>
      this.logger.warn("cannot give up the Providers' fields that init owns", { error: this.redact(error) }),
    );
  }

  /** Resolves when the reconciles under way have ended. */
  async stop(): Promise<void> {
    clearInterval(this.resyncTimer);
    this.listings.stop();
    await Promise.all([this.queue.drain(), this.protection.stop()]);
    for (const { downloads } of this.states.values()) downloads.cancel();
  }

  private async upgradeCrds(): Promise<void> {
    const { client, logger, options } = this;
    const delayMs = (error: unknown): number | undefined => (isTransient(error) ? options.minRetryDelay : undefined);
    try {
      const names = await retry(() => upgradeOwnCrds(client), { attempts: Infinity, delayMs, signal: client.signal });
      if (names.length > 0) logger.info(`upgraded the CRDs ${names.join(", ")}`);
    } catch (error) {
      logger.warn("cannot upgrade the Provider CRDs; apply this release's", { error: messageOf(error) });
    }
  }

  private async servesEveryKind(): Promise<boolean> {
    const recall = (kind: string): Promise<unknown> => this.client.discovery.recall({ apiVersion: API_VERSION, kind });
    return (await Promise.all(PROVIDER_KINDS.map(recall)).catch(() => [undefined])).every(Boolean);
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
    this.providers.set(key, after);
    // Only a restored etcd goes back in time, and then nothing that is cached holds.
    if (before && after && BigInt(after.metadata.resourceVersion ?? 0) < BigInt(before.metadata.resourceVersion ?? 0))
      this.resync();
    this.goals.invalidate();
    this.protection.onProvider(before, after);
    if (hasRequestChanged(before, after) && [before, after].some((one) => one && this.isOurs(one))) this.queue.add(key);
    // A status write that was given up may land all the same, and say what is no longer true.
    else if (this.states.get(key)?.isReconciling === false && hasStatusChanged(before, after)) this.queue.addSoon(key);
    if (mayUnblockOthers(before, after)) {
      // A reconcile under way may have looked at this Provider already, and be about to block on it.
      for (const [other, state] of this.states)
        if (other !== key && (state.isBlockedByPeer || this.queue.running.has(other))) this.queue.add(other);
    }
    if (!after) this.metrics.forget(provider);
  }

  private onObject(object: KubeObject, deleted: boolean): void {
    for (const key of this.dependencies.readersOf(object)) {
      this.states.get(key)?.cache.renderer.invalidate();
      this.queue.add(key);
    }
    for (const key of this.dependencies.installersOf(object)) {
      const cache = this.states.get(key)?.cache;
      if (!cache?.liveState.onWatchEvent(object, deleted)) continue;
      if (cache.driftBackoff.hasRival(objectKey(object))) this.queue.addSoon(key);
      else this.queue.add(key);
    }
    if (object.kind !== CRD_KIND) return;
    this.protection.onCrd(object, this.dependencies.installersOf(object));
    const group = groupOfCrd(nameOf(object));
    if (group === GROUP) for (const key of this.states.keys()) this.queue.add(key, "routine");
    const onGroupChanged = (): void => {
      this.client.discovery.forget(group);
      for (const key of this.dependencies.usersOfGroup(group)) this.queue.add(key);
    };
    onGroupChanged();
    setTimeout(onGroupChanged, DISCOVERY_LAG_MS).unref();
  }

  private resync(): void {
    this.client.discovery.forget();
    this.protection.resync();
    this.dependencies.closeUnusedWatches();
    for (const [key, { cache }] of this.states) {
      cache.invalidate();
      this.queue.add(key, "routine");
    }
  }

  private async reconcile(key: string, failures: number): Promise<Requeue> {
    const { client, providers, dependencies, options, logger, metrics } = this;
    const provider = providers.get(key);
    const isOurs = provider !== undefined && this.isOurs(provider);
    if (!isOurs || this.states.get(key)?.uid !== provider.metadata.uid) this.forget(key);
    if (!isOurs) return {};
    const shared = { listings: this.listings, client, providers, dependencies, options };
    const state = this.states.get(key) ?? new ProviderState(provider.metadata.uid, shared, () => this.queue.add(key));
    this.states.set(key, state);

    const context = state.contextOf(provider, this.informerUpdates(provider), () => this.goals.of(key));
    state.isReconciling = true;
    const { outcome, ...requeue } = await runJob({ key, context, failures, logger, metrics });
    state.isReconciling = false;
    const latest = providers.get(key);
    if (latest && !context.store.hasSameStatus(latest)) this.queue.addSoon(key);
    state.isBlockedByPeer = isBlockedByPeer(outcome);
    if (outcome.state !== "ready") return requeue;
    dependencies.closeUnusedWatches();
    // A failure is harmless, and the next reconcile tries again.
    await state
      .trimDownloads(context.store.provider)
      .catch((error: unknown) => logger.debug("cannot trim stored releases", { error: this.redact(error) }));
    return requeue;
  }

  /** Gives the informer what a reconcile learns of its Provider, since the watch may be slow or silent. */
  private informerUpdates(provider: Provider): StoreListener {
    const informer = this.informers.get(provider.kind);
    return {
      onSaved: (object) => informer?.noteWrite(object),
      onStale: (stale, fresh) => {
        informer?.correct(stale, fresh);
        this.queue.add(providerKey(provider));
      },
    };
  }

  /** For an error that belongs to no reconcile. A conversion webhook, for one, may quote any Provider's object. */
  private redact(error: unknown): string {
    return [...this.states.values()].reduce((text, { cache }) => cache.redactor()(text), messageOf(error));
  }

  private forget(key: string): void {
    const wasKnown = this.states.has(key);
    this.states.get(key)?.downloads.cancel();
    this.states.delete(key);
    this.dependencies.forget(key);
    this.listings.forget(key);
    this.newest.forget(key);
    if (wasKnown) this.dependencies.closeUnusedWatches();
  }
}
