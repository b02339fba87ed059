import { OPERATOR_LIMITS } from "../../src/manifest/limits.js";
import { readComponents } from "../../src/render/components.js";
import { finish } from "../../src/util/work.js";

const LIMITS = {
  bytes: 2 ** 20,
  values: 1000,
  documentBytes: 2 ** 20,
  documentValues: 1000,
  objects: 10,
  variableUses: 100,
};
const HEAD = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n";
const variables = new Map([
  ["BIG", "x".repeat(2 ** 16)],
  ["MANY", `[${"0,".repeat(200)}]`],
]);
const read = (text, limits, additionalManifests = "") =>
  finish(readComponents(text, { variables, additionalManifests }, limits));

test.each([
  ["one long text", `${HEAD}x: ${"é".repeat(2 ** 19)}`, "limit of 1 MiB"],
  ["many small entries", `${HEAD}x:\n${"- a: b\n".repeat(500)}`, "limit of 1,000 values"],
  ["many small entries in JSON", `${HEAD}x: [${'{"a":0},'.repeat(500)}]`, "limit of 1,000 values"],
  ["many objects", `${HEAD}---\n`.repeat(11), "limit of 10 objects"],
  [
    "aliases of a list",
    `${HEAD}a: &a [${"0,".repeat(40)}]\nb: [${"*a,".repeat(40)}]`,
    "1,000 values after alias expansion",
  ],
  ["aliases of a text", `${HEAD}a: &a \${BIG}\nb: [${"*a,".repeat(20)}]`, "1 MiB after alias expansion"],
  ["a long variable used often", `${HEAD}x: ${"${BIG}".repeat(17)}`, "1 MiB after variable substitution"],
  [
    "the same in a default that is not used",
    `${HEAD}x: \${BIG:=${"${BIG^^}".repeat(17)}}`,
    "1 MiB after variable substitution",
  ],
  ["a variable that is a list", `${HEAD}x:\n${"- ${MANY}\n".repeat(6)}`, "limit of 1,000 values"],
  ["many uses of variables", `${HEAD}x: ${"$$".repeat(101)}`, "limit of 100 uses of variables"],
])("%s is refused past the limits, and read within the commands'", (_, text, message) => {
  expect(() => read(text, LIMITS)).toThrow(message);
  expect(read(text).items.length).toBeGreaterThan(0);
});

test("additional manifests count towards the same limits", () => {
  const half = `${HEAD}x:\n${"- a\n".repeat(600)}`;
  expect(read(half, LIMITS).items).toHaveLength(1);
  expect(() => read(half, LIMITS, half)).toThrow("additionalManifests: holds more than the limit of 1,000 values");
});

test("a small file of a million entries is past the operator's limits", () => {
  expect(() => read(`${HEAD}x:\n${"- a: b\n".repeat(10 ** 6)}`, OPERATOR_LIMITS)).toThrow(/limit of [\d,]+ values/);
});

test.each([
  [{ documentBytes: 2 ** 19 }, `x: ${"x".repeat(2 ** 18)}`, "limit of 0.5 MiB for one document"],
  [{ documentValues: 300 }, `x: [${"0,".repeat(200)}]`, "limit of 300 values in one document"],
])("a document has a limit of its own, %j", (limit, field, message) => {
  const limits = { ...LIMITS, ...limit };
  expect(read(`${HEAD}${field}\n---\n${HEAD}${field}\n`, limits).items).toHaveLength(2);
  expect(() => read(`${HEAD}${field}\n${field}\n`, limits)).toThrow(message);
});

test("the operator takes a document as large as the Azure provider's largest CRD", () => {
  const fields = Array.from({ length: 53_000 }, (_, index) => `  k${index}: ${"x".repeat(40)}\n`);
  expect(read(`${HEAD}data:\n${fields.join("")}`, OPERATOR_LIMITS).items).toHaveLength(1);
});
