import { deployment } from "../../scripts/testbed/sample.js";
import { applyPatches, PatchError } from "../../src/index.js";
import { readDocument } from "../../src/manifest/yaml/read.js";
import { warningLines } from "../../src/patch/report.js";

const OBJECTS = [
  deployment("capi", { image: "example.com/manager:v1.2.0", args: ["--a=1", "--b=2"], livenessProbe: {} }),
  { apiVersion: "v1", kind: "Service", metadata: { name: "hook" } },
];
const run = (...entries) =>
  applyPatches(OBJECTS, { patches: entries.map((entry) => readDocument(`{${entry}}`)) }, { version: "v1.2.0" });
const containers = (text, more = "") =>
  `target: {kind: Deployment}, ${more}patch: {spec: {template: {spec: {containers: [{${text}}]}}}}`;
const operation = (text) => `target: {kind: Deployment}, patch: [{${text}}]`;

test.each([
  "taget: {kind: Service}, patch: {a: b}",
  "target: {knid: Service}, patch: {a: b}",
  "target: {name: '*'}, patch: {a: b}",
  "target: {labelSelector: 'a in b'}, patch: {a: b}",
  "target: {kind: Service}",
  "patch: {op: add, path: /a, value: 1}",
  "patch: 'a: ['",
  "patch: {$patch: delete}",
  "name: mine, required: true, target: {kind: Servic}, patch: {a: b}",
  "versions: newest, patch: {a: b}",
  operation("op: replace, path: /spec/replica, value: 2"),
  operation("op: add, path: /spec/template/spec/containers/1/args/-, value: x"),
  operation("op: add, path: /metadata/annotations/a, value: x"),
  operation("op: add, path: spec.replicas, value: 2"),
  operation("op: test, path: /spec/replicas, value: 2"),
  containers("image: x"),
  "resource: apps/v1/Deployment, paths: [{operation: modify, path: 'spec.template.spec.containers[name=manger].image', value: x}]",
  "resource: apps/v1/Deployment, paths: [{operation: add, path: spec.replicas, type: int, value: two}]",
])("the error for %s", (entry) => {
  expect.assertions(2);
  try {
    run(entry);
  } catch (error) {
    expect(error).toBeInstanceOf(PatchError);
    expect(error.message).toMatchSnapshot();
  }
});

test.each([
  [["target: {kind: Deployment, name: cap}, patch: {a: b}"]],
  [["target: {kind: Deployment}, patch: {spec: {replicas: 1}}"]],
  [
    [
      "target: {kind: Deployment}, patch: {spec: {replicas: 2}}",
      "name: later, target: {kind: Deployment}, patch: {spec: {replicas: 3}}",
    ],
  ],
  [[containers("name: manager, args: [--a=2]")]],
  [[containers("name: manager, image: 'example.com/manager:v1.2.0', args: [--a=1, --b=2]", "type: merge, ")]],
  [[containers("name: manger, workingDir: /")]],
  [[containers("name: manager, image: 'mirror.example/manager:v1.1.0'")]],
])("the warning for %j", (entries) => {
  const warnings = warningLines(run(...entries).report);
  expect(warnings).toHaveLength(1);
  expect(warnings[0]).toMatchSnapshot();
});

describe("a removal that finds nothing", () => {
  const CONTAINERS = "spec.template.spec.containers";
  const deletion = (path, more = "") => `target: {}, paths: [{operation: delete, path: '${path}'}${more}]`;
  const warningsOf = (entry) => run(entry).report[0].warnings.map(({ code, message }) => `${code}: ${message}`);

  test.each([
    [deletion(`${CONTAINERS}[name=manger].livenessProbe`), `${CONTAINERS}[name=manger].livenessProbe`, "manager"],
    [deletion(`${CONTAINERS}[0].livenesProbe`), `${CONTAINERS}[0].livenesProbe`, "livenessProbe"],
    [containers("name: manger, $patch: delete"), `${CONTAINERS}[name=manger]`, "manager"],
    [containers("name: manager, livenesProbe: null"), `${CONTAINERS}[name=manager].livenesProbe`, "livenessProbe"],
    ["target: {kind: Deployment}, type: merge, patch: {spec: {replica: null}}", "spec.replica", "replicas"],
  ])("names the misspelling in %s", (entry, path, meant) => {
    expect(warningsOf(entry).map((text) => text.replace(/ in .*?: /, ": "))).toEqual([
      `no-change: changes nothing: it finds no ${path} to remove; did you mean "${meant}"?`,
    ]);
  });

  test("is named even when the rest of the entry works", () => {
    expect(warningsOf("target: {kind: Deployment}, patch: {spec: {paused: true, replica: null}}")).toEqual([
      'similar-name: finds no spec.replica to remove; did you mean "replicas"?',
    ]);
  });

  test("of a flag without its value says so, and keeps the value out", () => {
    expect(warningsOf(containers("name: manager, $deleteFromPrimitiveList/args: [--a, --b=2, --c]"))).toEqual([
      `similar-name: finds --a in ${CONTAINERS}[name=manager].args, but not as written; give the whole element, with its value`,
    ]);
  });

  test.each([
    deletion("spec.replicas"),
    deletion(`${CONTAINERS}[name=manager].readinessProbe`, ", {operation: add, path: metadata.labels.a, value: b}"),
    containers("name: manager, livenessProbe: null, startupProbe: null"),
  ])("is no warning where nothing like it is there, or another object has it: %s", (entry) => {
    expect(warningsOf(entry)).toEqual([]);
  });
});

test("sound patches get no warning", () => {
  const flag = (value) => operation(`op: add, path: /spec/template/spec/containers/0/args/-, value: ${value}`);
  expect(
    warningLines(run(flag("--c"), flag("--d"), containers("name: sidecar, image: 'example.com/proxy:v9.0.0'")).report),
  ).toEqual([]);
});
