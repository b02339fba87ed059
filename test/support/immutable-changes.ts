import { setAt } from "../../src/manifest/path.js";
import { configMap, deployment, sampleObjects, secret } from "./cluster.js";

const RBAC = "rbac.authorization.k8s.io";
const metadata = { name: "x" };
const workload = deployment("x");
const labelled = setAt(workload, ["spec", "template", "metadata", "labels", "part"], "x");
const stateful = { ...workload, kind: "StatefulSet" };
const pod = { restartPolicy: "Never", containers: [{ name: "a", image: "example.com/a:v1" }] };
const job = { apiVersion: "batch/v1", kind: "Job", metadata, spec: { template: { spec: pod } } };
const binding = {
  apiVersion: `${RBAC}/v1`,
  kind: "RoleBinding",
  metadata,
  roleRef: { kind: "ClusterRole", name: "a" },
};
const priority = { apiVersion: "scheduling.k8s.io/v1", kind: "PriorityClass", metadata, value: 1 };
const claim = {
  apiVersion: "v1",
  kind: "PersistentVolumeClaim",
  metadata,
  spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } },
};
const service = sampleObjects("x")[2];

/** An object, an edit of it, and whether Kubernetes refuses the edit. Both the offline check and a cluster are held to it. */
export const EDITS = [
  [labelled, "spec.selector.matchLabels.part", "x", true],
  [workload, "spec.replicas", 2, false],
  [stateful, "spec.serviceName", "other", true],
  [stateful, "spec.podManagementPolicy", "Parallel", true],
  [stateful, "spec.podManagementPolicy", "OrderedReady", false],
  [job, "spec.template.spec.containers", [{ name: "a", image: "example.com/a:v2" }], true],
  [job, "spec.parallelism", 2, false],
  [binding, "roleRef.name", "b", true],
  [binding, "roleRef.apiGroup", RBAC, false],
  [secret("x", { a: "b" }), "type", "example.com/token", true],
  [secret("x", { a: "b" }), "type", "Opaque", false],
  [{ ...configMap("x", { a: "b" }), immutable: true }, "data.a", "c", true],
  [configMap("x", { a: "b" }), "immutable", true, false],
  [service, "spec.clusterIP", "None", true],
  [setAt(service, ["spec", "clusterIP"], "None"), "spec.clusterIP", undefined, false],
  [priority, "value", 2, true],
  [claim, "spec.accessModes", ["ReadWriteMany"], true],
].map(([before, field, value, isRefused]) => ({
  title: `${before.kind} ${field}: ${JSON.stringify(value)}`,
  before,
  after: setAt(before, field.split("."), value),
  isRefused,
}));
