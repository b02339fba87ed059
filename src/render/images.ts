import { readImageOverrides, type ImageOverrides } from "../api/images.js";
import { manifestLabel } from "../api/kinds.js";
import type { Provider, References } from "../api/provider.js";
import { imagesIn } from "../manifest/images.js";
import { readDocument } from "../manifest/yaml/read.js";
import { blaming } from "../patch/blame.js";
import type { Diagnostic } from "../patch/diagnostic.js";
import type { History } from "../patch/history.js";
import { settingOrigin } from "../patch/origin.js";
import { within } from "../util/errors.js";
import { mirrorImages } from "./image-mirrors.js";
import { CLUSTERCTL_IMAGES, missedImages, overrideImages, SECRET_IMAGES, type Overrides } from "./image-overrides.js";
import { hasPlaceholder } from "./variables/placeholders.js";
import { staleTags, unmatchedKeys } from "./image-keys.js";

/** The overrides under the key `images` of the config Secret. They apply before settings and patches. */
export function secretOverrides(provider: Provider, { variables }: References): Overrides {
  const read = (): ImageOverrides => readImageOverrides(readDocument(variables.get("images") ?? ""));
  const images = blaming({ origin: settingOrigin(["spec", "configSecret"]) }, () => within("configSecret", read));
  return { images, label: manifestLabel(provider), origin: SECRET_IMAGES };
}

/** The steps after the patches: the overrides of clusterctl.yaml, and then `spec.imageMirrors`. */
export function settleImages(
  histories: readonly History[],
  provider: Provider,
  { fromSecret, images = {}, version }: { fromSecret: Overrides; images: ImageOverrides | undefined; version: string },
): Diagnostic[] {
  const fromClusterctl = { ...fromSecret, images, origin: CLUSTERCTL_IMAGES };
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
