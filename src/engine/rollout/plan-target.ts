import { providerTitle, type Provider } from "../../api/provider.js";
import type { ApplySpec, Plan } from "../../apply/change.js";
import { describeDrift, diffLines } from "../../apply/describe.js";
import type { InventoryEntry } from "../../apply/inventory.js";
import { viewOfCluster } from "../../apply/plan/cluster-view.js";
import { configRefsOf } from "../../apply/plan/config-rollout.js";
import { planChanges } from "../../apply/plan/plan.js";
import { ApplyError } from "../../apply/problems.js";
import type { Mask } from "../../diff/mask.js";
import type { KubeClient } from "../../kube/client.js";
import { asText } from "../../manifest/json.js";
import { keyOf, namespaceOf, objectKey, refOf, type KubeObject, type ObjectRef } from "../../manifest/object.js";
import { getAt } from "../../manifest/path.js";
import { mapSeveral } from "../../util/concurrency.js";
import { listSome } from "../../util/text.js";
import { sameVersion } from "../../util/version.js";
import { checkNotUpgradedByClusterctl, recordRefOf } from "../clusterctl/inventory.js";
import { readRecord } from "../clusterctl/keep-record.js";
import type { ReconcileContext } from "../context.js";
import { inputIsRendered } from "../guards/inputs.js";
import { allowsDowngradeTo } from "../guards/versions.js";
import type { ProviderIndex } from "../provider-index.js";
import type { Result } from "../result.js";
import { LINES_PER_OBJECT } from "../status/last-change.js";

const UNWATCHED_RECHECK_MS = 5000;

export interface WatchedPlan {
  /** With the drift policy as it was planned: a contested object's repair is put off. */
  spec: ApplySpec;
  plan: Plan;
  /** The Provider's record in clusterctl's inventory. */
  record: KubeObject | undefined;
  recheckMs?: number;
}

/** The Secrets and ConfigMaps that the rendered pods read, and that neither the release nor its Certificates make. */
export function externalConfigRefs({ spec }: Provider, objects: readonly KubeObject[]): ObjectRef[] | undefined {
  if (!spec?.rollout?.restartOnConfigChange) return undefined;
  const issued = objects
    .filter(({ kind }) => kind === "Certificate")
    .map((one) => ({
      apiVersion: "v1",
      kind: "Secret",
      namespace: namespaceOf(one),
      name: asText(getAt(one, ["spec", "secretName"])),
    }));
  const own = new Set([...objects.map(objectKey), ...issued.map(keyOf)]);
  return objects.flatMap(configRefsOf).filter((ref) => !own.has(keyOf(ref)));
}

export async function readExternalConfigs(
  client: KubeClient,
  refs: readonly ObjectRef[],
): Promise<Map<string, KubeObject>> {
  const found = await mapSeveral(refs, (ref) => client.get(ref));
  return new Map(found.flatMap((object) => (object ? [[objectKey(object), object]] : [])));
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
    checkNotUpgradedByClusterctl(installedVersion, record, plan.changes);
  for (const { entry } of plan.tolerated) cache.driftBackoff.noteHeld(keyOf(entry));
  const isAllWatched = rendered.every((ref) => watched.has(keyOf(ref)));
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

/** What is left in place, and what a rival keeps changing back. Call it after the repairs are noted. */
export function reportDrift({ cache }: ReconcileContext, { tolerated }: Plan, mask: Mask): Partial<Result> {
  const contested = cache.driftBackoff.contested();
  const descriptions = new Map([
    ...[...contested].map(([key, { description }]) => [key, description] as const),
    ...tolerated.map((change) => [keyOf(change.entry), describeDrift(change)] as const),
  ]);
  if (descriptions.size === 0) return { drift: null };
  const why = contested.size > 0 ? "; it keeps changing back, so repairs are slowed" : "";
  const message = mask.redact(listSome([...descriptions.values()])) + why;
  const lines = tolerated.flatMap((change) => diffLines(change, { mask, maxLines: LINES_PER_OBJECT })).map(mask.redact);
  if (contested.size === 0) return { drift: { reason: "DriftReported", message, lines } };
  const recheckMs = Math.min(...[...contested.values()].map((one) => one.recheckMs)) + 5;
  return { drift: { reason: "Contested", message, lines }, recheckMs };
}
