import type { FieldChange } from "../diff/compare.js";
import { ApiError } from "../kube/errors.js";
import { displayName, type KubeObject } from "../manifest/object.js";
import { getAt, type Path, type Segment } from "../manifest/path.js";

export interface FieldProblem {
  path: Path;
  message: string;
}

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
    readonly refusals: readonly ApplyProblem[],
    /** Whether it was found before the first write. */
    readonly inPlan = true,
  ) {
    super(`cannot apply ${refusals.map(({ object }) => displayName(object)).join(", ")}`);
  }
}

// Server-side apply answers a body that does not fit the schema with a 500.
const NOT_TYPED = /^failed to create typed patch object \(.*?\): (?:errors:\n)?(.*)$/s;
const IMMUTABLE = /immutable|(?:cannot|can not|may not) (?:be )?change|updates to statefulset spec/i;

/** Reads the server's two notations: `.a[name="x"].b` from apply and `a[0].b[key]` from validation. */
function parseField(field: string, object: KubeObject): Path {
  const path: Segment[] = [];
  for (const [, bracketed, plain = ""] of field.matchAll(/\[([^\]]*)\]|([^.[]+)/g)) {
    const pairs = [...(bracketed ?? "").matchAll(/(\w+)="?([^",]*)"?/g)].map(
      ([, key = "", value = ""]) => [key, value] as const,
    );
    if (pairs.length > 0) path.push(Object.fromEntries(pairs));
    else if (bracketed !== undefined) path.push(/^\d+$/.test(bracketed) ? Number(bracketed) : bracketed);
    else path.push(plain);
  }
  return rejoinDottedKey(path, object);
}

/** The server does not quote a key such as `example.com/team`. */
function rejoinDottedKey(path: Path, object: KubeObject): Path {
  const joined = path.map((_, at) => [
    ...path.slice(0, at),
    path
      .slice(at)
      .filter((part) => typeof part === "string")
      .join("."),
  ]);
  return getAt(object, path) === undefined ? (joined.find((one) => getAt(object, one) !== undefined) ?? path) : path;
}

function fieldProblems(error: ApiError, object: KubeObject): FieldProblem[] | undefined {
  const untyped = NOT_TYPED.exec(error.message)?.[1];
  if (untyped !== undefined) {
    return untyped.split("\n").map((line) => {
      const [, field = "", message = line] = /^\s*(\S*): (.*)$/.exec(line) ?? [];
      return { path: parseField(field, object), message: message.replace(/, got &?(?:value\.|\{).*/, "") };
    });
  }
  if (error.code === 422 && error.causes.length > 0) {
    return error.causes.map(({ field, message }) => ({
      path: parseField(field.replace("<nil>", ""), object),
      message,
    }));
  }
  const isMalformed =
    [413, 422].includes(error.code) || (error.code < 429 && /cannot be handled|strict decoding/.test(error.message));
  return isMalformed || /^failed to convert new object|quantities must match/.test(error.message)
    ? [{ path: [], message: error.message }]
    : undefined;
}

/** Undefined for a failure that says nothing about the object, such as a lost connection. */
export function refusalFor(error: unknown, object: KubeObject): ApplyProblem | undefined {
  if (!(error instanceof ApiError)) return undefined;
  if (error.isMissingPermission) return { type: "no-permission", object, message: error.message };
  const fields = fieldProblems(error, object);
  if (fields) return { type: "invalid", object, fields };
  const isAboutObject = [400, 403, 404].includes(error.code) || error.message.includes("webhook");
  return isAboutObject ? { type: "denied", object, message: error.message } : undefined;
}

/** Only when every complaint says so: a typo must never pass for a reason to delete an object. */
export function immutablePaths(refusal: ApplyProblem | undefined): Path[] | undefined {
  if (
    refusal?.type !== "invalid" ||
    !refusal.fields.every(({ message }) => IMMUTABLE.test(message.split(/[}"\]]: /).at(-1) ?? ""))
  )
    return undefined;
  return refusal.fields.map(({ path }) => path);
}

/** For a failure after the plan, when other objects may have been written. */
export function throwRefusal(error: unknown, object: KubeObject): never {
  const refusal = refusalFor(error, object);
  throw refusal ? new ApplyError([refusal], false) : error;
}
