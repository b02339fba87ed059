import { InputError } from "../../util/errors.js";
import { asList, equal, isMap, type Json } from "../../manifest/json.js";
import { printJson } from "../../manifest/json-text.js";
import { displayName, objectKey, type KubeObject } from "../../manifest/object.js";
import { formatPath, getAt, scalarText, type Path } from "../../manifest/path.js";
import { listSome, truncate } from "../../util/text.js";
import { jsonPatchEdit } from "../../patch/dialects/json-patch.js";
import { pathsEdit } from "../../patch/dialects/path-edits.js";
import { pathOfTokens } from "../../patch/pointer.js";
import type { Application } from "../../patch/run.js";
import type { OfflineRender } from "../../cli/workspace.js";
import type { Remark } from "../../cli/lint/finding.js";

const KEY_FIELDS = ["name", "key", "type", "mountPath", "containerPort", "port"];

/** Entries that match or change less at the new version than at the old. */
export function lostEffects(before: OfflineRender, after: OfflineRender): Remark[] {
  return after.report.flatMap(({ title, place, skipped, matched, changed, warnings }, index): Remark[] => {
    const old = before.report[index];
    if (!old || skipped) return [];
    const remark = (code: string, text: string): Remark[] => [
      { severity: "warning", code, message: `${title}: ${text}`, at: place },
    ];
    const why = warnings.find(({ code }) => code === "no-match")?.message;
    if (old.matched.length > 0 && matched.length === 0)
      return remark("stops-matching", `stops matching ${listSome(old.matched, 3)} at ${after.version}: it ${why}`);
    if (old.changed.length > 0 && changed.length === 0)
      return remark(
        "stops-changing",
        `stops changing anything at ${after.version}; remove it, or limit it with versions`,
      );
    return [];
  });
}

/** Entries with a list index that points at another element at the new version. */
export function movedIndexes(before: readonly Application[], after: readonly Application[], version: string): Remark[] {
  const hasPaths = ({ step }: Application): boolean => !("patch" in step.body);
  const unpaired = before.filter(hasPaths);
  return after.filter(hasPaths).flatMap((application): Remark[] => {
    const index = unpaired.findIndex((other) => isSame(other, application));
    const [old] = index === -1 ? [] : unpaired.splice(index, 1);
    const current = old ? indexUses(application) : [];
    const moved = (old ? indexUses(old) : []).flatMap((was) => {
      const is = current.find(({ place }) => place === was.place);
      return is && is.element !== was.element ? [describeMove(was, is, version)] : [];
    });
    const { entry, object } = application;
    return [...new Set(moved)].map((text) => ({
      severity: "warning",
      code: "index-moved",
      message: `${entry.title}: ${displayName(object)}: ${text}`,
      at: entry.place,
    }));
  });
}

/** An entry is known by its content: one that was edited for the new version is not compared with its old self. */
function isSame(one: Application, other: Application): boolean {
  return (
    objectKey(one.object) === objectKey(other.object) &&
    one.entry.steps.indexOf(one.step) === other.entry.steps.indexOf(other.step) &&
    equal(one.entry.raw, other.entry.raw)
  );
}

interface IndexUse {
  /** Which operation, and how deep in its path. */
  place: string;
  path: Path;
  element: string;
  /** All the elements of that list. */
  elements: string[];
}

function describeMove(was: IndexUse, is: IndexUse, version: string): string {
  const index = is.elements.indexOf(was.element);
  const remedy = index === -1 ? `${was.element} is gone` : `${was.element} has moved to index ${index}`;
  return `${formatPath(was.path)} was ${was.element}, but is ${is.element} at ${version}; ${remedy}. Update the index and guard it with a test operation, or select by name`;
}

/** What tells an element from its neighbours, whatever else about it changes. */
function identityOf(element: Json | undefined): string {
  if (element === undefined) return "nothing";
  if (!isMap(element)) return scalarText(element).replace(/^(-[\w.-]+)=.*/s, "$1");
  const key = KEY_FIELDS.find((field) => field in element);
  return key ? `${key}=${scalarText(element[key] ?? null)}` : printJson(element);
}

/** Each index that an entry uses, with what it points at when its turn comes. */
function indexUses({ step: { body }, object, context }: Application): IndexUse[] {
  const uses: IndexUse[] = [];
  let current = object;
  function note(place: string, path: Path, inserts: boolean): void {
    path.forEach((segment, depth) => {
      if (typeof segment !== "number" || (inserts && depth === path.length - 1)) return;
      const list = asList(getAt(current, path.slice(0, depth)));
      const short = (element: Json | undefined): string => truncate(identityOf(element), 200);
      uses.push({
        place: `${place}/${depth}`,
        path: path.slice(0, depth + 1),
        element: short(list[segment]),
        elements: list.map(short),
      });
    });
  }
  const advance = (next: KubeObject | undefined): void => void (current = next ?? current);
  try {
    for (const [index, operation] of (body.type === "json" ? body.operations : []).entries()) {
      note(`${index}/from`, pathOfTokens(current, operation.from), false);
      note(`${index}`, pathOfTokens(current, operation.path), ["add", "move", "copy"].includes(operation.op));
      advance(jsonPatchEdit([operation])(current, context));
    }
    for (const [index, edit] of (body.type === "paths" ? body.edits : []).entries()) {
      note(`${index}`, edit.path, false);
      advance(pathsEdit([edit])(current, context));
    }
  } catch (error) {
    // The render reports the failure; the indexes up to it often explain it.
    if (!(error instanceof InputError)) throw error;
  }
  return uses;
}
