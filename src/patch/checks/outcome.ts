import { displayName, type KubeObject } from "../../manifest/object.js";
import { formatPath, getAt, type Path } from "../../manifest/path.js";
import { schemaOf } from "../../manifest/schema/schema.js";
import { listSome } from "../../util/text.js";
import { compare, type FieldChange } from "../../diff/compare.js";
import { placeIn, warning, type Diagnostic } from "../diagnostic.js";
import type { History, Revision } from "../history.js";
import { isUsers } from "../origin.js";
import { containerWarnings } from "./containers.js";
import { holds } from "./holds.js";

/** Warnings that depend on how an object ends up, each with the entry or field of the spec that is responsible. */
export function outcomeWarnings(history: History, version: string | undefined): Diagnostic[] {
  // Most patches only add, and from there on nothing can be overridden.
  const lastLoss = history.revisions.findLastIndex(({ object }, i, all) => !holds(object, all[i - 1]?.object));
  return history.revisions.flatMap((revision, index) => {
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
  const earlier = new Set(before);
  return holds(
    actual ?? [],
    after.filter((item) => !earlier.has(item)),
  );
}

function overridden(history: History, index: number, previous: KubeObject, { origin, object }: Revision): Diagnostic[] {
  const name = displayName(object);
  // An entry for many objects loses nothing when another removes one of them.
  if (history.removedBy) {
    const isNamed = origin.entry?.steps.every(({ target }) => target.some(({ field }) => field === "name"));
    return isNamed
      ? [
          warning(
            "overridden",
            origin,
            `is overridden by ${history.removedBy.title}, which removes ${name}`,
            placeIn(object),
          ),
        ]
      : [];
  }
  if (object === history.current) return [];
  const lostTo = new Map<string, Path[]>();
  for (const change of compare(previous, object, schemaOf(object)).filter((one) => !survives(one, history.current))) {
    const later = history.revisions.slice(index + 1).find((revision) => !survives(change, revision.object))?.origin;
    if (later && (!later.entry || later.entry !== origin.entry))
      lostTo.set(later.title, [...(lostTo.get(later.title) ?? []), change.path]);
  }
  return [...lostTo].map(([title, paths]) => {
    const detail = `is overridden by ${title} at ${listSome(paths.map(formatPath), 3)} of ${name}`;
    return warning("overridden", origin, detail, placeIn(object, paths[0]));
  });
}
