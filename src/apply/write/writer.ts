import { ONLY_IF_ABSENT, type KubeClient } from "../../kube/client.js";
import { ConflictError, hasCode, isConflict, ON_CONFLICT } from "../../kube/errors.js";
import { asText, mapsIn } from "../../manifest/json.js";
import {
  CRD_KIND,
  displayName,
  isTerminating,
  keyOf,
  metadataOf,
  resourceVersionOf,
  uidOf,
  type KubeObject,
  type ObjectRef,
} from "../../manifest/object.js";
import { getAt, setAt } from "../../manifest/path.js";
import { isCrd } from "../../manifest/schema/schema.js";
import { rollsOut } from "../../manifest/workload.js";
import { mapSeveral } from "../../util/concurrency.js";
import { retry, waitUntil } from "../../util/retry.js";
import type { Change, Plan } from "../change.js";
import type { InventoryEntry } from "../inventory.js";
import { liveHashOf, type LiveStateCache } from "../live-state.js";
import { appliedHashOf, managedFieldsAfter } from "../managed-fields/managed-fields.js";
import type { Observed } from "../observed.js";
import { ApplyError, throwProblem } from "../problems.js";
import type { Write } from "../rollout/schedule.js";
import { inStages, isInGroupOf } from "../stages.js";
import { isStillThere } from "./delete.js";
import { editMetadata } from "./metadata.js";

/** A write that the server has confirmed. */
export interface Written extends Write {
  /** The object's inventory entry, where the write completed its change. */
  entry?: InventoryEntry;
}

/** Plans an object again, once what it needs has been written. */
export type Replan = (change: Change) => Promise<Change | undefined>;

/** Applies the writes of one plan, and keeps count of what has landed, so that a failure still leaves an exact account. */
export class Writer {
  readonly written: Written[] = [];
  readonly needless: InventoryEntry[] = [];
  /** By key, the state of each rendered object as last seen. */
  readonly observed: Map<string, Observed>;
  private readonly crds: InventoryEntry[];

  constructor(
    private readonly client: KubeClient,
    plan: Plan,
    private readonly liveState: LiveStateCache,
    private readonly replan: Replan,
  ) {
    this.observed = new Map(plan.observed);
    this.crds = plan.inventoryAfter.filter(({ kind }) => kind === CRD_KIND);
  }

  async apply(batch: readonly Write[]): Promise<void> {
    for (const stage of inStages(batch, ({ change }) => change.entry, this.crds)) {
      if (stage.some(({ change }) => this.needsCrds(change))) await this.awaitEstablished(this.crds);
      const verified = await mapSeveral(stage, (write) => this.verifyLate(write));
      await mapSeveral(verified.flat(), (write) => this.write(write));
      // A CRD's reply has no status, and for one that was established already no event will bring one.
      const updatedCrds = stage.filter(({ change }) => change.live && isCrd(change.live));
      await this.awaitEstablished(updatedCrds.map(({ change }) => change.entry));
    }
  }

  /**
   * New CRDs take the server longer to establish than a whole release takes to apply. Only their custom resources and a
   * new render of a running workload wait for that. Otherwise it is left to the health check.
   */
  private needsCrds({ object, entry, live, driftedBy }: Change): boolean {
    if (rollsOut(object)) return live !== undefined && !driftedBy;
    return isInGroupOf(this.crds, entry);
  }

  private async verifyLate(write: Write): Promise<Write[]> {
    const { entry, unverified } = write.change;
    if (!unverified || !write.isLast) return [write];
    const isServed = async (): Promise<boolean> => Boolean(await this.client.discovery.find(entry));
    await waitUntil(`the cluster serves ${entry.kind}`, isServed, { signal: this.client.signal });
    return this.planAgain(write.change);
  }

  /** Resolves to no write if the object turns out to need none. */
  private async planAgain(earlier: Change): Promise<Write[]> {
    const { entry } = earlier;
    const change = await this.replan(earlier).catch((error: unknown) => {
      throw error instanceof ApplyError ? new ApplyError(error.problems, false) : error;
    });
    if (change) return [{ change, object: change.object, isLast: true }];
    this.needless.push(entry);
    const observed = await this.liveState.read(this.client, entry);
    if (observed) this.observed.set(keyOf(entry), observed);
    return [];
  }

  private async write(write: Write, isRepeat = false): Promise<void> {
    const { change, object, isLast } = write;
    const { entry, planCacheKey, warnings } = change;
    // Whatever comes of the write, what was known of the object no longer holds.
    this.liveState.forget(entry);
    const live = await this.send(change, object, isRepeat).catch((error: unknown) => {
      const mayRepeat = isConflict(error) && !isRepeat && change.live && object === change.object;
      return mayRepeat ? undefined : throwProblem(error, object);
    });
    if (!live) {
      // An object that changes faster than a whole plan is made could otherwise never be written.
      for (const again of await this.planAgain(change)) await this.write(again, true);
      return;
    }
    const observed = this.liveState.record(live, isLast ? { planCacheKey, warnings } : undefined);
    this.observed.set(keyOf(entry), observed);
    this.written.push({ ...write, ...(isLast && { entry: { ...entry, appliedDigest: appliedHashOf(live) } }) });
  }

  private async send(
    { action, entry, live, takeover }: Change,
    object: KubeObject,
    isRepeat: boolean,
  ): Promise<KubeObject> {
    const { client } = this;
    // A CRD is too large to read back for nothing.
    const options = { metadataOnly: isCrd(object) };
    if (live && action === "recreate") {
      await client.delete(live);
      const isGone = async (): Promise<boolean> => !(await isStillThere(client, live));
      await waitUntil(`the old ${displayName(entry)} is gone`, isGone, { signal: client.signal });
    }
    if (!live || action === "recreate")
      return client.apply(setAt(object, ["metadata", "resourceVersion"], ONLY_IF_ABSENT), options);

    // A part of a change still sends what is in the way of the whole.
    const inTheWay = takeover?.inTheWay?.filter((path) => getAt(object, path) === undefined);
    let current = takeover
      ? await editMetadata(client, entry, (now) => ({
          // `now` holds only metadata, and which fields stay with their manager depends on the rest too.
          managedFields: managedFieldsAfter({ ...live, ...now }, { ...takeover, inTheWay }),
        }))
      : live;
    // The precondition makes a write that arrives late fail, rather than overwrite a later one.
    return retry(
      async (attempt) => {
        if (attempt > 1) current = await client.get(entry, { metadataOnly: true });
        if (!current || (attempt > 1 && !takeover && !isRepeat && liveHashOf(current) !== liveHashOf(live)))
          throw new ConflictError(`${displayName(entry)} changed while it was being applied`);
        // Only against a writer that has come in between every time is the precondition given up.
        const isLastResort = isRepeat && attempt === ON_CONFLICT.attempts;
        const version = isLastResort ? undefined : { resourceVersion: resourceVersionOf(current) };
        const metadata = { ...metadataOf(object), uid: uidOf(live), ...version };
        return client.apply({ ...object, metadata }, options);
      },
      { attempts: ON_CONFLICT.attempts, delayMs: (error) => (hasCode(error, 409) ? 0 : undefined) },
    );
  }

  private async awaitEstablished(entries: readonly ObjectRef[]): Promise<void> {
    const pending = entries.filter((entry) => this.observed.get(keyOf(entry))?.health.status !== "Current");
    await mapSeveral(pending, (entry) =>
      waitUntil(`${displayName(entry)} is established`, () => this.isEstablished(entry), {
        signal: this.client.signal,
      }),
    );
  }

  private async isEstablished(entry: ObjectRef): Promise<boolean> {
    const live = await this.client.get(entry);
    if (!live) return false;
    const observed = this.liveState.refresh(live);
    this.observed.set(keyOf(entry), observed);
    const { status, message } = observed.health;
    if (status === "Failed") throw new ApplyError([{ type: "denied", object: live, message }], false);
    // A CRD that is being deleted may be waiting for the very workload that is about to be mended.
    return status === "Current" || isTerminating(live);
  }
}

/** Sets the `served` flag of some of a CRD's versions, and nothing else. */
export function setServed(client: KubeClient, ref: ObjectRef, flags: ReadonlyMap<string, boolean>): Promise<void> {
  return retry(async () => {
    const live = await client.get(ref);
    const operations = mapsIn(getAt(live, ["spec", "versions"])).flatMap(({ name }, index) => {
      const value = flags.get(asText(name));
      return value === undefined ? [] : [{ op: "replace", path: `/spec/versions/${index}/served`, value }];
    });
    if (live) await client.jsonPatch(live, operations, { metadataOnly: true });
  }, ON_CONFLICT);
}
