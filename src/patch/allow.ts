import { suggestOneOf } from "../util/suggest.js";
import { warning, type Diagnostic } from "./diagnostic.js";
import type { Entry } from "./entry.js";
import { patchOrigin } from "./origin.js";
import { spend } from "../util/work.js";

/** The warnings that a run of the patches can give about an entry. */
export const REPORT_CODES = [
  "no-match",
  "empty-target",
  "no-change",
  "overridden",
  "hidden-by-duplicate",
  "list-replaced",
  "map-replaced",
  "no-image",
  "similar-name",
  "image-version",
  "shared-image",
  "env-order",
  "unknown-gate",
  "unknown-code",
] as const;

/** The other warnings and notes that can be about an entry. */
const OTHER_CODES = [
  "stops-matching",
  "stops-changing",
  "index-moved",
  "differs-from-upstream",
  "untargeted",
  "fragile-null",
  "setting",
];

const CODES = [...REPORT_CODES, ...OTHER_CODES];
const SILENCED_BY_OPTIONAL = ["no-match", "no-change", "stops-matching", "stops-changing"];

export function allows(entry: Entry | undefined, code: string): boolean {
  spend(entry?.allow.length ?? 0);
  return entry !== undefined && (entry.allow.includes(code) || (entry.optional && SILENCED_BY_OPTIONAL.includes(code)));
}

/** Drops what an entry says is meant. Where one step undoes another, either may say so. An error always stays. */
export function withoutAllowed(diagnostics: readonly Diagnostic[]): Diagnostic[] {
  return diagnostics.filter(
    ({ severity, code, origin, undoneBy }) =>
      severity === "error" || !(allows(origin?.entry, code) || allows(undoneBy?.entry, code)),
  );
}

export function unknownCodeWarnings(entry: Entry): Diagnostic[] {
  const unknown = entry.allow.filter((code) => !CODES.includes(code));
  return unknown.map((code) => {
    const detail = `allows ${JSON.stringify(code)}, which is not the code of a warning${suggestOneOf(code, CODES)}`;
    return warning("unknown-code", patchOrigin(entry), detail, { key: ["allow"], word: code });
  });
}
