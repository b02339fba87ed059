import { mapsIn } from "../../manifest/json.js";
import { groupKindOf, keyOf, kindOf, objectKey, type KubeObject } from "../../manifest/object.js";
import { getAt, setAt } from "../../manifest/path.js";
import { definedKind, isCrd } from "../../manifest/schema/schema.js";
import type { Change, Plan } from "../change.js";
import { crdStateOf } from "../observed.js";
import { configRefsOf } from "../plan/config-rollout.js";
import { ADMISSION_KINDS, WORKLOAD_KINDS } from "../stages.js";
import { isExpandable, withAdditionsOnly } from "./additions.js";
import { backendsOf } from "./backends.js";

export type Step = "expand" | "roll" | "switch" | "commit";

/** One write towards a change. A change has several where old pods could not live with all of it at once. */
export interface Part {
  step: Step;
  /** The body to apply. The last part of a change has the change's own. */
  object: KubeObject;
  /** In the switch, the workloads whose first ready pod this follows. Without them, it waits until no old pod is left. */
  backends?: string[];
}

/** New pods may need these in order to start at all, so holding a change of theirs back could block a rollout for good. */
const NEEDED_TO_START = ["ServiceAccount", "Certificate", "Issuer", "ClusterIssuer", "NetworkPolicy", "PriorityClass"];

/** Splits each change of a plan into the steps of a rollout. A pure function. */
export function partsOfPlan({ objects, changes }: Pick<Plan, "objects" | "changes">): Map<Change, Part[]> {
  const readByPods = new Set(objects.flatMap(configRefsOf).map(keyOf));
  const changingKinds = new Set(
    changes.filter(({ live }) => live && isCrd(live)).map(({ object }) => definedKind(object)),
  );

  function partsOf(change: Change): Part[] {
    const { action, object, entry, live, fields, driftedBy } = change;
    const whole = (step: Step, backends?: string[]): Part[] => [{ step, object, backends }];
    // The revision that runs has these already.
    if (driftedBy || action === "adopt") return whole("expand");
    if (WORKLOAD_KINDS.includes(entry.kind)) return whole("roll");
    if ([...ADMISSION_KINDS, "ValidatingAdmissionPolicy"].includes(entry.kind))
      return whole("switch", backendsOf(object, objects));
    // The old pods may be unable to convert or admit a custom resource in its new form.
    if (changingKinds.has(groupKindOf(entry))) return whole("switch");
    if (!live) return whole("expand");
    if (readByPods.has(objectKey(object)) || NEEDED_TO_START.includes(entry.kind) || action === "recreate")
      return whole("roll");
    if (isExpandable(object)) return partsOfExpandable(change, live, objects);
    return whole(fields.every(({ before }) => before === undefined) ? "expand" : "switch");
  }
  return new Map(changes.map((change) => [change, partsOf(change)]));
}

function partsOfExpandable(change: Change, live: KubeObject, objects: readonly KubeObject[]): Part[] {
  const { object, fields } = change;
  const additions = withAdditionsOnly(object, live);
  const expand: Part[] = additions ? [{ step: "expand", object: additions }] : [];
  if (isCrd(object)) return [...expand, ...laterPartsOfCrd(change, live)];
  // If the live object has nothing to add to the render either, the render takes nothing away.
  const isRerouted =
    kindOf(object) === "Service" && fields.some(({ path }) => path.includes("selector") || path.includes("targetPort"));
  const takesAway =
    isRerouted ||
    withAdditionsOnly(live, object) !== undefined ||
    (!additions && fields.some(({ before }) => before !== undefined));
  if (!takesAway) return [{ step: "expand", object }];
  return [...expand, { step: "switch", object, backends: isRerouted ? backendsOf(object, objects) : undefined }];
}

/** Objects that are stored in a new version bar the old CRD for good, so the storage version moves last. */
function laterPartsOfCrd({ object, fields }: Change, live: KubeObject): Part[] {
  const { storage } = crdStateOf(live);
  if (storage === crdStateOf(object).storage) return [{ step: "switch", object }];
  const commit: Part = { step: "commit", object };
  if (fields.every(({ path }) => path.length === 4 && path.at(-1) === "storage")) return [commit];
  const versions = mapsIn(getAt(object, ["spec", "versions"])).map((one) => ({
    ...one,
    storage: one.name === storage,
  }));
  return [{ step: "switch", object: setAt(object, ["spec", "versions"], versions) }, commit];
}
