// The newest legal version of each Provider, for the metrics. Nothing is listed unless they are scraped.
import { providerKey, type Provider } from "../api/provider.js";
import { VersionLister } from "../engine/load/available-versions.js";
import type { RenderSettings } from "../engine/load/inputs.js";
import { newerVersions } from "../engine/load/newer-versions.js";
import type { ConfigReader } from "../source/config-reader.js";
import { listStored, wasDownloaded } from "../source/store/stored.js";

const ANSWER_LIFE_MS = 600_000;
/** Nothing is installed from these listings, so they leave most of GitHub's rate limit to those that matter. */
const LISTING_LIFE_MS = 6 * 3_600_000;

interface Answer {
  running: string;
  askedAt: number;
  newest?: string;
}

export class NewestVersions {
  private readonly answers = new Map<string, Answer>();
  private readonly storedOnly = new VersionLister({ storedOnly: true });
  /** The first comes after a while, so that an operator that keeps restarting asks no source. */
  private remote = { lister: this.storedOnly, until: Date.now() + ANSWER_LIFE_MS };
  /** One Provider is looked at after another. */
  private looking = Promise.resolve();

  constructor(
    private readonly reader: ConfigReader,
    private readonly settings: RenderSettings,
    private readonly peers: () => Provider[],
  ) {}

  /** The last answer. Where that is old, a new one is made ready for the next scrape. */
  of(provider: Provider): string | undefined {
    const key = providerKey(provider);
    const running = provider.status?.installedVersion;
    if (!running) return undefined;
    const last = this.answers.get(key);
    if (last?.running === running && Date.now() < last.askedAt + ANSWER_LIFE_MS) return last.newest;
    const answer = { running, askedAt: Date.now(), newest: last?.running === running ? last.newest : undefined };
    this.answers.set(key, answer);
    // A source that is down leaves the answer as it was.
    this.looking = this.looking.then(() => this.look(provider, answer)).catch(() => undefined);
    return answer.newest;
  }

  forget(key: string): void {
    this.answers.delete(key);
  }

  private async look(provider: Provider, answer: Answer): Promise<void> {
    const { reader, settings } = this;
    if (Date.now() >= this.remote.until)
      this.remote = { lister: new VersionLister(), until: Date.now() + LISTING_LIFE_MS };
    // In a closed network nothing was downloaded, and no connection is tried.
    const isReachable =
      !provider.spec?.fetchConfig?.selector && (await listStored(provider, reader)).some(wasDownloaded);
    const lister = isReachable ? this.remote.lister : this.storedOnly;
    [answer.newest] = await newerVersions(provider, answer.running, reader, settings, this.peers(), lister);
  }
}
