import { keyOf } from "../../manifest/object.js";
import type { Plan } from "../change.js";
import { mergeInventories, type InventoryEntry } from "../inventory.js";
import { withVersionNotes, type VersionNotes } from "./crd-versions.js";
import type { RolloutResult } from "./roll-out.js";
import type { Write } from "./schedule.js";

type Notes = ReadonlyMap<string, VersionNotes>;

const noted = (entries: readonly InventoryEntry[], notes: Notes): InventoryEntry[] =>
  entries.map((entry) => withVersionNotes(entry, notes.get(keyOf(entry)) ?? {}));

/**
 * What must be on record before the first write, so that a crash leaves no object untracked. Objects that are written
 * in part, or that `isDelicate` picks, lose their recorded hash. Otherwise a crash in mid-apply and a revert would look
 * like drift, which Report and Off leave in place, and which Repair undoes without the steps of a rollout.
 */
export function inventoryBeforeWriting(
  plan: Plan,
  scheduled: readonly Write[],
  notes: Notes,
  isDelicate: (write: Write) => boolean,
): InventoryEntry[] {
  const writes = scheduled.filter((write) => !write.change.driftedBy && (!write.isLast || isDelicate(write)));
  const keys = new Set(writes.map(({ change }) => keyOf(change.entry)));
  const withoutHash = ({ digest, ...entry }: InventoryEntry): InventoryEntry => entry;
  return noted(
    plan.inventoryBefore.map((entry) => (keys.has(keyOf(entry)) ? withoutHash(entry) : entry)),
    notes,
  );
}

/** `before`, with the new entry of each object that now agrees with the render. */
export function inventoryAfterWriting(
  plan: Plan,
  before: readonly InventoryEntry[],
  notes: Notes,
  { written, needless }: RolloutResult,
): InventoryEntry[] {
  const differing = new Set(plan.changes.map(({ entry }) => keyOf(entry)));
  const agreeing = plan.inventoryAfter.filter((entry) => !differing.has(keyOf(entry)));
  return noted(
    mergeInventories(
      before,
      agreeing,
      needless,
      written.flatMap(({ entry }) => entry ?? []),
    ),
    notes,
  );
}
