import { widenSchema, withAdditionsOnly } from "../../src/apply/rollout/additions.js";
import { crd, object, role, schema, service } from "./objects.js";

const binding = (...names) => object("RoleBinding", { subjects: names.map((name) => ({ kind: "User", name })) });
const [a, b] = [
  { name: "a", port: 1 },
  { name: "b", port: 2 },
];

test.each([
  ["a role keeps its old rules", role("old"), role("new"), role("old", "new")],
  ["a role that only loses a rule waits", role("old", "new"), role("new"), undefined],
  ["a binding keeps its old subjects", binding("old"), binding("new"), binding("old", "new")],
  ["a Service keeps its ports and selector", service("s", [a]), service("s", [b], { x: "y" }), service("s", [a, b])],
  ["ports whose names clash wait", service("s", [a]), service("s", [{ ...b, name: "a" }]), undefined],
  ["a port without a name waits", service("s", [{ port: 1 }]), service("s", [b]), undefined],
  ["a CRD that only loses a field waits", crd(["v1"], schema("a", "b")), crd(["v1"]), undefined],
  ["a CRD that only loses a version waits", crd(["v1", "v2"]), crd(["v2"]), undefined],
])("%s", (_, live, desired, expected) => expect(withAdditionsOnly(desired, live)).toEqual(expected));

test("a CRD gains a version and fields, and keeps its storage version and contract label", () => {
  const { metadata, spec } = withAdditionsOnly(crd(["v1", "v2"], schema("b")), crd(["v1"]));
  expect(metadata.labels).toEqual({ "cluster.x-k8s.io/v1beta1": "v1" });
  expect(spec.versions).toEqual([
    { name: "v1", served: true, storage: true, schema: { openAPIV3Schema: schema("a", "b") } },
    { name: "v2", served: true, storage: false, schema: { openAPIV3Schema: schema("b") } },
  ]);
});

test("a CRD keeps the old pods' conversion webhook, and leaves its certificate to the injector", () => {
  const conversion = (clientConfig) => ({ strategy: "Webhook", webhook: { clientConfig } });
  const live = crd(["v1"]);
  live.spec.conversion = conversion({ url: "https://old.example", caBundle: "injected" });
  live.metadata.annotations = { "cert-manager.io/inject-ca-from": "space/old" };
  const { metadata, spec } = withAdditionsOnly(crd(["v1", "v2"]), live);
  expect(spec.conversion).toEqual(conversion({ url: "https://old.example" }));
  expect(metadata.annotations).toEqual(live.metadata.annotations);
});

const text = (rest) => ({ type: "string", ...rest });
const list = (items) => ({ type: "array", items });
const open = { type: "object", "x-kubernetes-preserve-unknown-fields": true };

test.each([
  ["enum values are joined", text({ enum: ["a"] }), text({ enum: ["b"] }), text({ enum: ["a", "b"] })],
  ["a new enum waits", text(), text({ enum: ["b"] }), text()],
  ["a new limit waits", text(), text({ maxLength: 3 }), text()],
  ["a new requirement waits", schema("a"), { ...schema("a", "b"), required: ["b"] }, schema("a", "b")],
  ["a new type waits", text(), { type: "integer" }, text()],
  ["list items are widened", list(schema("a")), list(schema("b")), list(schema("a", "b"))],
  ["an open object stays open", open, schema("a"), open],
])("in a schema, %s", (_, old, next, expected) => expect(widenSchema(old, next)).toEqual(expected));
