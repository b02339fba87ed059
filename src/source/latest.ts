import { CURRENT_CONTRACT, inSeries, parseReleaseSeries } from "../api/metadata.js";
import { isStable, newestFirst } from "../util/version.js";

const MOST_CANDIDATES = 5;

export interface Candidate {
  version: string;
  metadata: string;
}

/**
 * The newest stable version that has a release, in the newest series that speaks the current contract. A pre-release
 * is chosen only when nothing stable is there. `metadataOf` resolves to undefined for a tag without a release.
 */
export async function chooseLatest(
  versions: readonly string[],
  metadataOf: (version: string) => Promise<string | undefined>,
): Promise<Candidate | undefined> {
  const ranked = newestFirst(versions, String, { stableFirst: true });
  async function firstReleased(candidates: string[]): Promise<Candidate | undefined> {
    for (const version of candidates.slice(0, MOST_CANDIDATES)) {
      const metadata = await metadataOf(version);
      if (metadata !== undefined) return { version, metadata };
    }
    return undefined;
  }
  const newest = await firstReleased(ranked);
  if (!newest) return undefined;
  const current = parseReleaseSeries(newest.metadata).filter(({ contract }) => contract === CURRENT_CONTRACT);
  if (current.some((series) => inSeries(newest.version, series))) return newest;
  const older = ranked.filter((version) => isStable(version) && current.some((series) => inSeries(version, series)));
  return (await firstReleased(older)) ?? newest;
}
