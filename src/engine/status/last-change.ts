import type { ProviderStatus } from "../../api/provider.js";
import type { Change } from "../../apply/change.js";
import { causesRollout, diffLines, headline } from "../../apply/describe.js";
import type { InventoryEntry } from "../../apply/inventory.js";
import type { PruneDecision } from "../../apply/prune.js";
import type { Mask } from "../../diff/mask.js";
import { CRD_KIND, displayName } from "../../manifest/object.js";
import { listSome, truncate } from "../../util/text.js";
import { timestamp } from "../../util/time.js";
import type { Result, WriteNote } from "../result.js";

export const LINES_PER_OBJECT = 20;
const LONGEST_DIFF = 8000;

export function noteOfWrite(change: Change, isPart: boolean, mask: Mask): WriteNote {
  const type = change.entry.kind === CRD_KIND ? "crd" : causesRollout(change) ? "rollout" : "other";
  const isDrift = change.driftedBy !== undefined;
  if (isPart && !isDrift)
    return { headline: mask.redact(`update ${displayName(change.entry)} (in part)`), lines: [], type, isDrift };
  const lines = diffLines(change, { mask, maxLines: LINES_PER_OBJECT }).map(mask.redact);
  return { headline: mask.redact(headline(change)), lines, type, isDrift };
}

export function noteOfServed(entry: InventoryEntry, flags: ReadonlyMap<string, boolean>): WriteNote {
  const changes = [...flags].map(
    ([version, served]) => `${version} is ${served ? "served again" : "no longer served"}`,
  );
  return { headline: `update ${displayName(entry)} (${changes.join(", ")})`, lines: [], type: "crd", isDrift: false };
}

export function notesOfPrune(decisions: readonly PruneDecision[], redact: (text: string) => string): Partial<Result> {
  const deleted = decisions.filter(({ skipReason }) => !skipReason);
  return {
    writes: deleted.map(({ entry }) => ({
      headline: redact(`delete ${displayName(entry)}`),
      lines: [],
      type: "other",
      isDrift: false,
    })),
    remarks: decisions.flatMap(({ entry, skipReason }) =>
      skipReason ? [redact(`keep ${displayName(entry)}: ${skipReason}`)] : [],
    ),
  };
}

/** Rollouts come first and CRDs last, since a reader gets only the start. */
export function lastChangeOf(
  writes: readonly WriteNote[],
): NonNullable<ProviderStatus["lastChange"]> & { diff: string } {
  const rank = ({ type, lines }: WriteNote): number => ({ rollout: 0, other: lines.length > 0 ? 1 : 2, crd: 3 })[type];
  const ordered = writes.toSorted((a, b) => rank(a) - rank(b));
  return {
    time: timestamp(),
    summary: listSome(
      ordered.map((write) => write.headline),
      3,
    ),
    diff: truncate(ordered.flatMap((write) => [write.headline, ...write.lines]).join("\n"), LONGEST_DIFF),
  };
}
