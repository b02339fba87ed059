import { isExpectedError } from "../../api/errors.js";
import { compareIndexUses, indexUses } from "../../engine/status/index-uses.js";
import { equal } from "../../manifest/json.js";
import { withoutAllowed } from "../../patch/allow.js";
import { diagnosticOfError, placeOfError } from "../../patch/blame.js";
import { checkFragileNull } from "../../patch/checks/nulls.js";
import { checkUntargeted } from "../../patch/checks/static-checks.js";
import { distinct, formatDetail, formatDiagnostic, warning, type Diagnostic } from "../../patch/diagnostic.js";
import { patchOrigin } from "../../patch/origin.js";
import { listSome } from "../../util/text.js";
import type { Check, CheckInput } from "./check.js";
import { checkUpstreamDifferences } from "./upstream-differences.js";
import { checkValidity } from "./validity.js";
import { checkVariableValues } from "./variable-values.js";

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

/** Entries that match or change less at the new version than at the old. */
function checkLostEffects({ rendered, previous, version }: CheckInput): Diagnostic[] {
  if (!rendered || !previous?.rendered) return [];
  const unpaired = [...previous.rendered.outcomes];
  return rendered.outcomes.flatMap(({ entry, skipped, matched, changed }): Diagnostic[] => {
    const pair = unpaired.findIndex(
      (other) => other.entry.place.policy === entry.place.policy && equal(other.entry.raw, entry.raw),
    );
    const [old] = pair === -1 ? [] : unpaired.splice(pair, 1);
    if (!old || skipped) return [];
    const origin = patchOrigin(entry);
    if (old.matched.length > 0 && matched.length === 0) {
      const why = rendered.diagnostics.find((one) => one.code === "no-match" && one.origin?.entry === entry);
      const detail = `stops matching ${listSome(old.matched, 3)} at ${version}`;
      if (entry.place.policy) return [warning("stops-matching", origin, detail)];
      return why ? [warning("stops-matching", origin, `${detail}: it ${formatDetail(why)}`)] : [];
    }
    if (old.changed.length === 0 || changed.length > 0) return [];
    const detail = `stops changing anything at ${version}; remove it, or limit it with versions`;
    return [warning("stops-changing", origin, detail)];
  });
}

/** Entries with a list index that points at another element at the new version. */
function checkMovedIndexes({ applications, previous, version }: CheckInput): Diagnostic[] {
  return previous ? compareIndexUses(indexUses(previous.applications), indexUses(applications), version) : [];
}
