import { providerTitle } from "../../api/provider.js";
import type { ApplySpec, Plan } from "../../apply/change.js";
import type { InventoryEntry } from "../../apply/inventory.js";
import { viewOfCluster } from "../../apply/plan/cluster-view.js";
import { planChanges } from "../../apply/plan/plan.js";
import { ApplyError } from "../../apply/problems.js";
import { keyOf, objectKey, refOf, type KubeObject } from "../../manifest/object.js";
import { sameVersion } from "../../util/version.js";
import { checkNotUpgradedByClusterctl, recordRefOf } from "../clusterctl/inventory.js";
import { readRecord } from "../clusterctl/keep-record.js";
import type { ReconcileContext } from "../context.js";
import { inputIsRendered } from "../guards/inputs.js";
import { allowsDowngradeTo } from "../guards/versions.js";
import type { ProviderIndex } from "../provider-index.js";
import { externalConfigRefs, readExternalConfigs } from "./external-configs.js";

const UNWATCHED_RECHECK_MS = 5000;

export interface WatchedPlan {
  /** With the drift policy as it was planned: a contested object's repair is put off. */
  spec: ApplySpec;
  plan: Plan;
  /** The Provider's record in clusterctl's inventory. */
  record: KubeObject | undefined;
  recheckMs?: number;
}

/** Refuses to take over an object that another Provider reads. To create one for it to read is fine. */
export function checkOthersInputs(
  { changes }: Plan,
  inventory: readonly InventoryEntry[],
  providers: ProviderIndex,
): void {
  const ours = new Set(inventory.map(keyOf));
  for (const { entry, live } of changes) {
    const reader = live && !ours.has(keyOf(entry)) ? providers.readerOf(live) : undefined;
    if (reader) throw inputIsRendered(entry, providerTitle(reader));
  }
}

/** Watches the objects, then plans, so that no change falls in between, and runs the guards that need the plan. */
export async function planWatched(
  context: ReconcileContext,
  unwatched: ApplySpec,
  version: string,
): Promise<WatchedPlan> {
  const { client, store, providers, cache } = context;
  const { provider } = store;
  const rendered = unwatched.objects.map(refOf);
  const external = externalConfigRefs(provider, unwatched.objects);
  const watched = await context.watch(rendered, [...unwatched.inventory, ...(external ?? []), recordRefOf(provider)]);
  cache.liveState.retainWatched(watched);

  const contested = cache.driftBackoff.contested();
  const driftMode: ApplySpec["driftMode"] = (object) => {
    const mode = unwatched.driftMode(object);
    return mode === "Repair" && contested.get(objectKey(object))?.holdMs ? "Report" : mode;
  };
  const spec = { ...unwatched, driftMode, externalConfigs: external && (await readExternalConfigs(client, external)) };
  const [plan, record] = await Promise.all([
    planChanges(viewOfCluster(client), spec, cache.liveState),
    readRecord(context),
  ]);
  checkOthersInputs(plan, spec.inventory, providers);
  const { installedVersion = "", inventory } = provider.status ?? {};
  if (inventory && sameVersion(installedVersion, version) && !allowsDowngradeTo(provider, version))
    checkNotUpgradedByClusterctl(provider, record, plan.changes);
  for (const { entry } of plan.tolerated) cache.driftBackoff.noteHeld(keyOf(entry));
  const isAllWatched = spec.objects.every(
    (object) => watched.has(objectKey(object)) || spec.driftMode(object) === "Off",
  );
  return { spec, plan, record, ...(!isAllWatched && { recheckMs: UNWATCHED_RECHECK_MS }) };
}

/** Reserves the objects in the index. It does not wait, since another reconcile may have planned the same object. */
export function claimObjects({ store, providers }: ReconcileContext, { spec, plan }: WatchedPlan): void {
  const taken = plan.changes.flatMap(({ entry, object }) => {
    const owner = spec.otherOwner(entry);
    return owner ? [{ type: "foreign", object, owner } as const] : [];
  });
  if (taken.length > 0) throw new ApplyError(taken);
  providers.claim(store.provider, plan.inventoryBefore);
}
