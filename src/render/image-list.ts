import { imagesIn, type ImageAt } from "../manifest/images.js";
import { refOf, type ObjectRef } from "../manifest/object.js";
import type { History } from "../patch/history.js";

/** One image of a render. Either name may hold the value of a secret variable, so redact it before it is shown. */
interface RenderedImage {
  object: ObjectRef;
  /** The name of the container, or of the image volume. */
  container: string;
  /** As the release or `additionalManifests` names it. Undefined for a container that a patch adds. */
  released: string | undefined;
  /** As the cluster will pull it. */
  pulled: string;
}

const placeOf = ({ path, name }: ImageAt): string => [...path.filter((key) => typeof key === "string"), name].join("/");

export function imagesOfRender({ histories }: { histories: readonly History[] }): RenderedImage[] {
  return histories.flatMap(({ current, revisions }) => {
    const original = imagesIn(revisions[0]?.object ?? current);
    return imagesIn(current).map((found) => ({
      object: refOf(current),
      container: found.name,
      released: original.find((other) => placeOf(other) === placeOf(found))?.image,
      pulled: found.image,
    }));
  });
}
