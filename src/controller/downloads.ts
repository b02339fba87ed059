import { ProviderError } from "../api/errors.js";
import type { Provider, Release } from "../api/provider.js";
import { shortHash } from "../util/hash.js";
import type { KubeClient } from "../kube/client.js";
import { messageOf } from "../util/errors.js";
import { printJson } from "../manifest/json-text.js";
import { annotationOf, refOf, type KubeObject } from "../manifest/object.js";
import { withOwner } from "../render/ownership.js";
import type { Address } from "../source/address.js";
import { loadRelease } from "../source/resolve.js";
import { SOURCE, STORED_LIMITS, toConfigMaps } from "../source/store/release-configmap.js";
import { isPreloaded } from "../source/store/stored.js";
import type { OperatorOptions } from "../operator/options.js";
import { backoffMs } from "./queue.js";
import type { Inputs } from "../engine/renderer.js";

type Settings = Pick<OperatorOptions, "fetchTimeout" | "minRetryDelay" | "maxRetryDelay">;

interface Job {
  /** Identifies the source, version and credentials. */
  id: string;
  running?: AbortController;
  release?: Release;
  failure?: { error: ProviderError; retryAt: number; count: number };
}

const LONGEST_RETRY_AFTER_MS = 3_600_000;

/** One Provider's download. It runs outside any pass, so that a slow source holds no worker. */
export class Downloads {
  private job: Job | undefined;

  constructor(
    private readonly settings: Settings,
    private readonly onFinished: () => void,
  ) {}

  /** The release from the cluster or from a finished download. Otherwise starts one, and throws. */
  load(provider: Provider, inputs: Inputs, version: string | undefined, client: KubeClient): Promise<Release> {
    return loadRelease(provider, version, {
      ...inputs,
      onStored: (configMap, address) => stampSource(client, configMap, address),
      download: async (address) => {
        const release = this.take(provider, inputs, address, version);
        await store(client, provider, release, address);
        this.job = undefined;
        return release;
      },
    });
  }

  cancel(): void {
    this.job?.running?.abort();
    this.job = undefined;
  }

  private take(provider: Provider, { references }: Inputs, address: Address, version: string | undefined): Release {
    const id = shortHash(printJson([address, version, [...references.variables], references.ca]));
    if (this.job?.id !== id) this.cancel();
    const job = (this.job ??= { id });
    const { release, failure } = job;
    if (release) return release;
    const untilRetryMs = failure ? failure.retryAt - performance.now() : 0;
    if (!job.running && untilRetryMs <= 0) {
      const { signal } = (job.running = new AbortController());
      const request = {
        provider,
        address,
        credentials: references.variables,
        ca: references.ca,
        signal,
        timeoutMs: this.settings.fetchTimeout,
      };
      // Loaded on first use: an operator that reads only ConfigMaps need not hold an HTTP client.
      void this.watch(
        job,
        import("../source/remote/download.js").then(({ download }) => download(request, version)),
      );
    }
    if (!failure)
      throw new ProviderError("Downloading", `downloading ${version ?? "the latest release"}`, { recovery: "wait" });
    // The failure stands while the next attempt runs, so that the status does not flap.
    const { reason, message, recovery } = failure.error;
    throw new ProviderError(reason, message, {
      recovery,
      retryAfterMs: job.running ? this.settings.maxRetryDelay : untilRetryMs + 5,
    });
  }

  private async watch(job: Job, download: Promise<Release>): Promise<void> {
    try {
      job.release = await download;
    } catch (cause) {
      const error =
        cause instanceof ProviderError
          ? cause
          : new ProviderError("ComponentsFetchError", messageOf(cause), { recovery: "retry" });
      const count = (job.failure?.count ?? 0) + 1;
      const delayMs = Math.max(
        backoffMs(count, this.settings),
        Math.min(error.retryAfterMs ?? 0, LONGEST_RETRY_AFTER_MS),
      );
      job.failure = { error, count, retryAt: error.recovery === "stall" ? Infinity : performance.now() + delayMs };
    }
    job.running = undefined;
    if (this.job === job) this.onFinished();
  }
}

/** Replaces an earlier download whole, but never a ConfigMap that a user made. */
async function store(client: KubeClient, provider: Provider, release: Release, { location }: Address): Promise<void> {
  const configMaps = await toConfigMaps(provider, release, STORED_LIMITS, location);
  const existing = await Promise.all(
    configMaps.map((configMap) => client.get(refOf(configMap), { metadataOnly: true })),
  );
  if (existing.some((configMap) => configMap && isPreloaded(configMap))) return;
  for (const [index, configMap] of configMaps.entries()) {
    await client[existing[index] ? "update" : "create"](withOwner(configMap, provider), { metadataOnly: true });
  }
}

/** Upstream does not record the URL of a download. Once it is recorded, a change of it is noticed. */
async function stampSource(client: KubeClient, configMap: KubeObject, { location }: Address): Promise<void> {
  if (isPreloaded(configMap) || annotationOf(configMap, SOURCE)) return;
  await client.mergePatch(
    refOf(configMap),
    { metadata: { annotations: { [SOURCE]: location } } },
    { metadataOnly: true },
  );
}
