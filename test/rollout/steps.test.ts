import { partsOfPlan } from "../../src/apply/rollout/steps.js";
import { objectKey } from "../../src/manifest/object.js";
import { change, crd, object, role, schema, service, webhooks, workload } from "./objects.js";

const reader = workload("reader", "m:1", { volumes: [{ name: "v", configMap: { name: "read" } }] });
const objects = [reader, workload("other", "m:1"), service("reader"), service("other")];
const partsOf = (one, ...others) => partsOfPlan({ objects, changes: [one, ...others] }).get(one);
const data = (values, name) => object("ConfigMap", { data: values }, name);
const port = (name, number) => [{ name, port: number }];

test.each([
  ["a new object", change(undefined, data({})), ["expand"]],
  ["a new key", change(data({ a: "1" }), data({ a: "1", b: "2" })), ["expand"]],
  ["a changed key", change(data({ a: "1" }), data({ a: "2" })), ["switch"]],
  ["what pods read", change(data({ a: "1" }, "read"), data({ a: "2" }, "read")), ["roll"]],
  ["a workload", change(workload("w", "m:1"), workload("w", "m:2")), ["roll"]],
  ["new webhooks", change(undefined, webhooks("reader", "/2")), ["switch"]],
  ["drifted webhooks", change(webhooks("reader", "/1"), webhooks("reader", "/2"), { driftedBy: [] }), ["expand"]],
  ["a role that gains", change(role("a"), role("a", "b")), ["expand"]],
  ["a role that loses", change(role("a", "b"), role("a")), ["switch"]],
  ["a role that does both", change(role("a"), role("b")), ["expand", "switch"]],
  ["a replaced port", change(service("s", port("a", 1)), service("s", port("b", 2))), ["expand", "switch"]],
  ["a tightened schema", change(crd(["v1"], schema("a", "b")), crd(["v1"])), ["switch"]],
  ["a new storage version", change(crd(["v1"]), crd(["v1", "v2"])), ["expand", "switch", "commit"]],
])("the steps of %s", (_, one, steps) => {
  const parts = partsOf(one);
  expect(parts.map(({ step }) => step)).toEqual(steps);
  expect(parts.at(-1).object).toBe(one.object);
});

test("only the commit moves the storage version", () => {
  const stored = ({ object }) => object.spec.versions.find(({ storage }) => storage).name;
  expect(partsOf(change(crd(["v1"]), crd(["v1", "v2"]))).map(stored)).toEqual(["v1", "v1", "v2"]);
});

test("a custom resource waits for the switch while its CRD changes", () => {
  const widget = change(undefined, { ...object("Widget"), apiVersion: "example.com/v2" });
  expect(partsOf(widget)[0].step).toBe("expand");
  expect(partsOf(widget, change(crd(["v1"]), crd(["v1", "v2"])))[0].step).toBe("switch");
});

test("webhooks follow the workload behind their own Service, or all where that is unknown", () => {
  const backendsOf = (name) => partsOf(change(undefined, webhooks(name, "/")))[0].backends;
  expect(backendsOf("reader")).toEqual([objectKey(reader)]);
  expect(backendsOf("elsewhere")).toHaveLength(2);
});
