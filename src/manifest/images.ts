import { asText, isMap, mapsIn, type Json } from "./json.js";
import { CRD_KIND, type KubeObject } from "./object.js";
import { getAt, type IndexPath } from "./path.js";
import { joinImage, splitImage } from "./workload.js";
import { spend } from "../util/work.js";

export interface ImageAt {
  /** Where the image's name is. */
  path: IndexPath;
  /** The list that holds the container or volume, such as `initContainers`. */
  list: string;
  name: string;
  image: string;
}

const IMAGE_FIELDS = new Map([
  ["containers", ["image"]],
  ["initContainers", ["image"]],
  ["ephemeralContainers", ["image"]],
  ["volumes", ["image", "reference"]],
]);

/** The images of every pod template in an object. It goes by the template's shape, so custom kinds count too. */
export function imagesIn(object: KubeObject): ImageAt[] {
  return object.kind === CRD_KIND ? [] : imagesUnder(object, []);
}

function imagesUnder(value: Json, path: IndexPath): ImageAt[] {
  spend(5 + path.length);
  if (Array.isArray(value)) return value.flatMap((item, index) => imagesUnder(item, [...path, index]));
  if (!isMap(value)) return [];
  if (!Array.isArray(value.containers))
    return Object.entries(value).flatMap(([key, child]) => imagesUnder(child, [...path, key]));
  return [...IMAGE_FIELDS].flatMap(([list, field]) =>
    mapsIn(value[list]).flatMap((item, index) => {
      const image = asText(getAt(item, field));
      return image ? [{ path: [...path, list, index, ...field], list, name: asText(item.name), image }] : [];
    }),
  );
}

/** Whether the first segment of a name is a host, by the rule that container runtimes use. */
export function hasRegistry(name: string): boolean {
  return /^(?:localhost|[^/]*[.:][^/]*)\//.test(name);
}

/** The name that a runtime pulls: `nginx:1.27` is `docker.io/library/nginx:1.27`. */
export function qualifyImage(image: string): string {
  const parts = splitImage(hasRegistry(image) ? image.replace(/^index\.(?=docker\.io\/)/, "") : `docker.io/${image}`);
  return joinImage(parts.repository === "docker.io" ? { ...parts, repository: "docker.io/library" } : parts);
}
