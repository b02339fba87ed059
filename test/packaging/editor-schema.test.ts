import { readdirSync, readFileSync } from "node:fs";
import { Ajv } from "ajv";
import { parseManifests } from "../../src/manifest/object.js";
import { sampleProvider } from "../support/cluster.js";
import { testInput } from "../support/needs.js";

const validate = new Ajv({ strictTypes: false, allErrors: true }).compile(
  JSON.parse(readFileSync("config/provider.schema.json", "utf8")),
);
const complaints = (provider) => (validate(provider) ? [] : validate.errors.map(({ instancePath }) => instancePath));
const providersIn = (file) =>
  parseManifests(readFileSync(file, "utf8")).filter(({ kind }) => kind.endsWith("Provider"));

test("an editor accepts the example, and every form of entry", () => {
  const patches = [
    { target: { kind: "Service" }, patch: "a: b" },
    { target: { kind: "Service" }, patch: { a: null } },
    { target: { kind: "Service" }, patch: [{ op: "remove", path: "/a" }] },
    { apiVersion: "apps/v1", kind: "Deployment", metadata: { name: "m" }, spec: { replicas: 2 } },
    { resource: "v1/Service", paths: [{ operation: "add", path: "a", value: { b: 1 } }] },
  ];
  const providers = [...providersIn("examples/provider.yaml"), sampleProvider("a", { patches })];
  expect(providers.map(complaints)).toEqual([[], []]);
});

test.each([
  [{ pathces: [] }, "/spec"],
  [{ drift: { mode: "repair" } }, "/spec/drift/mode"],
  [{ deployment: { replicas: "2" } }, "/spec/deployment/replicas"],
  [{ patches: [{ taget: {}, patch: "a: b" }] }, "/spec/patches/0"],
  [{ patches: [{ target: { knid: "Service" }, patch: "a: b" }] }, "/spec/patches/0/target"],
])("an editor marks %j", (spec, place) => {
  expect(complaints(sampleProvider("a", spec))).toContain(place);
});

describe("real Provider files", () => {
  test("get no mark in an editor", () => {
    const providers = readdirSync(testInput("real-usage")).flatMap((name) =>
      providersIn(testInput("real-usage", name)),
    );
    expect(providers).not.toEqual([]);
    expect(providers.flatMap(complaints)).toEqual([]);
  });
});
