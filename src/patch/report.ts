import type { KubeObject } from "../manifest/object.js";
import type { REPORT_CODES } from "./codes.js";
import { formatDetail, formatDiagnostic, type Diagnostic } from "./diagnostic.js";
import type { Entry, EntryPlace } from "./entry.js";

type WarningCode = keyof typeof REPORT_CODES;

export interface PatchWarning {
  code: WarningCode;
  message: string;
}

/** What one entry did. Objects are named as `Kind/name`. */
export interface EntryReport {
  name: string;
  /** How a message refers to the entry. */
  title: string;
  place: EntryPlace;
  /** Its `versions` range leaves out this version. */
  skipped: boolean;
  matched: string[];
  changed: string[];
  warnings: PatchWarning[];
}

export type PatchReport = EntryReport[];

export interface EntryOutcome extends Pick<EntryReport, "skipped" | "matched" | "changed"> {
  entry: Entry;
  /** The objects that the entry chose among, as they were when its turn came. */
  objects: KubeObject[];
}

const isWarning = ({ severity }: Diagnostic): boolean => severity === "warning";

/** A whole sentence would name the entry a second time, so it is listed with the other warnings. */
const isInReport = ({ origin, form }: Diagnostic): boolean => origin?.entry !== undefined && form !== "sentence";

/** The view of a run that the library returns and the status shows: each entry, with its warnings as text. */
export function reportOf(outcomes: readonly EntryOutcome[], diagnostics: readonly Diagnostic[]): PatchReport {
  const warnings = new Map<Entry | undefined, PatchWarning[]>(outcomes.map(({ entry }) => [entry, []]));
  for (const diagnostic of diagnostics.filter(isWarning).filter(isInReport)) {
    const code = diagnostic.code as WarningCode;
    warnings.get(diagnostic.origin?.entry)?.push({ code, message: formatDetail(diagnostic) });
  }
  return outcomes.map(({ entry, skipped, matched, changed }) => {
    const { name, title, place } = entry;
    return { name, title, place, skipped, matched, changed, warnings: warnings.get(entry) ?? [] };
  });
}

/** The text of the warnings that are not in the report. */
export function otherWarnings(diagnostics: readonly Diagnostic[]): string[] {
  return diagnostics.filter((one) => isWarning(one) && !isInReport(one)).map(formatDiagnostic);
}

export function warningLines(report: PatchReport): string[] {
  return report.flatMap(({ title, warnings }) => warnings.map(({ message }) => `${title}: ${message}`));
}
