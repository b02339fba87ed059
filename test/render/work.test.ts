import fc from "fast-check";
import { RE2JS } from "re2js";
import { deployment, sampleProvider } from "../../scripts/testbed/sample.js";
import { hundredPatches } from "../../bench/workload.js";
import { parseComponents, renderMasked } from "../../src/engine/load/revision.js";
import { COMMAND_LIMITS, OPERATOR_LIMITS } from "../../src/manifest/limits.js";
import { patternSize } from "../../src/manifest/regex.js";
import { VARIABLE_FUNCTIONS } from "../../src/render/variables/functions.js";
import { finish, limitingWork, spend } from "../../src/util/work.js";

const times = (n, make) => Array.from({ length: n }, (_, i) => make(i));
const keys = (n, prefix = "key") => Object.fromEntries(times(n, (i) => [`${prefix}${i}`, "x"]));
const configMap = (data) => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "a" }, data });
const inManager = (fields) => ({ spec: { template: { spec: { containers: [{ name: "manager", ...fields }] } } } });

function render(objects, spec, limits = OPERATOR_LIMITS) {
  const references = { variables: new Map([["V", "a".repeat(50_000)]]), additionalManifests: "", patchesFrom: [] };
  const components = finish(
    parseComponents(objects.map((one) => JSON.stringify(one)).join("\n---\n"), references, limits),
  );
  return finish(renderMasked(sampleProvider("demo", spec), components, { version: "v1.0.0", references, limits }));
}

const named = (name) => ({ target: { name }, patch: { data: { a: "b" } } });
const wildcards = times(6, (depth) => ({
  operation: "add",
  path: `a${"[*]".repeat(depth)}`,
  value: times(50, () => 0),
}));

test.each([
  ["wildcards inside wildcards", [{ target: {}, paths: wildcards }], "limit of 10,000 places"],
  ["a long run of repeats", [named("(.?){1000}".repeat(300))], /patches\[0\]: .*limit of 10,000 characters/],
  ["ranges whose case is ignored", [named(`(?i)${"[B-\\x{1e942}]".repeat(9)}`)], "limit of 10,000 characters"],
  ["many expressions", times(30, () => named("(.?){1000}")), "limit of 100,000 characters"],
  [
    "a very long path",
    [{ target: {}, paths: [{ operation: "add", path: "a.".repeat(20_000) + "a", value: 0 }] }],
    "limit of 256 levels",
  ],
])("%s: refused by the operator and the commands alike", (_, patches, message) => {
  for (const limits of [OPERATOR_LIMITS, COMMAND_LIMITS])
    expect(() => render([configMap({})], { patches }, limits)).toThrow(message);
});

describe("in the operator", () => {
  const limits = { ...OPERATOR_LIMITS, stretchSteps: 1_000_000, copiedValues: 50_000 };
  const args = (prefix) => times(2000, (i) => `--${prefix}${i}`);
  const edits = times(2000, (i) => ({ operation: "add", path: `data.new${i}`, value: "x" }));

  test.each([
    ["many edits of a large map", [configMap(keys(2000))], { patches: [{ target: {}, paths: edits }] }],
    [
      "a long list that replaces another",
      [deployment("a", { args: args("a") })],
      { patches: [{ patch: inManager({ args: args("b") }) }] },
    ],
    ["many flags", [deployment("a")], { manager: { additionalArgs: keys(2000, "--f") } }],
    [
      "a long name against a large expression",
      [{ ...configMap({}), metadata: { name: "a".repeat(5000) } }],
      { patches: [named("(.?){1000}")] },
    ],
    ["a long value that is trimmed often", [configMap({ a: "${V##*b}".repeat(100) })], {}],
    [
      "many ignored fields of a large map",
      [configMap(keys(2000))],
      { drift: { ignore: [{ paths: edits.map(({ path }) => path) }] } },
    ],
  ])("%s passes the limit on work", (_, objects, spec) => {
    const refusal = {
      name: "ProviderError",
      message: expect.stringContaining("takes more work than the operator's limit"),
    };
    expect(() => render(objects, spec, limits)).toThrow(expect.objectContaining(refusal));
  });

  test("small edits of a large map cannot fill the memory with its copies", () => {
    const patches = times(30, (i) => ({ target: {}, patch: { data: { a: `${i}` } } }));
    expect(() => render([configMap(keys(2000))], { patches }, limits)).toThrow("limit of 50,000 values in the maps");
  });

  test("a thousand ordinary patches are within the limits", () => {
    const env = (i) => ({ target: { kind: "Deploy.*" }, patch: inManager({ env: [{ name: `W${i}`, value: "x" }] }) });
    const { report } = render([deployment("a")], { patches: [...hundredPatches(), ...times(900, env)] });
    expect(report.at(-1).changed).toEqual(["Deployment/a"]);
  });

  test("as many objects as a release may have can all be patched", () => {
    const objects = times(2000, (i) => deployment(`a${i}`));
    const { report } = render(objects, {
      patches: [{ target: { name: "a[0-9]{1,63}" }, patch: inManager({ tty: true }) }],
    });
    expect(report[0].changed).toHaveLength(2000);
  });
});

test("a pause renews the steps of a stretch, but not those of the whole work", () => {
  function* work() {
    for (let i = 0; i < 10; i++) yield spend(10);
    return "done";
  }
  expect(finish(limitingWork(work(), { stretchSteps: 10, steps: 100 }))).toBe("done");
  expect(() => finish(limitingWork(work(), { stretchSteps: 9 }))).toThrow("more work");
  expect(() => finish(limitingWork(work(), { steps: 99 }))).toThrow("more work");
  expect(() => spend(10 ** 12)).not.toThrow();
});

test("an expression never compiles to much more than its size says", () => {
  const parts = [
    "a",
    ".",
    "(",
    "(?:",
    ")",
    ")",
    "|",
    "?",
    "*",
    "{9}",
    "{2,30}",
    "{7,}",
    "[]()]",
    "[[:alpha:](]",
    "\\(",
    "\\Q(\\E",
    "(?i)",
  ];
  const property = fc.property(fc.array(fc.constantFrom(...parts), { maxLength: 12 }), (chosen) => {
    const pattern = chosen.join("");
    let size;
    try {
      size = RE2JS.compile(pattern).programSize();
    } catch {
      return fc.pre(false);
    }
    expect(size).toBeLessThanOrEqual(3 * patternSize(pattern) + 4);
  });
  fc.assert(property, { seed: 1, numRuns: 3000 });
});

test("a glob trims the shortest or the longest prefix that it matches", () => {
  const text = (...units) => fc.string({ unit: fc.constantFrom(...units), maxLength: 7 });
  const property = fc.property(text("a", "b", "\n"), text("a", "b", "*", "?"), (value, glob) => {
    const whole = new RegExp(`^${glob.replaceAll("?", ".").replaceAll("*", ".*")}$`, "s");
    const ends = times(value.length, (i) => i + 1).filter((end) => whole.test(value.slice(0, end)));
    expect(VARIABLE_FUNCTIONS["#"](value, glob)).toBe(value.slice(ends[0] ?? 0));
    expect(VARIABLE_FUNCTIONS["##"](value, glob)).toBe(value.slice(ends.at(-1) ?? 0));
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
});
