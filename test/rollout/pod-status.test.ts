import { countRestarts, mayBeStarting, problemOfPod } from "../../src/apply/rollout/pod-status.js";

const at = (seconds) => new Date(seconds * 1000).toISOString();
/** A pod that was created at second 0. */
const podWith = (status) => ({ kind: "Pod", metadata: { name: "p", creationTimestamp: at(0) }, status });
const pod = (container) => podWith({ containerStatuses: [{ name: "manager", image: "r.example/m:2", ...container }] });
const waiting = (reason, message) => ({ state: { waiting: { reason, message } } });
const running = (since) => ({ state: { running: { startedAt: at(since) } } });
const ended = (from, to) => ({
  terminated: { exitCode: 1, message: "no gate\n", startedAt: at(from), finishedAt: at(to) },
});
const backingOff = (restartCount, from, to) =>
  pod({ ...waiting("CrashLoopBackOff"), restartCount, lastState: ended(from, to) });
const restarted = (restartCount, since) => pod({ ...running(since), restartCount, lastState: ended(1, 2) });
const unschedulable = podWith({ conditions: [{ type: "PodScheduled", status: "False", message: "0/1 nodes" }] });

const PULL = { type: "image", message: "pod p cannot pull image r.example/m:2: not found" };
const crash = (crashes) => ({
  type: "crash",
  message: "pod p has a crashing container manager (Error, exit code 1): no gate",
  crashes,
});

test.each([
  ["a pod that is being created", pod(waiting("ContainerCreating")), undefined],
  ["a pod with no status", podWith(undefined), undefined],
  ["a pod that is ready after a crash", pod({ ...running(3), ready: true, lastState: ended(1, 2) }), undefined],
  ["no node", unschedulable, { type: "unschedulable", message: "pod p cannot be scheduled: 0/1 nodes" }],
  ["a failed pull", pod(waiting("ErrImagePull", "not found")), PULL],
  ["the wait after it", pod(waiting("ImagePullBackOff", 'Back-off pulling image "x": ErrImagePull: not found')), PULL],
  [
    "a missing Secret",
    pod(waiting("CreateContainerConfigError", "no secret")),
    { type: "cannot-start", message: "pod p cannot start container manager (CreateContainerConfigError): no secret" },
  ],
  ["a first crash", pod({ state: ended(1, 2), restartCount: 0 }), crash(1)],
  ["the start after it", restarted(1, 3), crash(1)],
  ["a second crash", backingOff(1, 3, 4), crash(2)],
  [
    "an init container's crash",
    podWith({ initContainerStatuses: [{ name: "manager", state: ended(1, 2) }] }),
    crash(1),
  ],
])("the problem of %s", (_, one, problem) => expect(problemOfPod(one)).toEqual(problem));

test("of a long termination message the end is kept", () => {
  const terminated = { exitCode: 2, message: `${"noise ".repeat(1000)}the cause` };
  expect(problemOfPod(pod({ state: { terminated } })).message).toMatch(/^.{1,1000}the cause$/);
});

test("restarts are added up over pods", () => expect(countRestarts([restarted(1, 3), backingOff(4, 3, 4)])).toBe(5));

test.each([
  ["a new pod", pod(waiting("ContainerCreating")), 5, true],
  ["one that has been unready for minutes", pod(running(1)), 200, false],
  ["one that started late", pod(running(190)), 200, true],
  ["one with no image", pod(waiting("ErrImagePull")), 5, false],
  ["one with no node", unschedulable, 5, false],
  ["one that crashed twice", backingOff(1, 3, 4), 5, true],
  ["its third start", restarted(2, 15), 16, true],
  ["one that crashed three times", backingOff(2, 15, 16), 17, false],
  ["one that waits for a rare restart", backingOff(4, 99, 100), 150, false],
  ["one whose rare restart is due", backingOff(4, 99, 100), 175, true],
  ["one that ran for an hour, whatever its restarts", backingOff(7, 100, 3700), 3705, true],
])("whether %s may be starting", (_, one, seconds, expected) => {
  expect(mayBeStarting(one, seconds * 1000, false)).toBe(expected);
});

test("an overdue rollout gives an unready pod less time", () => {
  expect([false, true].map((isOverdue) => mayBeStarting(pod(running(1)), 30_000, isOverdue))).toEqual([true, false]);
});

test("of a long termination message, the last whole lines are quoted, on one line", () => {
  const message = `${"   --flag     what it does\n".repeat(100)}unknown gate\n`;
  const problem = problemOfPod(pod({ state: { terminated: { exitCode: 2, message } } }));
  expect(problem.message).toMatch(/exit code 2\): (--flag what it does \| ){5,30}unknown gate$/);
});
