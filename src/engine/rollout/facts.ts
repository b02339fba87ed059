// What a snapshot says about the revision that is run: its health, and which writes its pods allow. All of it is pure.
import type { ProviderSpec, ProviderStatus } from "../../api/provider.js";
import { inProgress, type Health } from "../../apply/health.js";
import type { InventoryEntry } from "../../apply/inventory.js";
import { crdStateOf, DEFAULT_PROGRESS_DEADLINE_S, type Observed, type WorkloadState } from "../../apply/observed.js";
import {
  servedFlagChanges,
  versionNotesOf,
  type Converter,
  type VersionNotes,
} from "../../apply/rollout/crd-versions.js";
import { mayBeStarting, problemOfPod } from "../../apply/rollout/pod-status.js";
import { backendsOf, type Pods } from "../../apply/rollout/pods.js";
import { aboutToRoll, allAtOnce, scheduleWrites, type Schedule } from "../../apply/rollout/steps.js";
import { displayName, keyOf, objectKey, type ObjectRef } from "../../manifest/object.js";
import { rollsOut } from "../../manifest/workload.js";
import { parseDuration } from "../../util/duration.js";
import { listSome } from "../../util/text.js";
import { compareVersions } from "../../util/version.js";
import { awaitsCommit, isUnderWay, windowEndOf, type Notes } from "./notes.js";
import { oldPodsOf } from "./old-pods.js";
import type { Action, Intent, Run } from "./snapshot.js";

/** One crash may be bad luck. A pod that has no old one beside it, and crashes again, has taken the provider down. */
const CRASH_LOOP = 2;

export interface Assessment {
  status: "Current" | "InProgress" | "Failed";
  /** Names the objects that are not current, and why. */
  message: string;
  /** The crash of a new pod, if there is one. */
  crash?: string;
}

export interface Facts {
  health: Assessment;
  /** Whether a workload has no ready pod, and no old pod stands in for it. */
  isDown: boolean;
  /** When an unhealthy rollout counts as failed. Infinity while Deployments' own deadlines decide that. */
  deadline: number;
  /** By key, the workloads whose pods have yet to be replaced. */
  rolling: ReadonlySet<string>;
  /** Whether a pod of this revision is ready. */
  hasRun: boolean;
  /** Whether no old pod is left. */
  isRolledOut: boolean;
  /** The workloads that are no longer rendered, and still have pods. */
  outgoing: InventoryEntry[];
  schedule: Schedule;
  versionNotes: Map<string, VersionNotes>;
  /** The API versions to serve or to stop serving. */
  serving: (Action & { type: "serve" })[];
}

/** `status` has the run's revision as its newest. */
export function factsOf({ provider, now }: Intent, run: Run, status: ProviderStatus): Facts {
  const { plan, old, spec } = run;
  const notes = (isUnderWay(status) && status.rollout) || {};
  const rolling = aboutToRoll(plan);
  const stateOf = (key: string): WorkloadState | undefined => plan.observed.get(key)?.workload;
  const isCurrent = (key: string): boolean => !rolling.has(key) && plan.observed.get(key)?.health.status === "Current";
  const workloads = plan.objects.filter(rollsOut).map(objectKey);
  const outgoing = plan.stale.filter((entry) => stateOf(keyOf(entry))?.total);
  const hasOutgoingReady = outgoing.some((entry) => stateOf(keyOf(entry))?.ready);
  const hasOldReady = (key: string): boolean =>
    hasOutgoingReady || Boolean(rolling.has(key) ? stateOf(key)?.ready : run.pods.get(key)?.oldReady);
  const withNewPod = new Set(
    workloads.filter((key) => isCurrent(key) || (!rolling.has(key) && run.pods.get(key)?.newReady)),
  );
  // In a change of version the switch waits for healthy pods, and not only for the old ones to go.
  const hasOnlyNewPods = (key: string): boolean => {
    const { isObserved = false, total = 0, updated = 0 } = stateOf(key) ?? {};
    return isCurrent(key) || (!notes.changesVersion && !rolling.has(key) && isObserved && total <= updated);
  };
  const isRolledOut = outgoing.length === 0 && workloads.every(hasOnlyNewPods);

  const hasPodsToSpare = notes.changesVersion || [...run.pods.keys()].some((key) => stateOf(key)?.ready);
  const hasInstalled = (status.stableVersion ?? status.installedVersion) !== undefined;
  const isStaged = provider.spec?.rollout?.staged !== false && hasInstalled && hasPodsToSpare;
  // Of a revision that the server refuses, only what was applied before is written.
  const changes = plan.changes.filter(({ driftedBy }) => driftedBy || !run.refusal);
  const handedOver = new Set([...withNewPod].filter((key) => !run.pods.get(key)?.oldReady));
  const overlapping = notes.changesVersion ? overlappingIn(run) : undefined;
  const hasOnlyOldPods = workloads.length === 1 && withNewPod.size === 0 && workloads.every(hasOldReady);
  const gates = { handedOver, overlapping, hasOnlyOldPods, isRolledOut, mayCommit: !awaitsCommit(status) };
  const schedule = isStaged ? scheduleWrites({ ...plan, changes }, spec, old, gates) : allAtOnce(changes);

  const deadline = deadlineOf(status, provider.spec ?? {}, plan.observed.values());
  const isOverdue = now >= deadline;
  // What is about to be written, or is held back on purpose, says nothing of health.
  const unjudged = new Set(changes.filter(({ object }) => !rollsOut(object)).map(({ entry }) => keyOf(entry)));
  const judged = plan.inventoryAfter.filter((entry) => !unjudged.has(keyOf(entry)));
  const { from, replacesPods, firstCrash } = status.rollout ?? {};
  const windowEnd = isUnderWay(status) ? Infinity : (windowEndOf(status, provider.spec ?? {}) ?? 0);
  const mayFailByCrash = now < windowEnd && (from !== undefined || replacesPods === true);
  const health = assess(judged, plan.observed, run.pods, {
    ...{ rolling, isOverdue, firstCrash, redact: run.mask.redact },
    isFatal: (key) => mayFailByCrash && !hasOldReady(key),
  });

  const isDowngrade = compareVersions(run.revision.version, status.installedVersion ?? status.stableVersion ?? "") < 0;
  const versionNotes = isUnderWay(status) ? versionNotesOf(plan, isDowngrade) : new Map<string, VersionNotes>();
  const converterOf = (key: string): Converter => ({
    canStart: rolling.has(key)
      ? !run.refusal && !isOverdue
      : withNewPod.has(key) || isStarting(plan.observed.get(key), run.pods.get(key), now, isOverdue),
    hasOldReadyPod: hasOldReady(key),
  });
  const isNeeded = (key: string): boolean => old.size === 0 || old.has(key) || !workloads.some(hasOldReady);
  return {
    ...{ health, deadline, rolling, isRolledOut, outgoing, schedule, versionNotes },
    isDown: !hasOutgoingReady && workloads.some((key) => stateOf(key)?.wanted && !stateOf(key)?.ready && isNeeded(key)),
    hasRun: workloads.length === 0 ? changes.length === 0 : withNewPod.size > 0,
    serving: isStaged ? servingOf(run, notes, versionNotes, converterOf) : [],
  };
}

/**
 * The Deployments whose ReplicaSets answer webhooks now. Where drift is not repaired, an edit by hand would keep the
 * interim form from ever being written.
 */
function overlappingIn({ plan, spec }: Run): Set<string> {
  const callers = plan.objects.filter(({ webhooks }) => webhooks);
  const backends = new Set(callers.flatMap((caller) => backendsOf(caller, plan.objects)));
  const deployments = plan.objects.filter((one) => one.kind === "Deployment" && spec.driftMode(one) === "Repair");
  return new Set(
    deployments.map(objectKey).filter((key) => {
      const { revision, ready } = plan.observed.get(key)?.workload ?? {};
      return backends.has(key) && revision && ready;
    }),
  );
}

function servingOf(
  run: Run,
  rollout: Notes,
  versionNotes: ReadonlyMap<string, VersionNotes>,
  converterOf: (key: string) => Converter,
): Facts["serving"] {
  const { plan, old, revision } = run;
  const isMixed = oldPodsOf(rollout, plan, run.pods).some(({ later }) => later);
  return plan.objects.flatMap((object, index) => {
    const key = objectKey(object);
    const [entry, notes, crd] = [plan.inventoryAfter[index], versionNotes.get(key), plan.observed.get(key)?.crd];
    if (!entry || !notes || !crd) return [];
    const earlier = isMixed ? undefined : old.get(key)?.object;
    // Without the old pods' render, a version is theirs if it is being taken back or they are of this release.
    const isKnownToOldPods = (version: string): boolean =>
      earlier
        ? crdStateOf(earlier).served.includes(version)
        : crd.served.includes(version) &&
          (!notes.addedVersions?.includes(version) || isMixed || rollout.previous?.version === revision.version);
    const flags = servedFlagChanges(notes, crd, backendsOf(object, plan.objects).map(converterOf), isKnownToOldPods);
    return flags.size > 0 ? [{ type: "serve" as const, entry, crd, flags }] : [];
  });
}

function isStarting(observed: Observed | undefined, pods: Pods | undefined, now: number, isOverdue: boolean): boolean {
  if (pods?.items.length) return pods.items.some((pod) => mayBeStarting(pod, now, isOverdue));
  const { health, workload } = observed ?? {};
  return !isOverdue && health?.status !== "Failed" && !(workload?.isObserved && workload.cannotCreatePods);
}

export function deadlineOf(status: ProviderStatus, spec: ProviderSpec, observed: Iterable<Observed>): number {
  const { waitingSince, readySince } = status.rollout ?? {};
  if (!isUnderWay(status) || !waitingSince || readySince) return Infinity;
  if (spec.rollout?.timeout) return Date.parse(waitingSince) + parseDuration(spec.rollout.timeout);
  const unhealthy = [...observed].filter(({ health }) => health.status !== "Current");
  if (unhealthy.length > 0 && unhealthy.every(({ workload }) => workload?.progress === "timed")) return Infinity;
  const seconds = unhealthy.flatMap(({ workload }) => workload?.progressDeadlineS ?? []);
  return Date.parse(waitingSince) + 1000 * (seconds.length > 0 ? Math.max(...seconds) : DEFAULT_PROGRESS_DEADLINE_S);
}

export interface AssessOptions {
  /** By key, the workloads whose status is about a template that is being replaced. */
  rolling?: ReadonlySet<string>;
  isOverdue?: boolean;
  /** Whether a crash loop of this workload fails the rollout at once. */
  isFatal?: (key: string) => boolean;
  firstCrash?: string;
  redact?: (text: string) => string;
}

/** The health of a revision, from that of its objects and their pods. */
export function assess(
  entries: readonly ObjectRef[],
  observedByKey: ReadonlyMap<string, Observed>,
  podsByKey: ReadonlyMap<string, Pods>,
  { rolling, isOverdue, isFatal, firstCrash, redact = (text) => text }: AssessOptions = {},
): Assessment {
  const unhealthy = entries.flatMap((entry) => {
    const key = keyOf(entry);
    const pods = rolling?.has(key) ? undefined : podsByKey.get(key);
    const health = rolling?.has(key) ? inProgress("is not applied yet") : healthWith(observedByKey.get(key), pods);
    if (health.status === "Current") return [];
    const problem = pods?.items.map((pod) => problemOfPod(pod, redact)).find(Boolean);
    const crash = problem?.type === "crash" ? problem : undefined;
    const hasFailed = health.status === "Failed" || (isFatal?.(key) && (crash?.crashes ?? 0) >= CRASH_LOOP);
    const text = `${redact(`${displayName(entry)} ${health.message}`)}${problem ? `: ${problem.message}` : ""}`;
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

/** A Deployment that returns to an earlier ReplicaSet still reports the later one's missed deadline for a while. */
function healthWith(observed: Observed | undefined, pods: Pods | undefined): Health {
  if (!observed) return inProgress("cannot be applied");
  const late = observed.workload?.timedOutSet;
  const isOthersDeadline = observed.health.status === "Failed" && late && (pods?.newestSet ?? late) !== late;
  return isOthersDeadline ? inProgress("is returning to earlier pods") : observed.health;
}
