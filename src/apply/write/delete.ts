import type { KubeClient } from "../../kube/client.js";
import { ON_CONFLICT } from "../../kube/errors.js";
import { groupKindOf, isTerminating, refOf, uidOf, type KubeObject, type ObjectRef } from "../../manifest/object.js";
import { mapSeveral } from "../../util/concurrency.js";
import { retry } from "../../util/retry.js";
import type { InventoryEntry, Ownership } from "../inventory.js";
import { decidePrune, holdsData, type PruneDecision } from "../prune.js";
import { ADMISSION_KINDS, inStages, isCustomResource } from "../stages.js";
import { disown } from "./metadata.js";

/** Longer than the ten seconds after which the server, by default, gives up on a webhook and names it. */
const TIME_PER_ENTRY_MS = 15_000;

export interface PruneOptions extends Ownership {
  /** What must stay. */
  rendered?: readonly ObjectRef[];
  ownerUid: string | undefined;
  /** Deletes all at once: the workloads too, although a custom resource or an admission configuration is still there. */
  ignoreOrder?: boolean;
  /** Leaves the objects that hold data for a later prune. */
  sparesData?: boolean;
}

/** An entry that the API server has not confirmed gone. Without an error, it is terminating or its turn has not come. */
export interface Survivor {
  entry: InventoryEntry;
  error?: unknown;
}

export interface PruneResult {
  /** What was deleted, and what was kept on purpose. */
  decisions: PruneDecision[];
  survivors: Survivor[];
  /** What `sparesData` left. */
  spared: InventoryEntry[];
}

/** A finalizer needs its controller, and a webhook its backend. */
export function needsWorkloads(ref: ObjectRef): boolean {
  return isCustomResource(ref) || ADMISSION_KINDS.includes(ref.kind);
}

/** Deletes in the reverse order of writing. One entry's failure does not stop the others. Never rejects. */
export async function prune(
  client: KubeClient,
  entries: readonly InventoryEntry[],
  options: PruneOptions,
): Promise<PruneResult> {
  const result: PruneResult = { decisions: [], survivors: [], spared: [] };
  for (const stage of options.ignoreOrder ? [entries] : inStages(entries, (entry) => entry).reverse()) {
    const mustWait = result.survivors.some(({ entry }) => needsWorkloads(entry)) && !stage.every(needsWorkloads);
    const survivors = mustWait
      ? stage.map((entry) => ({ entry }))
      : await tryEach(client, stage, (bounded, entry) => remove(bounded, entry, options, result));
    result.survivors.push(...survivors);
  }
  return result;
}

/** Takes an owner off each object, and returns those that still have it. Never rejects. */
export function orphan(
  client: KubeClient,
  entries: readonly InventoryEntry[],
  ownerUid: string | undefined,
): Promise<Survivor[]> {
  return tryEach(client, entries, (bounded, entry) => disown(bounded, entry, ownerUid).then(() => true));
}

/**
 * Returns the entries for which `action` fails or resolves to false. A dead webhook or aggregated API silences a whole
 * kind, so the kinds go side by side, and one that does not answer is not asked again.
 */
async function tryEach(
  client: KubeClient,
  entries: readonly InventoryEntry[],
  action: (client: KubeClient, entry: InventoryEntry) => Promise<boolean>,
): Promise<Survivor[]> {
  async function tryKind(kind: string): Promise<Survivor[]> {
    const ofKind = entries.filter((entry) => groupKindOf(entry) === kind);
    let silence: unknown;
    const survivors = await mapSeveral(ofKind, async (entry): Promise<Survivor[]> => {
      if (silence) return [{ entry, error: silence }];
      const bounded = client.within(TIME_PER_ENTRY_MS);
      try {
        return (await action(bounded, entry)) ? [] : [{ entry }];
      } catch (error) {
        if (bounded.signal?.aborted) silence = error;
        return [{ entry, error }];
      }
    });
    return survivors.flat();
  }
  return (await Promise.all([...new Set(entries.map(groupKindOf))].map(tryKind))).flat();
}

/** Resolves to whether there is nothing more to do for the entry. Notes what it has deleted, kept or spared. */
function remove(
  client: KubeClient,
  entry: InventoryEntry,
  options: PruneOptions,
  { decisions, spared }: PruneResult,
): Promise<boolean> {
  return retry(async () => {
    const decision = await decidePrune(client, entry, options, options.rendered);
    const { live, skipReason } = decision;
    if (skipReason) {
      // With its owner reference, the garbage collector would delete it later.
      if (live) await disown(client, entry, options.ownerUid);
      decisions.push(decision);
      return true;
    }
    if (live && options.sparesData && holdsData(entry, live)) {
      spared.push(entry);
      return true;
    }
    if (live && !isTerminating(live)) {
      // The object may opt out, or change hands, before the request arrives.
      await client.delete(live, { ifUnchanged: true });
      decisions.push(decision);
    }
    return !live || !(await isStillThere(client, live));
  }, ON_CONFLICT);
}

export async function isStillThere(client: KubeClient, old: KubeObject): Promise<boolean> {
  const current = await client.get(refOf(old), { metadataOnly: true });
  return current !== undefined && uidOf(current) === uidOf(old);
}
