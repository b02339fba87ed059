import { asList, asText, equal, isMap, own, type Json } from "../../manifest/json.js";
import { displayName, type KubeObject } from "../../manifest/object.js";
import { formatPath, getAt, type Path } from "../../manifest/path.js";
import { schemaOf } from "../../manifest/schema/schema.js";
import { didYouMean } from "../../util/suggest.js";
import { listSome } from "../../util/text.js";
import { areOtherReleases, compareVersions } from "../../util/version.js";
import { containersOf, splitImage } from "../../manifest/workload.js";
import { compare, identifyingFields, type FieldChange } from "../../diff/compare.js";
import type { Entry } from "../entries.js";
import { isUsers, type History, type Origin, type Revision } from "../history.js";
import type { PatchWarning } from "../report.js";
import { selects, type Target } from "../target.js";

export const EMPTY_PATCH = "changes nothing: the patch is empty";
export const KINDLESS_PATCH = "matches no object: a manifestPatches entry must give a kind";

/** `group: ""` is how the core group is usually written, so it is left out. */
const NARROWING_FIELDS = ["kind", "name", "namespace", "labelSelector", "annotationSelector"];

/** What a template leaves where a value was not set. */
export function emptyTargetWarnings({ raw }: Entry): string[] {
  const empty = NARROWING_FIELDS.filter((field) => [null, ""].some((blank) => getAt(raw, ["target", field]) === blank));
  return empty.map(
    (field) =>
      `target.${field} is empty, so it selects every ${field.replace("Selector", "")}; fill it in or remove it`,
  );
}

/** Names the first condition that leaves no object, and what the objects that got that far do have. */
export function explainNoMatch(target: Target, objects: readonly KubeObject[]): string {
  const index = target.findIndex((_, i) => !objects.some((object) => selects(target.slice(0, i + 1), object)));
  const criterion = target[index];
  if (!criterion) return "matches no object";
  const { field, wanted, actual } = criterion;
  if (field === "kind" && wanted === "") return KINDLESS_PATCH;
  const passed = target.slice(0, index);
  const scope = passed.length > 0 ? ` with ${passed.map((c) => `${c.field} ${c.wanted}`).join(" and ")}` : "";
  const values = actual
    ? [...new Set(objects.filter((object) => selects(passed, object)).map(actual))].filter(Boolean)
    : [];
  const hint = didYouMean(wanted, values) || (values.length > 0 ? `; found ${listSome(values)}` : "");
  return `matches no object: none${scope} ${actual ? "has" : "fits"} ${field} ${JSON.stringify(wanted)}${hint}`;
}

export const flagName = (item: Json): string | undefined =>
  typeof item === "string" ? /^--?[\w.-]+/.exec(item)?.[0] : undefined;

/** What overwriting a list takes away from the object as it was before any patch. */
export function droppedByReplacement(history: History, path: Path, before: Json[], after: Json[]): string | undefined {
  const unpatched = history.revisions.findLast(({ origin }) => !origin.entry)?.object;
  const original = getAt(unpatched, path);
  let dropped: string[];
  if (identifyingFields([before, after], undefined)) {
    const removals = compare(before, after).filter((change) => change.after === undefined);
    dropped = removals
      .filter((change) => getAt(original, change.path) !== undefined)
      .map((change) => formatPath(change.path));
  } else {
    const stays = (item: Json): boolean =>
      after.some((other) => holds(other, item) || (flagName(item) ?? 0) === flagName(other));
    const lost = [...before.entries()].filter(
      ([, item]) => !stays(item) && asList(original).some((old) => equal(old, item)),
    );
    // A flag's value may be a secret; its name is not.
    dropped = lost.map(([index, item]) => flagName(item) ?? `[${index}]`);
  }
  if (dropped.length === 0) return undefined;
  return `replaces the list ${formatPath(path)} of ${displayName(history.current)}, and so drops ${listSome(dropped, 12)}`;
}

/** Warnings that depend on how an object ends up, each with the entry or field of the spec that is responsible. */
export function outcomeWarnings(history: History, version: string | undefined): [Origin, PatchWarning][] {
  // Most patches only add, and from there on nothing can be overridden.
  const lastLoss = history.revisions.findLastIndex(({ object }, i, all) => !holds(object, all[i - 1]?.object));
  return history.revisions.flatMap((revision, index) => {
    const { origin } = revision;
    const previous = history.revisions[index - 1]?.object;
    if (!isUsers(origin) || !previous) return [];
    const warnings = [
      ...(index <= lastLoss || history.removedBy ? overridden(history, index, previous, revision) : []),
      ...(history.removedBy ? [] : containerWarnings(previous, revision, history.current, version)),
    ];
    return warnings.map((warning): [Origin, PatchWarning] => [origin, warning]);
  });
}

/** Whether `actual` still has all that `wanted` has. Later additions override nothing. */
function holds(actual: Json | undefined, wanted: Json | undefined): boolean {
  if (actual === wanted) return true;
  if (isMap(wanted)) return isMap(actual) && Object.keys(wanted).every((key) => holds(own(actual, key), wanted[key]));
  if (!Array.isArray(wanted) || !Array.isArray(actual)) return false;
  return wanted.every(
    (item, i) =>
      actual[i] === item ||
      actual.includes(item) ||
      holds(actual[i], item) ||
      actual.some((other) => holds(other, item)),
  );
}

function survives({ path, before, after, reordered }: FieldChange, object: KubeObject): boolean {
  const actual = getAt(object, path);
  if (reordered || actual === after) return true;
  if (!Array.isArray(before) || !Array.isArray(after)) return holds(actual, after);
  const earlier = new Set(before);
  return holds(
    actual ?? [],
    after.filter((item) => !earlier.has(item)),
  );
}

function overridden(
  history: History,
  index: number,
  previous: KubeObject,
  { origin, object }: Revision,
): PatchWarning[] {
  const name = displayName(object);
  // An entry for many objects loses nothing when another removes one of them.
  if (history.removedBy) {
    const isNamed = origin.entry?.steps.every(({ target }) => target.some(({ field }) => field === "name"));
    return isNamed
      ? [{ code: "overridden", message: `is overridden by ${history.removedBy.title}, which removes ${name}` }]
      : [];
  }
  if (object === history.current) return [];
  const lostTo = new Map<string, string[]>();
  for (const change of compare(previous, object, schemaOf(object)).filter((one) => !survives(one, history.current))) {
    const later = history.revisions.slice(index + 1).find((revision) => !survives(change, revision.object))?.origin;
    if (later && (!later.entry || later.entry !== origin.entry))
      lostTo.set(later.title, [...(lostTo.get(later.title) ?? []), formatPath(change.path)]);
  }
  return [...lostTo].map(([title, paths]) => ({
    code: "overridden",
    message: `is overridden by ${title} at ${listSome(paths, 3)} of ${name}`,
  }));
}

/** `proxy-2` beside `proxy-1` is no misspelling. */
const unnumbered = (name: string): string => name.replace(/-?\d+$/, "");

function containerWarnings(
  before: KubeObject,
  { origin, object: after }: Revision,
  final: KubeObject,
  version = "",
): PatchWarning[] {
  const earlier = containersOf(before);
  return containersOf(after).flatMap(({ name, container }): PatchWarning[] => {
    const old = earlier.find((other) => other.name === name)?.container;
    const last = containersOf(final).find((other) => other.name === name)?.container;
    if (!last || (old && old.image === container.image)) return [];
    const subject = `container ${JSON.stringify(name)}`;
    const names = earlier.map((other) => other.name);
    if (!container.image && !last.image) {
      const message = old
        ? `leaves ${subject} of ${displayName(after)} without an image`
        : `adds ${subject} to ${displayName(after)} without an image${didYouMean(name, names) || `; its containers are ${listSome(names)}`}`;
      return [{ code: "no-image", message }];
    }
    const meant = old
      ? ""
      : didYouMean(
          name,
          names.filter((other) => unnumbered(other) !== unnumbered(name)),
        );
    if (meant) return [{ code: "similar-name", message: `adds ${subject} to ${displayName(after)}${meant}` }];
    const [oldTag, tag] = [old?.image, container.image].map((image) => splitImage(asText(image)).tag) as [
      string,
      string,
    ];
    const isProviders =
      old && (name === "manager" ? !areOtherReleases(oldTag, version) : compareVersions(oldTag, version) === 0);
    if (!isProviders || last.image !== container.image || !areOtherReleases(tag, version)) return [];
    const remedy = origin.entry ? "update the tag, or limit the entry with versions" : "update the tag";
    const message = `pins ${subject} of ${displayName(after)} to ${tag}, but the provider is ${version}; ${remedy}`;
    return [{ code: "image-version", message }];
  });
}
