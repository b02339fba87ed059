// Which part of each change may be written when. All of it is pure, so a new leader goes on where the last one stopped.
import { equal, type Json } from "../../manifest/json.js";
import { groupKindOf, keyOf, kindOf, objectKey, type KubeObject } from "../../manifest/object.js";
import { getAt, setAt } from "../../manifest/path.js";
import { definedKind, isCrd } from "../../manifest/schema/schema.js";
import { rollsOut } from "../../manifest/workload.js";
import type { ApplySpec, Change, Plan } from "../change.js";
import { causesRollout } from "../describe.js";
import { isInstalledField } from "../managed-fields/managed-fields.js";
import { configRefsOf } from "../plan/config-rollout.js";
import { plannedObjectsOf, type PlannedObject } from "../plan/planned-object.js";
import { ADMISSION_KINDS, WORKLOAD_KINDS } from "../stages.js";
import { isExpandable, listOfAdditions, withAdditionsOnly, withOldKeys, withoutLoss } from "./additions.js";
import { backendsOf } from "./pods.js";

export type Step = "expand" | "roll" | "switch" | "commit";

/** By key, the render of the revision whose pods are being replaced. */
export type OldRender = ReadonlyMap<string, PlannedObject>;

/** One write towards a change. A change has several where old pods could not live with all of it at once. */
interface Part {
  step: Step;
  /** The body to apply. Without one, it is the change's own. */
  interim?: KubeObject;
  /** Whether it only keeps the object as it should be until a later step. */
  onlyKeeps?: boolean;
  /** In the switch, the workloads whose endpoints this follows. Without them, it waits until no old pod is left. */
  backends?: string[];
}

/** What the pods allow now. */
export interface Gates {
  /** By key, the workloads that have ready pods of the new revision, and of no other. */
  handedOver: ReadonlySet<string>;
  /** By key, the Deployments whose old pods are kept for a moment beside the new ones. */
  overlapping?: ReadonlySet<string>;
  /** Whether there is one workload, and all its ready pods are old. */
  hasOnlyOldPods?: boolean;
  /** Whether no old pod is left. */
  isRolledOut: boolean;
  mayCommit: boolean;
}

/** A change that is written whole, or an interim form, which has yet to be compared with the live object. */
export type Write = { change: Change } | { interim: PlannedObject };

export interface Schedule {
  /** What old pods can live with, in batches of which each must be complete before the next begins. */
  early: Write[][];
  /** What follows once they are gone. */
  late: Write[];
  /** What only keeps the old pods' objects as they should be. A failure here stops nothing else. */
  repairs: PlannedObject[];
  /** The changes that must wait for the switch, in part or whole. */
  awaitingSwitch: Change[];
}

/** New pods may need these in order to start at all, so holding a change of theirs back could block a rollout for good. */
const NEEDED_TO_START = ["ServiceAccount", "Certificate", "Issuer", "ClusterIssuer", "NetworkPolicy", "PriorityClass"];

/**
 * kube-proxy updates its rules at most once a second. If an old pod ends as soon as the new one is ready, the first
 * update adds the new pod, and requests go to the dead one until the next. Kubernetes counts this in whole seconds.
 */
const OVERLAP_S = 2;
const MIN_READY = ["spec", "minReadySeconds"];

/** The keys of the workloads whose pods the plan has yet to replace. */
export function aboutToRoll({ changes }: Pick<Plan, "changes">): Set<string> {
  const rolling = changes.filter(
    (change) =>
      causesRollout(change) || (rollsOut(change.object) && change.action !== "update" && change.action !== "adopt"),
  );
  return new Set(rolling.map(({ entry }) => keyOf(entry)));
}

/** By key, the steps in which each change is written. */
export function stepsOf(plan: Pick<Plan, "objects" | "changes">): Map<string, Step[]> {
  const steps = (parts: Part[]): Step[] => parts.filter(({ onlyKeeps }) => !onlyKeeps).map(({ step }) => step);
  return new Map([...partsOfPlan(plan, new Map())].map(([{ entry }, parts]) => [keyOf(entry), steps(parts)]));
}

/** The furthest part of each change that the gates let through. Each part holds all of those before it. */
export function scheduleWrites(plan: Plan, spec: ApplySpec, old: OldRender, gates: Gates): Schedule {
  function isOpen({ step, backends }: Part, { live }: Change): boolean {
    if (step === "expand" || step === "roll") return true;
    // A new admission configuration without a ready backend would refuse every request.
    if (backends)
      return backends.every((key) => gates.handedOver.has(key)) || (gates.isRolledOut && live !== undefined);
    return gates.isRolledOut && (step === "switch" || gates.mayCommit);
  }
  const batches = { expand: [] as Write[], roll: [] as Write[], admission: [] as Write[], late: [] as Write[] };
  const awaitingSwitch: Change[] = [];
  // What only the old revision has is still looked after, until it is pruned.
  const repairs = plan.stale.flatMap((entry) => old.get(keyOf(entry)) ?? []);
  if (gates.hasOnlyOldPods) repairs.push(...switchedTooSoon(plan, old).map((object) => planInterim(object, spec)));
  for (const [change, parts] of partsOfPlan(plan, old, gates.overlapping)) {
    if (parts.some((one) => one.step === "switch" && !isOpen(one, change))) awaitingSwitch.push(change);
    const part = parts.findLast((one) => isOpen(one, change));
    if (!part) continue;
    const { step, interim, backends, onlyKeeps } = part;
    const batch = step === "expand" || step === "roll" ? step : backends ? "admission" : "late";
    if (!interim) batches[batch].push({ change });
    else if (onlyKeeps && step === "expand") repairs.push(planInterim(interim, spec));
    else batches[batch].push({ interim: planInterim(interim, spec) });
  }
  return { early: [batches.expand, batches.roll, batches.admission], late: batches.late, repairs, awaitingSwitch };
}

/** The old form of each webhook configuration that is already as the new revision wants it, as after a quick revert. */
function switchedTooSoon({ objects, changes, tolerated }: Plan, old: OldRender): KubeObject[] {
  const differing = new Set([...changes, ...tolerated].map(({ entry }) => keyOf(entry)));
  return objects
    .filter((object) => object.webhooks && !differing.has(objectKey(object)))
    .flatMap((object) => {
      const earlier = old.get(objectKey(object))?.object;
      return earlier && !equal(earlier.webhooks, object.webhooks) ? [earlier] : [];
    });
}

/** For a revision with no old pods to spare. */
export function allAtOnce(changes: readonly Change[]): Schedule {
  return { early: [changes.map((change) => ({ change }))], late: [], repairs: [], awaitingSwitch: [] };
}

/** An interim form may hold the secret values of both revisions. */
export function planInterim(object: KubeObject, spec: ApplySpec): PlannedObject {
  const key = objectKey(object);
  const recorded = spec.inventory.filter((entry) => keyOf(entry) === key);
  const fields = [...new Set([...(recorded[0]?.secretFields ?? []), ...(spec.secretFields.get(key) ?? [])])];
  const secretFields = new Map(fields.length > 0 ? [[key, fields]] : []);
  // A workload restarts with the configuration that it reads.
  const read = new Set(configRefsOf(object).map(keyOf));
  const objects = [object, ...spec.objects.filter((one) => read.has(objectKey(one)))];
  const [planned] = plannedObjectsOf({ ...spec, objects, inventory: recorded, secretFields });
  return planned as PlannedObject;
}

function partsOfPlan(
  { objects, changes }: Pick<Plan, "objects" | "changes">,
  old: OldRender,
  overlapping?: ReadonlySet<string>,
): Map<Change, Part[]> {
  const readByPods = new Set(objects.flatMap(configRefsOf).map(keyOf));
  const changingKinds = new Set(
    changes.filter(({ live }) => live && isCrd(live)).map(({ object }) => definedKind(object)),
  );

  function partsOf(change: Change): Part[] {
    const { action, object, entry, live, fields, driftedBy } = change;
    const earlier = old.get(keyOf(entry));
    // The revision that runs has these already.
    if (driftedBy || action === "adopt") return [{ step: "expand" }];
    if (overlapping?.has(keyOf(entry)) && mayOverlap(change))
      return [{ step: "roll", interim: setAt(object, MIN_READY, OVERLAP_S) }, { step: "switch" }];
    if (WORKLOAD_KINDS.includes(entry.kind)) return [{ step: "roll" }];
    if ([...ADMISSION_KINDS, "ValidatingAdmissionPolicy"].includes(entry.kind))
      return [...keeping(change, old), { step: "switch", backends: backendsOf(object, objects) }];
    // The old pods may be unable to convert or admit a custom resource in its new form.
    if (changingKinds.has(groupKindOf(entry))) return [...keeping(change, old), { step: "switch" }];
    const base = live ?? earlier?.object;
    if (!base) return [{ step: "expand" }];
    if (NEEDED_TO_START.includes(entry.kind) || action === "recreate") return [{ step: "roll" }];
    if (entry.kind === "Secret" || entry.kind === "ConfigMap")
      return partsOfConfig(change, earlier, readByPods.has(keyOf(entry)));
    if (isExpandable(object)) return partsOfExpandable(change, repaired(base, earlier), objects);
    const onlyAdds = fields.every(({ before }) => before === undefined);
    return onlyAdds ? [{ step: "expand" }] : [...keeping(change, old), { step: "switch" }];
  }
  return new Map(changes.map((change) => [change, partsOf(change)]));
}

/** The server refuses a progress deadline that is no longer than `minReadySeconds`. */
function mayOverlap({ action, object }: Change): boolean {
  const deadline = Number(getAt(object, ["spec", "progressDeadlineSeconds"]) ?? Infinity);
  return action === "update" && Number(getAt(object, MIN_READY) ?? 0) < OVERLAP_S && OVERLAP_S < deadline;
}

/**
 * Keeps a withheld object at the old render, which repairs its drift and gives it new credentials. Where there are
 * several workloads, one that was last written from a third revision stays as it is, since a workload may still be at that.
 */
function keeping({ live, entry: ref }: Change, old: OldRender): Part[] {
  const { object, entry, recorded } = old.get(keyOf(ref)) ?? {};
  if (!entry) return [];
  const mayBeMixed = [...old.values()].filter((one) => rollsOut(one.object)).length > 1;
  const isDue = !mayBeMixed || !live || recorded?.digest === entry.digest || entry.secretFields !== undefined;
  return isDue ? [{ step: "expand", interim: object, onlyKeeps: true }] : [];
}

/** New pods get the values that they read at once, and the old keys stay for as long as the old pods do. */
function partsOfConfig({ object, live, entry }: Change, earlier: PlannedObject | undefined, isRead: boolean): Part[] {
  // Where the old render is unknown, only the new one has the current credentials.
  const winner = isRead || (!earlier && entry.secretFields) ? "new" : "old";
  const interim = withOldKeys(object, { live, earlier: earlier?.object }, winner);
  const step = isRead ? "roll" : "expand";
  if (interim === object) return [{ step }];
  const onlyKeeps = equal(interim.data, live?.data) && equal(interim.binaryData, live?.binaryData);
  return [{ step, interim, onlyKeeps }, { step: "switch" }];
}

/** The live object, or else the old render where that differs by more than what later revisions have added. */
function repaired(live: KubeObject, earlier: PlannedObject | undefined): KubeObject {
  if (!earlier) return live;
  if (!isInstalledField(live, listOfAdditions(live))) return earlier.object;
  return withAdditionsOnly(earlier.object, live) ?? live;
}

function partsOfExpandable(change: Change, base: KubeObject, objects: readonly KubeObject[]): Part[] {
  const { object, live, fields } = change;
  const additions = withAdditionsOnly(object, base);
  const interim = additions ?? (base === live ? undefined : base);
  const expand: Part[] = interim ? [{ step: "expand", interim, onlyKeeps: !additions }] : [];
  if (isCrd(object)) return [...expand, ...laterPartsOfCrd(change, live ?? base)];
  const routeOf = (service: KubeObject): Json => getAt(service, ["spec", "selector"]) ?? null;
  const isRerouted =
    kindOf(object) === "Service" &&
    (live
      ? fields.some(({ path }) => path.includes("selector") || path.includes("targetPort"))
      : !equal(routeOf(base), routeOf(object)));
  // If the old object has nothing to add to the render either, the render takes nothing away.
  const takesAway =
    isRerouted ||
    withAdditionsOnly(base, object) !== undefined ||
    (!interim && fields.some(({ before }) => before !== undefined));
  if (!takesAway) return [{ step: "expand" }];
  return [...expand, { step: "switch", backends: isRerouted ? backendsOf(object, objects) : undefined }];
}

function laterPartsOfCrd({ object, fields }: Change, live: KubeObject): Part[] {
  const interim = withoutLoss(object, live);
  if (interim === object) return [{ step: "switch" }];
  const onlyKeeps = fields.every(({ path }) => getAt(interim, path) !== getAt(object, path));
  return [{ step: "switch", interim, onlyKeeps }, { step: "commit" }];
}
