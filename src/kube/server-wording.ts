// The API server says much of what we need only in its messages. This is the one file that matches their wording.
import type { KubeObject } from "../manifest/object.js";
import { getAt, type Path, type Segment } from "../manifest/path.js";
import { ApiError, hasCode } from "./errors.js";

export interface FieldProblem {
  path: Path;
  message: string;
  /** `misfit` is a value of the wrong type, or a refusal that names no field. Other causes have no `cause`. */
  cause?: "immutable" | "unknown-field" | "misfit";
}

// Server-side apply answers a body that does not fit the schema with a 500.
const NOT_TYPED = /^failed to create typed patch object \(.*?\): (?:errors:\n)?(.*)$/s;
const IMMUTABLE = /immutable|(?:cannot|can not|may not) (?:be )?change|updates to statefulset spec/i;

const says = (error: unknown, pattern: RegExp): boolean => error instanceof ApiError && pattern.test(error.message);

/** RBAC's refusal, as opposed to the 403 of a quota or a policy. */
export function isMissingPermission(error: unknown): error is ApiError {
  return hasCode(error, 403) && /is forbidden: [Uu]ser "/.test(error.message);
}

export const isAboutWebhook = (error: unknown): boolean => says(error, /webhook/);
export const isConversionFailure = (error: unknown): boolean => says(error, /conversion webhook/);
export const isCacheStarting = (error: unknown): boolean => says(error, /storage is \(re\)initializing/);
export const refusesDryRun = (error: unknown): boolean => says(error, /does not support dry run/);

/** The limit may be the API server's, etcd's, or that of the connection between them. */
export function isTooLarge(error: unknown): boolean {
  return hasCode(error, 413) || says(error, /request is too large|larger than max|too large to store/i);
}

/** The name of the admission webhook that did not answer. */
export function unreachableWebhook({ message }: ApiError): string | undefined {
  return /failed calling webhook "([^"]+)"/.exec(message)?.[1];
}

/** The object that a write needs and that does not exist, such as its namespace or the role that it binds. */
export function missingObject({ code, message }: ApiError): { name: string; isNamespace: boolean } | undefined {
  const name = code < 500 ? /"([^"]+)" not found/.exec(message)?.[1] : undefined;
  return name === undefined ? undefined : { name, isNamespace: message.startsWith("namespaces") };
}

/** A problem's message with `replacement` in place of the value that it quotes. */
export function replaceQuotedValue(message: string, replacement: string): string {
  return message.replace(/value: .*(?=: )/s, () => `value: ${replacement}`);
}

/** The server quotes whole structures, where the name of their field is enough. */
export function withoutQuotedStructure(message: string): string {
  return message.replace(/value: \S*\{.{80,}\}(?=: )/s, "value");
}

/** What is wrong with the fields of `object`. Undefined when the error is about something else. */
export function fieldProblems(error: ApiError, object: KubeObject): FieldProblem[] | undefined {
  const untyped = NOT_TYPED.exec(error.message)?.[1];
  if (untyped !== undefined) {
    return untyped.split("\n").map((line) => {
      const [, field = "", message = line] = /^\s*(\S*): (.*)$/.exec(line) ?? [];
      return problemAt(parseField(field, object), message.replace(/, got &?(?:value\.|\{).*/, ""));
    });
  }
  if (error.code === 422 && error.causes.length > 0)
    return error.causes.map(({ field, message }) => problemAt(parseField(field.replace("<nil>", ""), object), message));
  const isMalformed =
    [413, 422].includes(error.code) ||
    (error.code < 429 && says(error, /cannot be handled|strict decoding/)) ||
    says(error, /^failed to convert new object|quantities must match/);
  return isMalformed ? [problemAt([], error.message)] : undefined;
}

function problemAt(path: Path, message: string): FieldProblem {
  // Only the server's own words count, and they follow the value that it quotes.
  if (
    IMMUTABLE.test(
      message
        .split("\n")[0]
        ?.split(/[}"\]]: /)
        .at(-1) ?? "",
    )
  )
    return { path, message, cause: "immutable" };
  if (message.includes("not declared in schema")) return { path, message, cause: "unknown-field" };
  return path.length === 0 || message.startsWith("expected ") ? { path, message, cause: "misfit" } : { path, message };
}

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

/** The ReplicaSet that a Deployment's Progressing condition is about. */
export function replicaSetNamedIn(message: string): string | undefined {
  return /^ReplicaSet "([^"]+)"/.exec(message)?.[1];
}
