import { CRD_KIND, splitApiVersion, type ObjectRef } from "../manifest/object.js";
import { own } from "../manifest/json.js";
import { builtin, groupOfCrd } from "../manifest/schema/schema.js";

const CUSTOM = "custom resources";
const OTHER = "other kinds";

export const WORKLOAD_KINDS = ["Deployment", "DaemonSet", "StatefulSet", "ReplicaSet", "Job", "CronJob", "Pod"];
/** The kinds that send requests to a provider's pods, or judge requests by rules that suit its pods. */
export const ADMISSION_KINDS = [
  "MutatingWebhookConfiguration",
  "ValidatingWebhookConfiguration",
  "ValidatingAdmissionPolicyBinding",
  "APIService",
];

/** Each stage needs those before it. Admission goes last, since without its backend it would refuse its own release. */
const STAGES = [
  ["Namespace", "ClusterRole", "Role", "ServiceAccount", "PriorityClass", "StorageClass", "RuntimeClass"],
  [OTHER],
  // Establishing CRDs slows the server for seconds, and certificates can be issued meanwhile.
  [CRD_KIND],
  WORKLOAD_KINDS,
  [CUSTOM],
  ADMISSION_KINDS,
];

/** Pods wait for their certificates, so cert-manager's objects count as configuration and not as custom resources. */
export function isCustomResource({ apiVersion, kind }: ObjectRef): boolean {
  const { group } = splitApiVersion(apiVersion);
  const isBuiltIn = !group.includes(".") || own(builtin().kinds, `${apiVersion}/${kind}`) !== undefined;
  return !isBuiltIn && group !== "cert-manager.io" && !STAGES.flat().includes(kind);
}

export function isInGroupOf(crds: readonly ObjectRef[], { apiVersion }: ObjectRef): boolean {
  return crds.some(({ name }) => groupOfCrd(name) === splitApiVersion(apiVersion).group);
}

function stageOf(ref: ObjectRef, crds: readonly ObjectRef[]): number {
  const find = (name: string): number => STAGES.findIndex((stage) => stage.includes(name));
  if (isCustomResource(ref) || isInGroupOf(crds, ref)) return find(CUSTOM);
  return find(ref.kind) === -1 ? find(OTHER) : find(ref.kind);
}

/** Groups items in the order of writing. Deletion goes the other way. `crds` are those of the same release. */
export function inStages<T>(
  items: readonly T[],
  refOf: (item: T) => ObjectRef,
  crds: readonly ObjectRef[] = [],
): T[][] {
  const stages = STAGES.map((): T[] => []);
  for (const item of items) stages[stageOf(refOf(item), crds)]?.push(item);
  return stages.filter((stage) => stage.length > 0);
}
