import { API_VERSION, GROUP, PROVIDER_KINDS, type ProviderKind } from "../api/kinds.js";
import { asJson, asProvider, providerKey, type Provider } from "../api/provider.js";
import { ensureInventoryCrd } from "../engine/clusterctl/keep-record.js";
import { ProviderCache, type ReconcileContext } from "../engine/context.js";
import type { RenderSettings } from "../engine/load/inputs.js";
import { ProviderIndex } from "../engine/provider-index.js";
import { ProviderStore } from "../engine/provider-store.js";
import { isReady } from "../engine/status/conditions.js";
import { ChangeFeed } from "../kube/change-feed.js";
import type { KubeClient } from "../kube/client.js";
import { Informer } from "../kube/informer.js";
import type { WatchSettings } from "../kube/watch.js";
import { OPERATOR_LIMITS } from "../manifest/limits.js";
import { CRD_KIND, nameOf, refOf, resourceVersionOf, type KubeObject } from "../manifest/object.js";
import { groupOfCrd } from "../manifest/schema/schema.js";
import { messageOf } from "../util/errors.js";
import { retry } from "../util/retry.js";
import { CRDS, Dependencies } from "./dependencies.js";
import { Downloads, type DownloadSettings } from "./downloads.js";
import { limitsOfInstalledCrd } from "./installed-crds.js";
import type { Logger, ReconcileMetrics } from "./observability.js";
import { WorkQueue, type QueueOptions, type Requeue } from "./queue.js";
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

/** Failures that only a change to another Provider can clear. */
const PEER_REASONS = [
  "WaitingForCoreProviderReady",
  "MoreThanOneExists",
  "OwnedByAnotherProvider",
  "CAPIVersionIncompatibility",
  "InputIsRendered",
];
/** Discovery can lag behind the event for a CRD. */
const DISCOVERY_LAG_MS = 1000;

/** All that a user asks of a Provider. A change of status alone starts no reconcile. */
function asked(provider: Provider | undefined): string {
  const { uid, generation, deletionTimestamp, labels, finalizers, annotations = {} } = provider?.metadata ?? {};
  const ours = Object.entries(annotations).filter(([key]) => key.startsWith(`${GROUP}/`));
  return JSON.stringify([uid, generation, deletionTimestamp, labels, finalizers, ours]);
}

function mayUnblockOthers(before: Provider | undefined, after: Provider | undefined): boolean {
  if (!after) return true;
  if (after.kind === "CoreProvider" && (!before || isReady(before) !== isReady(after))) return true;
  const [was = {}, is = {}] = [before?.status, after.status];
  return (was.contract ?? is.contract) !== is.contract || (is.inventory?.length ?? 0) < (was.inventory?.length ?? 0);
}

/** Turns what happens in the cluster into reconciles. */
export class Controller {
  private readonly providers = new ProviderIndex();
  private readonly states = new Map<string, { uid?: string; cache: ProviderCache; downloads: Downloads }>();
  private readonly informers = new Map<string, Informer>();
  private readonly blockedByPeers = new Set<string>();
  private readonly crdLimits = new Map<ProviderKind, Promise<string | undefined>>();
  private readonly queue: WorkQueue;
  private readonly feed: ChangeFeed;
  private readonly dependencies: Dependencies;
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
      onError: ({ kind }, error) => logger.warn(`cannot watch ${kind}; trying again`, { error: messageOf(error) }),
    };
    this.queue = new WorkQueue((key, failures) => this.reconcile(key, failures), options, metrics);
    this.feed = new ChangeFeed(client, this.watchSettings, {
      onChange: (object, deleted) => this.onObject(object, deleted),
      onGap: () => this.resync(),
    });
    this.dependencies = new Dependencies(this.feed, client, Boolean(options.namespace));
    metrics.observe(this.queue, options.concurrency, () => this.providers.all().filter((one) => this.isOurs(one)));
  }

  /** Resolves once every Provider is known. Only then do reconciles begin. */
  async start(): Promise<void> {
    for (const kind of PROVIDER_KINDS) {
      const listener = (before?: KubeObject, after?: KubeObject): void =>
        this.onProvider(before && asProvider(before), after && asProvider(after));
      this.informers.set(kind, new Informer({ apiVersion: API_VERSION, kind }, listener));
    }
    await Promise.all([...this.informers.values()].map((informer) => informer.start(this.client, this.watchSettings)));
    const follow = (): Promise<void> => this.feed.follow(CRDS);
    await retry(follow, { attempts: Infinity, delayMs: () => this.options.minRetryDelay, signal: this.client.signal });
    this.resyncTimer = setInterval(() => this.resync(), this.options.syncPeriod);
    this.queue.start();
    void this.limitsOf("CoreProvider");
    // The first install need not wait for this. If it fails, that install tries again and reports it.
    ensureInventoryCrd(this.client).catch(() => undefined);
  }

  /** Resolves when the reconciles under way have ended. */
  async stop(): Promise<void> {
    clearInterval(this.resyncTimer);
    await this.queue.drain();
    for (const { downloads } of this.states.values()) downloads.cancel();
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
    if (asked(before) !== asked(after) && [before, after].some((one) => one && this.isOurs(one))) this.queue.add(key);
    // A reconcile under way may have looked at this Provider already, and be about to block on it.
    const concerned = mayUnblockOthers(before, after) ? [...this.blockedByPeers, ...this.queue.running.keys()] : [];
    for (const other of concerned) if (other !== key) this.queue.add(other);
    if (!after) this.metrics.forget(provider);
  }

  private onObject(object: KubeObject, deleted: boolean): void {
    for (const key of this.dependencies.readersOf(object)) {
      this.states.get(key)?.cache.renderer.invalidate();
      this.queue.add(key);
    }
    for (const key of this.dependencies.installersOf(object)) {
      if (this.states.get(key)?.cache.liveState.onWatchEvent(object, deleted)) this.queue.add(key);
    }
    if (object.kind !== CRD_KIND) return;
    const group = groupOfCrd(nameOf(object));
    if (group === GROUP) {
      this.crdLimits.clear();
      for (const key of this.states.keys()) this.queue.add(key, "routine");
    }
    const onGroupChanged = (): void => {
      this.client.discovery.forget(group);
      for (const key of this.dependencies.usersOfGroup(group)) this.queue.add(key);
    };
    onGroupChanged();
    setTimeout(onGroupChanged, DISCOVERY_LAG_MS).unref();
  }

  private resync(): void {
    this.client.discovery.forget();
    this.dependencies.closeUnusedWatches();
    for (const [key, { cache }] of this.states) {
      cache.invalidate();
      this.queue.add(key, "routine");
    }
  }

  /** Asks once for each kind, and again when the CRDs change or the question could not be answered. */
  private limitsOf(kind: ProviderKind): Promise<string | undefined> {
    const ask = (): Promise<string | undefined> =>
      limitsOfInstalledCrd(this.client, kind).then(
        (limits) => (limits && this.logger.warn(limits), limits),
        () => void this.crdLimits.delete(kind),
      );
    const limits = this.crdLimits.get(kind) ?? ask();
    this.crdLimits.set(kind, limits);
    return limits;
  }

  private async reconcile(key: string, failures: number): Promise<Requeue> {
    const known = this.providers.get(key);
    const limits = known && (await this.limitsOf(known.kind));
    const provider = this.providers.get(key);
    const isOurs = provider !== undefined && this.isOurs(provider);
    if (!isOurs || this.states.get(key)?.uid !== provider.metadata.uid) this.forget(key);
    if (!isOurs) return {};
    const state = this.states.get(key) ?? {
      uid: provider.metadata.uid,
      cache: new ProviderCache(this.options),
      downloads: new Downloads(this.options, () => this.queue.add(key)),
    };
    this.states.set(key, state);
    const context = {
      ...this.contextOf(key, provider, state.cache, state.downloads),
      clusterWarnings: limits ? [limits] : [],
    };
    const { outcome, ...requeue } = await runJob({
      key,
      context,
      failures,
      logger: this.logger,
      metrics: this.metrics,
    });
    if (outcome.state === "failed" && PEER_REASONS.includes(outcome.error.reason)) this.blockedByPeers.add(key);
    else this.blockedByPeers.delete(key);
    if (outcome.state === "ready") await this.trimDownloads(context.store.provider, state.downloads);
    return requeue;
  }

  private contextOf(key: string, provider: Provider, cache: ProviderCache, downloads: Downloads): ReconcileContext {
    const { client, providers, dependencies } = this;
    const informer = this.informers.get(provider.kind);
    const store = new ProviderStore(provider, client, cache, {
      onSaved: (object) => informer?.noteWrite(object),
      onStale: (object) => {
        const isOlder = object && BigInt(resourceVersionOf(object)) < BigInt(provider.metadata.resourceVersion ?? 0);
        informer?.correct(refOf(asJson(provider)), object);
        // Only a restored etcd goes back in time, and then nothing that is cached holds.
        if (isOlder) this.resync();
        this.queue.add(key);
      },
    });
    return {
      client,
      store,
      providers,
      cache,
      sources: {
        client,
        limits: OPERATOR_LIMITS,
        openReader: () => dependencies.openReader(key),
        loadRelease: (one, inputs, version) => downloads.get(one, inputs, version, client),
      },
      watch: (required, optional) => dependencies.watchInstalled(key, required, optional),
      deletionTimeoutMs: this.options.deletionTimeout,
    };
  }

  /** Keeps the releases that a revert needs. A failure is harmless, and the next reconcile tries again. */
  private async trimDownloads(provider: Provider, downloads: Downloads): Promise<void> {
    const { installedVersion, stableVersion } = provider.status ?? {};
    const versions = [installedVersion, stableVersion].filter((version) => version !== undefined);
    await downloads
      .trim(provider, [...new Set(versions)], this.client)
      .catch((error: unknown) => this.logger.debug("cannot trim stored releases", { error: messageOf(error) }));
  }

  private forget(key: string): void {
    const wasKnown = this.states.has(key);
    this.states.get(key)?.downloads.cancel();
    this.states.delete(key);
    this.dependencies.forget(key);
    this.blockedByPeers.delete(key);
    if (wasKnown) this.dependencies.closeUnusedWatches();
  }
}
