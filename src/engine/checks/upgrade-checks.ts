import { equal } from "../../manifest/json.js";
import { formatDetail, warning, type Diagnostic } from "../../patch/diagnostic.js";
import { patchOrigin } from "../../patch/origin.js";
import { listSome } from "../../util/text.js";
import type { CheckInput } from "./check.js";
import { compareIndexUses, indexUses } from "./index-uses.js";

/** Entries that match or change less at the new version than at the old. */
export function checkLostEffects({ rendered, previous, version }: CheckInput): Diagnostic[] {
  if (!rendered || !previous?.rendered) return [];
  const unpaired = [...previous.rendered.outcomes];
  return rendered.outcomes.flatMap(({ entry, skipped, matched, changed }): Diagnostic[] => {
    const pair = unpaired.findIndex((other) => equal(other.entry.raw, entry.raw));
    const [old] = pair === -1 ? [] : unpaired.splice(pair, 1);
    if (!old || skipped) return [];
    const origin = patchOrigin(entry);
    if (old.matched.length > 0 && matched.length === 0) {
      const why = rendered.diagnostics.find((one) => one.code === "no-match" && one.origin?.entry === entry);
      const detail = `stops matching ${listSome(old.matched, 3)} at ${version}`;
      return why ? [warning("stops-matching", origin, `${detail}: it ${formatDetail(why)}`)] : [];
    }
    if (old.changed.length === 0 || changed.length > 0) return [];
    const detail = `stops changing anything at ${version}; remove it, or limit it with versions`;
    return [warning("stops-changing", origin, detail)];
  });
}

/** Entries with a list index that points at another element at the new version. */
export function checkMovedIndexes({ applications, previous, version }: CheckInput): Diagnostic[] {
  return previous ? compareIndexUses(indexUses(previous.applications), indexUses(applications), version) : [];
}
