// The pods of a workload, and the Services that lead to them.
import type { KubeClient } from "../../kube/client.js";
import { asMap, asText, isMap, mapsIn, own } from "../../manifest/json.js";
import {
  annotationOf,
  isTerminating,
  labelOf,
  metadataOf,
  nameOf,
  namespaceOf,
  objectKey,
  type KubeObject,
  type ObjectRef,
} from "../../manifest/object.js";
import { getAt } from "../../manifest/path.js";
import { formatSelector } from "../../manifest/selector.js";
import { imageTagsOf, rollsOut } from "../../manifest/workload.js";
import { replicasOf } from "../health.js";
import { REVISION_ANNOTATION, type WorkloadState } from "../observed.js";

export const PODS = { apiVersion: "v1", kind: "Pod" };
const REPLICA_SETS = { apiVersion: "apps/v1", kind: "ReplicaSet" };
const TEMPLATE_HASH = "pod-template-hash";

/** A workload's pods, by whether they are of its current template. */
export interface Pods {
  /** The new ones, where they were listed. */
  items: KubeObject[];
  newReady: number;
  oldReady: number;
  /** The image tags of a Deployment's old ready pods. */
  oldTags?: string[];
  /** The name of a Deployment's newest ReplicaSet. */
  newestSet?: string;
}

/** As far as the workload's own status shows. It does not say which pods are the ready ones, so the old are assumed. */
export function countPods({ isObserved, ready, total, updated }: WorkloadState): Pods {
  const newReady = isObserved ? Math.max(0, ready - Math.max(0, total - updated)) : 0;
  return { items: [], newReady, oldReady: ready - newReady };
}

/** An evicted or finished pod stays until it is collected, but its controller has replaced it. */
function isLive(pod: KubeObject): boolean {
  return !isTerminating(pod) && !["Failed", "Succeeded"].includes(asText(getAt(pod, ["status", "phase"])));
}

/** A ReplicaSet that was just scaled down still counts the pods that it is about to end. */
function readyIn(sets: readonly KubeObject[]): number {
  const ready = sets.map((set) => Math.min(replicasOf(set), Number(getAt(set, ["status", "readyReplicas"]) ?? 0)));
  return ready.reduce((sum, count) => sum + count, 0);
}

export async function readPods(client: KubeClient, ref: ObjectRef, workload: WorkloadState): Promise<Pods> {
  const { selector, revision, isObserved } = workload;
  if (!isObserved) return countPods(workload);
  const options = { namespace: ref.namespace, labelSelector: formatSelector(selector) };
  const [listed, sets] = await Promise.all([
    client.list(PODS, options),
    ref.kind === "Deployment" && revision ? client.list(REPLICA_SETS, options) : { items: [] },
  ]);
  const pods = listed.items.filter(isLive);
  if (ref.kind === "StatefulSet" && revision)
    return {
      ...countPods(workload),
      items: pods.filter((pod) => labelOf(pod, "controller-revision-hash") === revision),
    };
  // A renamed Deployment may share its selector with the one that it replaces.
  const own = sets.items.filter((set) => mapsIn(metadataOf(set).ownerReferences).some(({ name }) => name === ref.name));
  const newest = own.find((set) => annotationOf(set, REVISION_ANNOTATION) === revision);
  if (!newest) return { ...countPods(workload), items: pods };
  const oldReady = own.filter((set) => set !== newest && readyIn([set]) > 0);
  return {
    items: pods.filter((pod) => labelOf(pod, TEMPLATE_HASH) === labelOf(newest, TEMPLATE_HASH)),
    newReady: readyIn([newest]),
    oldReady: readyIn(oldReady),
    oldTags: oldReady.flatMap((set) => imageTagsOf({ ...set, kind: "ReplicaSet" })),
    newestSet: nameOf(newest),
  };
}

function servicesCalledBy(object: KubeObject, objects: readonly KubeObject[]): KubeObject[] {
  if (object.kind === "Service") return [object];
  const references = [
    ...mapsIn(object.webhooks).map((webhook) => getAt(webhook, ["clientConfig", "service"])),
    getAt(object, ["spec", "conversion", "webhook", "clientConfig", "service"]),
    getAt(object, ["spec", "service"]),
  ].filter(isMap);
  return objects.filter(
    (service) =>
      service.kind === "Service" &&
      references.some(({ name, namespace }) => name === nameOf(service) && namespace === namespaceOf(service)),
  );
}

function selects(service: KubeObject, workload: KubeObject): boolean {
  const selector = Object.entries(asMap(getAt(service, ["spec", "selector"])));
  const labels = asMap(getAt(workload, ["spec", "template", "metadata", "labels"]));
  return (
    namespaceOf(service) === namespaceOf(workload) &&
    selector.length > 0 &&
    selector.every(([key, value]) => asText(own(labels, key)) === value)
  );
}

/**
 * The keys of the workloads that answer for a Service, an admission configuration or a CRD's conversion. Where that
 * cannot be told, as for a webhook with a URL, any of the workloads may.
 */
export function backendsOf(object: KubeObject, objects: readonly KubeObject[]): string[] {
  const workloads = objects.filter(rollsOut);
  const services = servicesCalledBy(object, objects);
  const selected = workloads.filter((workload) => services.some((service) => selects(service, workload)));
  return (selected.length > 0 ? selected : workloads).map(objectKey);
}
