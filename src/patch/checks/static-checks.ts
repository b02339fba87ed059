import { asText, isMap, mapsIn, without, type Json, type JsonMap } from "../../manifest/json.js";
import { formatPath, getAt } from "../../manifest/path.js";
import { builtin, schemaOf } from "../../manifest/schema/schema.js";
import { checkSchema } from "../../manifest/schema/check.js";
import { nearest } from "../../util/suggest.js";
import { areOtherReleases } from "../../util/version.js";
import { splitImage } from "../../manifest/workload.js";
import type { Entry } from "../entries.js";
import type { PatchStep } from "../entry.js";
import { EMPTY_PATCH, emptyTargetWarnings, KINDLESS_PATCH } from "./warnings.js";

/** `target: {}` says that every object is meant. */
export function untargetedDoubt({ steps, raw }: Entry): string | undefined {
  const isDeliberate = isMap(raw) && isMap(raw.target);
  return !isDeliberate && steps.some(({ target }) => target.length === 0)
    ? "has no target, so it applies to every object"
    : undefined;
}

/** The schema keeps such a null, but client-side `kubectl apply` strips it before it gets there. */
export function fragileNullDoubt({ raw, place }: Entry): string | undefined {
  const holdsNull = (value: Json): boolean =>
    value === null || (typeof value === "object" && Object.values(value).some(holdsNull));
  const isFragile =
    place.list === "patches" &&
    isMap(raw) &&
    Object.values(without(raw, "target")).some((field) => field !== null && holdsNull(field));
  return isFragile
    ? 'holds a null, which client-side kubectl apply drops; write the patch as a string, after "patch: |"'
    : undefined;
}

/** What looks wrong about a well-formed entry even without the objects that it is for. */
export function doubtsAbout(entry: Entry, version = ""): string[] {
  const untargeted = untargetedDoubt(entry);
  return [
    ...(untargeted ? [untargeted] : []),
    ...emptyTargetWarnings(entry),
    ...(entry.steps.length === 0 ? [EMPTY_PATCH] : []),
    ...entry.steps.flatMap((step) => stepDoubts(step, version && entry.appliesTo(version) ? version : "")),
  ];
}

function stepDoubts({ target, body }: PatchStep, version: string): string[] {
  const kind = target.find(({ field }) => field === "kind")?.wanted;
  if (kind === "") return [KINDLESS_PATCH];
  if (kind === undefined || !/^\w+$/.test(kind)) return [];
  const builtinKinds = Object.keys(builtin().kinds);
  const known = builtinKinds.find((name) => name.endsWith(`/${kind}`));
  if (!known) {
    const meant = nearest(
      kind,
      builtinKinds.map((name) => name.replace(/.*\//, "")),
    );
    return meant && Math.abs(meant.length - kind.length) <= 1
      ? [`no built-in kind is called ${kind}; did you mean "${meant}"?`]
      : [];
  }
  if (!("patch" in body)) return [];
  const misfits = checkSchema(body.patch, schemaOf({ apiVersion: known.replace(/\/[^/]*$/, ""), kind }))
    .filter(({ path, message }) => !message.startsWith("required") && !path.some((key) => String(key).startsWith("$")))
    .map(({ path, message }) => `${formatPath(path)}: ${message}`);
  return [...misfits, ...pinnedImage(body.patch, version)];
}

function pinnedImage(patch: JsonMap, version: string): string[] {
  const manager = mapsIn(getAt(patch, ["spec", "template", "spec", "containers"])).find(
    ({ name }) => name === "manager",
  );
  const { tag } = splitImage(asText(manager?.image));
  return areOtherReleases(tag, version) ? [`pins container "manager" to ${tag}, but the provider is ${version}`] : [];
}
