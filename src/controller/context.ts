import type { Provider } from "../api/provider.js";
import { LiveStateCache } from "../apply/live-state.js";
import type { KubeClient } from "../kube/client.js";
import type { KubeObject } from "../manifest/object.js";
import type { Dependencies } from "./dependencies.js";
import { Downloads } from "./downloads.js";
import type { StatusRecorder } from "./status/recorder.js";
import type { OperatorOptions } from "../operator/options.js";
import type { ProviderIndex } from "../engine/provider-index.js";
import { Renderer } from "../engine/renderer.js";
import { DriftBackoff } from "./drift-backoff.js";

/** What is remembered of one Provider between passes. It only saves work: a restart loses nothing. */
export class ProviderCache {
  readonly renderer: Renderer;
  readonly downloads: Downloads;
  readonly liveState = new LiveStateCache();
  readonly driftBackoff = new DriftBackoff();
  /** Whether no installed object names the Provider as its owner any more. */
  hasDisowned = false;
  /** The objects that have been watched since the last pass. */
  private watched: ReadonlySet<string> = new Set();
  private isDoubted = false;

  constructor(
    readonly uid: string | undefined,
    options: OperatorOptions,
    wake: () => void,
  ) {
    this.renderer = new Renderer(options);
    this.downloads = new Downloads(options, wake);
  }

  /** Makes the next pass read everything again. */
  doubt(): void {
    this.renderer.invalidate();
    this.isDoubted = true;
  }

  /** Call with the objects that are watched now, before planning. */
  trustOnly(watched: ReadonlySet<string>): void {
    this.liveState.keepOnly(new Set(this.isDoubted ? [] : [...watched].filter((key) => this.watched.has(key))));
    this.watched = watched;
    this.isDoubted = false;
  }
}

/** All that one pass works with. */
export interface Pass {
  key: string;
  provider: Provider;
  /** Its requests end at the pass's deadline. */
  client: KubeClient;
  peers: ProviderIndex;
  dependencies: Dependencies;
  cache: ProviderCache;
  recorder: StatusRecorder;
  onSaved: (provider: KubeObject) => void;
  onDrift: (action: "repaired" | "reported") => void;
  /** Asks for another pass, whatever the outcome of this one. */
  recheckIn: (ms: number) => void;
}
