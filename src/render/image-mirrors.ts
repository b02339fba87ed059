import { readImageMirrors, type ImageMirror } from "../api/images.js";
import type { ProviderSpec } from "../api/provider.js";
import { imagesIn, qualifyImage } from "../manifest/images.js";
import { setAt } from "../manifest/path.js";
import { splitImage } from "../manifest/workload.js";
import { warning, type Diagnostic } from "../patch/diagnostic.js";
import type { History } from "../patch/history.js";
import { settingOrigin, type Origin } from "../patch/origin.js";
import { listSome } from "../util/text.js";

const MIRRORS: Origin = settingOrigin(["spec", "imageMirrors"]);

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
export function mirrorImages(histories: readonly History[], spec: ProviderSpec): Diagnostic[] {
  const mirrors = readImageMirrors(spec.imageMirrors);
  if (mirrors.length === 0) return [];
  const missed = new Set<string>();
  let mirrored = 0;
  for (const history of histories) {
    let object = history.current;
    for (const { path, image: written } of imagesIn(object)) {
      const image = qualifyImage(written);
      const mirror = mirrorFor(image, mirrors);
      if (mirror) object = setAt(object, path, mirror.to + image.slice(mirror.from.length));
      if (mirror || mirrors.some(({ to }) => startsWithPrefix(image, to))) mirrored++;
      else missed.add(image);
    }
    history.revise(MIRRORS, object);
  }
  if (missed.size === 0) return [];
  const images = listSome([...missed]);
  if (mirrored === 0) return [warning("image-not-mirrored", MIRRORS, `reaches no image; the images are ${images}`)];
  return [{ ...warning("image-not-mirrored", MIRRORS, `does not reach ${images}`), severity: "note" }];
}
