import { compare, identifyingFields, holds } from "../../diff/compare.js";
import { keysOf, asList, equal, isMap, own, type Json } from "../../manifest/json.js";
import { displayName } from "../../manifest/object.js";
import { formatPath, getAt, type Path } from "../../manifest/path.js";
import { flagName } from "../../manifest/workload.js";
import { listSome } from "../../util/text.js";
import { placeIn, warning, type Diagnostic } from "../diagnostic.js";
import type { Replacement } from "../dialects/dialect.js";
import type { History } from "../history.js";
import type { Origin } from "../origin.js";
import { spend } from "../../util/work.js";

/** What overwriting a list or a map takes away from the object as it was before any patch. */
export function droppedByReplacement(history: History, origin: Origin, replacement: Replacement): Diagnostic[] {
  const { path, before, after } = replacement;
  spend(history.revisions.length);
  const unpatched = history.revisions.findLast((revision) => !revision.origin.entry)?.object;
  const dropped = droppedFrom(getAt(unpatched, path), before, after, []);
  if (dropped.length === 0) return [];
  const type = isMap(before) ? "map" : "list";
  const remedy = isMap(before) ? "; add each key by itself, or use a strategic patch" : "";
  const subject = `the ${type} ${formatPath(path)} of ${displayName(history.current)}`;
  const detail = `replaces ${subject}, and so drops ${listSome(dropped, 12)}${remedy}`;
  return [warning(`${type}-replaced`, origin, detail, placeIn(history.current, path))];
}

function droppedFrom(
  original: Json | undefined,
  before: Json | undefined,
  after: Json | undefined,
  at: Path,
): string[] {
  if (original === undefined || before === undefined) return [];
  if (after === undefined) return [formatPath(at)];
  if (isMap(original) && isMap(before) && isMap(after)) {
    return keysOf(before).flatMap((key) =>
      droppedFrom(own(original, key), own(before, key), own(after, key), [...at, key]),
    );
  }
  return Array.isArray(before) && Array.isArray(after) ? droppedElements(asList(original), before, after, at) : [];
}

function droppedElements(original: Json[], before: Json[], after: Json[], at: Path): string[] {
  if (identifyingFields([before, after], undefined)) {
    const removals = compare(before, after).filter((change) => change.after === undefined);
    return removals
      .filter((change) => getAt(original, change.path) !== undefined)
      .map((change) => formatPath([...at, ...change.path]));
  }
  const stays = (item: Json): boolean =>
    after.some((other) => holds(other, item) || (flagName(item) ?? 0) === flagName(other));
  const lost = [...before.entries()].filter(([, item]) => !stays(item) && original.some((old) => equal(old, item)));
  // A flag's value may be a secret; its name is not.
  return lost.map(([index, item]) => flagName(item) ?? formatPath([...at, index]));
}
