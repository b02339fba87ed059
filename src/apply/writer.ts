import { setTimeout as sleep } from "node:timers/promises";
import type { KubeClient } from "../kube/client.js";
import { absentOn404, hasCode } from "../kube/errors.js";
import { mapsIn, type JsonMap } from "../manifest/json.js";
import {
  CRD_KIND,
  displayName,
  groupOf,
  keyOf,
  isTerminating,
  metadataOf,
  refOf,
  resourceVersionOf,
  uidOf,
  type KubeObject,
  type ObjectRef,
} from "../manifest/object.js";
import { groupOfCrd, isCrd } from "../manifest/schema/schema.js";
import { rollsOut } from "../manifest/workload.js";
import type { Change, Ownership, Plan } from "./change.js";
import { ailmentOf } from "./health.js";
import type { InventoryEntry } from "./inventory.js";
import { managedFieldsAfter } from "./managed-fields/managed-fields.js";
import type { LiveStateCache } from "./live-state.js";
import { findLive, decidePrune, type PruneDecision } from "./prune.js";
import { ApplyError, throwRefusal } from "./problems.js";
import { inStages } from "./stages.js";
import { mapSeveral } from "../util/concurrency.js";

const LONGEST_WAIT_MS = 60_000;
const MOST_CONFLICTS = 5;

export interface PruneOptions extends Ownership {
  rendered?: readonly ObjectRef[];
  ownerUid: string | undefined;
  /** Whether to go on to the next stage while a finalizer still holds an object of this one. */
  impatient?: boolean;
  onVerdict: (verdict: PruneDecision) => void;
}

/**
 * New CRDs take the server longer to establish than a whole release takes to apply. Only their custom resources and a
 * new render of a running workload wait for that; otherwise it is left to the health check.
 */
function needsCrds({ object, live, driftedBy }: Change, crds: readonly ObjectRef[]): boolean {
  if (rollsOut(object)) return live !== undefined && !driftedBy;
  return crds.some(({ name }) => groupOfCrd(name) === groupOf(object));
}

/** Every write to an installed object goes through here. */
export class Writer {
  constructor(private readonly client: KubeClient) {}

  async apply(
    { changes, inventoryAfter }: Plan,
    liveState: LiveStateCache,
    onWritten: (change: Change) => void,
  ): Promise<void> {
    const crds = inventoryAfter.filter(({ kind }) => kind === CRD_KIND);
    const awaitPending = (entries: readonly ObjectRef[]): Promise<unknown> =>
      mapSeveral(
        entries.filter((entry) => liveState.ailment(keyOf(entry))),
        (entry) => this.awaitEstablished(entry, liveState),
      );
    for (const stage of inStages(changes, ({ entry }) => entry)) {
      if (stage.some((change) => needsCrds(change, crds))) await awaitPending(crds);
      await mapSeveral(
        stage.filter(({ unverified }) => unverified),
        ({ object }) => this.verifyLate(object),
      );
      await mapSeveral(stage, async (change) => {
        const live = await this.write(change).catch((error: unknown) => throwRefusal(error, change.object));
        liveState.record(live, change.signature);
        onWritten(change);
      });
      // The reply had no status, and for a CRD that was established already no event will bring one.
      await awaitPending(stage.filter(({ object, live }) => live && isCrd(object)).map(({ entry }) => entry));
    }
  }

  /** Deletes in reverse order. Returns the entries that are not confirmed gone or spared. */
  async prune(entries: readonly InventoryEntry[], options: PruneOptions): Promise<InventoryEntry[]> {
    const stages = inStages(entries, (entry) => entry).reverse();
    const survivors: InventoryEntry[] = [];
    for (const stage of stages) {
      if (survivors.length > 0 && !options.impatient) survivors.push(...stage);
      else survivors.push(...(await mapSeveral(stage, (entry) => this.remove(entry, options))).flat());
    }
    return survivors;
  }

  /** Takes an owner off each object, so that the garbage collector leaves it be. */
  async disown(entries: readonly InventoryEntry[], ownerUid: string | undefined): Promise<void> {
    await mapSeveral(
      entries.filter(({ namespace }) => namespace),
      (entry) =>
        this.editMetadata(entry, (live) => {
          const owners = mapsIn(metadataOf(live).ownerReferences);
          return owners.some(({ uid }) => uid === ownerUid)
            ? { ownerReferences: owners.filter(({ uid }) => uid !== ownerUid) }
            : undefined;
        }),
    );
  }

  private async write({ action, object, entry, live, takeover }: Change): Promise<KubeObject> {
    if (action === "recreate" && live) {
      await this.client.delete(live);
      await this.waitUntil(`the old ${displayName(entry)} is gone`, async () => !(await this.isStillThere(live)));
    }
    if (takeover)
      await this.editMetadata(entry, (current) => ({ managedFields: managedFieldsAfter(current, takeover) }));
    return this.client.apply(object, { metadataOnly: isCrd(object) });
  }

  private async verifyLate(object: KubeObject): Promise<void> {
    const ref = refOf(object);
    await this.waitUntil(`the cluster serves ${ref.kind}`, async () => Boolean(await this.client.discovery.find(ref)));
    await this.client.apply(object, { dryRun: true }).catch((error: unknown) => {
      if (!hasCode(error, 400) || !error.message.includes("dry run")) throwRefusal(error, object);
    });
  }

  private async awaitEstablished(entry: ObjectRef, liveState: LiveStateCache): Promise<void> {
    await this.waitUntil(`${displayName(entry)} is established`, async () => {
      const live = await this.client.get(entry);
      if (!live) return false;
      liveState.refresh(live);
      const ailment = ailmentOf(live);
      if (ailment?.failed) throw new ApplyError([{ type: "denied", object: live, message: ailment.message }], false);
      // A CRD that is being deleted may be waiting for the very workload that is about to be mended.
      return !ailment || isTerminating(live);
    });
  }

  private async remove(entry: InventoryEntry, options: PruneOptions): Promise<InventoryEntry[]> {
    const verdict = await decidePrune(this.client, entry, options, options.rendered);
    const { live, skipReason } = verdict;
    if (skipReason) options.onVerdict(verdict);
    // Or the garbage collector would later delete what was spared.
    if (skipReason && live) await this.disown([entry], options.ownerUid);
    if (!live || skipReason) return [];
    if (isTerminating(live)) return [entry];
    await this.client.delete(live);
    options.onVerdict(verdict);
    return (await this.isStillThere(live)) ? [entry] : [];
  }

  private async isStillThere(old: KubeObject): Promise<boolean> {
    const current = await this.client.get(refOf(old), { metadataOnly: true });
    return current !== undefined && uidOf(current) === uidOf(old);
  }

  /** Guarded by resourceVersion, since the lists that it writes would erase what another writer added meanwhile. */
  private async editMetadata(ref: ObjectRef, edit: (live: KubeObject) => JsonMap | undefined): Promise<void> {
    for (let attempt = 1; ; attempt++) {
      const live = await findLive(this.client, ref);
      const fields = live && edit(live);
      if (!fields) return;
      try {
        const patch = { metadata: { ...fields, resourceVersion: resourceVersionOf(live) } };
        await this.client.mergePatch(refOf(live), patch, { metadataOnly: true }).catch(absentOn404);
        return;
      } catch (error) {
        if (!hasCode(error, 409) || attempt === MOST_CONFLICTS) throw error;
      }
    }
  }

  private async waitUntil(condition: string, holds: () => Promise<boolean>): Promise<void> {
    const deadline = performance.now() + LONGEST_WAIT_MS;
    for (let pauseMs = 20; !(await holds()); pauseMs = Math.min(pauseMs * 2, 1000)) {
      if (performance.now() > deadline)
        throw new Error(`gave up after ${LONGEST_WAIT_MS / 1000} s of waiting until ${condition}`);
      await sleep(pauseMs, undefined, { signal: this.client.signal });
    }
  }
}
