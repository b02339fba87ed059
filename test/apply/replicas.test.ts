import { viewOfObjects } from "../../src/apply/plan/cluster-view.js";
import { leaveAutoscaledReplicas } from "../../src/apply/plan/preserve-live-fields.js";

const workload = (replicas, manager) => ({
  apiVersion: "apps/v1",
  kind: "Deployment",
  metadata: { name: "a", managedFields: manager && [{ manager, fieldsV1: { "f:spec": { "f:replicas": {} } } }] },
  spec: { replicas },
});

test.each([
  ["some-dashboard", false, 2],
  ["keda", false, 2],
  ["kube-controller-manager", true, undefined],
  // Left out by its only owner, the field would go back to 1.
  ["provider-operator", true, 5],
  ["kubectl", true, 5],
  // The operator may not list autoscalers.
  ["kube-controller-manager", undefined, undefined],
  ["some-dashboard", undefined, 2],
])("2 are rendered, %s set 5, and autoscaled is %s: %s is sent", (manager, isAutoscaled, sent) => {
  expect(leaveAutoscaledReplicas(workload(2), workload(5, manager), isAutoscaled).spec.replicas).toBe(sent);
});

test.each([
  [{ kind: "Deployment", name: "a" }, true],
  [{ kind: "Deployment", name: "b" }, false],
  [{ kind: "StatefulSet", name: "a" }, false],
])("an autoscaler of %j scales Deployment a: %s", async (scaleTargetRef, isAutoscaled) => {
  const metadata = { name: "a" };
  const autoscaler = {
    apiVersion: "autoscaling/v2",
    kind: "HorizontalPodAutoscaler",
    metadata,
    spec: { scaleTargetRef },
  };
  expect(await viewOfObjects([autoscaler]).isAutoscaled(workload(1))).toBe(isAutoscaled);
});
