import type { Provider, ProviderStatus } from "../../api/provider.js";
import { formatDiagnostic } from "../../patch/diagnostic.js";
import { truncate } from "../../util/text.js";
import type { Revision } from "../load/renderer.js";
import { compareIndexUses, indexUses } from "./index-uses.js";

const MOST_NAMES = 30;
const MOST_WARNINGS = 10;
const LONGEST_TEXT = 600;
/** Characters for all names, and again for all warnings. With 1,000 entries the counts remain. */
const BUDGET = 60_000;

/** Takes texts until a shared budget is spent. */
function allowance(
  redact = (text: string): string => text,
): (texts: readonly string[], most: number) => string[] | undefined {
  let left = BUDGET;
  return (texts, most) => {
    const taken = texts
      .slice(0, most)
      .map((text) => truncate(redact(text), LONGEST_TEXT))
      .filter((text) => (left -= text.length) >= 0);
    return taken.length > 0 ? taken : undefined;
  };
}

/** The report of a render, cut to a size that a status can hold. */
export function reportStatus(
  { report, warnings, mask }: Revision,
  movedIndexes: string[] | undefined,
): Pick<ProviderStatus, "patches" | "warnings" | "movedIndexes"> {
  const [names, messages] = [allowance(mask.redact), allowance()];
  const patches = report.map((entry) => ({
    name: truncate(mask.redact(entry.name), 100),
    ...(entry.place.policy && { policy: entry.place.policy }),
    ...(entry.skipped && { skipped: true }),
    matchedCount: entry.matched.length,
    changedCount: entry.changed.length,
    matched: names(entry.matched, MOST_NAMES),
    changed: names(entry.changed, MOST_NAMES),
    warnings: messages(
      entry.warnings.map(({ message }) => message),
      MOST_WARNINGS,
    ),
  }));
  return {
    patches: patches.length > 0 ? patches : undefined,
    warnings: [...warnings, ...(movedIndexes ?? [])],
    movedIndexes,
  };
}

export function limitWarnings(warnings: readonly string[]): string[] | undefined {
  return allowance()(warnings, MOST_NAMES);
}

/**
 * Warns of each list index in a patch that an upgrade points at another element. `before` is given while another
 * version is installed. Afterwards only the status knows, and it keeps the warnings until the spec changes.
 */
export function movedIndexWarnings(
  { metadata, status = {} }: Provider,
  after: Revision,
  before?: Revision,
): string[] | undefined {
  if (!before) return status.applied?.generation === metadata.generation ? status.movedIndexes : undefined;
  const redact = (text: string): string => after.mask.redact(before.mask.redact(text));
  const moved = compareIndexUses(
    indexUses(before.applications, redact),
    indexUses(after.applications, redact),
    after.version,
  );
  return limitWarnings(moved.map((diagnostic) => redact(formatDiagnostic(diagnostic))));
}

export function patchWarningsOf(status: ProviderStatus | undefined): string[] {
  return (status?.patches ?? []).flatMap(({ name, warnings = [] }) => warnings.map((warning) => `${name}: ${warning}`));
}
