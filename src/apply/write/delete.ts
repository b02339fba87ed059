import type { KubeClient } from "../../kube/client.js";
import { isTerminating, refOf, uidOf, type KubeObject, type ObjectRef } from "../../manifest/object.js";
import { mapSeveral } from "../../util/concurrency.js";
import type { InventoryEntry } from "../inventory.js";
import type { Ownership } from "../ownership.js";
import { decidePrune, type PruneDecision } from "../prune.js";
import { ADMISSION_KINDS, inStages, isCustomResource } from "../stages.js";
import { disown } from "./metadata.js";

/** A dead webhook or aggregated API must not use up the time of the entries after it. */
const TIME_PER_ENTRY_MS = 15_000;

export interface PruneOptions extends Ownership {
  /** What must stay. */
  rendered?: readonly ObjectRef[];
  ownerUid: string | undefined;
  /** Goes on to the workloads although a custom resource or an admission configuration is still there. */
  ignoreOrder?: boolean;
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
}

/** Deletes in the reverse order of writing. One entry's failure does not stop the others. Never rejects. */
export async function prune(
  client: KubeClient,
  entries: readonly InventoryEntry[],
  options: PruneOptions,
): Promise<PruneResult> {
  const results: PruneResult[] = [];
  // A finalizer needs its controller, and a webhook its backend.
  const needsWorkloads = ({ entry }: Survivor): boolean =>
    isCustomResource(entry) || ADMISSION_KINDS.includes(entry.kind);
  for (const stage of inStages(entries, (entry) => entry).reverse()) {
    const survivors = results.flatMap((result) => result.survivors);
    const mustWait =
      !options.ignoreOrder && survivors.some(needsWorkloads) && !stage.every((entry) => needsWorkloads({ entry }));
    if (mustWait) results.push({ decisions: [], survivors: stage.map((entry) => ({ entry })) });
    else results.push(...(await mapSeveral(stage, (entry) => remove(client, entry, options))));
  }
  return {
    decisions: results.flatMap(({ decisions }) => decisions),
    survivors: results.flatMap(({ survivors }) => survivors),
  };
}

async function remove(unbounded: KubeClient, entry: InventoryEntry, options: PruneOptions): Promise<PruneResult> {
  const client = unbounded.within(TIME_PER_ENTRY_MS);
  const decisions: PruneDecision[] = [];
  try {
    const decision = await decidePrune(client, entry, options, options.rendered);
    const { live, skipReason } = decision;
    if (skipReason) {
      // With its owner reference, the garbage collector would delete it later.
      if (live) await disown(client, [entry], options.ownerUid);
      return { decisions: [decision], survivors: [] };
    }
    if (live && !isTerminating(live)) {
      await client.delete(live);
      decisions.push(decision);
    }
    return { decisions, survivors: live && (await isStillThere(client, live)) ? [{ entry }] : [] };
  } catch (error) {
    return { decisions, survivors: [{ entry, error }] };
  }
}

export async function isStillThere(client: KubeClient, old: KubeObject): Promise<boolean> {
  const current = await client.get(refOf(old), { metadataOnly: true });
  return current !== undefined && uidOf(current) === uidOf(old);
}
