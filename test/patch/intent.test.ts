import { deployment } from "../../scripts/testbed/sample.js";
import { compareIndexUses, indexUses } from "../../src/engine/status/index-uses.js";
import { formatDiagnostic } from "../../src/patch/diagnostic.js";
import { checked } from "../support/checks.js";

const NAMESPACE = { name: "NS", valueFrom: { fieldRef: { fieldPath: "metadata.namespace" } } };
const FLAGS = ["--v=2", "--lock=$(NS)", "--feature-gates=Topology=false,Pool=true"];
const manager = (fields) =>
  deployment("capx-controller-manager", {
    args: FLAGS,
    env: [NAMESPACE, { name: "TAG", value: "in-$(NS)" }],
    resources: { requests: { cpu: "1" } },
    ...fields,
  });
const C = "/spec/template/spec/containers/0";
const entry = (patch, more = "") => `{target: {kind: Deployment}, ${more}patch: ${patch}}`;
const patches = (...entries) => `patches: [${entries.join(", ")}]`;
const operation = (op, path, value) => entry(`[{op: ${op}, path: ${C}${path}, value: ${value}}]`);
const container = (fields, more = "") =>
  entry(`{spec: {template: {spec: {containers: [{name: manager, ${fields}}]}}}}`, `type: strategic, ${more}`);
const setting = (fields) => `deployment: {containers: [{name: manager, ${fields}}]}`;

describe("a result that is valid, but likely not meant", () => {
  test.each([
    [patches(container("env: [{name: A, value: $(NS)}]")), /^env-order: patches\[0]: puts A before NS, /],
    [setting("env: [{name: NS, value: x}]"), /^env-order: spec.deployment puts TAG before NS, /],
    [patches(operation("add", "/env/-", "{name: TAG, value: $(TAG)-2}")), /^env-order: .*TAG refer to itself/],
    [
      patches(container("env: [{name: NS, $patch: delete}, {name: TAG, value: x}]")),
      /^env-order: .*removes NS, which an argument refers to/,
    ],
    [patches(operation("add", "/env/0", "{name: TAG, value: x}")), /^hidden-by-duplicate: .*TAG from the release wins/],
    [patches(operation("add", "/args/0", "--v=4")), /^hidden-by-duplicate: .*later --v from the release wins/],
    [
      patches(operation("add", "/args/-", "--v=4"), operation("add", "/args/-", "--v=5")),
      /^hidden-by-duplicate: patches\[0].*from patches\[1] wins/,
    ],
    [patches(operation("add", "/args/0", "--feature-gates=Pool=false")), /^hidden-by-duplicate: .*--feature-gates/],
    [patches(operation("add", "/resources", "{limits: {cpu: 2}}")), /^map-replaced: .*resources .* drops requests;/],
    [patches(operation("add", "/resources", "{requests: {memory: 1}}")), /^map-replaced: .* drops requests.cpu;/],
    [patches(operation("add", "/args", "[--v=3, --lock=x]")), /^list-replaced: .* drops --feature-gates$/],
    [
      "patches: [{target: {}, paths: [{operation: add, path: metadata.labels, type: keypair, value: 'a:b'}]}]",
      /^map-replaced: .*metadata.labels .*cluster.x-k8s.io\/provider/,
    ],
    ["manager: {featureGates: {Topolgy: true}}", /^unknown-gate: spec.manager .*did you mean "Topology"\?$/],
    [setting("args: {--feature-gates: Other=true}"), /^unknown-gate: .*"Other".*it has Topology, Pool$/],
    [patches(operation("add", "/args/-", "--feature-gates=Poool=true")), /^unknown-gate: patches\[0].*"Pool"\?$/],
  ])("%s warns", (spec, warning) => {
    expect(checked([manager()], spec).warnings).toEqual([expect.stringMatching(warning)]);
  });

  test.each([
    patches(container("env: [{name: NS}, {name: A, value: $(NS)}]")),
    patches(container("env: [{name: A, value: $$(NS) $(date)}]")),
    setting("env: [{name: NS, value: x}, {name: TAG, value: $(NS)}]"),
    patches(operation("add", "/env/-", "{name: TAG, value: mine}")),
    patches(operation("add", "/args/-", "--v=4")),
    patches(entry(`[{op: add, path: ${C}/args/-, value: --l=a}, {op: add, path: ${C}/args/-, value: --l=b}]`)),
    patches(operation("replace", "/resources", "{limits: {cpu: 2}}")),
    patches(operation("add", "/resources", "{requests: {cpu: 2}}")),
    "manager: {featureGates: {Topology: true, ContextualLogging: true}}",
  ])("%s does not", (spec) => expect(checked([manager()], spec).warnings).toEqual([]));

  test("a flag that is set where the release repeats it is hidden by the repeat", () => {
    expect(checked([manager({ args: ["--v=1", "--v=2"] })], "manager: {verbosity: 5}").warnings).toEqual([
      expect.stringMatching(/^hidden-by-duplicate: spec.manager sets --v /),
    ]);
  });

  test("one image for two Deployments warns only if they ran different programs", () => {
    const warnings = (image, spec) =>
      checked([manager(), deployment("capx-ipam-controller-manager", { image })], spec).warnings;
    const named = [expect.stringMatching(/^shared-image: .*capx-ipam-controller-manager/)];
    expect(warnings("example.com/ipam:v1", setting("imageUrl: m.example/manager"))).toEqual(named);
    expect(warnings("example.com/ipam:v1", patches(container("image: m.example/manager")))).toEqual(named);
    expect(warnings("example.com/manager:v1", setting("imageUrl: m.example/manager"))).toEqual([]);
  });

  test.each([
    ["EKZ", 'did you mean "EKS"?'],
    ["ESK", 'did you mean "EKS"?'],
    ["GKE", "it has EKS, ROSA"],
  ])("a gate of three letters, %s, gets a suggestion only if it is a likely slip", (gate, hint) => {
    const release = manager({ args: ["--feature-gates=EKS=true,ROSA=false"] });
    const { warnings } = checked([release], `manager: {featureGates: {${gate}: true}}`);
    expect(warnings).toEqual([expect.stringContaining(hint)]);
  });

  test("a gate is only noted when the release lists none, and warns at the version that drops it", () => {
    const spec = "manager: {featureGates: {Pool: true}}";
    const unlisted = checked([manager({ args: [] })], spec);
    expect([unlisted.warnings, unlisted.notes]).toEqual([[], [expect.stringContaining("cannot be checked")]]);
    const previous = checked([manager()], spec);
    const next = checked([manager({ args: ["--feature-gates=Topology=true"] })], spec, { previous });
    expect([previous.warnings, next.warnings]).toEqual([[], [expect.stringMatching(/^unknown-gate: .*"Pool"/)]]);
  });
});

describe("optional and allow", () => {
  const replicas = (amount, more) => entry(`{spec: {replicas: ${amount}}}`, more);
  const codes = (...entries) => checked([manager()], patches(...entries)).diagnostics.map(({ code }) => code);

  test("optional silences matching nothing and changing nothing", () => {
    const entries = (more) => [`{target: {kind: Job}, ${more}patch: {a: b}}`, replicas(1, more)];
    expect([codes(...entries("")), codes(...entries("optional: true, "))]).toEqual([["no-match", "no-change"], []]);
  });

  test("either of two entries may allow that one overrides the other, but no third", () => {
    const allow = "allow: [overridden], ";
    expect(codes(replicas(2, allow), replicas(3))).toEqual([]);
    expect(codes(replicas(2), replicas(3, allow))).toEqual([]);
    expect(codes(replicas(2), replicas(3), entry("{spec: {paused: true}}", allow))).toEqual(["overridden"]);
  });

  test("a bare object takes them too, and they do not reach the object", () => {
    const { objects, diagnostics } = checked([manager()], patches("{kind: Deployment, optional: true, allow: []}"));
    expect([Object.keys(objects[0]), diagnostics]).toEqual([["apiVersion", "kind", "metadata", "spec"], []]);
  });

  test("an unknown code warns, and an error cannot be allowed", () => {
    expect(checked([manager()], patches(replicas(2, "allow: [overriden], "))).warnings).toEqual([
      expect.stringMatching(/^unknown-code: .*did you mean "overridden"/),
    ]);
    expect(codes(entry("{spec: {replica: 2}}", "allow: [invalid-field], "))).toContain("invalid-field");
  });

  test.each([
    ["optional: true, required: true, ", "both required and optional"],
    ["optional: maybe, ", "optional must be true or false"],
    ["allow: overridden, ", "allow must be a list"],
  ])("%s is an error", (more, message) => expect(() => codes(replicas(2, more))).toThrow(message));
});

describe("the record of index uses", () => {
  const record = (args, spec, redact) => indexUses(checked([manager({ args })], spec).applications, redact);
  const moves = (spec, before, after) =>
    compareIndexUses(record(before, spec), record(after, spec), "v2.0.0").map(formatDiagnostic);

  test.each([
    ["1", ["--a", "--b=1"], ["--a", "--b=2"], undefined],
    ["1", ["--a", "--b"], ["--new", "--a", "--b"], "args[1] was --b, but is --a at v2.0.0; --b has moved to index 2"],
    ["1", ["--a", "--b"], ["--a", "--c"], "--b is gone"],
    ["-1", ["--a", "--b"], ["--new", "--a", "--b"], undefined],
    ["-1", ["--a", "--b"], ["--a", "--b", "--new"], "was --b, but is --new"],
  ])("removing index %s of %j, and then of %j", (index, before, after, said) => {
    const spec = patches(entry(`[{op: remove, path: ${C}/args/${index}}]`));
    expect(moves(spec, before, after)).toEqual(said ? [expect.stringContaining(said)] : []);
  });

  test("knows an entry again whatever the order of its keys", () => {
    const before = record(["--a"], patches(entry(`[{op: remove, path: ${C}/args/0}]`)));
    const sorted = patches(`{patch: [{path: ${C}/args/0, op: remove}], target: {kind: Deployment}}`);
    expect(compareIndexUses(before, record(["--new", "--a"], sorted), "v2.0.0")).toHaveLength(1);
  });

  test("leaves out an entry that allows the move, and holds no secret value", () => {
    const removal = (more) => patches(entry(`[{op: remove, path: ${C}/args/0}]`, more));
    expect(record(["--a"], removal("allow: [index-moved], "))).toEqual([]);
    const uses = record(["hunter2"], removal(), (text) => text.replace("hunter2", "***"));
    expect(uses.map(({ element }) => element)).toEqual(["name=manager", "***"]);
  });
});
