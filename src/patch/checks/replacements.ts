import { compare, identifyingFields } from "../../diff/compare.js";
import { asList, equal, type Json } from "../../manifest/json.js";
import { displayName } from "../../manifest/object.js";
import { formatPath, getAt, type Path } from "../../manifest/path.js";
import { flagName } from "../../manifest/workload.js";
import { listSome } from "../../util/text.js";
import { placeIn, warning, type Diagnostic } from "../diagnostic.js";
import type { History } from "../history.js";
import type { Origin } from "../origin.js";
import { holds } from "./holds.js";

interface Replacement {
  path: Path;
  before: Json[];
  after: Json[];
}

/** What overwriting a list takes away from the object as it was before any patch. */
export function droppedByReplacement(
  history: History,
  origin: Origin,
  { path, before, after }: Replacement,
): Diagnostic[] {
  const unpatched = history.revisions.findLast((revision) => !revision.origin.entry)?.object;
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
  if (dropped.length === 0) return [];
  const detail = `replaces the list ${formatPath(path)} of ${displayName(history.current)}, and so drops ${listSome(dropped, 12)}`;
  return [warning("list-replaced", origin, detail, placeIn(history.current, path))];
}
