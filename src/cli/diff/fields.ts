import type { Change } from "../../apply/change.js";
import { causesRollout, describeDrift, diffLines, headline } from "../../apply/describe.js";
import { formatChanges } from "../../diff/format.js";
import type { Mask } from "../../diff/mask.js";
import { displayName, keyOf, type ObjectRef } from "../../manifest/object.js";
import { isCrd } from "../../manifest/schema/schema.js";
import type { Review } from "../../review/review.js";
import { count } from "../../util/text.js";

/** One object of the field diff. Its text is already redacted. */
export interface Section {
  action: Change["action"] | "delete" | "keep";
  title: string;
  lines: string[];
}

const MOST_CRD_LINES = 20;

export function sectionsOf({ changes, tolerated, removals, steps, mask }: Review, full: boolean): Section[] {
  const section = (action: Section["action"], title: string, lines: string[] = []): Section => ({
    action,
    title: mask.redact(title),
    lines,
  });
  const when = (ref: ObjectRef): string => (steps.has(keyOf(ref)) ? ` [${steps.get(keyOf(ref))?.join(", ")}]` : "");
  return [
    ...changes.map((change) =>
      section(change.action, headline(change) + when(change.entry), linesOf(change, mask, full)),
    ),
    ...removals.map(({ entry, skipReason }) =>
      skipReason
        ? section("keep", `keep ${displayName(entry)} (no longer rendered, but ${skipReason})`)
        : section("delete", `delete ${displayName(entry)}${when(entry)}`),
    ),
    ...tolerated.map((change) => section("keep", `${describeDrift(change)}, which spec.drift leaves as it is`)),
  ];
}

function linesOf(change: Change, mask: Mask, full: boolean): string[] {
  const { action, object } = change;
  if (action === "create") {
    if (!full) return [];
    const everything = Object.entries(object).map(([key, after]) => ({ path: [key], after }));
    return formatChanges(everything, object, { mask }).filter((line) => line.startsWith("+"));
  }
  const lines = diffLines(change, { mask });
  if (full || !isCrd(object) || lines.length <= MOST_CRD_LINES) return lines;
  const signed = (sign: string): number => lines.filter((line) => line.startsWith(sign)).length;
  return [`  (${count(signed("+"), "line")} added and ${signed("-")} removed; --full shows them)`];
}

export function totalsOf({ changes, removals }: Review): string {
  const created = changes.filter(({ action }) => action === "create").length;
  const rolling = changes.filter(causesRollout).length;
  const unverified = changes.filter((change) => change.unverified).length;
  return [
    `${created} to create`,
    `${changes.length - created} to change`,
    `${removals.filter(({ skipReason }) => !skipReason).length} to delete`,
    ...(rolling > 0 ? [`${count(rolling, "workload")} will roll out`] : []),
    ...(unverified > 0 ? [`${unverified} unverified`] : []),
  ].join(", ");
}
