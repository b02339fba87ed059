import type { FieldChange } from "../diff/compare.js";
import { ApiError, UnknownKindError } from "../kube/errors.js";
import { fieldProblems, isAboutWebhook, isMissingPermission, type FieldProblem } from "../kube/server-wording.js";
import { displayName, type KubeObject } from "../manifest/object.js";
import type { Path } from "../manifest/path.js";

/** Why one object cannot be written. */
export type ApplyProblem = { object: KubeObject } & (
  | { type: "invalid"; fields: FieldProblem[] }
  | { type: "immutable"; changes: FieldChange[]; paths: Path[] }
  | { type: "foreign"; owner: string }
  | { type: "unknown-kind" }
  | { type: "no-permission" | "denied"; message: string }
);

export class ApplyError extends Error {
  constructor(
    readonly problems: readonly ApplyProblem[],
    /** Whether the problems were found before the first write. */
    readonly inPlan = true,
  ) {
    super(`cannot apply ${problems.map(({ object }) => displayName(object)).join(", ")}`);
  }
}

/** Undefined for a failure that says nothing about the object, such as a lost connection. */
export function problemOf(error: unknown, object: KubeObject): ApplyProblem | undefined {
  if (error instanceof UnknownKindError) return { type: "unknown-kind", object };
  if (!(error instanceof ApiError) || !error.isStatus) return undefined;
  const { code, message } = error;
  const fields = fieldProblems(error, object);
  if (fields) return { type: "invalid", object, fields };
  if (isMissingPermission(error)) return { type: "no-permission", object, message };
  return [400, 403, 404].includes(code) || isAboutWebhook(error) ? { type: "denied", object, message } : undefined;
}

/** The fields of a refusal, but only if all have this cause: a typo must never pass for a reason to delete an object. */
export function pathsRefusedAs(cause: FieldProblem["cause"], problem: ApplyProblem | undefined): Path[] | undefined {
  if (problem?.type !== "invalid" || !problem.fields.every((field) => field.cause === cause)) return undefined;
  return problem.fields.map(({ path }) => path);
}

/** For a failure after the plan, when other objects may have been written. */
export function throwProblem(error: unknown, object: KubeObject, inPlan = false): never {
  const problem = problemOf(error, object);
  throw problem ? new ApplyError([problem], inPlan) : error;
}
