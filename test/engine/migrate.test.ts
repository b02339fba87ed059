import { readdirSync, readFileSync } from "node:fs";
import { normalizeForApply } from "../../src/apply/plan/normalize.js";
import { compare } from "../../src/diff/compare.js";
import { renderProvider } from "../../src/index.js";
import { editsOf } from "../../src/install/migrate/edits.js";
import { recoverVariables, templateOf } from "../../src/install/migrate/variables.js";
import { listVariables } from "../../src/render/variables/list.js";
import { deployment, sampleProvider } from "../support/cluster.js";
import { describeWith, shared } from "../support/needs.js";

const provider = sampleProvider("sky");

function recovered(components, variables, edit = (object) => object) {
  const live = renderProvider(provider, { components }, { variables }).objects.map(normalizeForApply).map(edit);
  const template = templateOf(components);
  const pairs = renderProvider(provider, template).objects.map((one) => [
    one,
    live.filter(({ kind }) => kind === one.kind),
  ]);
  const { values, unread } = recoverVariables(template, pairs);
  return { values: Object.fromEntries(values), unread };
}

const thing = (spec, name = "it") =>
  `apiVersion: example.com/v1\nkind: Thing\nmetadata:\n  name: ${name}\nspec:\n  ${spec}`;

test.each([
  ["a number", thing("replicas: ${N:=1}"), { N: "3" }],
  ["a default", thing('a: ${A:=x}\n  b: ${B:=""}\n  c: ${C:=${D:=z}}'), {}],
  ["several in one value", thing("url: https://${HOST}:${PORT:=443}/${BASE}"), { HOST: "h", PORT: "1", BASE: "a/b" }],
  ["a name", thing("size: ${SIZE}", "${PREFIX}-it"), { PREFIX: "team", SIZE: "big" }],
  ["a key", thing("${KEY}: ${VALUE}"), { KEY: "k", VALUE: "v" }],
  ["a list", thing("items: ${ITEMS:=[]}"), { ITEMS: '["a","b"]' }],
  ["an optional line", thing("a: b\n  ${ROLE/#arn/role: arn}"), { ROLE: "arn:aws:iam::1:role/x" }],
  ["an optional line that is absent", thing("a: b\n  ${ROLE/#arn/role: arn}"), {}],
  ["an escaped dollar", thing("script: $${HOME} ${ SPACED }"), { SPACED: "x" }],
  ["Windows line ends", thing("a: ${A}\n  b: c\n").replaceAll("\n", "\r\n"), { A: "x" }],
])("recovers %s", (_, components, variables) => {
  expect(recovered(components, variables)).toEqual({ values: variables, unread: [] });
});

test("a form that loses a part of the value leaves its variable unread", () => {
  expect(recovered(thing("a: ${A:0:2}"), { A: "long" })).toEqual({ values: {}, unread: ["A"] });
});

test("where one of three fields was edited, the other two give the value", () => {
  const edit = (object) => ({ ...object, spec: { ...object.spec, a: "edited" } });
  expect(recovered(thing("a: ${A}\n  b: ${A}\n  c: ${A}"), { A: "x" }, edit).values).toEqual({ A: "x" });
});

test("flags are found wherever they have moved, and an added gate is no part of a value", () => {
  const edit = (object) => ({ ...object, spec: { args: ["--new", "--gates=A=true,B=true,Own=true", "--v=4"] } });
  const components = thing("args:\n  - --v=${V:=0}\n  - --gates=A=${A:=false},B=${B:=false}");
  expect(recovered(components, {}, edit)).toEqual({ values: { A: "true", V: "4" }, unread: ["B"] });
});

test.each([
  ["a variable with a credential's name", { env: [{ name: "AWS_SECRET_ACCESS_KEY", value: "hush" }] }],
  ["a login in a URL", { env: [{ name: "HTTPS_PROXY", value: "http://me:hush@proxy" }] }],
  ["a flag with a credential's name", { args: ["--leader-elect", "--api-token=hush"] }],
  ["a recovered secret", { env: [{ name: "COPY", value: "known-hush" }] }],
])("no patch holds %s", (_, container) => {
  const [rendered, live] = [deployment("sky"), deployment("sky", { ...container, workingDir: "/work" })];
  const edits = editsOf([rendered], [{ object: rendered, live, fields: compare(live, rendered) }], ["known-hush"]);
  expect(JSON.stringify(edits)).not.toContain("hush");
  expect([edits.ignore.length, edits.patches[0].patch]).toEqual([1, expect.stringContaining("/work")]);
});

describeWith("shared")("real releases", () => {
  test.each(["cluster-api/v1.12.10", "infrastructure-aws/v2.11.1", "infrastructure-vsphere/v1.16.1"])(
    "every variable of %s is recovered",
    (folder) => {
      const file = readdirSync(shared("releases", folder)).find((name) => name.endsWith("components.yaml"));
      const components = readFileSync(shared("releases", folder, file), "utf8");
      const other = { true: "false", false: "true" };
      const variables = Object.fromEntries(
        listVariables(components).map((one, index) => [one.name, other[one.default] ?? `arn${index}`]),
      );
      expect(recovered(components, variables)).toEqual({ values: variables, unread: [] });
    },
  );
});
