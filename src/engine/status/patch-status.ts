import type { ProviderStatus } from "../../api/provider.js";
import { truncate } from "../../util/text.js";
import type { Rendered } from "../../render/render.js";

const MOST_NAMES = 30;
const MOST_WARNINGS = 10;
const LONGEST_TEXT = 600;
/** Characters for all names, and again for all warnings. With 1,000 entries the counts remain. */
const BUDGET = 60_000;

/** Takes texts until a shared budget is spent. */
function allowance(redact: (text: string) => string): (texts: readonly string[], most: number) => string[] | undefined {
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
  { report, warnings }: Rendered,
  redact: (text: string) => string,
): Pick<ProviderStatus, "patches" | "warnings"> {
  const [names, messages] = [allowance(redact), allowance(redact)];
  const patches = report.map((entry) => ({
    name: truncate(entry.name, 100),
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
  return { patches: patches.length > 0 ? patches : undefined, warnings: allowance(redact)(warnings, MOST_NAMES) };
}

export function patchWarningsOf(status: ProviderStatus | undefined): string[] {
  return (status?.patches ?? []).flatMap(({ name, warnings = [] }) => warnings.map((warning) => `${name}: ${warning}`));
}
