import { displayName, refOf, type KubeObject, type ObjectRef } from "../manifest/object.js";
import { formatPath, type IndexPath, type Path } from "../manifest/path.js";
import type { Origin } from "./origin.js";
import { spend } from "../util/work.js";
import type { Code } from "./codes.js";

/** An error stops the Provider. A warning says that something is likely wrong. A note never fails `lint --strict`. */
export type Severity = "error" | "warning" | "note";

/** What a diagnostic or an error is about. `lint` finds the file and line from it. */
export interface Place {
  /** The patch entry or field of the spec that is to blame. */
  origin?: Origin;
  /** The key within that entry or field, such as `["target", "name"]`. */
  key?: IndexPath;
  /** The line within the string at that key. */
  innerLine?: number;
  /** A word as the user wrote it, whose line is the best one to point at. */
  word?: string;
  /** The rendered object that it is about. */
  object?: ObjectRef;
  /** The field of that object. */
  field?: Path;
}

/** Something to say about a Provider. Code reads the other fields, and never `detail`. */
export interface Diagnostic extends Place {
  code: Code;
  severity: Severity;
  /** What is wrong, for people. It may quote a secret value, so redact the text before it is shown. */
  detail: string;
  /**
   * How `detail` reads. By default it follows the origin, the object and the field, each with a colon. A `predicate`
   * has the origin as its subject, and names the object itself. A `sentence` needs nothing in front of it.
   */
  form?: "predicate" | "sentence";
  /** The step that undoes or hides what the origin did. */
  undoneBy?: Origin;
  /** Set when the diagnostic holds only for a version that the Provider is not at yet. */
  atVersion?: string;
}

/** A warning that continues the name of its origin, as in `spec.manager` "reaches no Deployment". */
export function warning(code: Code, origin: Origin, detail: string, place: Place = {}): Diagnostic {
  spend(200 + detail.length);
  return { code, severity: "warning", origin, detail, form: "predicate", ...place };
}

export function placeIn(object: KubeObject, field?: Path): Place {
  return { object: refOf(object), field };
}

/** The text without its origin, for a list that is already under the origin's name. */
export function formatDetail({ object, field, detail, form }: Diagnostic): string {
  if (form) return detail;
  return [object && displayName(object), field && formatPath(field), detail].filter(Boolean).join(": ");
}

export function formatDiagnostic(diagnostic: Diagnostic): string {
  const { origin, form, atVersion } = diagnostic;
  const separator = form === "predicate" && origin?.type !== "patch" ? " " : ": ";
  const subject = origin && form !== "sentence" ? origin.title + separator : "";
  return (atVersion ? `at ${atVersion}: ` : "") + subject + formatDetail(diagnostic);
}

/** Keeps the first of those that have the same code, origin and text. */
export function distinct(diagnostics: readonly Diagnostic[]): Diagnostic[] {
  const seen = new Set<string>();
  return diagnostics.filter((diagnostic) => {
    const entry = diagnostic.origin?.type === "patch" ? diagnostic.origin.place : undefined;
    const id = JSON.stringify([diagnostic.code, entry, formatDiagnostic(diagnostic)]);
    return !seen.has(id) && seen.add(id);
  });
}
