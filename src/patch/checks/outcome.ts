import { displayName, type KubeObject } from "../../manifest/object.js";
import { formatPath, getAt, type Path } from "../../manifest/path.js";
import { schemaOf } from "../../manifest/schema/schema.js";
import { listSome } from "../../util/text.js";
import { compare, type FieldChange, holds } from "../../diff/compare.js";
import { placeIn, warning, type Diagnostic } from "../diagnostic.js";
import type { Entry } from "../entry.js";
import { surviving, type History, type Revision } from "../history.js";
import { isUsers, type Origin } from "../origin.js";
import { containerWarnings, sharedImageWarnings } from "./containers.js";
import { containerHistories } from "./container-history.js";
import { duplicateWarnings } from "./duplicates.js";
import { envOrderWarnings } from "./env.js";
import { gateWarnings } from "./gates.js";
import { flatMapping, spend, type Work } from "../../util/work.js";

const CONTAINER_CHECKS = [envOrderWarnings, duplicateWarnings, gateWarnings];

/** Warnings that depend on how the objects end up, each with the entry or field of the spec that is responsible. */
export function* outcomeWarnings(histories: readonly History[], version: string | undefined): Work<Diagnostic[]> {
  const edited = surviving(histories).filter(({ revisions }) => revisions.some(({ origin }) => isUsers(origin)));
  const containers = yield* flatMapping(edited, containerHistories);
  const found: Diagnostic[][] = [];
  for (const history of histories) found.push(yield* stepWarnings(history, version));
  for (const container of containers) found.push(yield* flatMapping(CONTAINER_CHECKS, (check) => check(container)));
  return [...found.flat(), ...sharedImageWarnings(containers)];
}

function* stepWarnings(history: History, version: string | undefined): Work<Diagnostic[]> {
  const { revisions } = history;
  // Only a step that takes something away can override an earlier one, and most patches only add.
  let lastLoss = revisions.length - 1;
  for (; lastLoss > 0 && holds(revisions[lastLoss]?.object, revisions[lastLoss - 1]?.object); yield) lastLoss--;
  return yield* flatMapping(revisions.entries(), ([index, revision]) => {
    const { origin } = revision;
    const previous = history.revisions[index - 1]?.object;
    if (!isUsers(origin) || !previous) return [];
    return [
      ...(index <= lastLoss || history.removedBy ? overridden(history, index, previous, revision) : []),
      ...(history.removedBy ? [] : containerWarnings(previous, revision, history.current, version)),
    ];
  });
}

function survives({ path, before, after, reordered }: FieldChange, object: KubeObject): boolean {
  const actual = getAt(object, path);
  if (reordered || actual === after) return true;
  if (!Array.isArray(before) || !Array.isArray(after)) return holds(actual, after);
  spend(4 * (before.length + after.length));
  const earlier = new Set(before);
  return holds(
    actual ?? [],
    after.filter((item) => !earlier.has(item)),
  );
}

function overridden(history: History, index: number, previous: KubeObject, { origin, object }: Revision): Diagnostic[] {
  const name = displayName(object);
  const warn = (undoneBy: Origin, how: string, field?: Path): Diagnostic => ({
    ...warning("overridden", origin, `is overridden by ${undoneBy.title}${how}`, placeIn(object, field)),
    undoneBy,
  });
  // An entry for many objects loses nothing when another removes one of them.
  if (history.removedBy) {
    const isNamed = origin.entry?.steps.every(({ target }) => target.some(({ field }) => field === "name"));
    return isNamed ? [warn(history.removedBy, `, which removes ${name}`)] : [];
  }
  if (object === history.current) return [];
  const lostTo = new Map<Entry | Origin, { later: Origin; paths: Path[] }>();
  for (const change of compare(previous, object, schemaOf(object)).filter((one) => !survives(one, history.current))) {
    const later = history.revisions.find((revision, i) => i > index && !survives(change, revision.object))?.origin;
    if (!later || (later.entry && later.entry === origin.entry)) continue;
    const step = later.entry ?? later;
    const paths = lostTo.get(step)?.paths ?? [];
    paths.push(change.path);
    lostTo.set(step, { later, paths });
  }
  return [...lostTo.values()].map(({ later, paths }) =>
    warn(later, ` at ${listSome(paths.map(formatPath), 3)} of ${name}`, paths[0]),
  );
}
