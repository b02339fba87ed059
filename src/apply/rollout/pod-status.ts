import { asMap, asText, mapsIn, type JsonMap } from "../../manifest/json.js";
import { metadataOf, nameOf, type KubeObject } from "../../manifest/object.js";
import { getAt } from "../../manifest/path.js";
import { truncate } from "../../util/text.js";
import { conditionIn } from "../health.js";

/** Why a pod is not ready, where its status says so. */
export interface PodProblem {
  type: "unschedulable" | "image" | "crash" | "cannot-start";
  message: string;
  /** How often the container has ended, for a crash. */
  crashes?: number;
}

const PULL_REASONS = ["ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName"];
const STARTING_REASONS = ["ContainerCreating", "PodInitializing", "CrashLoopBackOff", ""];
const LONGEST_MESSAGE = 1000;

/** A container that has run for this long without getting ready is no longer starting. */
const STARTUP_MS = 120_000;
/** The same, once the rollout has run out of time. */
const OVERDUE_STARTUP_MS = 15_000;
/** The kubelet restarts at once after the first crash, so only the third start is sure to find a version served again. */
const FREE_CRASHES = 2;
/** A container that ran for this long did not crash for want of an API version. */
const GOOD_RUN_MS = 60_000;
/** The kubelet waits 10 s before a second restart, and twice as long before each further one, up to five minutes. */
const restartDelayMs = (crashes: number): number => Math.min(10_000 * 2 ** (crashes - 2), 300_000);
/** Restarts that are rarer than this each get another try. */
const RARE_RESTART_MS = 80_000;
const TRY_LEAD_MS = 8000;

const timeOf = (map: JsonMap, field: string): number => Date.parse(asText(map[field]));
const restartsOf = (container: JsonMap): number => Number(container.restartCount ?? 0);
/** NaN unless the container runs. */
const runningSinceOf = (container: JsonMap): number =>
  timeOf(asMap(getAt(container, ["state", "running"])), "startedAt");

export function containerStatuses(pod: KubeObject): JsonMap[] {
  return ["initContainerStatuses", "containerStatuses"].flatMap((field) => mapsIn(getAt(pod, ["status", field])));
}

export function countRestarts(pods: readonly KubeObject[]): number {
  return pods.flatMap(containerStatuses).reduce((sum, container) => sum + restartsOf(container), 0);
}

/** How a container that is not ready last ended, unless it is an init container that has done its work. */
function lastCrash(container: JsonMap): JsonMap | undefined {
  const ended = getAt(container, ["state", "terminated"]) ?? getAt(container, ["lastState", "terminated"]);
  return container.ready === true || !ended ? undefined : asMap(ended);
}

/** `redact` is applied before anything is cut or joined, since a part of a secret is harder to find than the whole. */
export function problemOfPod(pod: KubeObject, redact = (text: string): string => text): PodProblem | undefined {
  const unscheduled = conditionIn(asMap(pod.status), "PodScheduled", "False");
  const subject = `pod ${nameOf(pod)}`;
  if (unscheduled) {
    const why = asText(unscheduled.message) || asText(unscheduled.reason);
    return { type: "unschedulable", message: `${subject} cannot be scheduled: ${redact(why)}` };
  }
  const problem = containerStatuses(pod)
    .map((container) => problemOfContainer(container, redact))
    .find(Boolean);
  return problem && { ...problem, message: truncate(`${subject} ${problem.message}`, LONGEST_MESSAGE) };
}

function problemOfContainer(container: JsonMap, redact: (text: string) => string): PodProblem | undefined {
  const waiting = asMap(getAt(container, ["state", "waiting"]));
  const [name, reason] = [asText(container.name), asText(waiting.reason)];
  const detail = (text: string): string => (text ? `: ${text}` : "");
  if (PULL_REASONS.includes(reason)) {
    // The kubelet alternates between two reasons. Without its prefix, the message stays the same through both.
    const why = redact(asText(waiting.message)).replace(/^Back-off pulling image "[^"]*": \w+: /, "");
    return { type: "image", message: `cannot pull image ${redact(asText(container.image))}${detail(why)}` };
  }
  if (!STARTING_REASONS.includes(reason)) {
    const message = `cannot start container ${name} (${reason})${detail(redact(asText(waiting.message)))}`;
    return { type: "cannot-start", message };
  }
  const crash = lastCrash(container);
  if (!crash) return undefined;
  const how = `${asText(crash.reason) || "Error"}, exit code ${Number(crash.exitCode ?? 0)}`;
  const lastWords = lastLinesOf(redact(asText(crash.message)));
  const crashes = restartsOf(container) + (Number.isFinite(runningSinceOf(container)) ? 0 : 1);
  return { type: "crash", message: `has a crashing container ${name} (${how})${detail(lastWords)}`, crashes };
}

/** A termination message that was taken from the log has the cause at its end, often after a page of usage. */
function lastLinesOf(message: string): string {
  const lines = message.trim().replace(/[^\S\n]+/g, " ");
  const end = lines.slice(-LONGEST_MESSAGE / 2);
  return (end === lines ? end : end.slice(end.indexOf("\n") + 1)).trim().replace(/\s*\n\s*/g, " | ");
}

/**
 * Whether a pod is starting or about to. Such a pod needs the API versions that its release added to be served. A pod
 * that crashes without them could never recover, so a crashing one still gets a try now and then.
 */
export function mayBeStarting(pod: KubeObject, now: number, isOverdue: boolean): boolean {
  const startupMs = isOverdue ? OVERDUE_STARTUP_MS : STARTUP_MS;
  const problem = problemOfPod(pod);
  const containers = containerStatuses(pod);
  if (!problem) {
    const starts = containers.map(runningSinceOf);
    const since = Math.max(timeOf(metadataOf(pod), "creationTimestamp"), ...starts.filter(Number.isFinite));
    return now - since < startupMs;
  }
  const container = containers.find(lastCrash);
  if (problem.crashes === undefined || !container) return false;
  const crash = asMap(lastCrash(container));
  const [endedAt, runningSince] = [timeOf(crash, "finishedAt"), runningSinceOf(container)];
  const isRunning = Number.isFinite(runningSince);
  const hadGoodRun = endedAt - timeOf(crash, "startedAt") >= GOOD_RUN_MS;
  const isRecent = isRunning ? now - runningSince < startupMs : now - endedAt < STARTUP_MS;
  if (isRecent && (problem.crashes <= FREE_CRASHES || hadGoodRun)) return true;
  const delayMs = restartDelayMs(problem.crashes);
  const sinceDue = now - (isRunning ? runningSince : endedAt + delayMs);
  return delayMs >= RARE_RESTART_MS && sinceDue > -TRY_LEAD_MS && sinceDue < startupMs;
}
