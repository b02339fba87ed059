import { execFileSync } from "node:child_process";
import fc from "fast-check";
import { program } from "../../scripts/testbed/programs.js";
import { equal } from "../../src/manifest/json.js";
import { parseJson, printJson } from "../../src/manifest/json-text.js";
import { parseManifests } from "../../src/manifest/object.js";
import { readDocument } from "../../src/manifest/yaml/read.js";
import { printYaml } from "../../src/manifest/yaml/write.js";
import { awkwardJson, SEED } from "../support/arbitraries.js";

test.each([
  ["0644", 420],
  ["0o644", 420],
  ["yes", true],
  ["Off", false],
  ["1_000", 1000],
  ["1e3", 1000],
  ["2024-01-02", "2024-01-02"],
  ["1:30", "1:30"],
  ["9223372036854775807", 9223372036854775807n],
  ['"yes"', "yes"],
])("%s is read as Kubernetes reads it", (text, value) => {
  expect(readDocument(`a: ${text}`).a).toBe(value);
});

test.each(["\ufeff---\n", "---\n\ufeff", "---\r\n\ufeff"])("files joined with %j read as clean ones", (joint) => {
  expect(parseManifests(`${joint}kind: A\n${joint}kind: B\n`)).toEqual([{ kind: "A" }, { kind: "B" }]);
});

test("JSON keeps a 64-bit integer, and leaves its digits in a string alone", () => {
  const text = '{"a":9223372036854775807,"b":": 9223372036854775807"}';
  expect(parseJson(text)).toEqual({ a: 9223372036854775807n, b: ": 9223372036854775807" });
  expect(printJson(parseJson(text))).toBe(text);
});

test("printing and then reading gives the same value", () => {
  fc.assert(
    fc.property(awkwardJson, (value) => equal(readDocument(printYaml({ value })), { value })),
    { seed: SEED, numRuns: 1500 },
  );
});

test("kubectl reads what we print as the same values", () => {
  const object = {
    apiVersion: "example.com/v1",
    kind: "A",
    metadata: { name: "a" },
    values: fc.sample(awkwardJson, { seed: SEED, numRuns: 400 }),
  };
  const read = execFileSync(
    program("kubectl"),
    ["label", "--local", "--kubeconfig=/dev/null", "-f", "-", "a=b", "-o", "json"],
    { input: printYaml(object) },
  );
  expect(JSON.parse(read.toString()).values).toEqual(JSON.parse(printJson(object.values)));
});

const CLEAN = "kind: A\nmetadata:\n  name: a\ntext: |\n  one\n  two\n---\nkind: B\n";
const OBJECTS = [{ kind: "A", metadata: { name: "a" }, text: "one\ntwo\n" }, { kind: "B" }];

test.each([
  ["CRLF", CLEAN.replaceAll("\n", "\r\n")],
  ["a BOM", `\ufeff${CLEAN}`],
  ["empty documents and comments", `# top\n---\n---\n${CLEAN}--- # last\n...\n`],
  ["a JSON List", JSON.stringify({ kind: "List", items: OBJECTS }, undefined, "\t")],
  ["a JSON array", JSON.stringify(OBJECTS)],
  ["JSON objects back to back", OBJECTS.map((object) => JSON.stringify(object)).join("\n")],
])("a file with %s holds the same objects", (_, text) => {
  expect(parseManifests(text)).toEqual(OBJECTS);
});

test.each([
  [`\`\`\`yaml\n${CLEAN}\`\`\`\n`, "line 1: invalid YAML: this line is a Markdown code fence"],
  [CLEAN.replace("kind: A", "kind:\u00a0A"), "line 1: invalid YAML: this line has a no-break space"],
])("a mistake from pasting is named: %j", (text, message) => {
  expect(() => parseManifests(text)).toThrow(message);
});

test("an error names the line in the file, and does not quote it", () => {
  const read = () => parseManifests(`${CLEAN}---\nkind: C\npassword: "hunter2\n`);
  expect(read).toThrow(/^line 1[12]: invalid YAML/);
  expect(read).not.toThrow("hunter2");
});
