import { deployment } from "../../scripts/testbed/sample.js";
import { keepEquivalentPodTemplate } from "../../src/apply/plan/equivalent-pods.js";

const podOf = (object) => object.spec.template.spec;
const ours = (object) => ({
  ...object,
  metadata: { ...object.metadata, managedFields: [{ manager: "provider-operator", operation: "Apply" }] },
});
const withArgs = (text) => deployment("d", { args: text.split(" ") });
const argsOf = (object) => podOf(object).containers[0].args.join(" ");

test.each([
  ["--a=1 --b=2", "--b=2 --a=1", true],
  ["--elect --elect=true --a=1 --b=2", "--elect --elect=true --b=2 --a=1", true],
  ["run --v 2 --a=1 --b=2", "run --v 2 --b=2 --a=1", true],
  ["--feature-gates=B=False,A=1", "--feature-gates=A=true,B=false", true],
  ["--v=1 --v=2", "--v=2 --v=1", false],
  ["--a x --b y", "--b x --a y", false],
  ["--a --b x", "--b --a x", false],
  ["--a=1 -- --b=2", "--b=2 -- --a=1", false],
  ["--a=1 --b=2", "--b=3 --a=1", false],
  ["--feature-gates=A=true", "--feature-gates=A=false", false],
  ["--feature-gates=A=false", "--feature-gates=A=false,B=false", false],
])("the render has %s and the cluster %s: the cluster's stay: %s", (wanted, live, stays) => {
  expect(argsOf(keepEquivalentPodTemplate(withArgs(wanted), withArgs(live)))).toBe(stays ? live : wanted);
});

test("a gate that upstream misread stays off from the adoption until the render changes", () => {
  const [wanted, live] = ["--feature-gates=Zed=True", "--feature-gates=Zed=false"];
  const kept = (object, isSameRender) => argsOf(keepEquivalentPodTemplate(withArgs(wanted), object, isSameRender));
  expect([kept(withArgs(live), false), kept(ours(withArgs(live)), true), kept(ours(withArgs(live)), false)]).toEqual([
    live,
    live,
    wanted,
  ]);
});

test.each([
  ["B2 A9", "A1 B2 A9", "B2"],
  ["A9", "A1 A9", undefined],
  ["B2 A8", "A1 B2 A9", "B2 A8"],
  ["B3 A9", "A1 B2 A9", "B3 A9"],
  ["A9 B2", "A1 B2 A9", "A9 B2"],
  ["A1 B2", "A1 B2", "A1 B2"],
])("the render has the variables %s and the cluster %s: the apply sends %s", (wanted, live, sent) => {
  const env = (text) => text?.split(" ").map(([name, value]) => ({ name, value }));
  const result = keepEquivalentPodTemplate(deployment("d", { env: env(wanted) }), deployment("d", { env: env(live) }));
  expect(podOf(result).containers[0].env).toEqual(env(sent));
});

const REQUIRED = { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [] } };

test.each([
  [undefined, {}, {}],
  [{}, undefined, undefined],
  [{ podAffinity: {} }, { nodeAffinity: {} }, { nodeAffinity: {} }],
  [{ nodeAffinity: REQUIRED }, { podAffinity: {} }, { nodeAffinity: REQUIRED, podAffinity: {} }],
  [undefined, { nodeAffinity: REQUIRED }, undefined],
])("the render has the affinity %j and the cluster %j: the apply sends %j", (wanted, live, sent) => {
  const withAffinity = (affinity) => deployment("d", {}, affinity && { affinity });
  expect(podOf(keepEquivalentPodTemplate(withAffinity(wanted), withAffinity(live))).affinity).toEqual(sent);
});

test("an object without pods is left as it is", () => {
  const service = { apiVersion: "v1", kind: "Service", spec: { ports: [] } };
  expect(keepEquivalentPodTemplate(service, { ...service, spec: {} })).toBe(service);
});
