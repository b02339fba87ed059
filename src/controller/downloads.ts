import { setTimeout as sleep } from "node:timers/promises";
import { ProviderError } from "../api/errors.js";
import type { Provider } from "../api/provider.js";
import type { KubeClient } from "../kube/client.js";
import { OPERATOR_LIMITS } from "../manifest/limits.js";
import { printJson } from "../manifest/json-text.js";
import type { Address } from "../source/address.js";
import type { LoadedRelease } from "../source/release.js";
import { findRelease, withDamage, type NotFound, type ReleaseInputs } from "../source/resolve.js";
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
  /** Identifies the source, version, digest and credentials. */
  id: string;
  running?: { controller: AbortController; done: Promise<void> };
  release?: LoadedRelease;
  /** Whether `release` has been written to ConfigMaps. */
  isStored?: boolean;
  failure?: { error: ProviderError; retryAt: number; count: number };
}

const LONGEST_RETRY_AFTER_MS = 3_600_000;
/** How long a pass waits for a download that would replace a stored copy whose digest cannot be checked. */
const VERIFICATION_WAIT_MS = 5000;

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
  async get(
    provider: Provider,
    inputs: ReleaseInputs,
    version: string | undefined,
    client: KubeClient,
  ): Promise<LoadedRelease | undefined> {
    const found = await findRelease(provider, version, { ...inputs, limits: OPERATOR_LIMITS });
    if (found.release) {
      this.cancel();
      if (found.address) await recordSource(client, provider, found.configMap, found.address);
      return found.release;
    }
    // Deleting the stored download asks for a new one. If it was altered as it was stored, the finished job serves
    // instead, or else storing and downloading would follow each other without end.
    if (this.job?.isStored && version && !found.damage && !found.unverified) this.cancel();
    const job = this.jobFor(provider, inputs, found.address, version);
    const isFirstAttempt = !job.running && !job.failure;
    this.startIfDue(job, provider, inputs, found.address, version);
    if (found.unverified && isFirstAttempt)
      await Promise.race([job.running?.done, sleep(VERIFICATION_WAIT_MS, undefined, { ref: false })]);
    if (!job.release) return found.unverified ?? this.reportFailure(job, found);
    if (!job.isStored) {
      this.trimmedTo = undefined;
      job.release.sources = await storeDownload(client, provider, job.release, found.address);
      job.isStored = job.release.sources.length > 0;
    }
    return job.release;
  }

  /** Deletes the Provider's own stored downloads of other versions. Repeating a call costs no request. */
  async trim(provider: Provider, keepVersions: readonly string[], client: KubeClient): Promise<void> {
    const wanted = keepVersions.join();
    if (this.trimmedTo === wanted) return;
    await trimDownloads(client, provider, keepVersions);
    this.trimmedTo = wanted;
  }

  cancel(): void {
    this.job?.running?.controller.abort();
    this.job = undefined;
  }

  private jobFor(provider: Provider, { references }: ReleaseInputs, address: Address, version?: string): Job {
    const digest = provider.spec?.fetchConfig?.digest;
    const id = shortHash(printJson([address, version, digest, [...references.variables], references.ca]));
    if (this.job?.id !== id) this.cancel();
    return (this.job ??= { id });
  }

  private startIfDue(job: Job, provider: Provider, inputs: ReleaseInputs, address: Address, version?: string): void {
    if (job.release || job.running || (job.failure && performance.now() < job.failure.retryAt)) return;
    const controller = new AbortController();
    const request = {
      provider,
      address,
      credentials: inputs.references.variables,
      ca: inputs.references.ca,
      signal: controller.signal,
      timeoutMs: this.settings.fetchTimeout,
      maxBytes: OPERATOR_LIMITS.bytes,
      limits: OPERATOR_LIMITS,
    };
    // Loaded on first use: an operator that reads only ConfigMaps need not hold an HTTP client.
    const release = import("../source/remote/download.js").then(({ download }) => download(request, version));
    job.running = { controller, done: this.watch(job, release) };
  }

  /** Throws the last failure, if any. It stands while the next attempt runs, so that the status does not flap. */
  private reportFailure({ failure, running }: Job, found: NotFound): undefined {
    if (!failure) return undefined;
    const { reason, message, recovery } = failure.error;
    const retryAfterMs = running ? this.settings.maxRetryDelay : failure.retryAt - performance.now() + 5;
    throw withDamage(new ProviderError(reason, message, { recovery, retryAfterMs }), found);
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
