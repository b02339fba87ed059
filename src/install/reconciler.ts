import { asProvider, providerKey, type Provider } from "../api/provider.js";
import { ApplyError } from "../apply/problems.js";
import { Writer } from "../apply/write/writer.js";
import { ProviderCache, type ReconcileContext } from "../engine/context.js";
import { rollRank } from "../engine/guards/version-set.js";
import { VersionLister } from "../engine/load/available-versions.js";
import type { RenderSettings } from "../engine/load/inputs.js";
import type { Sources } from "../engine/load/renderer.js";
import { spreadsOf } from "../engine/policy/spread.js";
import type { ProviderIndex } from "../engine/provider-index.js";
import { ProviderStore } from "../engine/provider-store.js";
import { reconcile } from "../engine/reconcile.js";
import type { Result } from "../engine/result.js";
import { ClusterReader, type ReadContext } from "../engine/rollout/cluster-reader.js";
import { observeIntent } from "../engine/rollout/observe.js";
import { recordResult } from "../engine/status/next-status.js";
import { goalsOf, NO_GOAL, type Goal } from "../engine/upgrade/goals.js";
import type { KubeClient } from "../kube/client.js";
import { isConflict, isNotFound } from "../kube/errors.js";
import { keyOf } from "../manifest/object.js";
import { isCrd } from "../manifest/schema/schema.js";

/** The default of the operator's `--deletion-timeout`. */
const DELETION_TIMEOUT_MS = 300_000;

/** Reconciles for a command, where no operator does. It watches nothing, so each pass reads again what may have moved. */
export class Reconciler {
  private readonly caches = new Map<string | undefined, ProviderCache>();
  private readonly lister = new VersionLister();
  /** The keys of the first installs whose CRDs are created, and of which the server has refused nothing. */
  private readonly prepared = new Set<string>();

  constructor(
    private readonly client: KubeClient,
    private readonly settings: RenderSettings,
    private readonly sources: Sources,
  ) {}

  /** Makes the next pass read the Provider's inputs and objects afresh. */
  forget(provider: Provider): void {
    this.caches.get(provider.metadata.uid)?.invalidate();
  }

  /**
   * Plans a first install that must wait, and creates its CRDs. Establishing those is the slow part, and needs nothing
   * else. Whatever is refused here is left for a pass to report. The caller has checked the contracts.
   */
  async prepare(provider: Provider, providers: ProviderIndex): Promise<void> {
    const context = this.contextOf(provider, providers);
    const { client, cache } = context;
    const { planned } = (await observeIntent(new ClusterReader({ ...context, isPreview: true }), provider)).desired;
    if (!planned) return;
    const { plan, spec, refusal } = planned;
    const crds = plan.changes.filter(({ action, object }) => action === "create" && isCrd(object));
    const writer = new Writer(client, spec, plan, cache.liveState);
    try {
      await writer.apply(crds);
    } catch (error) {
      if (error instanceof ApplyError || isConflict(error)) return;
      throw error;
    }
    if (!refusal || refusal.error.reason === "WaitingForCertManager") this.prepared.add(providerKey(provider));
  }

  /** Groups Providers in the order of a rollout, so that none need wait a round for the one before it. */
  inOrder(due: readonly Provider[], providers: ProviderIndex): Provider[][] {
    const rankOf = (one: Provider): number => (this.isPreparedWithCore(one, providers) ? 1 : rollRank(one));
    return [0, 1, 2].map((rank) => due.filter((one) => rankOf(one) === rank));
  }

  private isPreparedWithCore(provider: Provider, providers: ProviderIndex): boolean {
    return [provider, providers.core()].every((one) => one && this.prepared.has(providerKey(one)));
  }

  private contextOf(provider: Provider, providers: ProviderIndex): ReadContext {
    const { client, sources } = this;
    const cache = this.caches.get(provider.metadata.uid) ?? new ProviderCache(this.settings);
    this.caches.set(provider.metadata.uid, cache);
    const watch: ReconcileContext["watch"] = (...refs) => Promise.resolve(new Set(refs.flat().map(keyOf)));
    const key = providerKey(provider);
    const goal = (): Goal => ({
      ...(goalsOf(providers.all(), Date.now()).byKey.get(key) ?? NO_GOAL),
      policy: spreadsOf(providers.all(), providers.policies, Date.now()).goals.get(key),
    });
    return {
      client,
      providers,
      cache,
      sources,
      watch,
      goal,
      isCorePrepared: this.isPreparedWithCore(provider, providers),
    };
  }

  /** One pass, recorded in the status and in `providers`. Undefined when another writer came in between. */
  async pass(provider: Provider, providers: ProviderIndex): Promise<Result | undefined> {
    const context = this.contextOf(provider, providers);
    const { client, cache } = context;
    const key = providerKey(provider);
    const store = new ProviderStore(provider, client, { onSaved: (one) => providers.set(key, asProvider(one)) });
    cache.liveState.expireChanging();
    const listVersions = this.lister.listInRange.bind(this.lister);
    const result = await reconcile({ ...context, store, listVersions, deletionTimeoutMs: DELETION_TIMEOUT_MS });
    const { outcome, writes = [] } = result;
    const hasFailed = outcome.state === "failed" && outcome.error.recovery !== "wait";
    if (hasFailed || provider.metadata.deletionTimestamp) cache.liveState.invalidate();
    if (outcome.state === "failed" && isConflict(outcome.error.cause) && writes.length === 0) return undefined;
    try {
      if (outcome.state === "gone") providers.set(key, undefined);
      else await recordResult(store, result);
      return result;
    } catch (error) {
      if (isConflict(error) || isNotFound(error)) return undefined;
      throw error;
    }
  }
}
