import { asJson, providerKey, type Provider } from "../api/provider.js";
import { suspectPrune } from "../engine/guards/prune.js";
import type { Revision } from "../engine/load/renderer.js";
import { equal } from "../manifest/json.js";
import type { KubeObject } from "../manifest/object.js";
import type { Diagnostic } from "../patch/diagnostic.js";
import { parseVersion, sameVersion } from "../util/version.js";
import { checkContainers, checkDeletionPolicy, providerRemoved } from "./deletions.js";
import { checkRights, type OperatorRoles } from "./operator-rights.js";
import { previewOffline, type Preview } from "./preview.js";
import { about, atField } from "./provider-set.js";
import { checkAcrossProviders, checkStep } from "./refusals.js";
import { reviewOf, type Review } from "./review.js";

export interface FilesContext {
  roles: OperatorRoles;
  /** The Namespaces and CRDs that only the earlier files hold. */
  removed: readonly KubeObject[];
}

/** What the operator would do if the Providers of `earlier` were installed, and those of `later` replaced them. */
export async function reviewFiles(
  earlier: readonly Revision[],
  later: readonly Revision[],
  { roles, removed }: FilesContext,
): Promise<Review[]> {
  const clashes = checkAcrossProviders(later, earlier);
  const subjects = new Map([...earlier, ...later].map((revision) => [providerKey(revision.provider), revision]));
  const reviews: Review[] = [];
  for (const [key, subject] of subjects) {
    const { provider } = subject;
    const [before, after] = [earlier, later].map((all) => all.find((one) => providerKey(one.provider) === key));
    const preview = await about(provider, () => previewOffline(before, after));
    const diagnostics = [
      ...(after ? [] : [providerRemoved(provider)]),
      ...checkContainers(subject, removed),
      ...(before && after ? checkChange(before, after, preview) : []),
      ...checkRights(preview, roles),
      ...clashes.filter((clash) => clash.provider === provider),
    ];
    reviews.push(reviewOf(preview, before, diagnostics));
  }
  return reviews;
}

function checkChange(before: Revision, after: Revision, preview: Preview): Diagnostic[] {
  const isGuess = !parseVersion(before.provider.spec?.version ?? "") && !sameVersion(before.version, after.version);
  const named = before.provider.spec?.version ? "a range" : "no version";
  const guess = `the earlier files name ${named}, so this compares with the newest, ${before.version}; the cluster may run another`;
  return [
    ...(isGuess ? [atField(["spec", "version"], "note", "unverified", guess)] : []),
    ...checkStep(after.provider, before.version, after.version),
    ...checkDeletionPolicy(before.provider, after.provider),
    ...checkPrune(before, after, preview),
  ];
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
  return withheld ? [atField(["spec"], "warning", "plan", withheld.message)] : [];
}
