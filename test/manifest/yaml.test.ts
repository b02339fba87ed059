import fc from "fast-check";
import { equal } from "../../src/manifest/json.js";
import { parseJson, printJson } from "../../src/manifest/json-text.js";
import { parseManifests } from "../../src/manifest/object.js";
import { locateValues } from "../../src/manifest/yaml/locate.js";
import { readDocument, readDocuments } from "../../src/manifest/yaml/read.js";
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
    { seed: SEED, numRuns: 600 },
  );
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
  expect(read).toThrow(/^line 11: invalid YAML/);
  expect(read).not.toThrow("hunter2");
});

// The values are those that sigs.k8s.io/yaml v1.6.0 gives.
test.each([
  ["a list that closes under its key", 'a:\n  b: [\n    "x"\n  ]\n  c: 1\n', { a: { b: ["x"], c: 1 } }],
  [
    "a map at the margin",
    "- op: add\n  value: {\nk: v, # note\n\tl: [1,\n2]}\n",
    [{ op: "add", value: { k: "v", l: [1, 2] } }],
  ],
  ["a quote that closes at the margin", "a:\n  note: \"abc\n\"\n  b: 'x\ny'\n", { a: { note: "abc ", b: "x y" } }],
  ["a tab between brackets", "a:\n  b: {c: \t1}\n", { a: { b: { c: 1 } } }],
  ["an escaped apostrophe", String.raw`a: "it\'s \\'"`, { a: "it's \\'" }],
  ["a comment with no space before it", 'a: "x"# one\nb: [1]# two\nc: |-# three\n  y\n', { a: "x", b: [1], c: "y" }],
  [
    "slashes that are no comment",
    '{"a": "x // y", "b": //host/share, "c": http://x}',
    { a: "x // y", b: "//host/share", c: "http://x" },
  ],
])("%s is read", (_, text, value) => {
  expect(readDocument(text)).toEqual(value);
  expect(readDocument(text.replaceAll("\n", "\r\n"))).toEqual(value);
});

test("positions count in the text as it is written", () => {
  const source = "a:\n  b: [\n  x,\n  ]\n  c: y\n";
  const { offset } = locateValues({ source, offset: 0 }).at(-1);
  expect(source.slice(offset)).toBe("c: y\n");
});

test.each([
  ['[\n  // add a flag\n  {"op": "add"}\n]', "line 2: JSON has no comments"],
  ['{"a": 1,\n "b": 2 // two\n}', "line 2: JSON has no comments"],
  ['{"a": 1,\n\n /* note */ "b": 2}', "line 3: JSON has no comments"],
  ['// about\n{"a": 1}', "line 1: JSON has no comments"],
  [
    'a: 1\nb:\n  c: "open\n  d: 2\n  e: "x"\nf: 3\n',
    "line 3: invalid YAML: a quote or bracket that opens on this line",
  ],
  ["a: 1\nb: [x,\nc: 2\n\n", "line 2: invalid YAML: a quote or bracket that opens on this line"],
  ["a: [\n]\nb: [\n]\nc: d: e\n", "line 5: invalid YAML"],
  ['x: 1\n---\na: [\n"b"\n"c"\n]\n', "line 5: invalid YAML: missed comma"],
])("%j fails at its cause", (text, message) => {
  expect(() => readDocuments(text)).toThrow(message);
});
