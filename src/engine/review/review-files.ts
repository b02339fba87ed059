import { asJson, providerKey, type Provider } from "../../api/provider.js";
import { equal } from "../../manifest/json.js";
import type { Diagnostic } from "../../patch/diagnostic.js";
import { suspectPrune } from "../guards/prune.js";
import type { Revision } from "../load/renderer.js";
import { previewOffline, type Preview } from "../preview.js";
import { about, atField } from "./provider-set.js";
import { checkAcrossProviders, checkStep } from "./refusals.js";
import { reviewOf, type Review } from "./review.js";

/** What the operator would do if the Providers of `earlier` were installed, and those of `later` replaced them. */
export async function reviewFiles(earlier: readonly Revision[], later: readonly Revision[]): Promise<Review[]> {
  const clashes = checkAcrossProviders(later);
  const providers = new Map([...earlier, ...later].map(({ provider }) => [providerKey(provider), provider]));
  const reviews: Review[] = [];
  for (const [key, provider] of providers) {
    const [before, after] = [earlier, later].map((all) => all.find((one) => providerKey(one.provider) === key));
    const preview = await about(provider, () => previewOffline(before, after));
    const ofChange =
      before && after
        ? [...checkStep(provider, before.version, after.version), ...checkPrune(before, after, preview)]
        : [];
    reviews.push(reviewOf(preview, before, [...ofChange, ...clashes.filter((clash) => clash.provider === provider)]));
  }
  return reviews;
}

/** Asks the operator's prune guard, with the status that the earlier files would have left. */
function checkPrune(before: Revision, after: Revision, { removals }: Preview): Diagnostic[] {
  const isSameSpec = equal(asJson(before.provider).spec, asJson(after.provider).spec);
  const installed: Provider = {
    ...after.provider,
    metadata: { ...after.provider.metadata, generation: isSameSpec ? 1 : 2 },
    status: { installedVersion: before.version, applied: { generation: 1, releaseDigest: before.releaseHash } },
  };
  const stale = removals.map(({ entry }) => entry);
  const withheld = suspectPrune(installed, after, stale)?.error;
  return withheld ? [atField(["spec"], "warning", "prune-withheld", withheld.message)] : [];
}
