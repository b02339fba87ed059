import { printJson } from "../../manifest/json-text.js";
import { asList, isMap, withSortedKeys, type Json } from "../../manifest/json.js";
import { OPERATOR_LIMITS } from "../../manifest/limits.js";
import { displayName, objectKey, refOf, type KubeObject, type ObjectRef } from "../../manifest/object.js";
import { formatPath, getAt, scalarText, type Path } from "../../manifest/path.js";
import { flagName } from "../../manifest/workload.js";
import { allows } from "../../patch/allow.js";
import { distinct, warning, type Diagnostic } from "../../patch/diagnostic.js";
import { jsonPatchEdit } from "../../patch/dialects/json-patch.js";
import { pathsEdit } from "../../patch/dialects/path-edits.js";
import type { EntryPlace } from "../../patch/entry.js";
import { pathOfTokens } from "../../patch/pointer.js";
import type { PatchTrace } from "../../patch/run.js";
import { InputError, LimitError } from "../../util/errors.js";
import { sha256 } from "../../util/hash.js";
import { truncate } from "../../util/text.js";
import { limitingSteps, spend } from "../../util/work.js";

/** A list index in a patch, and the element that it pointed at in one render. */
interface IndexUse {
  /** A hash of the entry's content, the object, and the index's position in the entry. An edited entry has another. */
  id: string;
  title: string;
  place: EntryPlace;
  object: ObjectRef;
  path: Path;
  element: string;
  /** A short hash of each element of the list, to tell where one has gone. */
  list: string[];
}

const KEY_FIELDS = ["name", "key", "type", "mountPath", "containerPort", "port"];
/** Each operation is applied once more to find its list, so only the first ones of a long entry are followed. */
const MOST_OPERATIONS = 200;
const hashOf = (text: string, length = 6): string => sha256(text).slice(0, length);

/** Every list index that the patches of a render use. `redact` keeps secret values out of the record. */
export function indexUses(applications: readonly PatchTrace[], redact = (text: string): string => text): IndexUse[] {
  const uses: IndexUse[] = [];
  try {
    limitingSteps(OPERATOR_LIMITS.stretchSteps / 2, () => {
      for (const application of applications) uses.push(...usesIn(application, redact));
    });
  } catch (error) {
    // They only serve a warning, so the first ones will do where following all would hold up the operator.
    if (!(error instanceof LimitError)) throw error;
  }
  return uses;
}

function usesIn(application: PatchTrace, redact: (text: string) => string): IndexUse[] {
  function nameOfElement(element: Json | undefined): string {
    const identity = identityOf(element);
    spend(50 + 2 * identity.length);
    return truncate(redact(identity), 200);
  }
  const { entry, step, object } = application;
  const found = allows(entry, "index-moved") ? [] : indexesIn(application);
  if (found.length === 0) return [];
  // The API server sorts the keys of an entry, and a file has them in any order.
  const owner = hashOf(printJson([withSortedKeys(entry.raw), entry.steps.indexOf(step), objectKey(object)]), 12);
  return found.map(({ position, path, index, list }) => ({
    id: `${owner}/${position}`,
    title: entry.title,
    place: entry.place,
    object: refOf(object),
    path,
    element: nameOfElement(list[index]),
    list: list.map((element) => hashOf(nameOfElement(element))),
  }));
}

/** A warning for each index that points at another element in `after`, which is the render of `version`. */
export function compareIndexUses(
  before: readonly IndexUse[],
  after: readonly IndexUse[],
  version: string,
): Diagnostic[] {
  const unpaired = new Map<string, IndexUse[]>(before.map(({ id }) => [id, []]));
  for (const use of before) unpaired.get(use.id)?.push(use);
  const moves = after.flatMap((is): Diagnostic[] => {
    // Two entries may be alike, so each earlier use is paired only once.
    const was = unpaired.get(is.id)?.shift();
    if (!was || was.element === is.element) return [];
    const index = is.list.indexOf(hashOf(was.element));
    const whereabouts = index === -1 ? "is gone" : `has moved to index ${index}`;
    const detail = `${displayName(is.object)}: ${formatPath(was.path)} was ${was.element}, but is ${is.element} at ${version}; ${was.element} ${whereabouts}. Update the index and guard it with a test operation, or select by name`;
    const origin = { type: "patch", title: is.title, place: is.place } as const;
    return [warning("index-moved", origin, detail, { object: is.object, field: is.path })];
  });
  return distinct(moves);
}

/** What tells an element from its neighbours, whatever else about it changes. */
function identityOf(element: Json | undefined): string {
  if (element === undefined) return "nothing";
  if (!isMap(element)) return flagName(element) ?? scalarText(element);
  const key = KEY_FIELDS.find((field) => field in element);
  return key ? `${key}=${scalarText(element[key] ?? null)}` : printJson(withSortedKeys(element));
}

interface FoundIndex {
  /** Which operation, and how deep in its path. */
  position: string;
  path: Path;
  index: number;
  list: Json[];
}

/** Each index that a step uses, with the list as it is when that operation's turn comes. */
function indexesIn({ step: { body }, object, context }: PatchTrace): FoundIndex[] {
  const found: FoundIndex[] = [];
  let current: KubeObject = object;
  function note(operation: string, path: Path, inserts = false): void {
    path.forEach((index, depth) => {
      if (typeof index !== "number" || (inserts && depth === path.length - 1)) return;
      const list = asList(getAt(current, path.slice(0, depth)));
      found.push({ position: `${operation}/${depth}`, path: path.slice(0, depth + 1), index, list });
    });
  }
  try {
    for (const [index, operation] of (body.type === "json" ? body.operations : [])
      .slice(0, MOST_OPERATIONS)
      .entries()) {
      note(`${index}/from`, pathOfTokens(current, operation.from));
      note(`${index}`, pathOfTokens(current, operation.path), ["add", "move", "copy"].includes(operation.op));
      current = jsonPatchEdit([operation])(current, context) ?? current;
    }
    for (const [index, edit] of (body.type === "paths" ? body.edits : []).slice(0, MOST_OPERATIONS).entries()) {
      note(`${index}`, edit.path);
      current = pathsEdit([edit])(current, context) ?? current;
    }
  } catch (error) {
    // The render reports the failure; the indexes up to it often explain it.
    if (!(error instanceof InputError) || error instanceof LimitError) throw error;
  }
  return found;
}
