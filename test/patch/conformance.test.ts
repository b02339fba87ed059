import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../../scripts/testbed/programs.js";
import { InputError } from "../../src/util/errors.js";
import { printJson } from "../../src/manifest/json-text.js";
import { parseManifests } from "../../src/manifest/object.js";
import { readDocument } from "../../src/manifest/yaml/read.js";
import { printYamlDocuments } from "../../src/manifest/yaml/write.js";
import { applyPatches } from "../../src/patch/apply-patches.js";
import { describeWith, shared } from "../support/needs.js";

// The cases are read without the product's own parser. A long integer is carried as marked text, so that it stays exact.
const MARK = "\u0000integer:";
const STRING_OR_LONG_INTEGER = /"(?:[^"\\]|\\.)*"|(?<![\d.])-?\d{16,}(?![\d.eE])/g;
const lossless = (json) =>
  JSON.parse(
    json.replace(STRING_OR_LONG_INTEGER, (token) => (token[0] === '"' ? token : JSON.stringify(MARK + token))),
  );

function print(value, order = (keys) => keys) {
  if (typeof value === "string" && value.startsWith(MARK)) return value.slice(MARK.length);
  if (Array.isArray(value)) return `[${value.map((item) => print(item, order))}]`;
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  return `{${order(Object.keys(value)).map((key) => `${JSON.stringify(key)}: ${print(value[key], order)}`)}}`;
}
const canonical = (value) => print(value, (keys) => keys.sort());

function casesIn(folder, suite) {
  const lines = readFileSync(join(folder, `${suite}.jsonl`), "utf8").trim();
  return lines.split("\n").map(lossless);
}

function check({ manifests, spec, error, expect: result }) {
  const run = () => applyPatches(parseManifests(manifests), readDocument(print(spec))).objects;
  if (error) return expect(run).toThrow(InputError);
  const objects = run();
  expect(canonical(lossless(printJson(objects)))).toBe(canonical(result));
  expect(canonical(lossless(printJson(parseManifests(printYamlDocuments(objects)))))).toBe(canonical(result));
}

const MODEL_WRITTEN = { strategic: 237, "json-patch": 18, merge: 22, targets: 66, paths: 41, yaml: 62 };
const THIRD_PARTY = { "json-patch": 107, merge: 15, paths: 1 };

describe.each(Object.entries(MODEL_WRITTEN))("model-written cases: %s", (suite, amount) => {
  const cases = casesIn(join(ROOT, "test/patch/conformance"), suite);
  test("are all there", () => expect(cases).toHaveLength(amount));
  test.each(cases)("$name", check);
});

describeWith("shared")("third-party conformance cases", () => {
  describe.each(Object.entries(THIRD_PARTY))("%s", (suite, atLeast) => {
    const isTheirs = ({ name }) => /^(?:tests|spec_tests|rfc7396|stork-pr)-/.test(name);
    const cases = casesIn(shared("conformance"), suite).filter(isTheirs);
    test("are all there", () => expect(cases.length).toBeGreaterThanOrEqual(atLeast));
    test.each(cases)("$name", check);
  });
});
