import { backendsOf } from "../../src/apply/rollout/pods.js";
import { scheduleWrites, stepsOf } from "../../src/apply/rollout/steps.js";
import { objectKey } from "../../src/manifest/object.js";
import { change, crd, object, role, schema, service, webhooks, workload } from "./objects.js";

const reader = workload("reader", "m:1", { volumes: [{ name: "v", configMap: { name: "read" } }] });
const objects = [reader, workload("other", "m:1"), service("reader"), service("other")];
const stepsIn = (one, ...others) => stepsOf({ objects, changes: [one, ...others] }).get(objectKey(one.object));
const data = (values, name) => object("ConfigMap", { data: values }, name);
const port = (name, number) => [{ name, port: number }];

test.each([
  ["a new object", change(undefined, data({})), ["expand"]],
  ["a new key", change(data({ a: "1" }), data({ a: "1", b: "2" })), ["expand"]],
  ["a changed key", change(data({ a: "1" }), data({ a: "2" })), ["switch"]],
  ["what pods read", change(data({ a: "1" }, "read"), data({ a: "2" }, "read")), ["roll"]],
  ["a key that pods read no more", change(data({ a: "1" }, "read"), data({ b: "1" }, "read")), ["roll", "switch"]],
  ["a workload", change(workload("w", "m:1"), workload("w", "m:2")), ["roll"]],
  ["new webhooks", change(undefined, webhooks("reader", "/2")), ["switch"]],
  ["drifted webhooks", change(webhooks("reader", "/1"), webhooks("reader", "/2"), { driftedBy: [] }), ["expand"]],
  ["a role that gains", change(role("a"), role("a", "b")), ["expand"]],
  ["a role that loses", change(role("a", "b"), role("a")), ["switch"]],
  ["a role that does both", change(role("a"), role("b")), ["expand", "switch"]],
  ["a replaced port", change(service("s", port("a", 1)), service("s", port("b", 2))), ["expand", "switch"]],
  ["a tightened schema", change(crd(["v1"]), crd(["v1"], { ...schema("a"), required: ["a"] })), ["switch"]],
  ["a dropped field", change(crd(["v1"], schema("a", "b")), crd(["v1"])), ["commit"]],
  ["a new storage version", change(crd(["v1"]), crd(["v1", "v2"])), ["expand", "switch", "commit"]],
])("the steps of %s", (_, one, steps) => expect(stepsIn(one)).toEqual(steps));

test("a custom resource waits for the switch while its CRD changes", () => {
  const widget = change(undefined, { ...object("Widget"), apiVersion: "example.com/v2" });
  expect(stepsIn(widget)).toEqual(["expand"]);
  expect(stepsIn(widget, change(crd(["v1"]), crd(["v1", "v2"])))).toEqual(["switch"]);
});

test("webhooks follow the workload behind their own Service, or all where that is unknown", () => {
  expect(backendsOf(webhooks("reader", "/"), objects)).toEqual([objectKey(reader)]);
  expect(backendsOf(webhooks("elsewhere", "/"), objects)).toHaveLength(2);
});

const SPEC = { objects, inventory: [], secretFields: new Map(), mark: { label: "" } };
const POLICIES = { driftMode: () => "Repair", ignoredPaths: () => [], mayRecreate: () => false };

/** What may be written, as the name of each webhook configuration and the CRD's storage version and fields. */
function written(gates, old = schema("a", "b")) {
  const hooks = ["reader", "other"].map((name) => change(webhooks(name, "/1"), webhooks(name, "/2")));
  const changes = [change(crd(["v1"], old), crd(["v1", "v2"])), ...hooks];
  const handedOver = new Set(gates.handedOver.map((name) => objectKey(workload(name))));
  const plan = { objects, changes, stale: [], tolerated: [] };
  const { early, late } = scheduleWrites(plan, { ...SPEC, ...POLICIES }, new Map(), { ...gates, handedOver });
  return [...early.flat(), ...late].map((write) => {
    const { metadata, spec } = (write.change ?? write.interim).object;
    if (!spec) return metadata.name;
    const { properties, ...rest } = spec.versions[0].schema.openAPIV3Schema;
    const fields = [...Object.keys(properties), ...(rest["x-kubernetes-preserve-unknown-fields"] ? ["*"] : [])];
    return `${spec.versions.find(({ storage }) => storage).name} ${fields}`;
  });
}

const BOTH = ["reader", "other"];

test.each([
  ["no new pod is ready", { handedOver: [] }, ["v1 a,b"]],
  ["one Service has only new ready pods", { handedOver: ["reader"] }, ["v1 a,b", "reader"]],
  ["an old pod is left", { handedOver: BOTH, mayCommit: true }, ["v1 a,b", ...BOTH]],
  ["no old pod is left", { handedOver: BOTH, isRolledOut: true }, [...BOTH, "v1 a,b"]],
  ["it is committed", { handedOver: BOTH, isRolledOut: true, mayCommit: true }, [...BOTH, "v2 a"]],
])("what is written when %s", (_, gates, expected) => expect(written(gates)).toEqual(expected));

test("a schema that kept unknown fields keeps them until the commit", () => {
  const open = { ...schema("a"), "x-kubernetes-preserve-unknown-fields": true };
  expect(written({ handedOver: BOTH, isRolledOut: true }, open).at(-1)).toBe("v1 a,*");
});

test("old pods overlap with the new until the switch, unless the Deployment says otherwise", () => {
  function minReadySeconds(spec, isRolledOut = false) {
    const next = workload("other", "m:2");
    const changes = [change(workload("other", "m:1"), { ...next, spec: { ...next.spec, ...spec } })];
    const gates = { handedOver: new Set(), overlapping: new Set([objectKey(next)]), isRolledOut };
    const { early, late } = scheduleWrites(
      { objects, changes, stale: [], tolerated: [] },
      { ...SPEC, ...POLICIES },
      new Map(),
      gates,
    );
    return [...early.flat(), ...late].map((write) => (write.change ?? write.interim).object.spec.minReadySeconds);
  }
  expect(minReadySeconds({})).toEqual([2]);
  expect(minReadySeconds({}, true)).toEqual([undefined]);
  expect(minReadySeconds({ minReadySeconds: 30 })).toEqual([30]);
  expect(minReadySeconds({ progressDeadlineSeconds: 2 })).toEqual([undefined]);
});
