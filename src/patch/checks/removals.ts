import { keysOf, asList, asMap, asText, isMap, mapsIn, type Json, type JsonMap } from "../../manifest/json.js";
import type { KubeObject } from "../../manifest/object.js";
import { childOf, expandPath, formatPath, getAt, type Path, type Segment } from "../../manifest/path.js";
import { didYouMean } from "../../util/suggest.js";
import type { PatchStep } from "../entry.js";
import { DELETE_FROM } from "../dialects/strategic.js";
import { flagName } from "../../manifest/workload.js";
import { spend } from "../../util/work.js";

/** Only the first removals get a suggestion: each compares every key of a map, and an entry may hold thousands. */
const MOST_CHECKED = 20;

interface Removal {
  path: Path;
  /** What goes from the list at `path`, where that list itself stays. */
  element?: Json;
}

/** Removals that find nothing but a similar name. RFC 6902 fails on these, but the other dialects would pass in silence. */
export function misspeltRemovals({ body }: PatchStep, objects: readonly KubeObject[]): string[] {
  const idle = removalsOf(body).filter((removal) => !objects.some((object) => finds(removal, object)));
  return idle.slice(0, MOST_CHECKED).flatMap(({ path, element }) => {
    const flag = flagName(element ?? null);
    if (flag && objects.some((object) => asList(getAt(object, path)).map(flagName).includes(flag)))
      return [`finds ${flag} in ${formatPath(path)}, but not as written; give the whole element, with its value`];
    const hint = nearMiss(objects, path);
    return hint ? [`finds no ${formatPath(path)} to remove${hint}`] : [];
  });
}

function finds({ path, element }: Removal, object: KubeObject): boolean {
  const values = expandPath(object, path).map((one) => getAt(object, one));
  if (element !== undefined) spend(values.flatMap(asList).length);
  return values.some((value) => (element === undefined ? value !== undefined : asList(value).includes(element)));
}

function removalsOf(body: PatchStep["body"]): Removal[] {
  if (body.type === "json") return [];
  if (body.type === "paths") return body.edits.filter(({ operation }) => operation === "delete");
  return removalsIn(body.patch, [], body.type === "strategic");
}

function removalsIn(patch: JsonMap, at: Path, isStrategic: boolean): Removal[] {
  if (isStrategic && patch.$patch === "delete") return [{ path: at }];
  return Object.entries(patch).flatMap(([key, value]): Removal[] => {
    if (value === null) return [{ path: [...at, key] }];
    if (isMap(value)) return removalsIn(value, [...at, key], isStrategic);
    if (!isStrategic) return [];
    if (key.startsWith(DELETE_FROM))
      return asList(value).map((element) => ({ path: [...at, key.slice(DELETE_FROM.length)], element }));
    const named = mapsIn(value).filter(({ name }) => asText(name));
    return named.flatMap((element) => removalsIn(element, [...at, key, { name: asText(element.name) }], isStrategic));
  });
}

/** A suggestion for the first segment that none of the parents has. An entry for many objects need not fit them all. */
function nearMiss(parents: readonly Json[], [segment, ...rest]: Path): string {
  if (segment === undefined) return "";
  const children = parents.map((parent) => childOf(parent, segment)).filter((child) => child !== undefined);
  return children.length > 0 ? nearMiss(children, rest) : suggestion(parents, segment);
}

function suggestion(parents: readonly Json[], segment: Segment): string {
  if (typeof segment === "number") return "";
  if (typeof segment === "string")
    return didYouMean(
      segment,
      parents.flatMap((parent) => keysOf(asMap(parent))),
    );
  const names = parents.flatMap((parent) => mapsIn(parent)).map(({ name }) => asText(name));
  const { name = "" } = segment;
  return names.includes(name) ? "" : didYouMean(name, names);
}
