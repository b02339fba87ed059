import { LiveStateCache } from "../apply/live-state.js";
import { Mask } from "../diff/mask.js";
import type { KubeClient } from "../kube/client.js";
import type { KubeObject, ObjectRef } from "../manifest/object.js";
import { DriftBackoff } from "./drift-backoff.js";
import type { RenderSettings } from "./load/inputs.js";
import { Renderer, type Sources } from "./load/renderer.js";
import type { ProviderIndex } from "./provider-index.js";
import type { ProviderStore, UnstoredStatus } from "./provider-store.js";
import type { Target } from "./rollout/target.js";

/** What is remembered of one Provider between reconciles. Whatever must outlast a restart is in its status. */
export class ProviderCache {
  readonly renderer: Renderer;
  readonly liveState = new LiveStateCache();
  readonly driftBackoff = new DriftBackoff();
  /** The revision that runs. Null when it was looked for after a restart, and could not be rendered again. */
  lastApplied: Target | null | undefined;
  /** Whether no installed object names the Provider as its owner any more. */
  hasDisowned = false;
  /** When this process first worked on the Provider's deletion. */
  removalBegan: number | undefined;
  /** Whether the deletion has made an attempt in which no object waited for another. */
  hasTriedEveryDeletion = false;
  /** The Provider's record in clusterctl's inventory, as last read. */
  clusterctlRecord: KubeObject | undefined;
  unstoredStatus: UnstoredStatus | undefined;

  constructor(readonly settings: RenderSettings) {
    this.renderer = new Renderer(settings);
  }

  /** Hides every secret value that is known to be in the Provider's inputs or in what it has installed. */
  redactor(): (text: string) => string {
    const mask = new Mask().addSecrets([...this.renderer.knownSecrets, ...(this.lastApplied?.secrets ?? [])]);
    mask.addSecretsIn(this.lastApplied?.objects ?? []);
    return mask.redact;
  }

  /** Makes the next reconcile read everything again. */
  invalidate(): void {
    this.renderer.invalidate();
    this.liveState.invalidate();
    this.lastApplied ??= undefined;
  }
}

/** All that one reconcile works with. */
export interface ReconcileContext {
  client: KubeClient;
  /** Holds the Provider, and makes every write to it. */
  store: ProviderStore;
  providers: ProviderIndex;
  cache: ProviderCache;
  sources: Sources;
  /**
   * Starts watching these objects, and resolves to the keys of those that are watched. It rejects if one of `required`
   * may not be watched. A caller without watches resolves to an empty set, and everything is then read afresh.
   */
  watch: (required: readonly ObjectRef[], optional: readonly ObjectRef[]) => Promise<ReadonlySet<string>>;
  /** After this long, a deleted Provider goes, whatever is left of it. */
  deletionTimeoutMs: number;
  /** Warnings about the cluster, for every status. */
  clusterWarnings?: readonly string[];
}
