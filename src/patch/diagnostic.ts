import { displayName, type ObjectRef } from "../manifest/object.js";
import { formatPath, type Path } from "../manifest/path.js";
import type { Origin } from "./history.js";

/** An error stops the Provider. A warning says that something is likely wrong. A note never fails `lint --strict`. */
export type Severity = "error" | "warning" | "note";

/** Something to say about a Provider. Code reads the other fields, and never `detail`. */
export interface Diagnostic {
  code: string;
  severity: Severity;
  /** The patch entry or field of the spec that is to blame. `lint` finds the file and line from it. */
  origin?: Origin;
  /** The rendered object that it is about. */
  object?: ObjectRef;
  /** The field of that object. */
  field?: Path;
  /** What is wrong, for people. */
  detail: string;
}

export function formatDiagnostic({ origin, object, field, detail }: Diagnostic): string {
  return [origin?.title, object && displayName(object), field && formatPath(field), detail].filter(Boolean).join(": ");
}
