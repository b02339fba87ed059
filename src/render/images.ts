import { readImageOverrides, type ImageOverrides, readImageMirrors, type ImageMirror } from "../api/images.js";
import { CERT_MANAGER, isCertManager, manifestLabel } from "../api/kinds.js";
import type { Provider, References, ProviderSpec } from "../api/provider.js";
import { imagesIn, qualifyImage } from "../manifest/images.js";
import { readDocument } from "../manifest/yaml/read.js";
import { blaming } from "../patch/blame.js";
import { type Diagnostic, warning } from "../patch/diagnostic.js";
import type { History } from "../patch/history.js";
import { settingOrigin, type Origin } from "../patch/origin.js";
import { within } from "../util/errors.js";
import { CLUSTERCTL_IMAGES, missedImages, overrideImages, SECRET_IMAGES, type Overrides } from "./image-overrides.js";
import { hasPlaceholder } from "./variables/placeholders.js";
import { staleTags, unmatchedKeys } from "./image-keys.js";
import { setAt } from "../manifest/path.js";
import { splitImage } from "../manifest/workload.js";
import { listSome } from "../util/text.js";

/** The overrides under the key `images` of the config Secret. They apply before settings and patches. */
export function secretOverrides(provider: Provider, { variables }: References): Overrides {
  const read = (): ImageOverrides => readImageOverrides(readDocument(variables.get("images") ?? ""));
  const images = blaming({ origin: settingOrigin(["spec", "configSecret"]) }, () => within("configSecret", read));
  return overridesFor(provider, images, SECRET_IMAGES);
}

/** clusterctl's key for cert-manager is its bare name. The Provider's label means the same. */
function overridesFor(provider: Provider, images: ImageOverrides, origin: Origin): Overrides {
  const label = manifestLabel(provider);
  if (!isCertManager(provider)) return { images, label, origin };
  const renamed = Object.entries(images).map(([key, value]) => [key.replace(label, CERT_MANAGER), value] as const);
  return { images: Object.fromEntries(renamed), label: CERT_MANAGER, origin };
}

/** The steps after the patches: the overrides of clusterctl.yaml, and then `spec.imageMirrors`. */
export function settleImages(
  histories: readonly History[],
  provider: Provider,
  { fromSecret, images = {}, version }: { fromSecret: Overrides; images: ImageOverrides | undefined; version: string },
): Diagnostic[] {
  const fromClusterctl = overridesFor(provider, images, CLUSTERCTL_IMAGES);
  const unmatched = unmatchedKeys(
    histories.map(({ current }) => current),
    fromClusterctl,
  );
  const rewrites = histories.flatMap((history) => overrideImages(history, fromClusterctl));
  const beforeMirrors = histories.map(({ current }) => current);
  const unmirrored = mirrorImages(histories, provider.spec ?? {});
  const misses = histories.flatMap(({ current, revisions }, index) => [
    ...missedImages(current, fromClusterctl, isNotIn(beforeMirrors[index])),
    ...missedImages(current, fromSecret, isNotIn(revisions[0]?.object)),
  ]);
  const stale = histories.flatMap((history) =>
    [fromSecret, fromClusterctl].flatMap((one) => staleTags(history, one, version)),
  );
  return [...unmatched, ...rewrites, ...stale, ...unmirrored, ...misses];
}

/** An image that a later step chose is no miss of an earlier one. Nothing is known about a placeholder. */
function isNotIn(object: History["current"] = {}): (image: string) => boolean {
  return (image) => hasPlaceholder(image) || !imagesIn(object).some((other) => other.image === image);
}

const originOf = (policy: string | undefined): Origin => settingOrigin(["spec", "imageMirrors"], policy);

/** A prefix ends at a boundary, so that `example.com/team` reaches neither `example.com/team-b` nor another port. */
function startsWithPrefix(image: string, prefix: string): boolean {
  const { repository, name } = splitImage(image);
  return image === prefix || `${repository}/${name}/`.startsWith(`${prefix}/`);
}

function mirrorFor(image: string, mirrors: readonly ImageMirror[]): ImageMirror | undefined {
  const matching = mirrors.filter(({ from }) => startsWithPrefix(image, from));
  return matching.sort((a, b) => b.from.length - a.from.length)[0];
}

/** Applies `spec.imageMirrors`. Returns a warning when it reaches nothing, and a note of what it leaves. */
function mirrorImages(histories: readonly History[], spec: ProviderSpec): Diagnostic[] {
  const mirrors = readImageMirrors(spec.imageMirrors);
  const [first] = mirrors;
  if (!first) return [];
  const missed = new Set<string>();
  let mirrored = 0;
  for (const history of histories) {
    const rewrites = imagesIn(history.current).flatMap(({ path, image: written }) => {
      const image = qualifyImage(written);
      const mirror = mirrorFor(image, mirrors);
      if (mirror || mirrors.some(({ to }) => startsWithPrefix(image, to))) mirrored++;
      else missed.add(image);
      return mirror ? [{ path, image: mirror.to + image.slice(mirror.from.length), policy: mirror.policy?.name }] : [];
    });
    for (const policy of new Set(rewrites.map((one) => one.policy))) {
      const own = rewrites.filter((one) => one.policy === policy);
      history.revise(
        originOf(policy),
        own.reduce((object, { path, image }) => setAt(object, path, image), history.current),
      );
    }
  }
  if (missed.size === 0) return [];
  const images = listSome([...missed]);
  const origin = originOf(first.policy?.name);
  // A policy's mirrors are for many Providers, and need not fit each.
  if (mirrored === 0 && !first.policy)
    return [warning("image-not-mirrored", origin, `reaches no image; the images are ${images}`)];
  return [{ ...warning("image-not-mirrored", origin, `does not reach ${images}`), severity: "note" }];
}
