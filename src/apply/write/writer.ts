import { ONLY_IF_ABSENT, type KubeClient } from "../../kube/client.js";
import { ConflictError, hasCode, isConflict, ON_CONFLICT } from "../../kube/errors.js";
import { equal, type Json } from "../../manifest/json.js";
import {
  CRD_KIND,
  displayName,
  keyOf,
  metadataOf,
  resourceVersionOf,
  uidOf,
  type KubeObject,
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
import { placeholderOf } from "../placeholder.js";
import { viewOfCluster } from "../plan/cluster-view.js";
import { planObject } from "../plan/plan-object.js";
import { plannedObjectsOf, type PlannedObject } from "../plan/planned-object.js";
import { ApplyError, throwProblem } from "../problems.js";
import { inStages, isInGroupOf } from "../stages.js";
import { settledPlaceholder, untilDiscovered, untilEstablished } from "./crds.js";
import { isStillThere } from "./delete.js";
import { editMetadata } from "./metadata.js";

/** Against a writer that comes in between again and again. Each attempt is two small requests. */
const MOST_ATTEMPTS = 100;

/** Applies changes, and keeps count of what has landed, so that a failure still leaves an exact account. */
export class Writer {
  /** Each has the inventory entry that its object has now. */
  readonly written: Change[] = [];
  /** The objects that turned out to need no write once the server could check them. */
  readonly unchanged: InventoryEntry[] = [];
  private readonly crds: InventoryEntry[];
  /** Each CRD that may not be established, with the change that wrote it. */
  private readonly unestablished: Map<InventoryEntry, Change | undefined>;

  private whole: PlannedObject[] | undefined;

  /** `interim` holds the interim forms that are among the changes. */
  constructor(
    private readonly client: KubeClient,
    private readonly spec: ApplySpec,
    plan: Plan,
    private readonly liveState: LiveStateCache,
    private readonly interim: readonly PlannedObject[] = [],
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
      await this.writeStage(verified.flat());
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
    const { client, spec, liveState } = this;
    const isIt = ({ planCacheKey, entry }: PlannedObject): boolean =>
      planCacheKey === earlier.planCacheKey && keyOf(entry) === keyOf(earlier.entry);
    const planned = this.interim.find(isIt) ?? (this.whole ??= plannedObjectsOf(spec)).find(isIt);
    // The server may not have caught up with a CRD that was just written, so no field is dropped as unknown here.
    const planning = { view: viewOfCluster(client), spec: { ...spec, mayDropUnknown: undefined }, liveState };
    const { change } = planned
      ? await planObject(planned, planning).catch((error: unknown) => {
          throw error instanceof ApplyError ? new ApplyError(error.problems, false) : error;
        })
      : {};
    if (!change) this.unchanged.push(earlier.entry);
    return change ? [change] : [];
  }

  private async writeStage(changes: readonly Change[]): Promise<void> {
    const { client, spec } = this;
    const createsCrd = ({ object, live }: Change): boolean => isCrd(object) && !live;
    // The placeholder may also be one that a crash has left.
    const overPlaceholder = async (change: Change): Promise<Change> =>
      createsCrd(change) ? { ...change, live: await settledPlaceholder(client, change.entry) } : change;
    const unfinished = await mapSeveral(changes, async (change) => {
      // Only an owner comes back to finish what a crash has left.
      const object = createsCrd(change) && spec.ownerUid && placeholderOf(change.object);
      // A placeholder only saves time. If it is refused, the write of the whole CRD decides.
      if (object) await this.send({ ...change, object }, false).catch(() => undefined);
      else await this.write(await overPlaceholder(change));
      return object ? [change] : [];
    });
    // A cluster with several API servers takes five seconds to establish a CRD, so all are created before any is awaited.
    await mapSeveral(await mapSeveral(unfinished.flat(), overPlaceholder), (change) => this.write(change));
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
    if (isCrd(object) && change.action === "create") this.client.discovery.forget(crdStateOf(object).group);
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
    for (const [entry, change] of this.unestablished) {
      // A CRD can take megabytes, so it is read back only where its status may have changed.
      if (change && staysEstablished(change)) this.liveState.recordEstablished(change.object);
      else this.liveState.record(await untilEstablished(this.client, entry));
      if (change?.action === "create") await untilDiscovered(this.client, change.object);
    }
    this.unestablished.clear();
  }
}

function staysEstablished({ object, live }: Change): boolean {
  const namesOf = (crd: KubeObject): Json | undefined => getAt(crd, ["spec", "names"]);
  return live !== undefined && healthOf(live).status === "Current" && equal(namesOf(live), namesOf(object));
}
