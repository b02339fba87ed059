import { isExpectedError } from "../../api/errors.js";
import { withoutAllowed } from "../../patch/allow.js";
import { diagnosticOfError, placeOfError } from "../../patch/blame.js";
import { distinct, formatDiagnostic, type Diagnostic } from "../../patch/diagnostic.js";
import type { Check, CheckInput } from "./check.js";
import { checkLostEffects, checkMovedIndexes } from "./upgrade-checks.js";
import { checkUpstreamDifferences } from "./upstream-differences.js";
import { checkVariableValues } from "./variable-values.js";
import { checkValidity } from "./validity.js";

export type { Check, CheckInput } from "./check.js";
import { checkFragileNull } from "../../patch/checks/nulls.js";
import { checkUntargeted } from "../../patch/checks/static-checks.js";

/** Notes on entries that are valid, but may not mean what their author thinks. */
function checkEntries({ rendered }: CheckInput): Diagnostic[] {
  const entries = new Set(rendered?.applications.map(({ entry }) => entry));
  return [...entries].flatMap((entry) => [...checkUntargeted(entry), ...checkFragileNull(entry)]);
}

/** Every check of `lint`. To add one, write a pure function and list it here. */
const CHECKS: Check[] = [
  checkLostEffects,
  checkMovedIndexes,
  ({ rendered }) => rendered?.diagnostics ?? [],
  checkValidity,
  checkEntries,
  checkVariableValues,
  checkUpstreamDifferences,
];

/** All that there is to say about a render. The text may quote secret values, so redact it before it is shown. */
export function runChecks(input: CheckInput): Diagnostic[] {
  return distinct(withoutAllowed(CHECKS.flatMap((check) => check(input))));
}

/** A failed render as a diagnostic. An error that is not about the user's input is thrown again. */
export function renderFailure(error: unknown): Diagnostic {
  if (!isExpectedError(error)) throw error;
  const { origin } = placeOfError(error);
  if (origin?.type !== "patch") return diagnosticOfError("cannot-render", error);
  return diagnosticOfError(origin.entry ? "patch-failed" : "invalid-spec", error);
}

const SAID_BY_UPGRADE: Record<string, string> = { "no-match": "stops-matching", "no-change": "stops-changing" };
const UPGRADE_CODES = ["stops-matching", "stops-changing", "index-moved"];

/** Of the diagnostics at a later version, those that the earlier version did not have, marked with the version. */
export function newAtVersion(
  earlier: readonly Diagnostic[],
  later: readonly Diagnostic[],
  version: string,
): Diagnostic[] {
  const known = new Set(earlier.map(formatDiagnostic));
  const isSaidTwice = ({ code, origin }: Diagnostic): boolean =>
    later.some((other) => other.code === SAID_BY_UPGRADE[code] && other.origin?.title === origin?.title);
  return later
    .filter((diagnostic) => !known.has(formatDiagnostic(diagnostic)) && !isSaidTwice(diagnostic))
    .map((diagnostic) =>
      UPGRADE_CODES.includes(diagnostic.code) ? diagnostic : { ...diagnostic, atVersion: version },
    );
}
