import { asText } from "../../manifest/json.js";
import { displayName, type KubeObject } from "../../manifest/object.js";
import { containersOf, splitImage } from "../../manifest/workload.js";
import { didYouMean } from "../../util/suggest.js";
import { listSome } from "../../util/text.js";
import { areOtherReleases, compareVersions } from "../../util/version.js";
import { placeIn, warning, type Diagnostic } from "../diagnostic.js";
import type { Revision } from "../history.js";
import { spend } from "../../util/work.js";
import type { Code } from "../codes.js";
import { isUsers, type Origin } from "../origin.js";
import { since, type ContainerHistory } from "./container-history.js";

/** `proxy-2` beside `proxy-1` is no misspelling. */
const unnumbered = (name: string): string => name.replace(/-?\d+$/, "");

/** What a step did to containers that is likely a mistake, and that no later step mends. */
export function containerWarnings(
  before: KubeObject,
  { origin, object: after }: Revision,
  final: KubeObject,
  version = "",
): Diagnostic[] {
  const earlier = containersOf(before);
  const names = earlier.map((other) => other.name);
  const [olds, lasts] = [earlier, containersOf(final)].map(
    (containers) => new Map(containers.toReversed().map(({ name, container }) => [name, container])),
  );
  return containersOf(after).flatMap(({ name, path, container }): Diagnostic[] => {
    const old = olds?.get(name);
    const last = lasts?.get(name);
    if (!last || (old && old.image === container.image)) return [];
    const subject = `container ${JSON.stringify(name)}`;
    const warn = (code: Code, detail: string): Diagnostic[] => [
      warning(code, origin, detail, { ...placeIn(after, [...path.slice(0, -1), { name }]), word: name }),
    ];
    if (!container.image && !last.image) {
      if (old) return warn("no-image", `leaves ${subject} of ${displayName(after)} without an image`);
      const hint = didYouMean(name, names) || `; its containers are ${listSome(names)}`;
      return warn("no-image", `adds ${subject} to ${displayName(after)} without an image${hint}`);
    }
    if (!old) {
      spend(8 * names.length);
      const others = names.filter((other) => unnumbered(other) !== unnumbered(name));
      const meant = didYouMean(name, others);
      return meant ? warn("similar-name", `adds ${subject} to ${displayName(after)}${meant}`) : [];
    }
    const pin = pinnedImage({ name, image: asText(container.image), replaces: asText(old.image) }, version);
    if (!pin || last.image !== container.image) return [];
    const remedy = origin.entry ? "update the tag, or limit the entry with versions" : "update the tag";
    return warn("image-version", `pins ${subject} of ${displayName(after)} ${pin}; ${remedy}`);
  });
}

interface NewImage {
  /** The container's name. */
  name: string;
  image: string;
  /** The image that the container had, where that is known. */
  replaces?: string;
}

/** Says so when the provider's own container gets an image whose tag is another version than the provider's. */
export function pinnedImage({ name, image, replaces = "" }: NewImage, version: string): string | undefined {
  const { tag } = splitImage(image);
  const { tag: oldTag } = splitImage(replaces);
  const isProviders = name === "manager" ? !areOtherReleases(oldTag, version) : compareVersions(oldTag, version) === 0;
  return isProviders && areOtherReleases(tag, version) ? `to ${tag}, but the provider is ${version}` : undefined;
}

/** Warns where one step gives the same image to containers that ran different programs. */
export function sharedImageWarnings(histories: readonly ContainerHistory[]): Diagnostic[] {
  const groups = new Map<string, { origin: Origin; members: ContainerHistory[] }>();
  for (const history of histories.filter(({ states }) => states[0]?.container?.image)) {
    const { image } = history.final;
    const origin = since(history, (container) => container.image === image);
    if (!origin || !isUsers(origin) || !image) continue;
    const key = `${origin.title} ${asText(image)}`;
    const members = groups.get(key)?.members ?? [];
    members.push(history);
    groups.set(key, { origin, members });
  }
  return [...groups.values()].flatMap(({ origin, members }) => {
    const programs = members.map(({ states }) => splitImage(asText(states[0]?.container?.image)));
    const [first] = members;
    if (!first || new Set(programs.map(({ repository, name }) => `${repository}/${name}`)).size < 2) return [];
    const names = members.map(({ name, object }) => `container ${JSON.stringify(name)} of ${displayName(object)}`);
    const remedy = origin.entry ? "narrow the target" : "set the image with a patch that targets one of them by name";
    const detail = `gives one image to ${listSome(names, 4)}, which had different ones; ${remedy}`;
    const place = { ...placeIn(first.object, [...first.path, "image"]), word: origin.entry ? undefined : "imageUrl" };
    return [warning("shared-image", origin, detail, place)];
  });
}
