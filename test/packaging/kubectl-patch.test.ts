import { execFileSync } from "node:child_process";
import fc from "fast-check";
import { program } from "../../scripts/testbed/programs.js";
import { applyPatches, createPatch, printJson } from "../../src/index.js";
import { deployments, SEED } from "../support/arbitraries.js";

const patched = (objects, patch) => applyPatches(objects, { patches: [{ target: {}, patch }] }).objects;

test("random strategic patches agree with kubectl patch --local", () => {
  const samples = fc.sample(fc.tuple(fc.array(deployments, { minLength: 8, maxLength: 8 }), deployments), {
    seed: SEED,
    numRuns: 30,
  });
  samples.forEach(([objects, other], index) => {
    // Every other patch is made from a difference, so that it has deletions and directives.
    const patch = index % 2 ? createPatch(objects[0], other) : { spec: other.spec };
    const targets = index % 2 ? objects.slice(0, 1) : objects;
    const args = [
      "patch",
      "--local",
      "--kubeconfig=/dev/null",
      "-f",
      "-",
      "-p",
      printJson(patch),
      "-o",
      "jsonpath={@}{'\\n'}",
    ];
    const answer = execFileSync(program("kubectl"), args, {
      input: targets.map((object) => printJson(object)).join("\n"),
    });
    expect(patched(targets, patch)).toEqual(
      answer
        .toString()
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line)),
    );
  });
});
