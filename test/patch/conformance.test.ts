import { readFileSync } from "node:fs";
import { parse } from "yaml";
import { InputError } from "../../src/util/errors.js";
import { printJson } from "../../src/manifest/json-text.js";
import { parseManifests } from "../../src/manifest/object.js";
import { readDocument } from "../../src/manifest/yaml/read.js";
import { printYamlDocuments } from "../../src/manifest/yaml/write.js";
import { applyPatches } from "../../src/patch/apply-patches.js";
import { describeWith, shared } from "../support/needs.js";

// An independent parser that keeps 64-bit integers, with Maps so that `__proto__` is an ordinary key.
const lossless = (json) => parse(json, { schema: "json", intAsBigInt: true, mapAsMap: true, uniqueKeys: false });

function canonical(value) {
  if (value instanceof Map) return `{${[...value].map(([k, v]) => `${JSON.stringify(k)}:${canonical(v)}`).sort()}}`;
  if (Array.isArray(value)) return `[${value.map(canonical)}]`;
  return typeof value === "string" ? JSON.stringify(value) : String(value);
}

const SUITES = { strategic: 237, "json-patch": 125, merge: 37, targets: 66, paths: 42, yaml: 62 };

describeWith("shared")("conformance", () => {
  describe.each(Object.entries(SUITES))("%s", (suite, atLeast) => {
    const lines = readFileSync(shared("conformance", `${suite}.jsonl`), "utf8")
      .trim()
      .split("\n");
    const cases = lines.map(lossless).map((one) => [one.get("name"), one]);

    test("has all its cases", () => expect(cases.length).toBeGreaterThanOrEqual(atLeast));

    test.each(cases)("%s", (_, one) => {
      const inOrder = (value) =>
        value instanceof Map
          ? `{${[...value].map(([k, v]) => `${JSON.stringify(k)}: ${inOrder(v)}`)}}`
          : Array.isArray(value)
            ? `[${value.map(inOrder)}]`
            : canonical(value);
      const run = () =>
        applyPatches(parseManifests(one.get("manifests")), readDocument(inOrder(one.get("spec")))).objects;
      if (one.get("error")) return expect(run).toThrow(InputError);
      const expected = canonical(one.get("expect"));
      expect(canonical(lossless(printJson(run())))).toBe(expected);
      expect(canonical(lossless(printJson(parseManifests(printYamlDocuments(run())))))).toBe(expected);
    });
  });
});
