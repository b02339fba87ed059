import { deployment } from "../../scripts/testbed/sample.js";
import { parsePolicies } from "../../src/api/policies.js";
import { applyPatches } from "../../src/index.js";
import { formatPath } from "../../src/manifest/path.js";
import { readDocument } from "../../src/manifest/yaml/read.js";

const run = (spec, entry) =>
  applyPatches([{ kind: "A", spec: readDocument(spec) }], { patches: [readDocument(`{target: {}, ${entry}}`)] });
const result = (spec, entry) => run(spec, entry).objects[0].spec;

describe("RFC 6902, as kubectl extends it", () => {
  test.each([
    ["{op: remove, path: /spec/-1}", "[a, b]"],
    ["{op: replace, path: /spec/-3, value: x}", "[x, b, c]"],
    ["{op: add, path: /spec/-1, value: x}", "[a, b, c, x]"],
    ["{op: add, path: /spec/-2, value: x}", "[a, b, x, c]"],
    ["{op: add, path: /spec/-4, value: x}", "[x, a, b, c]"],
    ["{op: move, from: /spec/-1, path: /spec/0}", "[c, a, b]"],
    ["{op: test, path: /spec/-1, value: c}", "[a, b, c]"],
  ])("%s on [a, b, c] gives %s", (operation, expected) => {
    expect(result("[a, b, c]", `patch: [${operation}]`)).toEqual(readDocument(expected));
  });

  test("a negative index works in the middle of a pointer, and is a plain key in a map", () => {
    const add = "patch: [{op: add, path: /spec/-1/-1, value: x}]";
    expect(result("[{}, {}]", add)).toEqual([{}, { "-1": "x" }]);
  });

  test.each([
    ["[a]", "{op: remove, path: /spec/-2}", "/spec/-2 does not exist"],
    ["[a]", "{op: remove, path: /spec/-0}", "/spec/-0 does not exist"],
    ["[a]", "{op: add, path: /spec/-3, value: x}", "/spec/-3 does not exist"],
    ["[{}]", "{op: add, path: /spec/*/a, value: x}", "use paths with [*]"],
    ["{a: 1}", "{op: test, path: /spec/a, value: null}", "test failed"],
    ["{}", "{op: test, path: /spec/a/b, value: null}", "/spec/a does not exist"],
    ["[]", "{op: test, path: /spec/0, value: null}", "/spec/0 does not exist"],
    ["{a: {hasOwnProperty: 1}}", "{op: test, path: /spec/a, value: {hasOwnProperty: 2}}", "test failed"],
    [
      "{}",
      "{op: add, path: /spec/list/-, value: x}",
      "{operation: modify, type: slice, path: 'spec.list', value: [...]}",
    ],
  ])("on %s, %s fails", (spec, operation, message) => {
    expect(() => run(spec, `patch: [${operation}]`)).toThrow(message);
  });

  test("a test for null passes on an absent field", () => {
    const guarded = "patch: [{op: test, path: /spec/a, value: null}, {op: add, path: /spec/a, value: 1}]";
    expect(result("{}", guarded)).toEqual({ a: 1 });
  });

  test("the patch step alone has the empty maps that upstream invents, as a render has", () => {
    const patch = [
      { op: "add", path: "/spec/template/spec/containers/-1/resources/limits", value: { memory: "1Gi" } },
      { op: "test", path: "/spec/strategy", value: {} },
      { op: "remove", path: "/status" },
    ];
    expect(applyPatches([deployment("d")], { patches: [{ patch }] }).objects).toEqual([
      deployment("d", { resources: { limits: { memory: "1Gi" } } }),
    ]);
  });
});

describe("path edits", () => {
  test.each([
    ["[{a: 1}, {}]", "add, path: 'spec[*].a', value: 2", "[{a: 2}, {a: 2}]"],
    ["[{a: 1, b: 1}, {}]", "delete, path: 'spec[*].a'", "[{b: 1}, {}]"],
    ["[a, b, c]", "delete, path: 'spec[*]'", "[]"],
    ["[{name: a}, {name: b}]", "modify, path: 'spec[*].name', value: b", "[{name: b}, {name: b}]"],
    ["[{name: a}, {name: b}]", "modify, path: 'spec[*].name', value: a", "[{name: a}, {name: a}]"],
    ["[{l: [{}, {}]}, {}]", "add, path: 'spec[*].l[*].a', value: 1", "[{l: [{a: 1}, {a: 1}]}, {}]"],
    ["[{l: [{name: a}]}, {}]", "add, path: 'spec[*].l[name=a].v', value: 1", "[{l: [{name: a, v: 1}]}, {}]"],
    ["[{l: [a]}, {}]", "modify, type: slice, path: 'spec[*].l', value: [b]", "[{l: [a, b]}, {l: [b]}]"],
    ["{l: null}", "modify, type: slice, path: spec.l, value: [{key: a}]", "{l: [{key: a}]}"],
    ["{'*': 1}", "add, path: 'spec[\"*\"]', value: 2", "{'*': 2}"],
  ])("on %s, %s gives %s", (spec, edit, expected) => {
    expect(result(spec, `paths: [{operation: ${edit}}]`)).toEqual(readDocument(expected));
  });

  test("[*] warns on an absent list, and fails on a map or when no element has what the path picks", () => {
    const add = (path) => `paths: [{operation: add, path: '${path}', value: 1}]`;
    expect(run("{}", add("spec.l[*].a")).report[0].warnings).toMatchObject([{ code: "no-change" }]);
    expect(() => run("{}", add("spec[*].a"))).toThrow("spec is not a list");
    expect(() => run("[{l: []}]", add("spec[*].l[name=a].v"))).toThrow("there is no element [name=a]");
  });

  test("[*] in drift.ignore stands for each element, by name", () => {
    const object = deployment("d", {}, { containers: [{ name: "a" }, { name: "b" }] });
    const { ignoredPaths } = parsePolicies({
      drift: { ignore: [{ paths: ["spec.template.spec.containers[*].image"] }] },
    });
    expect(ignoredPaths(object).map(formatPath)).toEqual(
      ["a", "b"].map((name) => `spec.template.spec.containers[name=${name}].image`),
    );
  });
});
