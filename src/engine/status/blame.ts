import { normalizeForApply } from "../../apply/plan/normalize.js";
import { asText } from "../../manifest/json.js";
import type { KubeObject } from "../../manifest/object.js";
import { formatPath, getAt, indexIn, scalarText, type Path } from "../../manifest/path.js";
import { validate, type ValidationProblem, type Verdicts } from "../../manifest/validation/validate.js";
import type { History } from "../../patch/history.js";
import { isUsers, type Origin } from "../../patch/origin.js";

export interface BlamedProblem extends Omit<ValidationProblem, "path"> {
  /** In the object as it is sent. List elements go by their names where they have any. */
  field: Path;
  /** The step since which the object has had this problem. */
  origin: Origin;
}

/**
 * What the API server would refuse in an object, and which step made it so. With `onlyChanged`, the parts that are as
 * the release has them are left out, which spares reading every CRD.
 */
export function blameProblems(history: History, crds: readonly KubeObject[], onlyChanged = false): BlamedProblem[] {
  const { revisions } = history;
  const states = revisions.map(({ object }) => normalizeForApply(object));
  const current = states.at(-1) ?? {};
  const verdicts: Verdicts = new Map();
  const problems = validate(current, { crds, verdicts, except: onlyChanged ? states[0] : undefined });
  if (problems.length === 0) return [];
  const idsByState = states.map(
    (state) => new Set(validate(state, { crds, verdicts }).map((problem) => idOf(problem, state))),
  );
  return problems.flatMap((problem) => {
    const { path, ...rest } = problem;
    const lastWithout = idsByState.findLastIndex((ids) => !ids.has(idOf(problem, current)));
    const origin = revisions[lastWithout + 1]?.origin;
    return origin ? [{ ...rest, field: byNames(current, path), origin }] : [];
  });
}

/**
 * The step to blame when the API server refuses the field at `path`. Undefined when that is not known. The release is
 * never blamed for a field if one of the user's steps changed it, or changed the map that holds it.
 */
export function blame(history: History, path: Path): Origin | undefined {
  const field = byNames(normalizeForApply(history.current), path);
  const problems = blameProblems(history, []);
  const related = problems.filter((problem) => overlaps(problem.field, field));
  const usersChanges = (at: Path): Origin[] =>
    history
      .changesAt(at)
      .map(({ origin }) => origin)
      .filter(isUsers);
  const users =
    related.find(({ origin }) => isUsers(origin))?.origin ??
    (field.length > 0 ? usersChanges(field).at(-1) : undefined);
  if (users) return users;
  if (related[0]) return related[0].origin;
  // The server names one field for a rule that is about several, as with `value` beside `valueFrom`.
  if (usersChanges(field.slice(0, -1)).length > 0) return undefined;
  // One mistake can set off others, as when the server does not find an invalid volume for the release's mount.
  if (problems.some(({ origin }) => isUsers(origin))) return undefined;
  return history.changesAt(field).at(-1)?.origin;
}

function overlaps(a: Path, b: Path): boolean {
  const length = Math.min(a.length, b.length);
  return length > 0 && formatPath(a.slice(0, length)) === formatPath(b.slice(0, length));
}

/** The same for a problem in every revision, although positions in lists shift. */
function idOf({ path, message, isUnknownField }: ValidationProblem, object: KubeObject): string {
  // An unknown field is still the release's after a patch has renamed the element that holds it.
  const steps = isUnknownField ? path : byNames(object, path);
  const place = formatPath(steps.filter((step) => typeof step !== "number"));
  return `${place} ${scalarText(isUnknownField ? (getAt(object, path) ?? null) : message)}`;
}

/** A patch lists only the elements that it changes, so their positions there are not those of the object. */
function byNames(object: KubeObject, path: Path): Path {
  return path.map((segment, depth) => {
    const list = getAt(object, path.slice(0, depth));
    if (typeof segment === "string" || !Array.isArray(list)) return segment;
    const index = indexIn(list, segment);
    const name = asText(getAt(list, [index, "name"]));
    return name && indexIn(list, { name }) === index ? { name } : segment;
  });
}
