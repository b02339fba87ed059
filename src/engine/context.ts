import type { Provider } from "../api/provider.js";
import { LiveStateCache } from "../apply/live-state.js";
import type { RememberedManagers } from "../apply/write/stored-objects.js";
import { Mask } from "../diff/mask.js";
import type { KubeClient } from "../kube/client.js";
import type { KubeObject, ObjectRef } from "../manifest/object.js";
import { DriftBackoff } from "./drift-backoff.js";
import type { Listing } from "./load/available-versions.js";
import type { Inputs, RenderSettings } from "./load/inputs.js";
import { Renderer, type Sources } from "./load/renderer.js";
import type { ProviderIndex } from "./provider-index.js";
import type { ProviderStore } from "./provider-store.js";
import { KeptRevisions } from "./rollout/kept-revisions.js";
import type { Goal } from "./upgrade/goals.js";

/** What is remembered of one Provider between reconciles. Whatever must outlast a restart is in its status. */
export class ProviderCache {
  readonly renderer: Renderer;
  readonly liveState = new LiveStateCache();
  readonly driftBackoff = new DriftBackoff();
  readonly kept = new KeptRevisions(this.liveState);
  /** By key, the CRDs whose objects have been swept on the way back, with who managed them then. */
  readonly swept = new Map<string, RememberedManagers>();
  /** Whether no installed object names the Provider as its owner any more. */
  hasDisowned = false;
  /** When this process first worked on the Provider's deletion. */
  removalBegan: number | undefined;
  /** Whether the deletion has made an attempt in which no object waited for another. */
  hasTriedEveryDeletion = false;
  /** The Provider's record in clusterctl's inventory, as last read. */
  clusterctlRecord: KubeObject | undefined;

  constructor(
    readonly settings: RenderSettings,
    renderer = new Renderer(settings, true),
  ) {
    this.renderer = renderer;
  }

  /** Hides every secret value that is known to be in the Provider's inputs or in what it has installed. */
  redactor(): (text: string) => string {
    const mask = new Mask().addSecrets([...this.renderer.knownSecrets, ...this.kept.values]);
    for (const { secrets, objects } of this.kept.rendered) mask.addSecrets(secrets).addSecretsIn(objects);
    return mask.redact;
  }

  /** Makes the next reconcile read everything again. */
  invalidate(): void {
    this.renderer.invalidate();
    this.liveState.invalidate();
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
   * may not be watched. Nothing else that was read before is trusted.
   */
  watch: (required: readonly ObjectRef[], optional: readonly ObjectRef[]) => Promise<ReadonlySet<string>>;
  /** The releases in the Provider's range that are newer than `after`. Undefined while they are listed in the background. */
  listVersions: (provider: Provider, inputs: Inputs, after: string) => Promise<Listing | undefined>;
  /** After this long, a deleted Provider goes, whatever is left of it. */
  deletionTimeoutMs: number;
  /** What the other Providers allow this one now. */
  goal: () => Goal;
  /** Set by a command that has checked the core's contract and created its CRDs, which is all that a first install needs. */
  isCorePrepared?: boolean;
}
