import fc from "fast-check";
import { applyPatches, createPatch, printJson } from "../../src/index.js";
import { equal } from "../../src/manifest/json.js";
import { awkwardMap, deployments, mapWithoutNulls, SEED } from "../support/arbitraries.js";

const check = (property, numRuns = 400) => fc.assert(property, { seed: SEED, numRuns });
const patched = (objects, patch, type) => applyPatches(objects, { patches: [{ target: {}, patch, type }] }).objects;
const custom = (spec) => ({ apiVersion: "example.com/v1", kind: "A", metadata: { name: "a" }, spec });

describe("a created patch turns its original into its result", () => {
  const roundTrips = (type) => (original, edited) =>
    equal(patched([original], createPatch(original, edited, { type }), type), [edited]);

  test.each(["strategic", "merge", "json"])("%s, on Deployments", (type) =>
    check(fc.property(deployments, deployments, roundTrips(type)), 120),
  );
  test("json, on any value", () =>
    check(fc.property(awkwardMap.map(custom), awkwardMap.map(custom), roundTrips("json"))));
  test("merge, on any value but null", () =>
    check(fc.property(mapWithoutNulls.map(custom), mapWithoutNulls.map(custom), roundTrips("merge"))));

  test("or says that the dialect cannot", () => {
    expect(() => createPatch(custom({}), custom({ a: null }), { type: "merge" })).toThrow(
      "cannot express the change at spec.a; use type json",
    );
  });
});

test("patching several targets equals patching each alone, and changes no input", () => {
  const edits = [
    { op: "add", path: "/extra", value: { list: [] } },
    { op: "add", path: "/extra/list/-", value: 1 },
  ];
  check(
    fc.property(fc.array(deployments, { minLength: 2, maxLength: 3 }), deployments, (objects, body) => {
      const spec = {
        manifestPatches: [printJson({ kind: "Deployment", spec: body.spec })],
        patches: [{ patch: edits }, { patch: { spec: body.spec } }],
      };
      const before = printJson([objects, spec]);
      expect(applyPatches(objects, spec).objects).toEqual(
        objects.flatMap((object) => applyPatches([object], spec).objects),
      );
      expect(printJson([objects, spec])).toBe(before);
    }),
    50,
  );
});
