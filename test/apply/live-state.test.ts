import { LiveStateCache } from "../../src/apply/live-state.js";

const ref = { apiVersion: "batch/v1", kind: "Job", namespace: "jobs", name: "once" };
const job = (uid, resourceVersion) => ({
  apiVersion: ref.apiVersion,
  kind: ref.kind,
  metadata: { name: ref.name, namespace: ref.namespace, uid, resourceVersion },
  spec: { ttlSecondsAfterFinished: 0 },
});

test("a read that the watch has overtaken does not hide that a Job was deleted unfinished", () => {
  const cache = new LiveStateCache();
  cache.onWatchEvent(job("first", "11"), true);
  cache.record(job("first", "10"));
  expect(cache.wasDeletedUnfinished(ref)).toBe(true);

  cache.record(job("second", "12"));
  expect(cache.wasDeletedUnfinished(ref)).toBe(false);
});
