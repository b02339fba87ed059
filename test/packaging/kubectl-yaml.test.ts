import { execFileSync } from "node:child_process";
import fc from "fast-check";
import { program } from "../../scripts/testbed/programs.js";
import { printJson } from "../../src/manifest/json-text.js";
import { printYaml } from "../../src/manifest/yaml/write.js";
import { awkwardJson, SEED } from "../support/arbitraries.js";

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
