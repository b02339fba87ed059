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

/** What the cluster itself says has run. */
export interface Evidence {
  /** The version in the Provider's record in clusterctl's inventory, and whether we wrote that. */
  recorded?: { version: string; isOurs: boolean };
  /** By the rollback Secret. */
  kept: Pick<Notes, "current" | "good">;
  /** Every revision in that Secret. */
  revisions: RevisionRef[];
}

/** Whether the status has heard of a version. One that was restored from an older backup may not have. */
export function knowsVersion({ history, installedVersion }: ProviderStatus, version: string): boolean {
  const known = history?.map((entry) => entry.version) ?? [installedVersion ?? ""];
  return known.some((one) => sameVersion(one, version));
}

/** The version that runs in place of the one that the status describes, if the status is out of date. */
export function versionBehindStatus(status: ProviderStatus, { recorded, kept }: Evidence): string | undefined {
  const { installedVersion, history, rollout } = status;
  if (!installedVersion) return undefined;
  // Only cluster-api-operator sets installedVersion and leaves the history as it is.
  if (history && !isUnderWay(status) && !sameVersion(begunVersionOf(status) ?? "", installedVersion))
    return installedVersion;
  if (!recorded?.isOurs) return undefined;
  const isNewer = compareVersions(recorded.version, installedVersion) > 0 && !knowsVersion(status, recorded.version);
  // A commit takes the last good revision out of the rollback Secret, and only after the status has recorded it.
  const committed = kept.good ?? (rollout?.good && kept.current);
  const isCommitMissed =
    committed && compareVersions(committed.version, stableVersionOf(status) ?? committed.version) > 0;
  // A version whose pods were ready is on record, unless it has been reverted since.
  const isRevertMissed =
    rollout?.wasReady && recorded.version === kept.current?.version && recorded.version !== rollout.current?.version;
  return isNewer || isCommitMissed || isRevertMissed ? recorded.version : undefined;
}

/** The status without what it says of revisions, for when the cluster shows that another version runs. */
export function forgetting(status: ProviderStatus, running: string): ProviderStatus {
  return {
    ...status,
    ...{ history: undefined, rollout: undefined, applied: undefined, stableVersion: running },
    installedVersion: status.installedVersion && running,
    inventory: status.inventory?.map(({ digest, ...entry }) => entry),
  };
}

/** A status without a history takes its revisions from the rollback Secret, if that is about the version that runs. */
export function withKeptRevisions(status: ProviderStatus, { recorded, kept, revisions }: Evidence): ProviderStatus {
  const running = status.installedVersion ?? recorded?.version ?? "";
  const previous = [kept.current, kept.good, ...revisions].find((one) => one && sameVersion(one.version, running));
  if (status.history || !previous) return status;
  return { ...status, stableVersion: kept.good?.version ?? running, rollout: { ...kept, previous } };
}

export interface Opening {
  revision: RevisionRef;
  digest: string;
  /** The version that runs, for a status that names none. */
  running: string | undefined;
  replacesPods: boolean;
  /** Set unless the spec asks for this revision. */
  rolledBack: Notes["rolledBack"];
  now: number;
}

/** Makes a revision the newest, unless it is that already. */
export function open(status: ProviderStatus, opening: Opening): ProviderStatus {
  const { revision, digest, rolledBack, now } = opening;
  const { history = [], rollout: last = {} } = status;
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
  const earlier = history.map((entry) =>
    ["Progressing", "Stabilizing"].includes(entry.outcome) ? { ...entry, outcome: "Superseded" } : entry,
  );
  const number = (history[0]?.revision ?? 0) + 1;
  const entry = { revision: number, version, startedAt: timestamp(now), outcome: "Progressing" };
  return {
    ...status,
    stableVersion: stable,
    history: [entry, ...earlier].slice(0, LONGEST_HISTORY),
    rollout: {
      ...{ digest, changesVersion, from, rolledBack, committedAt: last.committedAt },
      current: revision,
      previous: hasServed ? last.current : last.previous,
      superseded: hasServed ? undefined : (last.superseded ?? last.current),
      good: isGood && last.current ? { ...last.current, spec: status.applied?.spec } : last.good,
      replacesPods: opening.replacesPods || (isUnderWay(status) && last.replacesPods) || undefined,
      waitingSince: precise(now),
    },
  };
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
