import { providerKey, type Provider } from "../api/provider.js";
import { ProviderCache, type ReconcileContext } from "../engine/context.js";
import type { RenderSettings } from "../engine/load/inputs.js";
import type { ProviderIndex } from "../engine/provider-index.js";
import { ProviderStore, type StoreListener } from "../engine/provider-store.js";
import type { Goal } from "../engine/upgrade/goals.js";
import type { KubeClient } from "../kube/client.js";
import { OPERATOR_LIMITS } from "../manifest/limits.js";
import type { Dependencies } from "./dependencies.js";
import { Downloads, type DownloadSettings } from "./downloads.js";
import type { RangeListings } from "./listings.js";

/** What the reconciles of all Providers share. */
export interface Shared {
  client: KubeClient;
  providers: ProviderIndex;
  dependencies: Dependencies;
  listings: RangeListings;
  options: RenderSettings & DownloadSettings & { deletionTimeout: number };
}

/** What the operator holds for one Provider, from its first reconcile until it is gone. */
export class ProviderState {
  readonly cache: ProviderCache;
  readonly downloads: Downloads;
  /** Whether the last reconcile failed for a reason that only a change to another Provider can clear. */
  isBlockedByPeer = false;
  /**
   * While this is set, a change of the status is most likely the reconcile's own, and is checked when that ends. The
   * queue's `running` cannot stand in for it, since that lasts beyond the check, while downloads are trimmed.
   */
  isReconciling = false;

  constructor(
    readonly uid: string | undefined,
    private readonly shared: Shared,
    onDownloaded: () => void,
  ) {
    this.cache = new ProviderCache(shared.options);
    this.downloads = new Downloads(shared.options, onDownloaded);
  }

  /** Connects the engine to the watches and the background downloads, for one reconcile. */
  contextOf(provider: Provider, listener: StoreListener, goal: () => Goal): ReconcileContext {
    const { client, providers, dependencies, listings, options } = this.shared;
    const key = providerKey(provider);
    return {
      client,
      store: new ProviderStore(provider, client, listener),
      providers,
      cache: this.cache,
      sources: {
        client,
        limits: OPERATOR_LIMITS,
        openReader: () => dependencies.openReader(key),
        loadRelease: (one, inputs, version) => this.downloads.get(one, inputs, version, client),
      },
      watch: (required, optional) => dependencies.watchInstalled(key, required, optional),
      listVersions: (one, inputs, after) => Promise.resolve(listings.get(one, inputs, after)),
      deletionTimeoutMs: options.deletionTimeout,
      goal,
    };
  }

  /** Deletes the stored downloads but for those that run, or that a revert needs. */
  trimDownloads(provider: Provider): Promise<void> {
    const { installedVersion, stableVersion } = provider.status ?? {};
    const versions = [installedVersion, stableVersion].filter((version) => version !== undefined);
    return this.downloads.trim(provider, [...new Set(versions)], this.shared.client);
  }
}
