import type { ImageOverrides } from "../api/images.js";
import { hasRegistry, imagesIn } from "../manifest/images.js";
import { asText, own } from "../manifest/json.js";
import { displayName, kindOf, type KubeObject } from "../manifest/object.js";
import { setAt } from "../manifest/path.js";
import { containersOf, joinImage, splitImage, type ContainerAt } from "../manifest/workload.js";
import { placeIn, type Diagnostic } from "../patch/diagnostic.js";
import type { History } from "../patch/history.js";
import { isUsers, type Origin } from "../patch/origin.js";

/** The `images` of clusterctl.yaml or of the config Secret, for the provider with this manifest label. */
export interface Overrides {
  images: ImageOverrides;
  label: string;
  origin: Origin;
}

export const CLUSTERCTL_IMAGES: Origin = { type: "operator", title: "the images of clusterctl.yaml" };
export const SECRET_IMAGES: Origin = { type: "operator", title: "the images of configSecret" };

/** clusterctl reaches only these kinds, and only images that name their registry. */
const KINDS = ["Deployment", "DaemonSet"];

function pick(field: "repository" | "name" | "tag", image: string, { images, label }: Overrides): string | undefined {
  const layers = ["all", label, `${label}/${splitImage(image).name}`].map((key) => own(images, key));
  return layers.findLast((layer) => layer?.[field])?.[field];
}

function overridden(image: string, overrides: Overrides): string {
  const parts = splitImage(image);
  return joinImage({
    ...parts,
    repository: (pick("repository", image, overrides) ?? parts.repository).replace(/\/$/, ""),
    name: pick("name", image, overrides) ?? parts.name,
    tag: pick("tag", image, overrides) ?? parts.tag,
  });
}

export function reachedContainers(object: KubeObject): ContainerAt[] {
  if (!KINDS.includes(kindOf(object))) return [];
  return containersOf(object).filter(({ container }) => hasRegistry(asText(container.image)));
}

function withImageOverrides(object: KubeObject, overrides: Overrides): KubeObject {
  return reachedContainers(object).reduce(
    (result, { path, container }) => setAt(result, [...path, "image"], overridden(asText(container.image), overrides)),
    object,
  );
}

/** Applies the overrides. Says where they rewrite an image that the Provider had set, or do what upstream does not. */
export function overrideImages(history: History, overrides: Overrides): Diagnostic[] {
  const before = containersOf(history.current);
  const result = withImageOverrides(history.current, overrides);
  const diagnostics: Diagnostic[] = [];
  for (const [index, { path, name, container }] of containersOf(result).entries()) {
    const old = asText(before[index]?.container.image);
    if (asText(container.image) === old) continue;
    const field = [...path.slice(0, -1), { name }, "image"];
    const common = { ...placeIn(result, field), form: "sentence" } as const;
    const subject = `container ${JSON.stringify(name)} of ${displayName(result)}`;
    const origin = history.changesAt(field).at(-1)?.origin;
    if (origin && isUsers(origin)) {
      const detail = `clusterctl.yaml rewrites the image that ${origin.title} sets on ${subject} to ${asText(container.image)}`;
      diagnostics.push({ ...common, code: "setting", severity: "warning", origin, detail });
    }
    if (splitImage(asText(container.image)).name !== splitImage(old).name) {
      const detail = `${overrides.origin.title} change the image's name for ${subject}, but upstream ignores "name"; remove it to keep upstream's result`;
      diagnostics.push({ ...common, code: "differs-from-upstream", severity: "note", detail });
    }
  }
  history.revise(overrides.origin, result);
  return diagnostics;
}

/** The images that an override would move to another repository, if clusterctl's rules reached them. */
export function missedImages(
  object: KubeObject,
  overrides: Overrides,
  isExcused: (image: string) => boolean,
): Diagnostic[] {
  return imagesIn(object).flatMap(({ path, list, name, image }): Diagnostic[] => {
    const repository = pick("repository", image, overrides)?.replace(/\/$/, "");
    const isInReach = KINDS.includes(kindOf(object)) && list !== "volumes";
    if (!repository || (isInReach && hasRegistry(image)) || image.startsWith(`${repository}/`) || isExcused(image))
      return [];
    const why = isInReach ? "images that name their registry" : "the containers of Deployments and DaemonSets";
    const detail = `${overrides.origin.title} miss ${image} (${JSON.stringify(name)} of ${displayName(object)}), since they reach only ${why}; add a rule for it to spec.imageMirrors`;
    return [{ code: "image-not-mirrored", severity: "warning", ...placeIn(object, path), detail, form: "sentence" }];
  });
}
