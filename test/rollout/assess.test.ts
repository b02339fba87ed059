import { CURRENT, failed, inProgress } from "../../src/apply/health.js";
import { assess, deadlineOf } from "../../src/engine/rollout/facts.js";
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
const crash = (restartCount, message) => ({
  metadata: { name: "p" },
  status: { containerStatuses: [{ name: "c", restartCount, state: { terminated: { exitCode: 1, message } } }] },
});
const late = { health: failed("is late"), workload: { timedOutSet: "m-2" } };

function judge({ observed = unready("timed"), pod, newestSet, ...options }) {
  const byKey = (value) => new Map([[keyOf(entry), value]]);
  const { status, message } = assess([entry], byKey(observed), byKey({ items: pod ? [pod] : [], newestSet }), options);
  return `${status}: ${message}`;
}

const CRASHED = "Deployment/m is unready: pod p has a crashing container c (Error, exit code 1)";
const isFatal = () => true;
const SECRET = `${"s".repeat(600)}-tail`;

test.each([
  ["a healthy workload, however late", { observed: { health: CURRENT }, isOverdue: true }, "Current: "],
  ["an unready one", {}, "InProgress: Deployment/m is unready"],
  ["a missed deadline", { observed: late, newestSet: "m-2" }, "Failed: Deployment/m is late"],
  [
    "another ReplicaSet's",
    { observed: late, newestSet: "m-1" },
    "InProgress: Deployment/m is returning to earlier pods",
  ],
  ["a timeout", { isOverdue: true }, "Failed: the rollout has run out of time: Deployment/m is unready"],
  ["crashes beside the old pod", { pod: crash(5) }, `InProgress: ${CRASHED}`],
  ["one crash in its place", { pod: crash(0), isFatal }, `InProgress: ${CRASHED}`],
  ["two crashes in its place", { pod: crash(1), isFatal }, `Failed: ${CRASHED}`],
  [
    "a crash that hides the first",
    { pod: crash(3), firstCrash: "no gate" },
    `InProgress: ${CRASHED}; at first, no gate`,
  ],
  [
    "a crash that quotes a secret longer than the message is cut to",
    { pod: crash(1, `bad ${SECRET}`), redact: (text) => text.replace(SECRET, "***") },
    `InProgress: ${CRASHED}: bad ***`,
  ],
])("the verdict on %s", (_, given, verdict) => expect(judge(given)).toBe(verdict));

test.each([
  ["rollout.timeout", underWay(), "5s", unready("timed"), 5000],
  ["a Deployment that its controller times", underWay(), undefined, unready("timed"), Infinity],
  ["one that it no longer times", underWay(), undefined, unready("complete"), 30_000],
  ["another kind", underWay(), undefined, { health: inProgress("is unready") }, 600_000],
  ["a rollout that is ready", underWay({ readySince: "2026-01-01T00:00:00Z" }), "5s", unready(), Infinity],
  ["no rollout", {}, "5s", unready(), Infinity],
])("the deadline with %s", (_, state, timeout, observed, deadline) => {
  expect(deadlineOf(state, { rollout: { timeout } }, [observed])).toBe(deadline);
});
