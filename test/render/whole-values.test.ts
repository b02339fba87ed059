import fc from "fast-check";
import { sampleProvider } from "../../scripts/testbed/sample.js";
import { formatDiagnostic } from "../../src/patch/diagnostic.js";
import { readComponents } from "../../src/render/components.js";
import { renderComponents } from "../../src/render/render.js";
import { checkVariableValues } from "../../src/review/checks/variable-values.js";
import { finish } from "../../src/util/work.js";
import { SEED } from "../support/arbitraries.js";

const HEADS = {
  Secret: "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\n",
  Pod: "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\n",
  Widget: "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: a}\n",
};
const referencesWith = (value) => ({ variables: new Map([["V", value]]), additionalManifests: "", patchesFrom: [] });
const components = (kind, body, value) => finish(readComponents(`${HEADS[kind]}${body}\n`, referencesWith(value)));
const read = (...args) => components(...args).items[0].object;

const SLOTS = [
  ["stringData:\n  p: ${V}\n  q: x", (value) => value],
  ["stringData:\n  p: --password=${V} # note\n  q: x", (value) => `--password=${value}`],
  ["stringData: {p: ${V}, q: x}", (value) => value],
  ["stringData:\n  p: '${V}'\n  q: x", (value) => value],
  ['stringData:\n  p: "<${V:=none}>"\n  q: x', (value) => `<${value}>`],
  ["stringData:\n  p: |-\n    user: a\n    password: ${V}\n  q: x", (value) => `user: a\npassword: ${value}`],
];
const PASSWORDS = [
  ...["made-up #2", "#made-up", "!made-up", "made: up", "made-up:", "&made up", "*made-up", "@made", "`made", "%made"],
  ...[
    "- made",
    "? made",
    "| made",
    "{made}",
    "[made, up]",
    "made,up}",
    "'made",
    '"made',
    "it's",
    'say "a" \\q',
    "a\u0007b",
  ],
  ...["012345", "1e3", "yes", "null", "one\ntwo", "one\r\ntwo", "one\n  q: two", "one\n---\nkind: Two", "${V} $& $1"],
];

describe.each(SLOTS)("in %j", (body, expected) => {
  test("a password arrives whole", () => {
    const arrived = PASSWORDS.map((password) => read("Secret", body, password).stringData);
    expect(arrived).toEqual(PASSWORDS.map((password) => ({ p: expected(password), q: "x" })));
  });

  test("so does any text that is not written as YAML", () => {
    const text = fc.string({ unit: fc.constantFrom(..."a1 #!:&*,[]{}|>%@-?\n\t"), maxLength: 8 });
    const passwords = text
      .map((middle) => middle.trim())
      .filter((one) => one && !/\n {4}|^[|>].*\n |^!!\w+ /.test(one));
    const arrives = (password) =>
      expect(read("Secret", body, password).stringData).toEqual({ p: expected(password), q: "x" });
    fc.assert(fc.property(passwords, arrives), { seed: SEED, numRuns: 150 });
  });
});

test.each([
  ["Secret", "stringData:\n  p: ${V}", '"made-up #2"', { p: "made-up #2" }],
  ["Secret", "stringData:\n  p: ${V}", "'it''s'\n", { p: "it's" }],
  ["Secret", "stringData:\n  p: ${V}", "!!str 123", { p: "123" }],
  ["Secret", "stringData:\n  p: ${V}", "|\n    one\n    two", { p: "one\ntwo\n" }],
  ["Secret", "stringData:\n  p: ${V}", "made-up\n", { p: "made-up" }],
  ["Secret", "stringData:\n  p: '${V}'", "it''s", { p: "it's" }],
  ["Secret", 'stringData:\n  p: "${V}"', 'a\\"b\\\\', { p: 'a"b\\' }],
  ["Secret", 'stringData:\n  p: "${V:=x}"', "abc\n", { p: "abc " }],
  ["Secret", "stringData:\n  p: |\n    ${V}", "one\n    two", { p: "one\ntwo\n" }],
  ["Secret", "stringData: ${V}", "{a: b}", { a: "b" }],
  ["Secret", "stringData:\n  a: b\n  ${V}\n  e: x ${V}", "c: d", { a: "b", c: "d", e: "x c: d" }],
  ["Secret", "stringData:\n  ${V/#arn/role: arn}", "arn:aws:iam::1", { role: "arn:aws:iam::1" }],
  ["Pod", "spec:\n  priority: ${V}", "3 # high", { priority: 3 }],
  ["Pod", "spec:\n  hostname: ${V}", "null", { hostname: null }],
  ["Pod", "spec:\n  imagePullSecrets: ${V}", "[{name: a}]", { imagePullSecrets: [{ name: "a" }] }],
  ["Pod", "spec:\n  containers:\n  - args: [${V}]", "a, b", { containers: [{ args: ["a", "b"] }] }],
  [
    "Pod",
    "spec:\n  containers:\n  - args:\n    - --v=${V}",
    "1\n    - --b",
    { containers: [{ args: ["--v=1", "--b"] }] },
  ],
  ["Widget", "spec:\n  a: ${V}", "3", { a: 3 }],
  ["Widget", "spec:\n  a: ${V}", "[1, b]", { a: [1, "b"] }],
  ["Widget", "spec:\n  a: ${V}", "\n  - b", { a: ["b"] }],
  ["Widget", "spec:\n  - ${V}", "a: b", [{ a: "b" }]],
  ["Widget", "spec:\n  a: ${V}", "made-up #2", { a: "made-up #2" }],
  ["Widget", "spec:\n  a: ${X:=${V}}", "!made-up", { a: "!made-up" }],
])("in a %s, %j with %j keeps its meaning", (kind, body, value, expected) => {
  const { stringData, spec } = read(kind, body, value);
  expect(stringData ?? spec).toEqual(expected);
});

test("an item of a List gets its value whole, and its field is recorded", () => {
  const text = "kind: List\nitems:\n- {apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {p: ${V}}}\n";
  const [{ object, variables }] = finish(readComponents(text, referencesWith("0123"))).items;
  expect(object.stringData.p).toBe("0123");
  expect(variables).toMatchObject([{ name: "V", isSecret: true, path: ["stringData", "p"] }]);
});

test("a value that breaks the file is named and not shown, with the line that the file has", () => {
  const failing = () => read("Pod", "spec:\n  nodeSelector: ${V}", "{\nhunter2: [\n\n}");
  expect(failing).toThrow(/^the release: line 5: invalid YAML: .*variable V,/);
  expect(failing).not.toThrow("hunter2");
  expect(() => read("Pod", "spec:\n  nodeSelector: ${V}\n  a: b\n  c: d: e", "{\n\n}")).toThrow(/line 7: [^;]*$/);
});

test.each([
  ["p: ${V}", "made-up ", "starts or ends with a space"],
  ["p: '${V}'", "made-up\n", "ends with a line break"],
  ['p: "${V}"', "DOMAIN\\tom", "holds a backslash"],
  ["p: ${V}", "made-up\n", undefined],
])("lint on %j with %j says that it %s", (line, value, said) => {
  const context = { version: "v1.0.0", references: referencesWith(value) };
  const parsed = components("Secret", `stringData:\n  ${line}`, value);
  const rendered = finish(renderComponents(parsed, sampleProvider("a"), context));
  const warnings = said
    ? [expect.stringContaining(`spec.configSecret: Secret/a: stringData.p: variable V ${said}`)]
    : [];
  expect(checkVariableValues({ rendered }).map(formatDiagnostic)).toEqual(warnings);
});

test("lines count from the start of the file, and a default may hold whole documents", () => {
  const text = `${HEADS.Pod}\${X:=---\n${HEADS.Pod.replace("{name: a}", "\n  name: b")}---\n}${HEADS.Pod}---\n${HEADS.Pod}`;
  const parse = (more) => finish(readComponents(text + more, referencesWith("a")));
  expect(parse("").items.map(({ object }) => object.metadata.name)).toEqual(["a", "b", "a", "a"]);
  expect(() => parse("spec: a: b\n")).toThrow("the release: line 17: invalid YAML");
});
