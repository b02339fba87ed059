// What the inventory says before and after the writes of a decision. All of it is pure.
import type { ProviderStatus } from "../../api/provider.js";
import type { ApplySpec, Change, Plan } from "../../apply/change.js";
import { mergeInventories, type InventoryEntry } from "../../apply/inventory.js";
import { isCustomResource } from "../../apply/stages.js";
import { keyOf, objectKey } from "../../manifest/object.js";

/** The new entries of the objects that need no write. */
export function agreeingEntries({ inventoryAfter, changes, problems }: Plan): InventoryEntry[] {
  const differing = new Set([
    ...changes.map(({ entry }) => keyOf(entry)),
    ...problems.map(({ object }) => objectKey(object)),
  ]);
  return inventoryAfter.filter((entry) => !differing.has(keyOf(entry)));
}

/** Every object that was or may be written, so that a crash leaves none untracked. */
export function inventoryAsPlanned(plan: Plan): InventoryEntry[] {
  return mergeInventories(plan.inventoryBefore, agreeingEntries(plan));
}

/**
 * The objects that are about to get a new render lose their recorded hash. Otherwise a crash in mid-apply and a revert
 * would look like drift, which Report and Off leave in place, and which Repair undoes without the steps of a rollout. A
 * single edit that Repair can simply undo is spared that, and so needs no write of the status first.
 */
export function withoutDigests(
  inventory: readonly InventoryEntry[],
  changes: readonly Change[],
  spec: ApplySpec,
  { rollout }: ProviderStatus,
): InventoryEntry[] {
  const renders = changes.filter(({ driftedBy }) => !driftedBy);
  const isPlainEdit = ({ object, fields }: Change): boolean =>
    spec.driftMode(object) === "Repair" && !fields.some(({ path }) => path.at(-1) === "image");
  if (renders.length === 1 && !rollout?.changesVersion && renders.every(isPlainEdit)) return [...inventory];
  const keys = new Set(renders.map(({ entry }) => keyOf(entry)));
  return inventory.map(({ digest, ...entry }) => (keys.has(keyOf(entry)) || !digest ? entry : { ...entry, digest }));
}

/**
 * Marks what is no longer rendered, and the custom resources that have a finalizer. In a foreground deletion the garbage
 * collector would remove their controller at once, so a Provider with such an entry takes its owner references off.
 */
export function withMarks(inventory: readonly InventoryEntry[], { stale, observed }: Plan): InventoryEntry[] {
  const staleKeys = new Set(stale.map(keyOf));
  return inventory.map((entry) => ({
    ...entry,
    ...(staleKeys.has(keyOf(entry)) && { awaitsPrune: true }),
    ...(observed.get(keyOf(entry))?.hasFinalizer && isCustomResource(entry) && { hasFinalizer: true }),
  }));
}
