import { setMaxListeners } from "node:events";
import { providerKey, type Provider } from "../api/provider.js";
import type { CrdState } from "../apply/observed.js";
import {
  isDeletedOnlyIfUnused,
  listProtected,
  POLICY_KINDS,
  protect,
  protectedBy,
  servesPolicies,
  unprotect,
} from "../engine/protection/policy.js";
import {
  CLUSTER_CRD,
  describeUse,
  findAny,
  hasInstalled,
  kindNames,
  readKind,
  storedKindOf,
  usageOf,
  userTest,
  type UsageReader,
} from "../engine/protection/usage.js";
import type { ProviderIndex } from "../engine/provider-index.js";
import { ChangeFeed, watchKey } from "../kube/change-feed.js";
import type { KubeClient } from "../kube/client.js";
import type { KindRef } from "../kube/discovery.js";
import { ConnectionError, UnknownKindError } from "../kube/errors.js";
import type { WatchSettings } from "../kube/watch.js";
import { keyOf, nameOf, objectKey, type KubeObject, type ObjectRef } from "../manifest/object.js";
import type { Logger } from "./observability.js";
import { WorkQueue, type Requeue } from "./queue.js";

/** The queue's key for what all Providers share: which policies exist, and whether a Cluster does. */
const SHARED = "Clusters";
const QUEUE = { concurrency: 4, minRetryDelay: 250, maxRetryDelay: 30_000 };
/** Where there is no Cluster to lose, a check lets the writes of a rollout pass first, since each would call for another. */
const AFTER_WRITES_MS = 1500;
const UNMEASURED = { onAdd: () => undefined, onRetry: () => undefined, onStart: () => undefined };

/** What the protection needs of the controller. */
export interface ProtectionHost {
  client: KubeClient;
  providers: ProviderIndex;
  watchSettings: WatchSettings;
  logger: Logger;
  isOurs: (provider: Provider) => boolean;
  redact: (error: unknown) => string;
  /** A CRD as a reconcile has last read or written it. */
  knownCrd: (name: string) => CrdState | undefined;
}

/** The watches of one key of the queue. */
interface Watcher {
  feed: ChangeFeed;
  stop: AbortController;
  /** Whether an event may change the last answer. While the answer is being sought, any may. */
  matters?: (object: KubeObject, deleted: boolean) => boolean;
}

/** All that a policy depends on in its Provider, besides what that has installed. */
function subjectOf(provider: Provider | undefined): string {
  const { metadata, spec } = provider ?? {};
  return JSON.stringify([metadata?.uid, metadata?.labels, spec?.deletionPolicy]);
}

function installedOf(provider: Provider | undefined): string | undefined {
  return provider?.status?.inventory?.map(keyOf).join() ?? provider?.status?.installedVersion;
}

/**
 * Keeps an admission policy for each provider that is in use. It has a queue of its own, so that no slow download or
 * rollout delays it. It remembers a few users of each provider, and looks again only when an event may change that.
 */
export class Protection {
  private readonly queue = new WorkQueue((key) => this.run(key), QUEUE, UNMEASURED);
  private readonly watchers = new Map<string, Watcher>();
  /** By the name of the CRD. */
  private readonly kinds = new Map<string, Promise<KindRef | undefined>>();
  /** The Providers that may have a policy. */
  private readonly protectedKeys = new Set<string>();
  private cluster: ObjectRef | undefined;
  /** Until this is set, a Provider would be judged as if no Cluster existed. */
  private knowsClusters = false;

  constructor(private readonly host: ProtectionHost) {
    host.client.signal?.addEventListener("abort", () => this.watchers.forEach(({ stop }) => stop.abort()));
  }

  /** Call it once every Provider is known. */
  start(): void {
    this.queue.add(SHARED);
    this.queue.start();
  }

  stop(): Promise<void> {
    return this.queue.drain();
  }

  /** Trusts nothing that it remembers. */
  resync(): void {
    this.kinds.clear();
    this.queue.add(SHARED);
  }

  onProvider(before: Provider | undefined, after: Provider | undefined): void {
    const provider = after ?? before;
    if (!provider) return;
    if (subjectOf(before) !== subjectOf(after)) this.queue.add(providerKey(provider));
    else if (installedOf(before) !== installedOf(after)) this.addAfterWrites(providerKey(provider));
  }

  /** `installers` are the keys of the Providers that render the CRD. */
  onCrd(crd: KubeObject, installers: readonly string[]): void {
    const name = nameOf(crd);
    this.kinds.delete(name);
    if (name === CLUSTER_CRD) this.addAfterWrites(SHARED);
    for (const key of installers) this.addAfterWrites(key);
  }

  private addAfterWrites(key: string): void {
    this.queue.addSoon(key, this.cluster ? undefined : AFTER_WRITES_MS);
  }

  private async run(key: string): Promise<Requeue> {
    const { client, logger, redact } = this.host;
    try {
      if (key === SHARED) await this.checkShared();
      else if (this.knowsClusters) await this.checkProvider(key);
      return {};
    } catch (error) {
      // Discovery can lag behind a new CRD.
      if (!client.signal?.aborted && !(error instanceof UnknownKindError))
        logger.warn("cannot keep the protection against deletion current; trying again", { key, error: redact(error) });
      return { failed: true };
    }
  }

  private async checkShared(): Promise<void> {
    const { client, providers, logger } = this.host;
    if (!(await servesPolicies(client)))
      return void logger.info(
        "this Kubernetes has no ValidatingAdmissionPolicy, so deleting a provider in use only waits",
      );
    const { watcher, reader } = this.open(SHARED);
    await Promise.all(POLICY_KINDS.map((kind) => watcher.feed.follow(kind)));
    for (const key of await listProtected(client)) this.protectedKeys.add(key);
    const cluster = await findAny(reader, CLUSTER_CRD);
    watcher.matters = (object, deleted) => (cluster ? deleted && objectKey(object) === keyOf(cluster) : !deleted);
    this.cluster = cluster;
    this.knowsClusters = true;
    for (const key of [...providers.all().map(providerKey), ...this.protectedKeys]) this.queue.add(key);
  }

  private async checkProvider(key: string): Promise<void> {
    const { client, providers, isOurs } = this.host;
    const provider = providers.get(key);
    if (!provider || !isOurs(provider) || !isDeletedOnlyIfUnused(provider) || !hasInstalled(provider)) {
      this.watchers.get(key)?.stop.abort();
      this.watchers.delete(key);
      // Another shard's Provider keeps its policy.
      if (!provider || isOurs(provider)) await this.lift(key);
      return;
    }
    const { watcher, reader } = this.open(key);
    const usage = await usageOf(reader, provider, this.cluster);
    const isUser = userTest(provider, providers, usage.cluster !== undefined);
    const known = new Set(usage.users.map(keyOf));
    watcher.matters = (object, deleted) =>
      known.size > 0 ? known.has(objectKey(object)) && (deleted || !isUser(object)) : !deleted && isUser(object);
    if (known.size > 0) watcher.feed.closeUnless((watch) => usage.users.some((user) => watchKey(user) === watch));

    const use = describeUse(usage);
    if (use) {
      this.protectedKeys.add(key);
      await protect(client, provider, use);
    }
    if (known.size === 0 && usage.failed.length > 0)
      throw new ConnectionError(`the objects of ${kindNames(usage.failed)} cannot be listed`);
    if (!use) await this.lift(key);
  }

  private async lift(key: string): Promise<void> {
    if (!this.protectedKeys.has(key)) return;
    await unprotect(this.host.client, key);
    this.protectedKeys.delete(key);
  }

  /** Begins a check. Each kind is watched before it is listed, so no change falls in between. */
  private open(key: string): { watcher: Watcher; reader: UsageReader } {
    const { client, providers } = this.host;
    const watcher = this.watchers.get(key) ?? this.createWatcher(key);
    this.watchers.set(key, watcher);
    watcher.matters = undefined;
    const follow = (kind: KindRef): Promise<boolean> =>
      watcher.feed.follow(kind).then(() => watcher.feed.isEmpty(kind));
    return { watcher, reader: { client, providers, follow, kindOf: (crd) => this.kindOf(crd) } };
  }

  private createWatcher(key: string): Watcher {
    const stop = new AbortController();
    setMaxListeners(0, stop.signal);
    const feed = new ChangeFeed(this.host.client.until(stop.signal), this.host.watchSettings, {
      onGap: () => this.queue.addSoon(key),
      onChange: (object, deleted) => {
        if (POLICY_KINDS.some(({ kind }) => kind === object.kind)) this.onPolicy(object, deleted);
        else if (watcher.matters?.(object, deleted) ?? true) this.queue.addSoon(key);
      },
    });
    const watcher: Watcher = { feed, stop };
    return watcher;
  }

  /** A policy that somebody else has written, edited or deleted is put right. */
  private onPolicy(object: KubeObject, deleted: boolean): void {
    const key = protectedBy(object);
    if (!key) return;
    if (!deleted) this.protectedKeys.add(key);
    this.queue.addSoon(key);
  }

  private kindOf(crd: string): Promise<KindRef | undefined> {
    const known = this.host.knownCrd(crd);
    if (known) return Promise.resolve(storedKindOf(known));
    const kind = this.kinds.get(crd) ?? readKind(this.host.client, crd);
    this.kinds.set(crd, kind);
    kind.catch(() => this.kinds.delete(crd));
    return kind;
  }
}
