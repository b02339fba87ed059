// The rollout's state machine, as drawn in docs/architecture.md. Nothing here reads or writes.
// `choose` picks the revision to run, `stateOf` names the state that it is in, and `stepIn` says what happens there.
import { ProviderError } from "../../api/errors.js";
import { isCertManager, RETRY_ANNOTATION } from "../../api/kinds.js";
import type { Provider, ProviderStatus } from "../../api/provider.js";
import type { InventoryEntry } from "../../apply/inventory.js";
import { countRestarts } from "../../apply/rollout/pod-status.js";
import { backendsOf } from "../../apply/rollout/pods.js";
import type { Write } from "../../apply/rollout/steps.js";
import { needsWorkloads } from "../../apply/write/delete.js";
import { isConflict, isTransient } from "../../kube/errors.js";
import { printJson } from "../../manifest/json-text.js";
import { asText, type Json } from "../../manifest/json.js";
import { keyOf } from "../../manifest/object.js";
import { count } from "../../util/text.js";
import { timestamp } from "../../util/time.js";
import { sameVersion } from "../../util/version.js";
import { progressing, soonest, type Outcome } from "../result.js";
import { asksForVersion, checkOf, waitOf } from "../upgrade/check.js";
import type { Goal } from "../upgrade/goals.js";
import { counted } from "./evidence.js";
import { factsOf, type Facts } from "./facts.js";
import {
  asksForFailed,
  awaitsCommit,
  beginCommit,
  begunVersionOf,
  finish,
  isFurtherStep,
  isUnderWay,
  outcomeOf,
  precise,
  stableVersionOf,
  whileStabilizing,
  whileUnhealthy,
  windowEndOf,
  windowMsOf,
  withNotes,
  type Notes,
} from "./notes.js";
import { opened } from "./old-pods.js";
import type { Action, Decision, Intent, Phase, Run, Snapshot } from "./snapshot.js";

/** Pods are not watched, since a cluster has many. They are listed this often while a workload is unhealthy. */
const POD_POLL_MS = 2000;
const STEADY_POLL_MS = 5000;
const UNREAD_RETRY_MS = 10_000;
const LONGEST_KEPT_SPEC = 32_768;
const READY: Outcome = { state: "ready" };

/** Which revision is run. Unless it is the spec's, `phase` and `outcome` say why. */
export interface Choice {
  run?: "desired" | "current" | "good";
  phase?: Phase;
  outcome?: Outcome;
  /** Whether the revision that runs is committed now, to make way for the spec's. */
  commits?: boolean;
  /** Why the last good revision is restored. */
  rolledBack?: Notes["rolledBack"];
}

type State = "Rolling" | "Held" | "Switching" | "Stabilizing" | "Committing" | "Ready" | "Degraded";

/** What happens in one state. */
interface Step extends Pick<Decision, "outcome" | "status" | "actions" | "recheckMs" | "notices"> {
  warning?: string;
}

interface Situation extends Intent {
  run: Run;
  choice: Choice;
  facts: Facts;
  /** With the run's revision as its newest. */
  status: ProviderStatus;
}

export function choose(intent: Intent): Choice {
  const { provider, desired, goal } = intent;
  const { status = {} } = provider;
  const { current, good, rolledBack, committing } = status.rollout ?? {};
  const stay = (phase: Phase, outcome: Outcome): Choice => ({
    ...{ outcome, rolledBack, run: "current" },
    phase: (status.installedVersion ?? desired.running) ? phase : "Pending",
  });
  const { obstacle = waitOf(intent), revision } = desired;
  const cause = obstacle?.state === "failed" ? obstacle.error : undefined;
  // The plan was made against objects that have moved on, or that clusterctl is changing.
  if (obstacle && (isConflict(cause?.cause) || cause?.reason === "UpgradedByClusterctl"))
    return { ...stay("Blocked", obstacle), run: undefined };

  const hasFailed = asksForFailed(provider, revision);
  const isLeft = good !== undefined && good.id !== current?.id;
  const follows = goal.follows !== undefined && awaitsCommit(status) && asksForVersion(provider, desired) !== "stable";
  if (isLeft && ((rolledBack && (hasFailed || obstacle)) || follows)) {
    const why = rolledBack ?? { version: begunVersionOf(status), message: goal.follows };
    if (goal.mayReturn || !awaitsCommit(status)) return { run: "good", rolledBack: why };
    return stay("RollingBack", progressing("RollingBack", goal.waitsFor ?? "waiting for the other members"));
  }
  if (hasFailed) return { run: "current", rolledBack };

  const isChecked = asksForVersion(provider, desired) === "another" && !desired.obstacle && !goal.refusal;
  const isDue = isFurtherStep(status, revision?.version ?? "") && (goal.isAlone || goal.commit === "now");
  if (isChecked && current && (committing || isDue)) {
    const message = `committing ${current.version} before the next version`;
    return { ...stay("Committing", progressing("Applying", message)), commits: true };
  }
  if (obstacle)
    return stay(obstacle.state === "failed" && obstacle.error.recovery !== "wait" ? "Blocked" : "Waiting", obstacle);
  return { run: "desired" };
}

export function decide(snapshot: Snapshot): Decision {
  const { provider, desired, run, now, goal, unobserved } = snapshot;
  const choice = choose(snapshot);
  const checked = checkOf(snapshot);
  const isUnread = desired.obstacle?.state === "failed" && isTransient(desired.obstacle.error.cause);
  const rechecks = [checked.recheckMs, isUnread || unobserved ? UNREAD_RETRY_MS : undefined];
  const { rolledBack } = choice;
  if (!run) {
    const isBack = outcomeOf(provider.status ?? {}) === "RolledBack";
    const outcome = isBack
      ? restored(rolledBack, provider.status?.installedVersion)
      : (unobserved ?? stalledAfterRollback(rolledBack, "and the revision to restore is no longer kept"));
    return {
      ...{ outcome: choice.outcome ?? outcome, phase: choice.phase ?? (isBack ? "RolledBack" : "Held") },
      ...{ actions: checked.actions, warnings: goal.warnings },
      status: { ...provider.status, ...desired.report, ...checked.status },
      versionNotes: new Map(),
      recheckMs: soonest(rechecks),
    };
  }
  const newest = opened(provider, run, run.pods, { now, rolledBack, running: desired.running });
  const facts = factsOf(snapshot, run, newest);
  const status = withProgress(newest, facts);
  const situation = { ...snapshot, run, choice, facts, status };
  const state = stateOf(situation);
  const step = stepIn(state, situation);
  const isWritten = !run.refusal && !facts.schedule.early.flat().some(isNewRender);
  const commit: Action[] = step.status.rollout?.committing && !status.rollout?.committing ? [{ type: "commit" }] : [];
  return {
    ...reportOf(state, step, situation),
    status: {
      ...counted(provider.status ?? {}, step.status),
      ...desired.report,
      ...checked.status,
      ...(isWritten && appliedOf(situation)),
    },
    actions: [...commit, { type: "keep" }, ...checked.actions, ...step.actions, ...recordOf(situation)],
    versionNotes: isUnderWay(step.status) ? facts.versionNotes : new Map(),
    isApplied: isWritten && choice.run === "desired",
    openUntil: openUntil(provider, step.status, goal),
    warnings: [...goal.warnings, ...(step.warning ? [step.warning] : [])],
    notices: step.notices,
    recheckMs: soonest([...rechecks, step.recheckMs, run.recheckMs]),
  };
}

function stateOf({ status, facts, run }: Situation): State {
  const { health, isRolledOut } = facts;
  const { early, late, awaitingSwitch } = facts.schedule;
  if (status.rollout?.committing && isUnderWay(status)) return "Committing";
  if (health.status === "Failed" && isUnderWay(status)) return "Held";
  if (health.status !== "Current") return isUnderWay(status) ? "Rolling" : "Degraded";
  const isSwitched = isRolledOut && awaitingSwitch.length === 0 && ![...early.flat(), ...late].some(isNewRender);
  if (!isSwitched || run.refusal) return "Switching";
  return awaitsCommit(status) ? "Stabilizing" : "Ready";
}

function stepIn(state: State, situation: Situation): Step {
  const { status, facts, run, now } = situation;
  const { message, crash } = facts.health;
  const actions = writesOf(situation);
  const prune = (entries: InventoryEntry[], sparesData: boolean): Action[] =>
    entries.length > 0 && !run.refusal ? [{ type: "prune", entries, sparesData }] : [];
  const waitsForPods = [...run.pods.keys()].some((key) => run.plan.observed.get(key)?.health.status !== "Current");
  const pollMs = waitsForPods ? (isUnderWay(status) ? POD_POLL_MS : STEADY_POLL_MS) : undefined;

  switch (state) {
    case "Rolling": {
      const isNew = facts.schedule.early.flat().some(isNewRender);
      const outcome = isNew ? applying(run) : progressing("Progressing", message);
      const recheckMs = soonest([pollMs, facts.deadline - now]);
      return { outcome, actions, recheckMs, status: whileUnhealthy(status, now, undefined, crash) };
    }
    case "Held": {
      const outcome = { state: "unhealthy", message } as const;
      return onFailure(situation, {
        outcome,
        actions,
        recheckMs: pollMs,
        status: whileUnhealthy(status, now, message, crash),
      });
    }
    case "Switching": {
      // Workloads that are no longer rendered go first, since their pods need what the switch takes away.
      const outgoing = run.plan.stale.filter((entry) => facts.outgoing.includes(entry) || needsWorkloads(entry));
      const pruning = facts.outgoing.length > 0 ? prune(outgoing, awaitsCommit(status)) : [];
      // A repair would bring back what has just been pruned.
      const writes = actions.filter(({ type }) => type !== "repair" || pruning.length === 0);
      return { outcome: applying(run), status, actions: [...writes, ...pruning] };
    }
    case "Stabilizing":
      return { outcome: READY, actions: [...actions, ...prune(run.plan.stale, true)], ...stabilize(situation) };
    case "Committing": {
      const outcome = facts.health.status === "Current" ? READY : progressing("Progressing", message);
      if (facts.schedule.late.some(isNewRender)) return { outcome, actions, status };
      return { outcome, actions, status: finish(status, now), recheckMs: 0 };
    }
    case "Ready":
      return {
        outcome: READY,
        actions: [...actions, ...prune(run.plan.stale, false)],
        status: isUnderWay(status) ? finish(status, now) : status,
      };
    case "Degraded": {
      if (facts.health.status !== "Failed")
        return { outcome: progressing("Progressing", message), actions, status, recheckMs: pollMs };
      const step = { outcome: { state: "unhealthy", message } as const, actions, status, recheckMs: pollMs };
      const isInWindow = now < (windowEndOf(status, situation.provider.spec ?? {}) ?? 0);
      return isInWindow ? onFailure(situation, step) : step;
    }
  }
}

/** The writes that the pods allow now. Each that changes what the plan was made against ends the round. */
function writesOf({ run, facts, status }: Situation): Action[] {
  const { plan, swept } = run;
  const migrations = plan.changes.filter(({ migrateFrom }) => migrateFrom);
  // It goes through the old pods, since the new ones may not know the old version.
  if (migrations.length > 0 && !run.refusal) return [{ type: "migrate", changes: migrations }];
  const { early, late, repairs } = facts.schedule;
  const crds = plan.inventoryAfter.flatMap((entry) => {
    const [crd, notes] = [plan.observed.get(keyOf(entry))?.crd, facts.versionNotes.get(keyOf(entry))];
    return crd && notes?.withdrawnVersions && !swept.has(keyOf(entry))
      ? [{ entry, crd, versions: notes.withdrawnVersions }]
      : [];
  });
  const isReady = (key: string): boolean => Boolean(plan.observed.get(key)?.workload?.ready);
  const isWebhook = ({ kind }: { kind?: Json }): boolean => asText(kind).endsWith("WebhookConfiguration");
  const unanswered = plan.objects.filter((one) => isWebhook(one) && !backendsOf(one, plan.objects).some(isReady));
  const abandoned = [...run.pods.keys()].some(isReady) ? [] : plan.stale.filter(isWebhook);
  const batches = [...early, facts.serving.length > 0 ? [] : late].filter((batch) => batch.length > 0);
  return [
    ...(crds.length > 0 && isUnderWay(status) ? [{ type: "sweep" as const, crds, unanswered, abandoned }] : []),
    ...(batches.length > 0 ? [{ type: "apply" as const, batches }] : []),
    ...facts.serving,
    ...(repairs.length > 0 ? [{ type: "repair" as const, objects: repairs }] : []),
  ];
}

/** Holds a failed revision, or notes that it is to be rolled back. The next decision then runs the last good one. */
function onFailure({ provider, run, facts, goal, choice }: Situation, held: Step): Step {
  const { spec, metadata } = provider;
  const { status } = held;
  const { current, good, rolledBack, from } = status.rollout ?? {};
  const policy = spec?.rollout?.onFailure ?? "RollbackIfDown";
  const isWanted = policy === "Rollback" || (policy === "RollbackIfDown" && facts.isDown);
  const stable = stableVersionOf(status);
  if (!isWanted || rolledBack || !current || !stable || current.id === good?.id || choice.phase === "RollingBack")
    return held;
  const staying = (why: string): Step => ({ ...held, warning: `the failed revision is not rolled back, since ${why}` });
  if (!good || !run.hasGood || !sameVersion(good.version, stable)) return staying("no earlier good one is kept");
  if (from !== undefined && goal.neededBy) return staying(`${goal.neededBy} stays, and needs its contract`);
  const { message } = facts.health;
  const failed = { id: current.id, version: current.version, message, generation: metadata.generation };
  const retry = metadata.annotations?.[RETRY_ANNOTATION] ?? "";
  const text = `revision ${status.history?.[0]?.revision} (${current.version}) failed: ${message}`;
  return {
    outcome: progressing("RollingBack", `rolling back to ${good.version}, since ${message}`),
    status: withNotes(whileUnhealthy(status, 0, message), { rolledBack: { ...failed, retry } }),
    notices: [{ type: "Warning", reason: "RollingBack", message: text }],
    actions: [],
    recheckMs: 0,
  };
}

/** The commit begins once the pods have stayed ready for the window, and the rest of the upgrade agrees. */
function stabilize({
  provider,
  status: before,
  run,
  goal,
  choice,
  now,
}: Situation): Pick<Step, "status" | "recheckMs"> {
  const { spec = {} } = provider;
  const restarts = countRestarts([...run.pods.values()].flatMap(({ items }) => items));
  const workloads = [...run.plan.observed.values()].flatMap(({ workload }) => workload ?? []);
  // Workloads that are all scaled to zero prove nothing about the new version.
  const hasPods = workloads.length === 0 || workloads.some(({ wanted }) => wanted > 0) || windowMsOf(spec) === 0;
  const status = whileStabilizing(before, now, restarts, hasPods);
  const isUnbroken = status.rollout?.readySince === before.rollout?.readySince;
  const dueAt = (goal.commit === "window" ? windowEndOf(status, spec) : goal.confirmAt) ?? Infinity;
  const isAgreed = goal.commit === "now" ? isUnbroken : goal.commit === "window" && now >= dueAt;
  // While the spec is not applied it may be asking for a revert, so only a further step that has passed commits.
  if (choice.commits || (isAgreed && choice.run === "desired"))
    return { status: beginCommit(status, now), recheckMs: 0 };
  if (now < dueAt) return { status, recheckMs: dueAt - now };
  const isConfirmed = goal.commit === "window" || Date.parse(status.rollout?.stableAt ?? "") >= dueAt;
  return { status: isConfirmed ? status : withNotes(status, { stableAt: precise(now) }) };
}

/** What the pods have shown so far. */
function withProgress(status: ProviderStatus, { health, isRolledOut }: Facts): ProviderStatus {
  if (!isUnderWay(status) || !isRolledOut || health.status !== "Current") return status;
  return withNotes(status, { wasReady: true, previous: status.rollout?.current, superseded: undefined });
}

/** The phase and the outcome as users see them: why the spec is not applied comes before the state of what runs. */
function reportOf(state: State, step: Step, { choice, run }: Situation): Pick<Decision, "phase" | "outcome"> {
  const { outcome } = step;
  if (step.notices) return { phase: "RollingBack", outcome };
  const isBack = outcomeOf(step.status) === "RolledBack";
  const { rolledBack } = choice;
  const isReturning = rolledBack && !isBack && step.status.rollout?.from === undefined;
  if (choice.outcome && !isReturning) return { phase: choice.phase ?? state, outcome: choice.outcome };
  if (run.refusal) return { phase: "Blocked", outcome: run.refusal };
  if (!rolledBack) return { phase: state, outcome };
  const { version } = run.revision;
  if (outcome.state === "unhealthy")
    return { phase: "Held", outcome: stalledAfterRollback(rolledBack, `and so did the way back (${outcome.message})`) };
  if (isBack && rolledBack.generation !== undefined)
    return {
      phase: "RolledBack",
      outcome: restored(rolledBack, version),
    };
  const detail = outcome.state === "progressing" ? `; ${outcome.message}` : "";
  return {
    phase: "RollingBack",
    outcome: progressing("RollingBack", `rolling back to ${version}, since ${rolledBack.message}${detail}`),
  };
}

function restored(rolledBack: Notes["rolledBack"], version = ""): Outcome {
  return stalledAfterRollback(rolledBack, `so the last good revision, of ${version}, is restored`);
}

function stalledAfterRollback({ version, message }: Notes["rolledBack"] = {}, what: string): Outcome {
  const remedy = `to try again, change the spec or give the annotation ${RETRY_ANNOTATION} a new value`;
  const error = new ProviderError("RolledBack", `the rollout of ${version} failed, ${what}: ${message}; ${remedy}`);
  return { state: "failed", error };
}

/** What the status says once the revision's workloads are written. */
function appliedOf({ run: { revision }, choice, provider }: Situation): ProviderStatus {
  const versions = { installedVersion: revision.version, contract: revision.contract };
  if (choice.run !== "desired" && provider.status?.applied && !choice.rolledBack) return versions;
  const spec = printJson(revision.spec);
  const applied = {
    generation: choice.run === "desired" ? provider.metadata.generation : undefined,
    releaseDigest: revision.releaseHash,
    spec: spec.length <= LONGEST_KEPT_SPEC ? spec : undefined,
  };
  return { ...versions, applied, ...(choice.run === "desired" && { withheldPrune: undefined }) };
}

/** clusterctl's record names the version that has run, so that it still tells the truth when the status is lost. */
function recordOf({ provider, run, facts, status }: Situation): Action[] {
  const { record, revision, refusal } = run;
  const isTrue = record ? facts.hasRun : facts.hasRun || status.stableVersion === revision.version;
  return isTrue && !refusal && !isCertManager(provider) && record?.version !== revision.version
    ? [{ type: "record" }]
    : [];
}

function openUntil({ spec = {} }: Provider, status: ProviderStatus, goal: Goal): string {
  if (goal.commitWaitsFor) return `${goal.commitWaitsFor} has stabilized too`;
  const end = windowEndOf(status, spec);
  return end === undefined
    ? "a pod has run for the stabilization window"
    : timestamp(Math.max(end, goal.confirmAt ?? 0));
}

/** Whether a write brings something that the object was not given before, and so is neither a repair nor done already. */
function isNewRender(write: Write): boolean {
  return "change" in write ? !write.change.driftedBy : write.interim.recorded?.digest !== write.interim.entry.digest;
}

const applying = ({ plan }: Run): Outcome =>
  progressing("Applying", `applying ${count(plan.changes.length, "object")}`);
