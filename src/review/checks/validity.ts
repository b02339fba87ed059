import type { Provider } from "../../api/provider.js";
import { blameProblems, type BlamedProblem } from "../../engine/status/blame.js";
import type { Json } from "../../manifest/json.js";
import type { KubeObject } from "../../manifest/object.js";
import { getAt, scalarText, startsWith, toIndexPath, type Path } from "../../manifest/path.js";
import { isCrd } from "../../manifest/schema/schema.js";
import { placeIn, type Diagnostic } from "../../patch/diagnostic.js";
import type { History } from "../../patch/history.js";
import { isUsers, type Origin } from "../../patch/origin.js";
import { hasPlaceholder } from "../../render/variables/placeholders.js";
import type { VariableUse } from "../../render/variables/uses.js";
import type { CheckInput } from "./check.js";
import { originOfVariable } from "./variable-values.js";

/** What the API server would refuse because of a patch, a setting, a variable or `additionalManifests`. */
export function checkValidity({ rendered, provider }: Partial<CheckInput>): Diagnostic[] {
  if (!rendered) return [];
  const crds = rendered.objects.filter(isCrd);
  return rendered.histories.flatMap((history) =>
    checkObject(history, rendered.variables.get(history) ?? [], crds, provider),
  );
}

const canMend = (origin: Origin): boolean => isUsers(origin) || origin.type === "additionalManifests";

function checkObject(
  history: History,
  uses: readonly VariableUse[],
  crds: readonly KubeObject[],
  provider?: Provider,
): Diagnostic[] {
  const startsAsReleased = history.source.type === "release" && !uses.some(({ isSet }) => isSet);
  if (startsAsReleased && !history.revisions.some(({ origin }) => canMend(origin))) return [];
  return blameProblems(history, crds, startsAsReleased).flatMap((problem): Diagnostic[] => {
    if (dependsOnPlaceholder(problem, history, uses)) return [];
    const { origin, field, message } = problem;
    const error = { code: "invalid-field", severity: "error", ...placeIn(history.current, field) } as const;
    const word = writtenWord(history.current, field);
    if (canMend(origin)) return [{ ...error, origin, word, detail: message }];
    // What is wrong in the release itself is not the user's to mend, unless their variable fills the field.
    const use = origin === history.source && uses.find((one) => one.isSet && fills(one, field, history));
    if (!use || problem.isUnknownField) return [];
    return [
      { ...error, origin: originOfVariable(use, provider), detail: `${message} (the value of variable ${use.name})` },
    ];
  });
}

/** The last key or name on the way to a field that exists, and so may stand in the patch. */
function writtenWord(object: KubeObject, field: Path): string | undefined {
  const step = field.findLast(
    (one, depth) => typeof one !== "number" && getAt(object, field.slice(0, depth + 1)) !== undefined,
  );
  return typeof step === "object" ? step.name : step?.toString();
}

function fills({ path }: VariableUse, field: Path, { revisions }: History): boolean {
  const released = toIndexPath(revisions[0]?.object ?? {}, field);
  return released !== undefined && startsWith(released, path);
}

function dependsOnPlaceholder(
  { field, isUnknownField }: BlamedProblem,
  history: History,
  uses: readonly VariableUse[],
): boolean {
  const placeholders = uses.filter(({ isPlaceholder }) => isPlaceholder);
  if (isUnknownField || placeholders.length === 0) return false;
  const isMarked = (value: Json | undefined): boolean => hasPlaceholder(scalarText(value ?? ""));
  const value = getAt(history.current, field);
  if (typeof value === "string" && isMarked(value)) return true;
  // A stand-in number bears no mark, and may be compared with its namesake, as a limit is with a request.
  const released = history.revisions[0]?.object;
  return placeholders.some(({ path }) => path.at(-1) === field.at(-1) && !isMarked(getAt(released, path)));
}
