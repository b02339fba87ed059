import { replicaSetNamedIn } from "../kube/server-wording.js";
import { asList, asMap, asText, mapsIn } from "../manifest/json.js";
import { annotationOf, metadataOf, type KubeObject } from "../manifest/object.js";
import { getAt } from "../manifest/path.js";
import { isCrd } from "../manifest/schema/schema.js";
import type { LabelSelector } from "../manifest/selector.js";
import { imageTagsOf, rollsOut } from "../manifest/workload.js";
import { conditionIn, healthOf, isObserved, replicasOf, type Health } from "./health.js";

export const REVISION_ANNOTATION = "deployment.kubernetes.io/revision";
export const DEFAULT_PROGRESS_DEADLINE_S = 600;

/** What a rollout needs to know of a live object. It is small, so that the object itself need not be kept. */
export interface Observed {
  health: Health;
  hasFinalizer?: boolean;
  workload?: WorkloadState;
  crd?: CrdState;
}

export interface WorkloadState {
  /** Whether the counts are about the current spec. */
  isObserved: boolean;
  wanted: number;
  total: number;
  /** The pods of the current template. */
  updated: number;
  ready: number;
  selector: LabelSelector;
  /** What the newest ReplicaSet of a Deployment, or the updated pods of a StatefulSet, are marked with. */
  revision: string;
  /** The image tags of the current template. */
  tags: string[];
  progressDeadlineS: number;
  /** For a Deployment: whether its controller is timing a rollout, or has seen the last one through. */
  progress?: "timed" | "complete";
  /** For a Deployment past its progress deadline, the ReplicaSet that was late. */
  timedOutSet?: string;
  cannotCreatePods: boolean;
}

export interface CrdState {
  group: string;
  kind: string;
  versions: string[];
  served: string[];
  storage: string;
  /** The versions that have a status subresource. */
  withStatus: string[];
  hasConversionWebhook: boolean;
}

export function observe(live: KubeObject): Observed {
  return {
    health: healthOf(live),
    ...(asList(metadataOf(live).finalizers).length > 0 && { hasFinalizer: true }),
    ...(rollsOut(live) && { workload: workloadStateOf(live) }),
    ...(isCrd(live) && live.spec !== undefined && { crd: crdStateOf(live) }),
  };
}

function workloadStateOf(live: KubeObject): WorkloadState {
  const status = asMap(live.status);
  const isDaemonSet = live.kind === "DaemonSet";
  const count = (field: string, ofDaemonSet: string): number => Number(status[isDaemonSet ? ofDaemonSet : field] ?? 0);
  const progressing = conditionIn(status, "Progressing", "True");
  return {
    isObserved: isObserved(live),
    wanted: isDaemonSet ? Number(status.desiredNumberScheduled ?? 0) : replicasOf(live),
    total: count("replicas", "currentNumberScheduled"),
    updated: count("updatedReplicas", "updatedNumberScheduled"),
    ready: count("readyReplicas", "numberReady"),
    selector: asMap(getAt(live, ["spec", "selector"])),
    revision: annotationOf(live, REVISION_ANNOTATION) || asText(status.updateRevision),
    tags: imageTagsOf(live),
    progressDeadlineS: Number(getAt(live, ["spec", "progressDeadlineSeconds"]) ?? DEFAULT_PROGRESS_DEADLINE_S),
    progress: progressing && (progressing.reason === "NewReplicaSetAvailable" ? "complete" : "timed"),
    timedOutSet: replicaSetNamedIn(asText(conditionIn(status, "Progressing", "False")?.message)),
    cannotCreatePods: conditionIn(status, "ReplicaFailure", "True") !== undefined,
  };
}

export function crdStateOf(crd: KubeObject): CrdState {
  const spec = asMap(crd.spec);
  const versions = mapsIn(spec.versions);
  return {
    group: asText(spec.group),
    kind: asText(getAt(spec, ["names", "kind"])),
    versions: versions.map(({ name }) => asText(name)),
    served: versions.filter(({ served }) => served === true).map(({ name }) => asText(name)),
    storage: asText(versions.find(({ storage }) => storage === true)?.name),
    withStatus: versions.filter((one) => getAt(one, ["subresources", "status"])).map(({ name }) => asText(name)),
    hasConversionWebhook: getAt(spec, ["conversion", "strategy"]) === "Webhook",
  };
}
