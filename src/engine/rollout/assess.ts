import type { ProviderSpec } from "../../api/provider.js";
import { DEFAULT_PROGRESS_DEADLINE_S, type Observed } from "../../apply/observed.js";
import type { PodReport } from "../../apply/rollout/inspect.js";
import { displayName, keyOf, type ObjectRef } from "../../manifest/object.js";
import { parseDuration } from "../../util/duration.js";
import { listSome } from "../../util/text.js";
import { isUnderWay, type RolloutStatus } from "./state.js";

/** One crash may be bad luck. A pod that displaced the old one and crashes again has taken the provider down. */
const CRASH_LOOP = 2;

export interface Assessment {
  status: "Current" | "InProgress" | "Failed";
  /** Names the objects that are not current, and why. */
  message: string;
  /** The crash of a new pod, if there is one. */
  crash?: string;
}

/** When a rollout that is still unhealthy counts as failed. Undefined while Deployments' own deadlines decide that. */
export function deadlineOf(state: RolloutStatus, spec: ProviderSpec, observed: Iterable<Observed>): number | undefined {
  const { waitingSince, readySince } = state.rollout ?? {};
  if (!isUnderWay(state) || !waitingSince || readySince) return undefined;
  if (spec.rollout?.timeout) return Date.parse(waitingSince) + parseDuration(spec.rollout.timeout);
  const unhealthy = [...observed].filter(({ health }) => health.status !== "Current");
  if (unhealthy.length > 0 && unhealthy.every(({ workload }) => workload?.progress === "timed")) return undefined;
  const seconds = unhealthy.flatMap(({ workload }) => workload?.progressDeadlineS ?? []);
  return Date.parse(waitingSince) + 1000 * (seconds.length > 0 ? Math.max(...seconds) : DEFAULT_PROGRESS_DEADLINE_S);
}

/** The health of a revision, from that of its objects and their pods. A pure function. */
export function assess(
  entries: readonly ObjectRef[],
  observedByKey: ReadonlyMap<string, Observed>,
  pods: ReadonlyMap<string, PodReport>,
  state: RolloutStatus,
  isOverdue: boolean,
): Assessment {
  const { from, wasReady, firstCrash } = (isUnderWay(state) && state.rollout) || {};
  const unhealthy = entries.flatMap((entry) => {
    const { health, workload } = observedByKey.get(keyOf(entry)) ?? {};
    if (health?.status === "Current") return [];
    const problem = pods.get(keyOf(entry))?.problem;
    const crash = problem?.type === "crash" ? problem : undefined;
    // A Deployment that has rolled out once is no longer timed by its controller.
    const hasDisplaced = from !== undefined && (wasReady || (workload?.isObserved && workload.progress === "complete"));
    const hasFailed = health?.status === "Failed" || (hasDisplaced && (crash?.crashes ?? 0) >= CRASH_LOOP);
    const text = `${displayName(entry)} ${health?.message ?? "is not created yet"}${problem ? `: ${problem.message}` : ""}`;
    return [{ hasFailed, text, hasCause: problem !== undefined, crash: crash?.message }];
  });
  if (unhealthy.length === 0) return { status: "Current", message: "" };
  const failures = unhealthy.filter(({ hasFailed }) => hasFailed);
  const shown = failures.length > 0 ? failures : unhealthy.toSorted((a, b) => Number(b.hasCause) - Number(a.hasCause));
  const crash = unhealthy.find((one) => one.crash)?.crash;
  const earlier = firstCrash && crash && firstCrash !== crash ? `; at first, ${firstCrash}` : "";
  const late = isOverdue && failures.length === 0 ? "the rollout has run out of time: " : "";
  const message = late + listSome(shown.map(({ text }) => text)) + earlier;
  return { status: failures.length > 0 || isOverdue ? "Failed" : "InProgress", message, crash };
}
