// The record of a rollout in the Provider's status, as pure functions from one status to the next.
import type { ProviderSpec, ProviderStatus } from "../../api/provider.js";
import { parseDuration } from "../../util/duration.js";
import { truncate } from "../../util/text.js";
import { timestamp } from "../../util/time.js";
import { compareVersions, sameVersion } from "../../util/version.js";

export type Phase = "Progressing" | "Stabilizing" | "Succeeded" | "Failed" | "Superseded" | "RolledBack";
export type RolloutStatus = Pick<ProviderStatus, "stableVersion" | "history" | "rollout">;

const LONGEST_HISTORY = 10;
const LONGEST_MESSAGE = 1500;
const DEFAULT_WINDOW = "3m";

const precise = (ms: number): string => new Date(ms).toISOString();

export function phaseOf({ history }: RolloutStatus): Phase | undefined {
  return history?.[0]?.outcome as Phase | undefined;
}

export function isUnderWay(status: RolloutStatus): boolean {
  return ["Progressing", "Stabilizing", "Failed"].includes(phaseOf(status) ?? "");
}

/** The version that steps are judged from, and that a revert may return to. */
export function stableVersionOf(status: ProviderStatus): string | undefined {
  const { stableVersion, installedVersion = "", history = [], rollout } = status;
  if (!stableVersion || rollout?.committing) return status.installedVersion;
  const isOurDowngrade = isUnderWay(status) && history[0]?.version === installedVersion;
  const wasLoweredByHand = installedVersion && compareVersions(installedVersion, stableVersion) < 0 && !isOurDowngrade;
  return wasLoweredByHand ? installedVersion : stableVersion;
}

/** A revision that is written all at once has nothing left to commit, so it has no window. */
export function windowMsOf({ rollout = {} }: ProviderSpec): number {
  return rollout.staged === false ? 0 : parseDuration(rollout.stabilizationWindow ?? DEFAULT_WINDOW);
}

/** When a rollout that is stabilizing will be committed, if its pods stay as they are. */
export function commitTimeOf({ rollout }: RolloutStatus, spec: ProviderSpec): number | undefined {
  return rollout?.readySince ? Date.parse(rollout.readySince) + windowMsOf(spec) : undefined;
}

/** Whether the revision waits for the stabilization window before what cannot be undone is written. */
export function awaitsCommit(status: RolloutStatus): boolean {
  return isUnderWay(status) && status.rollout?.from !== undefined && !status.rollout.committing;
}

/** Opens the record of a revision, unless it is the newest already. `running` is the version that it replaces. */
export function beginRollout(
  status: ProviderStatus,
  { digest, version }: { digest: string; version: string },
  running: string | undefined,
  { isRollback, now }: { isRollback: boolean; now: number },
): RolloutStatus {
  const { history = [], rollout = {} } = status;
  const rolledBack = isRollback ? rollout.rolledBack : undefined;
  if (rollout.digest === digest)
    return { stableVersion: status.stableVersion, history, rollout: { ...rollout, rolledBack } };
  const stable = stableVersionOf(status) ?? running;
  const from = stable !== undefined && !sameVersion(stable, version) ? stable : undefined;
  const isLeavingOne = isUnderWay(status) && rollout.changesVersion;
  const changesVersion = from !== undefined || isLeavingOne || !sameVersion(running ?? version, version) || undefined;
  const earlier = history.map((entry) =>
    ["Progressing", "Stabilizing"].includes(entry.outcome) ? { ...entry, outcome: "Superseded" } : entry,
  );
  const entry = {
    revision: (history[0]?.revision ?? 0) + 1,
    version,
    startedAt: timestamp(now),
    outcome: "Progressing",
  };
  return {
    stableVersion: changesVersion || status.stableVersion ? stable : undefined,
    history: [entry, ...earlier].slice(0, LONGEST_HISTORY),
    rollout: { digest, changesVersion, from, waitingSince: precise(now), rolledBack },
  };
}

function inPhase(
  state: RolloutStatus,
  outcome: Phase,
  rollout: RolloutStatus["rollout"],
  message?: string,
): RolloutStatus {
  const [newest, ...earlier] = state.history ?? [];
  const entry = newest && { ...newest, outcome, message: message && truncate(message, LONGEST_MESSAGE) };
  return { stableVersion: state.stableVersion, history: entry ? [entry, ...earlier] : [], rollout };
}

/** The revision is not healthy. `failure` says why waiting is not expected to help. */
export function whileUnhealthy(state: RolloutStatus, now: number, failure?: string, crash?: string): RolloutStatus {
  const { readySince, ...rollout } = state.rollout ?? {};
  const waitingSince = readySince ? precise(now) : rollout.waitingSince;
  const firstCrash = rollout.firstCrash ?? crash;
  return inPhase(state, failure ? "Failed" : "Progressing", { ...rollout, waitingSince, firstCrash }, failure);
}

/** The revision is healthy and awaits its commit. A restart of a container begins the window again. */
export function whileStabilizing(state: RolloutStatus, now: number, restarts: number, hasPods: boolean): RolloutStatus {
  const { firstCrash, ...rollout } = state.rollout ?? {};
  const isUnbroken = rollout.readySince !== undefined && restarts <= (rollout.restarts ?? 0);
  const readySince = !hasPods ? undefined : isUnbroken ? rollout.readySince : precise(now);
  return inPhase(state, "Stabilizing", { ...rollout, readySince, restarts, wasReady: true });
}

export function finishRollout(state: RolloutStatus, version: string): RolloutStatus {
  const { digest, changesVersion, from, rolledBack } = state.rollout ?? {};
  const finished = inPhase(state, rolledBack ? "RolledBack" : "Succeeded", {
    digest,
    changesVersion,
    from,
    rolledBack,
  });
  return { ...finished, stableVersion: version };
}
