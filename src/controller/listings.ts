// The operator's listings of versions. They run outside any reconcile, so that a slow source holds no worker.
import { providerKey, type Provider } from "../api/provider.js";
import { rangeOf } from "../api/wanted-version.js";
import { VersionLister, type Listing } from "../engine/load/available-versions.js";
import type { Inputs } from "../engine/load/inputs.js";
import { backoffMs } from "../util/retry.js";

const HOUR_MS = 3_600_000;
/** With this, a source that stays down is asked about ten times in its first hour, and then once an hour. */
const FIRST_RETRY_MS = 10_000;

interface Job {
  inputs: Inputs;
  question: string;
  /** Undefined while it runs. */
  listing?: Listing;
  /** How often an incomplete listing has been tried again. */
  retries: number;
  retry?: NodeJS.Timeout;
  isDue?: boolean;
}

/** Lists the releases in each Provider's range. However often that is asked for, a remote source is asked once an hour. */
export class RangeListings {
  private lister = new VersionLister();
  private readonly jobs = new Map<string, Job>();
  /** The Providers that have yet to hear of their listing. */
  private readonly finished = new Set<string>();
  private hourly: NodeJS.Timeout | undefined;

  constructor(
    private readonly reconcile: (key: string) => void,
    private readonly describe: (error: unknown) => string,
  ) {}

  /** Undefined while the listing runs. `inputs` is a new object whenever a stored release or a Secret has changed. */
  get(provider: Provider, inputs: Inputs, after: string): Listing | undefined {
    const key = providerKey(provider);
    const question = `${after} ${rangeOf(provider)}`;
    const last = this.jobs.get(key);
    if (last?.inputs === inputs && last.question === question && !last.isDue) return last.listing;
    clearTimeout(last?.retry);
    this.hourly ??= setInterval(() => this.lookAgain(), HOUR_MS).unref();
    const job = { inputs, question, retries: last?.question === question ? last.retries : 0 };
    this.jobs.set(key, job);
    void this.lister
      .listInRange(provider, inputs, after)
      .catch((error: unknown) => ({ versions: [], incomplete: this.describe(error) }))
      .then((listing) => this.finish(key, job, listing));
    return undefined;
  }

  forget(key: string): void {
    clearTimeout(this.jobs.get(key)?.retry);
    if (this.jobs.delete(key)) this.announce();
  }

  stop(): void {
    clearInterval(this.hourly);
    for (const { retry } of this.jobs.values()) clearTimeout(retry);
  }

  private finish(key: string, job: Job, listing: Listing): void {
    if (this.jobs.get(key) !== job) return;
    job.listing = listing;
    if (!listing.incomplete) job.retries = 0;
    const delayMs = backoffMs(job.retries + 1, { firstMs: FIRST_RETRY_MS, longestMs: HOUR_MS });
    const retry = (): void => {
      job.retries++;
      this.lister.forgetFailures();
      this.repeat(key, job);
    };
    if (listing.incomplete && delayMs < HOUR_MS) job.retry = setTimeout(retry, delayMs).unref();
    this.finished.add(key);
    this.announce();
  }

  /** All hear at once, so that releases of several sources that are found in one look make one upgrade. */
  private announce(): void {
    if ([...this.jobs.values()].some(({ listing }) => !listing)) return;
    for (const key of this.finished) this.reconcile(key);
    this.finished.clear();
  }

  private lookAgain(): void {
    this.lister = new VersionLister();
    for (const [key, job] of this.jobs) this.repeat(key, job);
  }

  private repeat(key: string, job: Job): void {
    job.isDue = true;
    this.reconcile(key);
  }
}
