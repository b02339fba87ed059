// A status can be lost, or restored from a backup. What the cluster itself says then wins. All of it is pure.
import type { ProviderStatus } from "../../api/provider.js";
import { compareVersions, sameVersion } from "../../util/version.js";
import { begunVersionOf, isUnderWay, precise, withNewRevision, type Notes, type RevisionRef } from "./notes.js";

/** What the rollback Secret repeats of the status. The notes of a change of version are there while it is under way. */
export type NotesCopy = Pick<ProviderStatus, "serial"> &
  Pick<Notes, "current" | "good" | "previous" | "superseded" | "changesVersion" | "from" | "committing">;

export interface Evidence {
  /** The version in the Provider's record in clusterctl's inventory, and whether we wrote that. */
  recorded?: { version: string; isOurs: boolean };
  kept: NotesCopy;
  /** Every revision in the rollback Secret. */
  revisions: RevisionRef[];
}

export function notesCopyOf(status: ProviderStatus): NotesCopy {
  const { current, good, previous, superseded, changesVersion, from, committing } = status.rollout ?? {};
  const brief = (ref: RevisionRef | undefined): RevisionRef | undefined => ref && { ...ref, spec: undefined };
  // Pods of the same version need the same, so a patch in the window adds no step.
  const byVersion = (ref: RevisionRef | undefined): RevisionRef | undefined =>
    ref && (ref.version === current?.version ? brief(current) : ref);
  const change = { previous: byVersion(previous), superseded: byVersion(superseded), changesVersion, from, committing };
  return { current: brief(current), good: brief(good), ...(changesVersion && isUnderWay(status) && change) };
}

/** `next` with its serial, which grows with each step of a change of version. */
export function counted(before: ProviderStatus, next: ProviderStatus): ProviderStatus {
  const stepOf = (status: ProviderStatus): string | undefined => {
    const { changesVersion, current, previous, superseded, committing } = notesCopyOf(status);
    return changesVersion
      ? [current?.version, previous?.version, (superseded ?? current)?.version, committing].join()
      : undefined;
  };
  return stepOf(before) === stepOf(next) ? next : { ...next, serial: (before.serial ?? 0) + 1 };
}

const withoutDigests = ({ inventory }: ProviderStatus): ProviderStatus["inventory"] =>
  inventory?.map(({ digest, ...entry }) => entry);

/** The status as the rollback Secret has it, if that knows of later steps. */
export function caughtUp(status: ProviderStatus, { kept, recorded, revisions }: Evidence, now: number): ProviderStatus {
  const { serial = 0, ...notes } = kept;
  const { current, previous, changesVersion, from } = notes;
  if (!current || serial <= (status.serial ?? 0)) return status;
  // Another installer has been at work since.
  if (recorded && !revisions.some(({ version }) => sameVersion(version, recorded.version)))
    return { ...status, serial };
  if (!changesVersion) return { ...forgetting(status, current.version), serial };
  return {
    ...withNewRevision(status, current.version, now),
    ...{ serial, applied: undefined, inventory: withoutDigests(status) ?? [] },
    installedVersion: (previous ?? current).version,
    stableVersion: from ?? current.version,
    rollout: {
      ...notes,
      wasReady: previous?.id === current.id || undefined,
      replacesPods: true,
      waitingSince: precise(now),
    },
  };
}

/** Whether the status has heard of a version. One that was restored from an older backup may not have. */
export function knowsVersion({ history, installedVersion, rollout }: ProviderStatus, version: string): boolean {
  const known = history?.map((entry) => entry.version) ?? [installedVersion ?? ""];
  const replaced = history ? [rollout?.previous, rollout?.superseded].flatMap((ref) => ref?.version ?? []) : [];
  return [...known, ...replaced].some((one) => sameVersion(one, version));
}

/** The version that runs in place of the one that the status describes, where the rollback Secret does not tell. */
export function versionBehindStatus(status: ProviderStatus, { recorded }: Evidence): string | undefined {
  const { installedVersion, history } = status;
  if (!installedVersion) return undefined;
  // Only cluster-api-operator sets installedVersion and leaves the history as it is.
  if (history && !isUnderWay(status) && !sameVersion(begunVersionOf(status) ?? "", installedVersion))
    return installedVersion;
  const isNewer = recorded?.isOurs && compareVersions(recorded.version, installedVersion) > 0;
  return isNewer && !knowsVersion(status, recorded.version) ? recorded.version : undefined;
}

/** The status without what it says of revisions, for when the cluster shows that another version runs. */
export function forgetting(status: ProviderStatus, running: string): ProviderStatus {
  return {
    ...status,
    ...{ history: undefined, rollout: undefined, applied: undefined, stableVersion: running },
    installedVersion: status.installedVersion && running,
    inventory: withoutDigests(status),
  };
}

/** A status without a history takes its revisions from the rollback Secret, if that is about the version that runs. */
export function withKeptRevisions(status: ProviderStatus, { recorded, kept, revisions }: Evidence): ProviderStatus {
  const { current, good } = kept;
  const running = status.installedVersion ?? recorded?.version ?? "";
  const previous = [current, good, ...revisions].find((one) => one && sameVersion(one.version, running));
  if (status.history || !previous) return status;
  return { ...status, stableVersion: good?.version ?? running, rollout: { current, good, previous } };
}
