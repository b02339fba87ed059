import { healthOf } from "../../src/apply/health.js";

const API_VERSIONS = { Job: "batch/v1", Widget: "example.com/v1" };
const live = (kind, spec, status, metadata = {}) => ({
  apiVersion: API_VERSIONS[kind] ?? "apps/v1",
  kind,
  metadata: { name: "a", generation: 2, ...metadata },
  spec,
  status: { observedGeneration: 2, ...status },
});
const conditions = (type, status, more) => ({ conditions: [{ type, status, ...more }] });
const said = (object) => `${healthOf(object).status}: ${healthOf(object).message}`;
const CURRENT = "Current: is current";
const ON_DELETE = { updateStrategy: { type: "OnDelete" } };
const DELETED = { deletionTimestamp: "2026-01-01T00:00:00Z" };

test.each([
  [{}, { replicas: 3, updatedReplicas: 3, readyReplicas: 3 }, CURRENT],
  [{}, { replicas: 3, updatedReplicas: 1, readyReplicas: 3 }, "InProgress: has 1 of 3 pods updated"],
  [{}, { replicas: 3, updatedReplicas: 3, readyReplicas: 2 }, "InProgress: has 2 of 3 pods ready"],
  [{}, { replicas: 4, updatedReplicas: 4, readyReplicas: 4 }, "InProgress: still has pods to remove"],
  [{ updateStrategy: { rollingUpdate: { partition: 2 } } }, { updatedReplicas: 1, readyReplicas: 3 }, CURRENT],
  [ON_DELETE, { replicas: 3, readyReplicas: 3 }, CURRENT],
  [{ replicas: 0 }, {}, CURRENT],
  [
    {},
    { observedGeneration: 1, replicas: 3, updatedReplicas: 3, readyReplicas: 3 },
    "InProgress: is waiting for the StatefulSet controller to observe generation 2",
  ],
])("a StatefulSet of three with %j and status %j", (spec, status, health) => {
  expect(said(live("StatefulSet", { replicas: 3, ...spec }, status))).toBe(health);
});

test.each([
  [{}, { updatedNumberScheduled: 2, numberAvailable: 2 }, CURRENT],
  [{}, { updatedNumberScheduled: 1, numberAvailable: 2 }, "InProgress: has 1 of 2 pods updated"],
  [{}, { updatedNumberScheduled: 2 }, "InProgress: has 0 of 2 pods available"],
  [ON_DELETE, { numberAvailable: 2 }, CURRENT],
  [{}, { desiredNumberScheduled: 0 }, CURRENT],
  [
    {},
    { observedGeneration: undefined, desiredNumberScheduled: 0 },
    "InProgress: is waiting for the DaemonSet controller to observe generation 2",
  ],
])("a DaemonSet on two nodes with %j and status %j", (spec, status, health) => {
  expect(said(live("DaemonSet", spec, { desiredNumberScheduled: 2, ...status }))).toBe(health);
});

test.each([
  [{}, {}, {}, "InProgress: has not started"],
  [{ suspend: true }, {}, {}, CURRENT],
  [{}, { startTime: "2026-01-01T00:00:00Z" }, {}, CURRENT],
  [{}, conditions("Complete", "True"), {}, CURRENT],
  [{}, conditions("Failed", "True", { message: "too many retries" }), {}, "Failed: failed: too many retries"],
  [{ ttlSecondsAfterFinished: 0 }, conditions("Complete", "True"), DELETED, CURRENT],
  [{ ttlSecondsAfterFinished: 0 }, { startTime: "2026-01-01T00:00:00Z" }, DELETED, "InProgress: is being deleted"],
  [{}, conditions("Complete", "True"), DELETED, "InProgress: is being deleted"],
])("a Job with %j, status %j and metadata %j", (spec, status, metadata, health) => {
  expect(said(live("Job", spec, status, metadata))).toBe(health);
});

test.each([
  [{}, CURRENT],
  [conditions("Ready", "True"), CURRENT],
  [conditions("Ready", "False", { message: "no issuer" }), "InProgress: is not ready: no issuer"],
  [conditions("Ready", "Unknown", { reason: "Pending" }), "InProgress: is not ready: Pending"],
  [conditions("Stalled", "True", { message: "bad spec" }), "Failed: is stalled: bad spec"],
  [conditions("Reconciling", "True", { message: "busy" }), "InProgress: is reconciling: busy"],
  [
    { observedGeneration: 1, ...conditions("Ready", "True") },
    "InProgress: is waiting for the Widget controller to observe generation 2",
  ],
])("a custom resource with status %j", (status, health) => {
  expect(said(live("Widget", {}, status))).toBe(health);
});
