import type { ImageOverrides } from "../api/images.js";
import { asText, own } from "../manifest/json.js";
import { displayName, kindOf, type KubeObject } from "../manifest/object.js";
import { setAt } from "../manifest/path.js";
import { containersOf, joinImage, splitImage } from "../manifest/workload.js";
import { placeIn, type Diagnostic } from "../patch/diagnostic.js";
import type { History } from "../patch/history.js";
import { isUsers } from "../patch/origin.js";

const HAS_REGISTRY = /^(?:localhost|[^/]*[.:][^/]*)\//;

function overridden(image: string, overrides: ImageOverrides, label: string): string {
  if (!HAS_REGISTRY.test(image)) return image;
  const parts = splitImage(image);
  const layers = ["all", label, `${label}/${parts.name}`].map((key) => own(overrides, key));
  const pick = (field: "repository" | "name" | "tag"): string =>
    layers.findLast((layer) => layer?.[field])?.[field] ?? parts[field];
  return joinImage({
    ...parts,
    repository: pick("repository").replace(/\/$/, ""),
    name: pick("name"),
    tag: pick("tag"),
  });
}

export function withImageOverrides(object: KubeObject, overrides: ImageOverrides, label: string): KubeObject {
  if (!["Deployment", "DaemonSet"].includes(kindOf(object))) return object;
  return containersOf(object).reduce((result, { path, container: { image } }) => {
    return typeof image === "string" ? setAt(result, [...path, "image"], overridden(image, overrides, label)) : result;
  }, object);
}

/** Applies clusterctl.yaml's overrides. Returns a warning for each image that the Provider had set itself. */
export function overrideImages(history: History, overrides: ImageOverrides, label: string): Diagnostic[] {
  const result = withImageOverrides(history.current, overrides, label);
  const before = containersOf(history.current);
  const warnings = containersOf(result).flatMap(({ path, name, container }, index): Diagnostic[] => {
    if (container.image === before[index]?.container.image) return [];
    const field = [...path.slice(0, -1), { name }, "image"];
    const setter = history.changesAt(field).at(-1)?.origin;
    if (!setter || !isUsers(setter)) return [];
    const subject = `container ${JSON.stringify(name)} of ${displayName(result)}`;
    const detail = `clusterctl.yaml rewrites the image that ${setter.title} sets on ${subject} to ${asText(container.image)}`;
    return [
      { code: "setting", severity: "warning", origin: setter, ...placeIn(result, field), detail, form: "sentence" },
    ];
  });
  history.revise({ type: "operator", title: "the images of clusterctl.yaml" }, result);
  return warnings;
}
