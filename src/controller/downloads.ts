import { ProviderError } from "../api/errors.js";
import type { Provider } from "../api/provider.js";
import type { KubeClient } from "../kube/client.js";
import { printJson } from "../manifest/json-text.js";
import type { Address } from "../source/address.js";
import type { LoadedRelease } from "../source/release.js";
import { loadRelease, type ReleaseInputs } from "../source/resolve.js";
import { recordSource, storeDownload, trimDownloads } from "../source/store/download-store.js";
import { messageOf } from "../util/errors.js";
import { shortHash } from "../util/hash.js";
import { backoffMs } from "../util/retry.js";

/** All in milliseconds. */
export interface DownloadSettings {
  fetchTimeout: number;
  minRetryDelay: number;
  maxRetryDelay: number;
}

interface Job {
  /** Identifies the source, version and credentials. */
  id: string;
  running?: AbortController;
  release?: LoadedRelease;
  failure?: { error: ProviderError; retryAt: number; count: number };
}

const LONGEST_RETRY_AFTER_MS = 3_600_000;

/** One Provider's downloads. They run outside any pass, so that a slow source holds no worker. */
export class Downloads {
  private job: Job | undefined;
  /** The arguments of the last `trim`, if nothing has been stored since. */
  private trimmedTo: string | undefined;

  constructor(
    private readonly settings: DownloadSettings,
    private readonly onFinished: () => void,
  ) {}

  /**
   * The release from the cluster or from a finished download. Otherwise this starts a download, and resolves to
   * undefined while its first attempt runs. After a failure it throws that failure, until an attempt succeeds.
   */
  get(
    provider: Provider,
    inputs: ReleaseInputs,
    version: string | undefined,
    client: KubeClient,
  ): Promise<LoadedRelease | undefined> {
    return loadRelease(provider, version, {
      ...inputs,
      onStored: (configMap, address) => recordSource(client, provider, configMap, address),
      download: async (address) => {
        const release = this.take(provider, inputs, address, version);
        if (!release) return undefined;
        this.trimmedTo = undefined;
        const sources = await storeDownload(client, provider, release, address);
        if (sources.length > 0) this.job = undefined;
        return { ...release, sources };
      },
    });
  }

  async load(...args: Parameters<Downloads["get"]>): Promise<LoadedRelease> {
    const release = await this.get(...args);
    if (release) return release;
    throw new ProviderError("Downloading", `downloading ${args[2] ?? "the latest release"}`, { recovery: "wait" });
  }

  /** Deletes the Provider's own stored downloads of other versions. Repeating a call costs no request. */
  async trim(provider: Provider, keepVersions: readonly string[], client: KubeClient): Promise<void> {
    const wanted = keepVersions.join();
    if (this.trimmedTo === wanted) return;
    await trimDownloads(client, provider, keepVersions);
    this.trimmedTo = wanted;
  }

  cancel(): void {
    this.job?.running?.abort();
    this.job = undefined;
  }

  private take(
    provider: Provider,
    { references }: ReleaseInputs,
    address: Address,
    version: string | undefined,
  ): LoadedRelease | undefined {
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
    if (!failure) return undefined;
    // The failure stands while the next attempt runs, so that the status does not flap.
    const { reason, message, recovery } = failure.error;
    throw new ProviderError(reason, message, {
      recovery,
      retryAfterMs: job.running ? this.settings.maxRetryDelay : untilRetryMs + 5,
    });
  }

  private async watch(job: Job, download: Promise<LoadedRelease>): Promise<void> {
    try {
      job.release = await download;
    } catch (cause) {
      const error =
        cause instanceof ProviderError
          ? cause
          : new ProviderError("ComponentsFetchError", messageOf(cause), { recovery: "retry" });
      const count = (job.failure?.count ?? 0) + 1;
      const { minRetryDelay: firstMs, maxRetryDelay: longestMs } = this.settings;
      const delayMs = Math.max(
        backoffMs(count, { firstMs, longestMs, jitter: 0.05 }),
        Math.min(error.retryAfterMs ?? 0, LONGEST_RETRY_AFTER_MS),
      );
      job.failure = { error, count, retryAt: error.recovery === "stall" ? Infinity : performance.now() + delayMs };
    }
    job.running = undefined;
    if (this.job === job) this.onFinished();
  }
}
