import { CURRENT, failed, inProgress } from "../../src/apply/health.js";
import { assess, deadlineOf } from "../../src/engine/rollout/assess.js";
import { keyOf } from "../../src/manifest/object.js";

const entry = { apiVersion: "apps/v1", kind: "Deployment", namespace: "space", name: "m" };
const underWay = (rollout) => ({
  history: [{ outcome: "Progressing" }],
  rollout: { from: "v1.0.0", waitingSince: new Date(0).toISOString(), ...rollout },
});
const unready = (progress) => ({
  health: inProgress("is unready"),
  workload: { isObserved: true, progress, progressDeadlineS: 30 },
});
const crash = (crashes) => ({ type: "crash", message: "pod p crashed", crashes });

function judge({ observed = unready("timed"), problem, state = underWay(), isOverdue = false }) {
  const byKey = (value) => new Map([[keyOf(entry), value]]);
  const { status, message } = assess([entry], byKey(observed), byKey({ problem }), state, isOverdue);
  return `${status}: ${message}`;
}

const CRASHED = "Deployment/m is unready: pod p crashed";

test.each([
  ["a healthy workload, however late", { observed: { health: CURRENT }, isOverdue: true }, "Current: "],
  ["an unready one", {}, "InProgress: Deployment/m is unready"],
  ["a failed one", { observed: { health: failed("is late") } }, "Failed: Deployment/m is late"],
  ["a timeout", { isOverdue: true }, "Failed: the rollout has run out of time: Deployment/m is unready"],
  ["crashes beside the old pod", { problem: crash(5) }, `InProgress: ${CRASHED}`],
  ["one crash in its place", { problem: crash(1), state: underWay({ wasReady: true }) }, `InProgress: ${CRASHED}`],
  ["two crashes in its place", { problem: crash(2), state: underWay({ wasReady: true }) }, `Failed: ${CRASHED}`],
  ["the same, never seen ready", { problem: crash(2), observed: unready("complete") }, `Failed: ${CRASHED}`],
  [
    "crashes with no rollout",
    { problem: crash(5), observed: unready("complete"), state: {} },
    `InProgress: ${CRASHED}`,
  ],
  [
    "a crash that hides the first",
    { problem: crash(3), state: underWay({ firstCrash: "no gate" }) },
    `InProgress: ${CRASHED}; at first, no gate`,
  ],
])("the verdict on %s", (_, given, verdict) => expect(judge(given)).toBe(verdict));

test.each([
  ["rollout.timeout", underWay(), "5s", unready("timed"), 5000],
  ["a Deployment that its controller times", underWay(), undefined, unready("timed"), undefined],
  ["one that it no longer times", underWay(), undefined, unready("complete"), 30_000],
  ["another kind", underWay(), undefined, { health: inProgress("is unready") }, 600_000],
  ["a rollout that is ready", underWay({ readySince: "2026-01-01T00:00:00Z" }), "5s", unready(), undefined],
  ["no rollout", {}, "5s", unready(), undefined],
])("the deadline with %s", (_, state, timeout, observed, deadline) => {
  expect(deadlineOf(state, { rollout: { timeout } }, [observed])).toBe(deadline);
});
