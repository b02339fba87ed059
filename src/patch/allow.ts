import { suggestOneOf } from "../util/suggest.js";
import { warning, type Diagnostic } from "./diagnostic.js";
import type { Entry } from "./entry.js";
import { patchOrigin } from "./origin.js";
import { spend } from "../util/work.js";
import { ENTRY_CODES, REPORT_CODES, type Code } from "./codes.js";

const CODES = Object.keys({ ...REPORT_CODES, ...ENTRY_CODES });
const SILENCED_BY_OPTIONAL: Code[] = ["no-match", "no-change", "stops-matching", "stops-changing"];

export function allows(entry: Entry | undefined, code: Code): boolean {
  spend(entry?.allow.length ?? 0);
  return entry !== undefined && (entry.allow.includes(code) || (entry.optional && SILENCED_BY_OPTIONAL.includes(code)));
}

/** A policy is written for many Providers, so it need not reach each, and what applies later may overrule it. */
function isUsualForPolicy({ code, origin, undoneBy }: Diagnostic): boolean {
  if (!origin?.policy) return false;
  return undoneBy ? undoneBy.policy !== origin.policy : code === "no-match" || code === "no-change";
}

/** Drops what an entry says is meant. Where one step undoes another, either may say so. An error always stays. */
export function withoutAllowed(diagnostics: readonly Diagnostic[]): Diagnostic[] {
  return diagnostics.filter((diagnostic) => {
    const { severity, code, origin, undoneBy } = diagnostic;
    const isMeant = allows(origin?.entry, code) || allows(undoneBy?.entry, code) || isUsualForPolicy(diagnostic);
    return severity === "error" || !isMeant;
  });
}

export function unknownCodeWarnings(entry: Entry): Diagnostic[] {
  const unknown = entry.allow.filter((code) => !CODES.includes(code));
  return unknown.map((code) => {
    const detail = `allows ${JSON.stringify(code)}, which is not the code of a warning${suggestOneOf(code, CODES)}`;
    return warning("unknown-code", patchOrigin(entry), detail, { key: ["allow"], word: code });
  });
}
