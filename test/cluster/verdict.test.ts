import { runTrials } from "../../bench/verdict-trial.js";
import { setAt } from "../../src/manifest/path.js";
import { sampleObjects, useCluster } from "../support/cluster.js";
import { INVALID, VALID } from "../support/verdicts.js";

const bed = useCluster({ operator: false, kubelet: false, apiServerFlags: ["--allow-privileged"] });

const dryRun = (object) =>
  bed.cluster.client.apply(setAt(object, ["metadata", "namespace"], "default"), { dryRun: true });

test.each(INVALID)("the server refuses $title", async ({ object }) => {
  await expect(dryRun(object)).rejects.toThrow(
    /is invalid|failed to (?:create typed|convert)|quantities must|illegal base64/,
  );
});

test.each(VALID)("the server accepts $title", async ({ object }) => {
  expect((await dryRun(object)).kind).toBe(object.kind);
});

test("lint catches 95% of the random patches that the server refuses, and none that it accepts", async () => {
  const releases = [
    sampleObjects("demo"),
    VALID.map(({ object }) => object).filter(({ kind }) => !/Custom/.test(kind)),
  ];
  const trials = await runTrials({ client: bed.cluster.client, releases, crds: [], seed: 7 }, 300);
  const accepted = trials.filter(({ refusal }) => !refusal);
  expect(accepted.length).toBeGreaterThan(100);
  expect(accepted.filter(({ errors }) => errors.length > 0)).toEqual([]);
  expect(trials.filter(({ refusal, errors }) => refusal && errors.length > 0).length).toBeGreaterThanOrEqual(285);
});
