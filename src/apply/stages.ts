import { CRD_KIND, splitApiVersion, type ObjectRef } from "../manifest/object.js";

const CUSTOM = "custom resources";
const OTHER = "other kinds";

/** Each stage needs those before it. A webhook goes last: without its backend it would refuse its own release. */
const STAGES = [
  [CRD_KIND, "Namespace", "ClusterRole", "Role", "ServiceAccount", "PriorityClass", "StorageClass", "RuntimeClass"],
  [OTHER],
  ["Deployment", "DaemonSet", "StatefulSet", "ReplicaSet", "Job", "CronJob", "Pod"],
  [CUSTOM],
  ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration", "ValidatingAdmissionPolicyBinding", "APIService"],
];

function stageOf({ apiVersion, kind }: ObjectRef): number {
  const { group } = splitApiVersion(apiVersion);
  // Pods wait for their certificates, so cert-manager's objects count as configuration.
  const isCustom = group.includes(".") && !group.endsWith(".k8s.io") && group !== "cert-manager.io";
  const find = (name: string): number => STAGES.findIndex((stage) => stage.includes(name));
  if (isCustom) return find(CUSTOM);
  return find(kind) === -1 ? find(OTHER) : find(kind);
}

/** In the order of writing. Deletion goes the other way. */
export function inStages<T>(items: readonly T[], refOf: (item: T) => ObjectRef): T[][] {
  const stages = STAGES.map((): T[] => []);
  for (const item of items) stages[stageOf(refOf(item))]?.push(item);
  return stages.filter((stage) => stage.length > 0);
}
