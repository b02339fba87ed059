import type { KubeClient } from "../../kube/client.js";
import { hasCode } from "../../kube/errors.js";
import { annotationOf, isTerminating, labelOf, type KubeObject, type ObjectRef } from "../../manifest/object.js";
import { formatSelector } from "../../manifest/selector.js";
import { REVISION_ANNOTATION, type WorkloadState } from "../observed.js";

const PODS = { apiVersion: "v1", kind: "Pod" };
const REPLICA_SETS = { apiVersion: "apps/v1", kind: "ReplicaSet" };
const TEMPLATE_HASH = "pod-template-hash";

/** The pods of a workload's current template. Undefined when we may not list pods. */
export async function listNewPods(
  client: KubeClient,
  { kind, namespace }: ObjectRef,
  { selector, revision, isObserved }: WorkloadState,
): Promise<KubeObject[] | undefined> {
  if (!isObserved) return [];
  const options = { namespace, labelSelector: formatSelector(selector) };
  try {
    const pods = (await client.list(PODS, options)).items.filter((pod) => !isTerminating(pod));
    if (pods.length === 0 || !revision) return pods;
    if (kind === "StatefulSet") return pods.filter((pod) => labelOf(pod, "controller-revision-hash") === revision);
    const { items } = await client.list(REPLICA_SETS, { ...options, metadataOnly: true });
    const newest = items.filter((set) => annotationOf(set, REVISION_ANNOTATION) === revision);
    const hashes = newest.map((set) => labelOf(set, TEMPLATE_HASH));
    return hashes.length > 0 ? pods.filter((pod) => hashes.includes(labelOf(pod, TEMPLATE_HASH))) : pods;
  } catch (error) {
    if (hasCode(error, 403)) return undefined;
    throw error;
  }
}
