import { ONLY_IF_ABSENT, type KubeClient } from "../../kube/client.js";
import { ConflictError, hasCode, isConflict, ON_CONFLICT } from "../../kube/errors.js";
import { asMap, asText, equal, mapsIn } from "../../manifest/json.js";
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
import type { ApplySpec, Change, Plan } from "../change.js";
import { healthOf } from "../health.js";
import type { InventoryEntry } from "../inventory.js";
import { liveHashOf, type LiveStateCache } from "../live-state.js";
import { appliedHashOf, managedFieldsAfter } from "../managed-fields/managed-fields.js";
import { crdStateOf } from "../observed.js";
import { viewOfCluster } from "../plan/cluster-view.js";
import { planObject } from "../plan/plan-object.js";
import { plannedObjectsOf, type PlannedObject } from "../plan/planned-object.js";
import { ApplyError, throwProblem } from "../problems.js";
import { inStages, isInGroupOf } from "../stages.js";
import { isStillThere } from "./delete.js";
import { editMetadata } from "./metadata.js";

/** Against a writer that comes in between again and again. Each attempt is two small requests. */
const MOST_ATTEMPTS = 100;
/** Discovery shows that a CRD is established, but not why it is not. After this long, the CRD itself is read. */
const UNREAD_MS = 3000;

/** Plans an object again, once what it needs has been written. */
export type Replan = (change: Change) => Promise<Change | undefined>;

/** Applies changes, and keeps count of what has landed, so that a failure still leaves an exact account. */
export class Writer {
  /** Each has the inventory entry that its object has now. */
  readonly written: Change[] = [];
  /** The objects that turned out to need no write once the server could check them. */
  readonly unchanged: InventoryEntry[] = [];
  private readonly crds: InventoryEntry[];
  /** Each CRD that may not be established, with the change that wrote it. */
  private readonly unestablished: Map<InventoryEntry, Change | undefined>;

  constructor(
    private readonly client: KubeClient,
    plan: Plan,
    private readonly liveState: LiveStateCache,
    private readonly replan: Replan,
  ) {
    this.crds = plan.inventoryAfter.filter(({ kind }) => kind === CRD_KIND);
    const isPending = (entry: InventoryEntry): boolean => {
      const observed = plan.observed.get(keyOf(entry));
      return observed?.crd !== undefined && observed.health.status !== "Current";
    };
    this.unestablished = new Map(this.crds.filter(isPending).map((entry) => [entry, undefined]));
  }

  async apply(batch: readonly Change[]): Promise<void> {
    for (const stage of inStages(batch, ({ entry }) => entry, this.crds)) {
      if (stage.some((change) => this.needsCrds(change))) await this.awaitEstablished();
      const verified = await mapSeveral(stage, (change) => this.verifyLate(change));
      await mapSeveral(verified.flat(), (change) => this.write(change));
    }
    // The reply to the write of a CRD has no spec and no status, and the next plan needs both.
    if (batch.some(({ object }) => isCrd(object))) await this.awaitEstablished();
  }

  /** A manager that starts before its CRDs are established crashes. A repair of one that ran before need not wait. */
  private needsCrds({ object, entry, driftedBy }: Change): boolean {
    return rollsOut(object) ? !driftedBy : isInGroupOf(this.crds, entry);
  }

  private async verifyLate(change: Change): Promise<Change[]> {
    const { entry, unverified } = change;
    if (!unverified) return [change];
    const isServed = async (): Promise<boolean> => Boolean(await this.client.discovery.find(entry));
    await waitUntil(`the cluster serves ${entry.kind}`, isServed, { signal: this.client.signal });
    return this.planAgain(change);
  }

  /** Resolves to no change if the object turns out to need none. */
  private async planAgain(earlier: Change): Promise<Change[]> {
    const change = await this.replan(earlier).catch((error: unknown) => {
      throw error instanceof ApplyError ? new ApplyError(error.problems, false) : error;
    });
    if (!change) this.unchanged.push(earlier.entry);
    return change ? [change] : [];
  }

  private async write(change: Change, isRepeat = false): Promise<void> {
    const { entry, object, planCacheKey, warnings } = change;
    // Whatever comes of the write, what was known of the object no longer holds.
    this.liveState.forget(entry);
    const live = await this.send(change, isRepeat).catch((error: unknown) =>
      isConflict(error) && !isRepeat && change.live ? undefined : throwProblem(error, object),
    );
    if (!live) {
      // An object that changes faster than a whole plan is made could otherwise never be written.
      for (const again of await this.planAgain(change)) await this.write(again, true);
      return;
    }
    this.liveState.record(live, { planCacheKey, warnings });
    if (isCrd(object)) this.unestablished.set(entry, change);
    if (isCrd(object) && !change.live) this.client.discovery.forget(crdStateOf(object).group);
    this.written.push({ ...change, entry: { ...entry, appliedDigest: appliedHashOf(live) } });
  }

  private async send({ action, entry, object, live, takeover }: Change, isRepeat: boolean): Promise<KubeObject> {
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

    let current = takeover
      ? await editMetadata(client, entry, (now) => ({
          // `now` holds only metadata, and which fields stay with their manager depends on the rest too.
          managedFields: managedFieldsAfter({ ...live, ...now }, takeover),
        }))
      : live;
    // The precondition makes a write that arrives late fail, rather than overwrite a later one.
    return retry(
      async (attempt) => {
        if (attempt > 1) current = await client.get(entry, { metadataOnly: true });
        if (!current || (attempt > 1 && !takeover && !isRepeat && liveHashOf(current) !== liveHashOf(live)))
          throw new ConflictError(`${displayName(entry)} changed while it was being applied`);
        const metadata = { ...metadataOf(object), uid: uidOf(live), resourceVersion: resourceVersionOf(current) };
        return client.apply({ ...object, metadata }, options);
      },
      {
        attempts: isRepeat ? MOST_ATTEMPTS : ON_CONFLICT.attempts,
        delayMs: (error) => (hasCode(error, 409) ? 0 : undefined),
      },
    );
  }

  private async awaitEstablished(): Promise<void> {
    const { signal } = this.client;
    const readFrom = performance.now() + UNREAD_MS;
    for (const [entry, change] of this.unestablished) {
      const isEstablished = async (): Promise<boolean> => {
        const shows = change && performance.now() < readFrom ? await this.showsEstablished(change) : undefined;
        if (shows && change) this.liveState.recordEstablished(change.object);
        return shows ?? this.isEstablished(entry);
      };
      await waitUntil(`${displayName(entry)} is established`, isEstablished, { signal });
    }
    this.unestablished.clear();
  }

  /** The answer without a read of the CRD, which can take megabytes. Undefined where only its status tells. */
  private async showsEstablished({ object, live }: Change): Promise<boolean | undefined> {
    const names = getAt(object, ["spec", "names"]);
    if (live) return (healthOf(live).status === "Current" && equal(getAt(live, ["spec", "names"]), names)) || undefined;
    const { group, kind, served } = crdStateOf(object);
    if (served.length === 0) return undefined;
    const resource = await this.client.waitFor(
      this.client.discovery.find({ apiVersion: `${group}/${served[0]}`, kind }),
    );
    return resource?.plural === asMap(names).plural;
  }

  private async isEstablished(entry: ObjectRef): Promise<boolean> {
    const live = await this.client.get(entry);
    if (!live) return false;
    const { status, message } = this.liveState.record(live).health;
    if (status === "Failed") throw new ApplyError([{ type: "denied", object: live, message }], false);
    // A CRD that is being deleted may be waiting for the very workload that is about to be mended.
    return status === "Current" || isTerminating(live);
  }
}

/** The server may not have caught up with a CRD that was just written, so no field is dropped as unknown here. */
export function replanner(
  client: KubeClient,
  spec: ApplySpec,
  liveState: LiveStateCache,
  interim: readonly PlannedObject[] = [],
): Replan {
  const planning = { view: viewOfCluster(client), spec: { ...spec, mayDropUnknown: undefined }, liveState };
  let whole: PlannedObject[] | undefined;
  return async ({ planCacheKey, entry }) => {
    const isIt = (one: PlannedObject): boolean =>
      one.planCacheKey === planCacheKey && keyOf(one.entry) === keyOf(entry);
    const planned = interim.find(isIt) ?? (whole ??= plannedObjectsOf(spec)).find(isIt);
    return planned && (await planObject(planned, planning)).change;
  };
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
