import { observe } from "../../src/apply/observed.js";
import { scheduleWrites } from "../../src/apply/rollout/schedule.js";
import { objectKey } from "../../src/manifest/object.js";
import { change, crd, service, webhooks, workload } from "./objects.js";

const pods = (replicas, updatedReplicas, readyReplicas) => ({
  observedGeneration: 1,
  replicas,
  updatedReplicas,
  readyReplicas,
  availableReplicas: readyReplicas,
});
const [DONE, STARTING, BOTH_READY, DOWN] = [pods(1, 1, 1), pods(2, 1, 1), pods(2, 1, 2), pods(1, 1, 0)];
const UNSEEN = { ...DONE, observedGeneration: 0 };

const UPGRADE = { isStaged: true, isNewVersion: true, mayCommit: false };
const roll = change(workload("a", "m:1"), workload("a", "m:2"));
const hooks = ["a", "b"].map((name) => change(webhooks(name, "/1"), webhooks(name, "/2")));
const definition = change(crd(["v1"]), crd(["v1", "v2"]));

/** What may be written while the Deployments a and b have these pods, as "step name" in order. */
function writes(statuses, policy, changes) {
  const workloads = ["a", "b"].map((name) => workload(name, "m:2"));
  const observed = workloads.map((one, index) => [
    objectKey(one),
    observe({ ...one, metadata: { ...one.metadata, generation: 1 }, status: statuses[index] }),
  ]);
  const plan = { objects: [...workloads, service("a"), service("b")], changes, observed: new Map(observed) };
  const { batches } = scheduleWrites(plan, policy);
  return batches.flat().map(({ step = "whole", change }) => `${step} ${change.entry.name.split(".")[0]}`);
}

const SWITCHED = ["switch a", "switch b", "switch widgets"];

test.each([
  ["no new pod is ready", [STARTING, STARTING], UPGRADE, ["expand widgets"]],
  ["the status is of the old spec", [UNSEEN, UNSEEN], UPGRADE, ["expand widgets"]],
  ["one Service has a new ready pod", [BOTH_READY, STARTING], UPGRADE, ["expand widgets", "switch a"]],
  ["an old pod is left", [DONE, BOTH_READY], UPGRADE, ["expand widgets", "switch a", "switch b"]],
  ["no old pod is left", [DONE, DONE], UPGRADE, SWITCHED],
  ["the window has passed", [DONE, DONE], { ...UPGRADE, mayCommit: true }, ["switch a", "switch b", "commit widgets"]],
  ["a new version's pod is down", [DONE, DOWN], { ...UPGRADE, mayCommit: true }, ["expand widgets", "switch a"]],
  ["the same version's pod is down", [DONE, DOWN], { ...UPGRADE, isNewVersion: false }, SWITCHED],
  ["it is not staged", [STARTING, DOWN], { ...UPGRADE, isStaged: false }, ["whole widgets", "whole a", "whole b"]],
])("what is written when %s", (_, statuses, policy, expected) => {
  expect(writes(statuses, policy, [definition, ...hooks])).toEqual(expected);
});

test("the health of a workload that has yet to be written opens nothing", () => {
  expect(writes([DONE, DONE], UPGRADE, [hooks[0], roll, definition])).toEqual(["expand widgets", "roll a"]);
});
