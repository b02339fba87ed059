import type { Provider } from "../../api/provider.js";
import { rollRank } from "../../engine/guards/version-set.js";
import { compareVersions, sameVersion } from "../../util/version.js";
import type { Review } from "../review.js";
import { groupBy } from "./transition.js";

/** The groups in which the members of an upgrade roll, one group after the other. Empty unless it has several members. */
export function rollOrderOf(reviews: readonly Review[]): Provider[][] {
  const members = reviews.flatMap(({ provider, running, revision }) =>
    running && revision && !sameVersion(running, revision.version) && !provider.spec?.suspend
      ? [{ provider, goesDown: compareVersions(revision.version, running) < 0 }]
      : [],
  );
  if (members.length < 2) return [];
  const direction = members.every(({ goesDown }) => goesDown) ? -1 : 1;
  const inOrder = members.map(({ provider }) => provider).sort((a, b) => direction * (rollRank(a) - rollRank(b)));
  return groupBy(inOrder, (provider) => String(rollRank(provider)));
}
