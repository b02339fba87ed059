import { asMap, asText, mapsIn, own, type JsonMap } from "../manifest/json.js";
import {
  CRD_KIND,
  groupKindOf,
  isTerminating,
  kindOf,
  metadataOf,
  refOf,
  type KubeObject,
} from "../manifest/object.js";
import { getAt } from "../manifest/path.js";
import { rollsOut } from "../manifest/workload.js";

/** Whether an object is what its spec asks for, in kstatus's words. Waiting does not mend one that has `Failed`. */
export interface Health {
  status: "Current" | "InProgress" | "Failed";
  /** Follows the object's name in a sentence. */
  message: string;
}

type Rule = (object: KubeObject, status: JsonMap) => Health | undefined;

export const CURRENT: Health = { status: "Current", message: "is current" };
export const inProgress = (message: string): Health => ({ status: "InProgress", message });
export const failed = (message: string): Health => ({ status: "Failed", message });

const amount = (status: JsonMap, field: string): number => Number(status[field] ?? 0);
const isOnDelete = (object: KubeObject): boolean => getAt(object, ["spec", "updateStrategy", "type"]) === "OnDelete";
export const replicasOf = (object: KubeObject): number => Number(getAt(object, ["spec", "replicas"]) ?? 1);

export function conditionIn(status: JsonMap, type: string, value: string): JsonMap | undefined {
  return mapsIn(status.conditions).find((one) => one.type === type && one.status === value);
}

/** `counts` maps a word for people to a field of the status. */
function shortOf(wanted: number, status: JsonMap, counts: Record<string, string>): Health | undefined {
  const [word, field] = Object.entries(counts).find(([, name]) => amount(status, name) < wanted) ?? [];
  return field === undefined ? undefined : inProgress(`has ${amount(status, field)} of ${wanted} pods ${word}`);
}

function replicaFailure(status: JsonMap): string | undefined {
  const failure = conditionIn(status, "ReplicaFailure", "True");
  return failure && `cannot create its pods (ReplicaFailure): ${asText(failure.message)}`;
}

function deploymentHealth(object: KubeObject, status: JsonMap): Health | undefined {
  const cause = replicaFailure(status);
  if (conditionIn(status, "Progressing", "False")?.reason === "ProgressDeadlineExceeded") {
    const late = "did not roll out within its progress deadline (ProgressDeadlineExceeded)";
    return failed(cause ? `${late}, and ${cause}` : late);
  }
  const counts = { updated: "updatedReplicas", ready: "readyReplicas", available: "availableReplicas" };
  const hasOldPods = amount(status, "replicas") > Math.min(amount(status, "updatedReplicas"), replicasOf(object));
  const health =
    shortOf(replicasOf(object), status, counts) ?? (hasOldPods ? inProgress("still has old pods") : undefined);
  return health && cause ? inProgress(cause) : health;
}

function statefulSetHealth(object: KubeObject, status: JsonMap): Health | undefined {
  const partition = Number(getAt(object, ["spec", "updateStrategy", "rollingUpdate", "partition"]) ?? 0);
  const toUpdate = isOnDelete(object) ? 0 : replicasOf(object) - partition;
  return (
    shortOf(toUpdate, status, { updated: "updatedReplicas" }) ??
    shortOf(replicasOf(object), status, { ready: "readyReplicas" }) ??
    (amount(status, "replicas") > replicasOf(object) ? inProgress("still has pods to remove") : undefined)
  );
}

const RULES: Record<string, Rule> = {
  "apps/Deployment": deploymentHealth,
  "apps/StatefulSet": statefulSetHealth,
  "apps/DaemonSet"(object, status) {
    const counts = { ...(!isOnDelete(object) && { updated: "updatedNumberScheduled" }), available: "numberAvailable" };
    return shortOf(amount(status, "desiredNumberScheduled"), status, counts);
  },
  "apps/ReplicaSet"(object, status) {
    const cause = replicaFailure(status);
    return cause ? inProgress(cause) : shortOf(replicasOf(object), status, { available: "availableReplicas" });
  },
  "batch/Job"(object, status) {
    const failure = conditionIn(status, "Failed", "True");
    if (failure) return failed(`failed: ${asText(failure.message)}`);
    const isUnderWay =
      status.startTime || conditionIn(status, "Complete", "True") || getAt(object, ["spec", "suspend"]);
    return isUnderWay ? undefined : inProgress("has not started");
  },
  "/Pod"(_, status) {
    if (status.phase === "Failed") return failed(`failed: ${asText(status.message) || "its containers have ended"}`);
    return status.phase === "Succeeded" || conditionIn(status, "Ready", "True")
      ? undefined
      : inProgress("is not ready");
  },
  "/PersistentVolumeClaim": (_, status) => (status.phase === "Bound" ? undefined : inProgress("is not bound")),
  [`apiextensions.k8s.io/${CRD_KIND}`](_, status) {
    const conflict = conditionIn(status, "NamesAccepted", "False");
    if (conflict) return failed(`has names that the cluster refuses: ${asText(conflict.message)}`);
    return conditionIn(status, "Established", "True") ? undefined : inProgress("is not established yet");
  },
};

/** For a kind without a rule of its own. */
const byReadyCondition: Rule = (_, status) => {
  const unready = conditionIn(status, "Ready", "False") ?? conditionIn(status, "Ready", "Unknown");
  return unready && inProgress(`is not ready: ${asText(unready.message) || asText(unready.reason)}`);
};

/** Whether the object's status describes its current spec. A workload's always says which generation it describes. */
export function isObserved(object: KubeObject): boolean {
  const observed = getAt(object, ["status", "observedGeneration"]) ?? (rollsOut(object) && 0);
  return typeof observed !== "number" || observed >= Number(metadataOf(object).generation ?? 0);
}

/** kstatus's rules, in its order, so that an old rollout's status does not pass for the new one's. */
export function healthOf(object: KubeObject): Health {
  // The TTL controller deletes in the foreground, so a Job that it removes is terminating for a while.
  if (isTerminating(object) && !(expires(object) && isFinishedJob(object))) return inProgress("is being deleted");
  if (!isObserved(object)) {
    const generation = Number(metadataOf(object).generation);
    return inProgress(`is waiting for the ${kindOf(object)} controller to observe generation ${generation}`);
  }
  const status = asMap(object.status);
  const [stalled, reconciling] = ["Stalled", "Reconciling"].map((type) => conditionIn(status, type, "True"));
  if (stalled) return failed(`is stalled: ${asText(stalled.message)}`);
  if (reconciling) return inProgress(`is reconciling: ${asText(reconciling.message)}`);
  return (own(RULES, groupKindOf(refOf(object))) ?? byReadyCondition)(object, status) ?? CURRENT;
}

/** For an object that someone deleted, and that the drift policy leaves so. */
export function healthWhenLeftMissing(object: KubeObject): Health {
  return rollsOut(object) ? failed("was deleted, and drift repair leaves it so") : CURRENT;
}

/** Whether this is a Job that is deleted when it has finished, and is then missing by design. */
export function expires(object: KubeObject): boolean {
  return object.kind === "Job" && getAt(object, ["spec", "ttlSecondsAfterFinished"]) !== undefined;
}

export function isFinishedJob(job: KubeObject): boolean {
  return ["Complete", "Failed"].some((type) => conditionIn(asMap(job.status), type, "True"));
}
