import type { KubeClient } from "../../kube/client.js";
import { keyOf, type ObjectRef } from "../../manifest/object.js";
import { mapSeveral } from "../../util/concurrency.js";
import type { Observed } from "../observed.js";
import { countRestarts, mayBeStarting, problemOfPod, type PodProblem } from "./pod-status.js";
import { listNewPods } from "./pods.js";
import { hasNewReadyPod } from "./schedule.js";

/** What a workload's pods add to its status. */
export interface PodReport {
  problem?: PodProblem;
  restarts: number;
  /** Whether a pod of the current template is ready or may soon be. */
  canStart: boolean;
}

/** By key, a report on each workload. Pods are listed for those that are unhealthy or, with `everyOne`, for all. */
export async function inspectPods(
  client: KubeClient,
  entries: readonly ObjectRef[],
  observedByKey: ReadonlyMap<string, Observed>,
  { everyOne, isOverdue }: { everyOne: boolean; isOverdue: boolean },
): Promise<Map<string, PodReport>> {
  const reports = new Map<string, PodReport>();
  await mapSeveral(entries, async (entry) => {
    const observed = observedByKey.get(keyOf(entry));
    if (!observed?.workload) return;
    const { health, workload } = observed;
    const pods = (everyOne || health.status !== "Current" ? await listNewPods(client, entry, workload) : []) ?? [];
    const isStarting =
      pods.length > 0
        ? pods.some((pod) => mayBeStarting(pod, Date.now(), isOverdue))
        : !isOverdue && health.status !== "Failed" && !(workload.isObserved && workload.cannotCreatePods);
    reports.set(keyOf(entry), {
      problem: health.status === "Current" ? undefined : pods.map(problemOfPod).find(Boolean),
      restarts: countRestarts(pods),
      canStart: hasNewReadyPod(observed) || isStarting,
    });
  });
  return reports;
}
