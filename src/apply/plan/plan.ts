import { displayName, groupKindOf, keyOf, objectKey } from "../../manifest/object.js";
import { definedKind, isCrd } from "../../manifest/schema/schema.js";
import { mapSeveral } from "../../util/concurrency.js";
import type { ApplySpec, Change, Plan } from "../change.js";
import { mergeInventories, type InventoryEntry } from "../inventory.js";
import { LiveStateCache } from "../live-state.js";
import { ApplyError, type ApplyProblem } from "../problems.js";
import type { ClusterView } from "./cluster-view.js";
import { checkStorageVersion } from "./crd-checks.js";
import { planObject, type ObjectPlan, type Planning } from "./plan-object.js";
import { plannedObjectsOf, type PlannedObject } from "./planned-object.js";

/** Works out every write, and has the server check each, without making any. */
export async function planChanges(
  view: ClusterView,
  spec: ApplySpec,
  liveState = new LiveStateCache(),
  rendered = plannedObjectsOf(spec),
): Promise<Plan> {
  const wanted = rendered.filter(({ entry }) => !spec.leavesAlone?.has(keyOf(entry)));
  const { plans, problems } = await planEach(wanted, { view, spec, liveState });
  const renderedKeys = new Set(rendered.map(({ entry }) => keyOf(entry)));
  const planned = wanted.filter(({ entry }) => !plans.get(keyOf(entry))?.isShared);
  const results = wanted.map(({ entry }) => ({ entry, ...plans.get(keyOf(entry)) }));
  const all = results.flatMap(({ change }) => change ?? []);
  const isTolerated = ({ driftedBy, object }: Change): boolean =>
    driftedBy !== undefined && spec.driftMode(object) !== "Repair";
  return {
    objects: planned.map(({ object }) => object),
    changes: all.filter((change) => !isTolerated(change)),
    tolerated: all.filter(isTolerated),
    inventoryBefore: mergeInventories(
      spec.inventory,
      planned.map((one) => entryBeforeWriting(one, plans.get(keyOf(one.entry)))),
    ),
    inventoryAfter: planned.map(({ entry }) => entry),
    stale: spec.inventory.filter((entry) => !renderedKeys.has(keyOf(entry))),
    observed: new Map([...plans].map(([key, { observed }]) => [key, observed])),
    warnings: results.flatMap(({ entry, warnings = [] }) => warnings.map((text) => `${displayName(entry)}: ${text}`)),
    unverified: results.flatMap(({ entry, unverified: reason }) => (reason ? [{ entry, reason }] : [])),
    problems,
  };
}

async function planEach(
  planned: readonly PlannedObject[],
  planning: Planning,
): Promise<{ plans: Map<string, ObjectPlan>; problems: ApplyProblem[] }> {
  const crds = new Map(
    planned.filter(({ object }) => isCrd(object)).map(({ object }) => [definedKind(object), object]),
  );
  const isCustom = ({ entry }: PlannedObject): boolean => crds.has(groupKindOf(entry));
  const plans = new Map<string, ObjectPlan>();
  const problems: ApplyProblem[] = [];
  async function plan(one: PlannedObject): Promise<void> {
    const object = crds.get(groupKindOf(one.entry));
    const crd = object && { object, isChanging: plans.get(objectKey(object))?.change !== undefined };
    try {
      const result = await planObject(one, planning, crd);
      if (result.change) await checkStorageVersion(result.change, planning.view, planning.spec);
      plans.set(keyOf(one.entry), result);
    } catch (error) {
      if (!(error instanceof ApplyError)) throw error;
      problems.push(...error.problems);
    }
  }
  // The server judges a custom resource by the CRD that it has now, so its verdict depends on whether that changes.
  await mapSeveral(
    planned.filter((one) => !isCustom(one)),
    plan,
  );
  await mapSeveral(planned.filter(isCustom), plan);
  return { plans, problems: problems.sort((a, b) => objectKey(a.object).localeCompare(objectKey(b.object))) };
}

/** An object that has no entry yet gets one without a hash, since no render of it is known to be applied. */
function entryBeforeWriting({ entry, recorded }: PlannedObject, plan: ObjectPlan | undefined): InventoryEntry {
  const { digest, sharedListsDigest, ...unapplied } = entry;
  const configDigest = plan?.runningConfig;
  return { ...(recorded ?? unapplied), ...(configDigest && { configDigest }) };
}
