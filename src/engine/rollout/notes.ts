// What the status remembers of a rollout, as pure functions from one status to the next.
import { RETRY_ANNOTATION } from "../../api/kinds.js";
import type { Provider, ProviderSpec, ProviderStatus } from "../../api/provider.js";
import { rangeOf, wantedVersionOf } from "../../api/wanted-version.js";
import { parseDuration } from "../../util/duration.js";
import { truncate } from "../../util/text.js";
import { timestamp } from "../../util/time.js";
import { compareVersions, sameVersion } from "../../util/version.js";

export type Notes = NonNullable<ProviderStatus["rollout"]>;
export type RevisionRef = NonNullable<Notes["current"]>;
type RevisionOutcome = "Progressing" | "Stabilizing" | "Succeeded" | "Failed" | "Superseded" | "RolledBack";

const LONGEST_HISTORY = 10;
const LONGEST_MESSAGE = 1500;
const DEFAULT_WINDOW = "3m";

export const precise = (ms: number): string => new Date(ms).toISOString();

export function outcomeOf({ history }: ProviderStatus): RevisionOutcome | undefined {
  return history?.[0]?.outcome as RevisionOutcome | undefined;
}

export function isUnderWay(status: ProviderStatus): boolean {
  return ["Progressing", "Stabilizing", "Failed"].includes(outcomeOf(status) ?? "");
}

/** The version that steps are judged from, and that a revert returns to. One that never had a ready pod is none. */
export function stableVersionOf(status: ProviderStatus): string | undefined {
  const { stableVersion, installedVersion, rollout } = status;
  if (rollout?.committing) return begunVersionOf(status);
  return stableVersion ?? (isUnderWay(status) && !rollout?.wasReady ? undefined : installedVersion);
}

/** The version of the newest revision, whose writes may have begun. */
export function begunVersionOf({ history, rollout, installedVersion }: ProviderStatus): string | undefined {
  return history?.[0]?.version ?? rollout?.current?.version ?? installedVersion;
}

/** A revision that is written all at once has nothing left to commit, so it has no window. */
export function windowMsOf({ rollout = {} }: ProviderSpec): number {
  return rollout.staged === false ? 0 : parseDuration(rollout.stabilizationWindow ?? DEFAULT_WINDOW);
}

/** When the revision's own window ends, if its pods stay as they are. */
export function windowEndOf({ rollout }: ProviderStatus, spec: ProviderSpec): number | undefined {
  return rollout?.readySince ? Date.parse(rollout.readySince) + windowMsOf(spec) : undefined;
}

/** Whether a version runs, or is on its way, that a revert can still take back. */
export function awaitsCommit(status: ProviderStatus): boolean {
  return isUnderWay(status) && status.rollout?.from !== undefined && !status.rollout.committing;
}

/** Whether the spec asks for a step beyond a version that is healthy and not yet committed. */
export function isFurtherStep(status: ProviderStatus, wanted: string): boolean {
  return outcomeOf(status) === "Stabilizing" && compareVersions(wanted, begunVersionOf(status) ?? "") > 0;
}

/** Whether the Provider is as it was when its own failure was rolled back. */
export function isUnchangedSinceRollback(provider: Provider): boolean {
  const { metadata, status } = provider;
  const failed = status?.rollout?.rolledBack;
  // A range goes on to another version with no change of the spec.
  if (rangeOf(provider) && (wantedVersionOf(provider) ?? failed?.version) !== failed?.version) return false;
  const retry = metadata.annotations?.[RETRY_ANNOTATION] ?? "";
  return (
    failed?.generation !== undefined && failed.generation === metadata.generation && (failed.retry ?? "") === retry
  );
}

/** Whether the spec still asks for the revision that failed. A new credential alone does not change that. */
export function asksForFailed(provider: Provider, desired: { ref: RevisionRef } | undefined): boolean {
  const failed = provider.status?.rollout?.rolledBack?.id;
  return isUnchangedSinceRollback(provider) && (!desired || !failed || desired.ref.id === failed);
}

export interface Opening {
  revision: RevisionRef;
  digest: string;
  /** The version that runs, for a status that names none. */
  running: string | undefined;
  replacesPods: boolean;
  /** Whether the workloads are still those of the revision that the last one superseded. */
  isUnwritten: boolean;
  /** Set unless the spec asks for this revision. */
  rolledBack: Notes["rolledBack"];
  now: number;
}

/** Makes a revision the newest, unless it is that already. */
export function open(status: ProviderStatus, opening: Opening): ProviderStatus {
  const { revision, digest, rolledBack, now } = opening;
  const { rollout: last = {} } = status;
  const { version } = revision;
  // New credentials neither restart a rollout nor end a rollback.
  const isSame = last.digest === digest || (last.current?.id === revision.id && (isUnderWay(status) || rolledBack));
  if (isSame && status.history) return { ...status, rollout: { ...last, digest, current: revision, rolledBack } };

  const stable = status.history ? stableVersionOf(status) : (stableVersionOf(status) ?? opening.running);
  const from = stable !== undefined && !sameVersion(stable, version) ? stable : undefined;
  const isLeavingOne = stable !== undefined && !sameVersion(begunVersionOf(status) ?? stable, stable);
  const changesVersion = from !== undefined || isLeavingOne || (isUnderWay(status) && last.changesVersion) || undefined;
  const isSettled = status.history ? !isUnderWay(status) : !last.good;
  const hasServed = status.history ? isSettled || last.wasReady : !last.previous;
  const isGood = last.current && (isSettled || last.committing) && sameVersion(last.current.version, stable ?? "");
  return {
    ...withNewRevision(status, version, now),
    stableVersion: stable,
    rollout: {
      ...{ digest, changesVersion, from, rolledBack, committedAt: last.committedAt },
      current: revision,
      previous: hasServed ? last.current : last.previous,
      superseded: hasServed ? undefined : opening.isUnwritten ? last.superseded : last.current,
      good: isGood && last.current ? { ...last.current, spec: status.applied?.spec } : last.good,
      replacesPods: opening.replacesPods || (isUnderWay(status) && last.replacesPods) || undefined,
      waitingSince: precise(now),
    },
  };
}

export function withNewRevision(status: ProviderStatus, version: string, now: number): ProviderStatus {
  const { history = [] } = status;
  const earlier = history.map((entry) =>
    ["Progressing", "Stabilizing"].includes(entry.outcome) ? { ...entry, outcome: "Superseded" } : entry,
  );
  const revision = (history[0]?.revision ?? 0) + 1;
  const entry = { revision, version, startedAt: timestamp(now), outcome: "Progressing" };
  return { ...status, history: [entry, ...earlier].slice(0, LONGEST_HISTORY) };
}

export function withNotes(status: ProviderStatus, notes: Notes): ProviderStatus {
  return { ...status, rollout: { ...status.rollout, ...notes } };
}

function withOutcome(status: ProviderStatus, outcome: RevisionOutcome, message?: string): ProviderStatus {
  const [newest, ...earlier] = status.history ?? [];
  const entry = newest && { ...newest, outcome, message: message && truncate(message, LONGEST_MESSAGE) };
  return { ...status, history: entry ? [entry, ...earlier] : [] };
}

/** The revision is not healthy. `failure` says why waiting is not expected to help. */
export function whileUnhealthy(status: ProviderStatus, now: number, failure?: string, crash?: string): ProviderStatus {
  const { readySince, waitingSince, firstCrash = crash } = status.rollout ?? {};
  const notes = { readySince: undefined, waitingSince: readySince ? precise(now) : waitingSince, firstCrash };
  return withOutcome(withNotes(status, notes), failure ? "Failed" : "Progressing", failure);
}

/** The revision is healthy and awaits its commit. A restart of a container begins the window again. */
export function whileStabilizing(
  status: ProviderStatus,
  now: number,
  restarts: number,
  hasPods: boolean,
): ProviderStatus {
  const last = status.rollout ?? {};
  const isUnbroken = last.readySince !== undefined && restarts <= (last.restarts ?? 0);
  const readySince = !hasPods ? undefined : isUnbroken ? last.readySince : precise(now);
  return withOutcome(withNotes(status, { readySince, restarts, firstCrash: undefined }), "Stabilizing");
}

export function beginCommit(status: ProviderStatus, now: number): ProviderStatus {
  return withNotes(status, { committing: true, committedAt: precise(now), good: undefined });
}

/** A revision that replaced pods without a change of version can still be rolled back for the length of a window. */
export function finish(status: ProviderStatus, now: number): ProviderStatus {
  const { digest, current, good, changesVersion, from, rolledBack, committedAt, replacesPods } = status.rollout ?? {};
  const isWatched = replacesPods && good && good.id !== current?.id;
  const rollout = {
    ...{ digest, current, good, changesVersion, from, rolledBack, committedAt },
    ...(isWatched && { replacesPods, readySince: precise(now) }),
  };
  const finished = withOutcome({ ...status, rollout }, rolledBack ? "RolledBack" : "Succeeded");
  return { ...finished, stableVersion: begunVersionOf(status) };
}
