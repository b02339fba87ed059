// Warnings about keys of clusterctl's `images` that are meant for a provider, and do not do what they say.
import { KINDS } from "../api/kinds.js";
import { imagesIn } from "../manifest/images.js";
import { asText, own } from "../manifest/json.js";
import { displayName, type KubeObject } from "../manifest/object.js";
import { getAt } from "../manifest/path.js";
import { containersOf, splitImage } from "../manifest/workload.js";
import { pinnedImage } from "../patch/checks/containers.js";
import { placeIn, type Diagnostic } from "../patch/diagnostic.js";
import type { History } from "../patch/history.js";
import { didYouMean, nearest } from "../util/suggest.js";
import { listSome } from "../util/text.js";
import { reachedContainers, type Overrides } from "./image-overrides.js";
import { hasPlaceholder } from "./variables/placeholders.js";

const said = (detail: string): Diagnostic => ({ code: "setting", severity: "warning", detail, form: "sentence" });

function splitLabel(label: string): [prefix: string, name: string] {
  const prefixes = Object.values(KINDS).map(({ labelPrefix }) => labelPrefix);
  const prefix = prefixes.findLast((one) => label.startsWith(one)) ?? "";
  return [prefix, label.slice(prefix.length)];
}

/** One file serves all providers, so a label that could well be another's, such as `bootstrap-k0s`, is no slip. */
function isSlipFor(label: string, key: string): boolean {
  const [[prefix, name], [keyPrefix, keyName]] = [splitLabel(label), splitLabel(key)];
  const isNear = name.length > 5 && nearest(keyName, [name], 2) !== undefined;
  if (keyPrefix) return keyPrefix === prefix && isNear;
  return isNear || key === name || key.endsWith(`-${name}`) || (name === "cluster-api" && key === "core");
}

/** `objects` are as they were before the overrides. */
export function unmatchedKeys(objects: readonly KubeObject[], { images, label, origin }: Overrides): Diagnostic[] {
  if (Object.keys(images).length === 0) return [];
  const reached = objects.flatMap(reachedContainers).map(({ container }) => asText(container.image));
  const all = objects.flatMap(imagesIn).map(({ image }) => image);
  if (all.some(hasPlaceholder)) return [];
  const [reachedNames, names] = [reached, all].map((list) => [...new Set(list.map((one) => splitImage(one).name))]) as [
    string[],
    string[],
  ];

  function problemOf(key: string): string | undefined {
    const [component = "", ...rest] = key.split("/");
    const name = rest.at(-1);
    const instead = (right: string): string => `matches nothing; did you mean ${JSON.stringify(right)}?`;
    if (key === "all") return undefined;
    if (component !== label) {
      if (isSlipFor(label, component)) return instead([label, ...rest].join("/"));
      const isImages = (component === "all" || component.includes(".") || !name) && splitLabel(key)[0] === "";
      return isImages && key !== "cluster-api" && names.includes(name ?? key)
        ? instead(`${label}/${name ?? key}`)
        : undefined;
    }
    if (name !== undefined && rest.length > 1) return instead(`${label}/${name}`);
    if (name !== undefined && !names.includes(name))
      return `matches no image${didYouMean(name, names) || `; the images are named ${listSome(names) || "nothing"}`}`;
    const { tag, name: newName } = own(images, key) ?? {};
    // A repository that misses an image has a warning of its own.
    if (!(tag || newName) || reachedNames.some((one) => one === (name ?? one))) return undefined;
    return "has no effect: it reaches only the containers of Deployments and DaemonSets whose images name their registry";
  }

  return Object.keys(images).flatMap((key) => {
    const problem = problemOf(key);
    return problem ? [said(`the key ${JSON.stringify(key)} in ${origin.title} ${problem}`)] : [];
  });
}

/** Tags that the overrides set, and that leave the container with another binary than the provider's version or the tag says. */
export function staleTags({ revisions, current }: History, { origin }: Overrides, version: string): Diagnostic[] {
  const step = revisions.findIndex((revision) => revision.origin === origin);
  if (step === -1) return [];
  return containersOf(revisions[step]?.object ?? {}).flatMap(({ name, path, container }) => {
    const field = [...path.slice(0, -1), { name }, "image"];
    const [image, replaces] = [asText(container.image), asText(getAt(revisions[step - 1]?.object, field))];
    const { tag, digest } = splitImage(asText(getAt(current, field)));
    if (tag !== splitImage(image).tag || tag === splitImage(replaces).tag) return [];
    const subject = `container ${JSON.stringify(name)} of ${displayName(current)}`;
    const pin = pinnedImage({ name, image, replaces }, version);
    const detail = digest
      ? `has no effect on ${subject}, whose image has a digest; set the whole image with imageUrl or a patch`
      : pin && `pins ${subject} ${pin}; update or remove the tag`;
    return detail ? [{ ...said(`a tag in ${origin.title} ${detail}`), ...placeIn(current, field) }] : [];
  });
}
