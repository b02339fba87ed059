import type { KubeClient } from "../../kube/client.js";
import { isMissingPermission, refusesDryRun } from "../../kube/server-wording.js";
import { keyOf } from "../../manifest/object.js";
import { isCrd } from "../../manifest/schema/schema.js";
import { mapSeveral } from "../../util/concurrency.js";
import type { ApplySpec, Change, Plan } from "../change.js";
import type { InventoryEntry } from "../inventory.js";
import type { LiveStateCache } from "../live-state.js";
import { crdStateOf, type Observed } from "../observed.js";
import { viewOfCluster } from "../plan/cluster-view.js";
import { planObject } from "../plan/plan-object.js";
import { plannedObjectsOf, type PlannedObject } from "../plan/planned-object.js";
import { ApplyError, throwProblem } from "../problems.js";
import { checkMigration, migrateFrom } from "../write/stored-objects.js";
import { Writer, type Replan, type Written } from "../write/writer.js";
import type { Schedule, Write } from "./schedule.js";
import { beginWithdrawal, finishWithdrawal, type Withdrawal } from "./serve-versions.js";

export interface RolloutResult {
  written: Written[];
  /** The objects that turned out to need no write once the server could check them. */
  needless: InventoryEntry[];
  /** By key, the state of each rendered object after the writes. */
  observed: ReadonlyMap<string, Observed>;
  warnings: string[];
  /** What stopped the writes part of the way. */
  error?: unknown;
}

/** Has the server check what the plan could not: the first part of a change, and the rights for a migration. */
export async function verifySchedule(client: KubeClient, plan: Plan, { batches }: Schedule): Promise<void> {
  const firstParts = batches.flat().filter(({ step, isLast }) => step === "expand" && !isLast);
  await mapSeveral(firstParts, ({ object }) =>
    client.apply(object, { dryRun: true, metadataOnly: true }).catch((error: unknown) => {
      if (!refusesDryRun(error)) throwProblem(error, object, true);
    }),
  );
  await mapSeveral(plan.changes, async ({ object, entry, live, migrateFrom: versions }) => {
    if (!live || !versions) return;
    await checkMigration(client, entry, crdStateOf(live), versions).catch((error: unknown) => {
      if (!isMissingPermission(error)) throwProblem(error, object, true);
      const message = `its objects must be migrated from the stored version ${versions.join(" and ")}, but ${error.message}`;
      throw new ApplyError([{ type: "cannot-migrate", object, message }]);
    });
  });
}

/** Makes the writes of a schedule. Never rejects: the result says how far it got. */
export async function rollOut(
  client: KubeClient,
  spec: ApplySpec,
  plan: Plan,
  { batches }: Pick<Schedule, "batches">,
  liveState: LiveStateCache,
): Promise<RolloutResult> {
  const writer = new Writer(client, plan, liveState, replanner(client, spec, liveState));
  const { written, needless, observed } = writer;
  const warnings: string[] = [];
  try {
    // Through the old pods, since the new ones may not know the old version.
    for (const { entry, live, migrateFrom: versions } of plan.changes) {
      if (live && versions) await migrateFrom(client, entry, crdStateOf(live), versions);
    }
    const withdrawals = await mapSeveral(batches.flat(), (write) => withdrawalBy(client, write));
    for (const batch of batches) {
      const due = withdrawals.flat().filter(({ entry }) => batch.some(({ change }) => change.entry === entry));
      warnings.push(...(await mapSeveral(due, (withdrawal) => finishWithdrawal(client, withdrawal))).flat());
      await writer.apply(batch);
    }
    return { written, needless, observed, warnings };
  } catch (error) {
    // The next attempt asks the server again, since its verdict may have changed.
    for (const { entry } of plan.changes) liveState.forget(entry);
    return { written, needless, observed, warnings, error };
  }
}

/** The versions that a write drops from a CRD, which objects' managedFields may still name. */
async function withdrawalBy(client: KubeClient, { change, object }: Write): Promise<Withdrawal[]> {
  const { entry, live } = change;
  if (!live || !isCrd(live)) return [];
  const [crd, { versions }] = [crdStateOf(live), crdStateOf(object)];
  const wasInUse = (version: string): boolean =>
    crd.served.includes(version) ||
    !!entry.withdrawnVersions?.includes(version) ||
    !!entry.addedVersions?.includes(version);
  const dropped = crd.versions.filter((version) => !versions.includes(version) && wasInUse(version));
  return dropped.length > 0 ? [await beginWithdrawal(client, entry, crd, dropped)] : [];
}

function replanner(client: KubeClient, spec: ApplySpec, liveState: LiveStateCache): Replan {
  // The server may not have caught up with a CRD that was just written, so no field is dropped as unknown here.
  const planning = { view: viewOfCluster(client), spec: { ...spec, mayDropUnknown: undefined }, liveState };
  let planned: Map<string, PlannedObject> | undefined;
  return async ({ entry }: Change) => {
    planned ??= new Map(plannedObjectsOf(spec).map((one) => [keyOf(one.entry), one]));
    const one = planned.get(keyOf(entry));
    return one && (await planObject(one, planning)).change;
  };
}
