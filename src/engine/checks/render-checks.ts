import { compare } from "../../diff/compare.js";
import { asText } from "../../manifest/json.js";
import { displayName, type KubeObject } from "../../manifest/object.js";
import { formatPath, getAt, parsePath, type IndexPath, type Path } from "../../manifest/path.js";
import { isCrd, schemaOf } from "../../manifest/schema/schema.js";
import { checkSchema, type SchemaProblem } from "../../manifest/schema/check.js";
import { listSome } from "../../util/text.js";
import { fragileNullDoubt, untargetedDoubt } from "../../patch/checks/static-checks.js";
import { isUsers, type History, type Origin } from "../../patch/history.js";
import { applyMergePatch } from "../../patch/dialects/merge-patch.js";
import type { Application } from "../../patch/run.js";
import type { OfflineRender } from "../../cli/workspace.js";
import type { Remark } from "../../cli/lint/finding.js";

/** Every warning of the report, and what the API server would refuse in the patched objects. */
export function checkRender({ report, warnings, histories, objects }: OfflineRender): Remark[] {
  const crds = objects.filter(isCrd);
  const fromReport = report.flatMap(({ title, place, warnings: list }) =>
    list.map(({ code, message }): Remark => ({
      severity: "warning",
      code,
      message: `${title}: ${message}`,
      at: place,
      word: /"([^"]+)"/.exec(message)?.[1],
    })),
  );
  const fromSettings = warnings.map((message): Remark => ({
    severity: "warning",
    code: "setting",
    message,
    at: fieldNamedIn(message),
  }));
  return [...fromReport, ...fromSettings, ...histories.flatMap((history) => misfits(history, crds))];
}

/** The first field of the spec that a message mentions. */
export function fieldNamedIn(message: string): IndexPath {
  const text = /\bspec(?:\.\w[\w-]*|\[\d+\]|\["[^"\\]*"\])+/.exec(message)?.[0];
  return text ? parsePath(text).filter((segment) => typeof segment !== "object") : ["spec"];
}

function placeOf({ title, entry }: Origin): Remark["at"] {
  return (
    entry?.place ?? (title.includes("additionalManifests") ? ["spec", "additionalManifests"] : fieldNamedIn(title))
  );
}

/** What is wrong in the release itself is not the user's to fix, and may only be newer than our schemas. */
function misfits({ revisions, current }: History, crds: readonly KubeObject[]): Remark[] {
  const canMend = (origin: Origin): boolean => isUsers(origin) || origin.title.includes("additionalManifests");
  if (!revisions.some(({ origin }) => canMend(origin))) return [];
  const schema = schemaOf(current, crds);
  // Positions in lists shift from one revision to the next, so a problem is known by its fields alone.
  const idOf = ({ path, message }: SchemaProblem): string =>
    `${path.filter((key) => typeof key === "string").join(".")}: ${message}`;
  return checkSchema(current, schema).flatMap((problem): Remark[] => {
    const { path, message } = problem;
    const origin = revisions.find(({ object }) =>
      checkSchema(object, schema).map(idOf).includes(idOf(problem)),
    )?.origin;
    if (!origin || !canMend(origin)) return [];
    const word = String(path.findLast((key) => typeof key === "string"));
    return [
      {
        severity: "error",
        code: "invalid-field",
        message: `${origin.title}: ${displayName(current)}: ${formatPath(path)}: ${message}`,
        at: placeOf(origin),
        word,
        field: byNames(current, path),
      },
    ];
  });
}

/** A patch lists only the elements that it changes, so their positions there are not those of the object. */
function byNames(object: KubeObject, path: IndexPath): Path {
  return path.map((segment, depth) => {
    const name = typeof segment === "number" && asText(getAt(object, [...path.slice(0, depth + 1), "name"]));
    return name ? { name } : segment;
  });
}

/** Notes on entries that are valid, but may not mean what their author thinks. */
export function checkMeaning(applications: readonly Application[]): Remark[] {
  const notes = applications.flatMap((application) => {
    const { entry } = application;
    const said = {
      untargeted: untargetedDoubt(entry),
      "fragile-null": fragileNullDoubt(entry),
      "differs-from-upstream": upstreamDifference(application),
    };
    const hasEmptyTarget = getAt(entry.raw, ["target"]) === null;
    return Object.entries(said).flatMap(([code, text]): Remark[] => {
      const severity = code === "untargeted" && hasEmptyTarget ? "warning" : "note";
      return text ? [{ severity, code, message: `${entry.title}: ${text}`, at: entry.place }] : [];
    });
  });
  return [...new Map(notes.reverse().map((note) => [JSON.stringify([note.code, note.at]), note])).values()].reverse();
}

function upstreamDifference({ step, object, context }: Application): string | undefined {
  const { body } = step;
  if (body.type !== "strategic" || !body.inferred) return undefined;
  const ours = step.edit(object, context);
  if (!ours) return `removes ${displayName(object)}, which upstream's patches cannot do`;
  const lists = compare(applyMergePatch(object, body.patch), ours).map(({ path }) => {
    const end = path.findIndex((segment) => typeof segment !== "string");
    return formatPath(end === -1 ? path : path.slice(0, end));
  });
  if (lists.length === 0) return undefined;
  return `differs from upstream: ${listSome([...new Set(lists)], 3)} of ${displayName(object)} is merged here, and replaced there; add "type: strategic" if that is meant, or "type: merge" for upstream's reading`;
}
