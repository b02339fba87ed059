// Which version each range stands for. Every Provider with a range publishes what its source holds in `status.range`, so
// this is a pure function of all Providers, and each shard and command reaches the same answer.
import { ProviderError } from "../../api/errors.js";
import { RETRY_ANNOTATION } from "../../api/kinds.js";
import { providerKey, type Provider, type ProviderStatus } from "../../api/provider.js";
import { rangeOf, wantedVersionOf } from "../../api/wanted-version.js";
import { compareVersions, inRange } from "../../util/version.js";
import { misfitsOf, type Versioned } from "../guards/version-set.js";
import { isLegalStep, refusalOfStep } from "../guards/versions.js";
import { isUnderWay, outcomeOf, stableVersionOf } from "../rollout/notes.js";
import { nextStep, type Upgradable } from "./legal-steps.js";
import { standingOf, type Standing } from "./member.js";

export type RangeNote = NonNullable<ProviderStatus["range"]>;

/** By Provider key, the version of each range. It is undefined where no release will do, or none is known yet. */
function resolveRanges(providers: readonly Provider[]): Map<string, string | undefined> {
  const following = providers.filter((one) => rangeOf(one) && !one.spec?.suspend);
  if (following.length === 0) return new Map();
  const all = providers.map(standingOf);
  const isPaused = following.some(isBeingListed) || isGoingBack(all);
  // A first install that has nothing to choose from must not hold back its peers.
  const start = all.flatMap(positionOf).filter(({ version, available }) => version || available.length > 0);
  const chosen = new Map(nextStep(start).map(({ provider, version }) => [provider, version]));
  return new Map(
    following.map((provider) => {
      const { stable, live } = standingOf(provider);
      const { status = {} } = provider;
      const range = rangeOf(provider) ?? "";
      const isReturning = status.rollout?.rolledBack && isUnderWay(status);
      const revert = inRange(live[0]?.version, range) ? undefined : stable?.version;
      const answers = isPaused || isReturning ? [status.resolvedVersion, revert] : [chosen.get(provider)];
      return [providerKey(provider), answers.find((version) => inRange(version, range))];
    }),
  );
}

/** The Providers as they will be once each has recorded its version. One that has done so is returned as it is. */
export function withResolvedRanges(providers: readonly Provider[]): Provider[] {
  const resolved = resolveRanges(providers);
  return providers.map((provider) => {
    const key = providerKey(provider);
    const resolvedVersion = resolved.get(key);
    const isRecorded = !resolved.has(key) || resolvedVersion === provider.status?.resolvedVersion;
    return isRecorded ? provider : { ...provider, status: { ...provider.status, resolvedVersion } };
  });
}

/** The version that was rolled back. It is forgotten when a later one is committed, or the user asks for a retry. */
export function failedVersionOf({ metadata, status = {} }: Provider): RangeNote["failed"] {
  const { rollout, range } = status;
  const retry = metadata.annotations?.[RETRY_ANNOTATION] ?? "";
  const failures = [rollout?.rolledBack, range?.failed && { ...range.failed, generation: range.generation }];
  const version = failures.find(
    (one) =>
      one?.generation !== undefined &&
      one.generation === metadata.generation &&
      (one.retry ?? "") === retry &&
      compareVersions(one.version ?? "", stableVersionOf(status) ?? "") > 0,
  )?.version;
  return version ? { version, retry } : undefined;
}

/** The failed version, for as long as the range has no newer one. */
export function skippedVersionOf(provider: Provider): string | undefined {
  const failed = noteOf(provider)?.failed?.version;
  return failed && compareVersions(wantedVersionOf(provider) ?? "", failed) <= 0 ? failed : undefined;
}

/** What `status.warnings` says of a range that has a version. */
export function rangeWarnings(provider: Provider): string[] {
  const { incomplete } = noteOf(provider) ?? {};
  const failed = skippedVersionOf(provider);
  const retry = `to try it again, change the spec or give the annotation ${RETRY_ANNOTATION} a new value`;
  return [
    ...(failed ? [`${failed} failed and was rolled back, so the range waits for a newer one; ${retry}`] : []),
    ...(incomplete ? [`cannot list all versions, so the range may miss a newer one: ${incomplete}`] : []),
  ];
}

/** Why a range has no version. */
export function whyUnresolved(provider: Provider, peers: readonly Provider[]): ProviderError {
  const range = `spec.version ${JSON.stringify(rangeOf(provider))}`;
  const note = noteOf(provider);
  const others = peers.filter((peer) => providerKey(peer) !== providerKey(provider));
  if (!note || others.some(isBeingListed))
    return new ProviderError("Downloading", `listing the releases for ${range}`, { recovery: "wait" });
  if (isGoingBack([provider, ...others].map(standingOf)))
    return new ProviderError("WaitingForUpgrade", `${range} waits for a rolled-back upgrade`, { recovery: "wait" });
  const { from, available = [], incomplete, failed } = note;
  const oldest = available.at(-1);
  if (!oldest && incomplete)
    return new ProviderError("ComponentsFetchError", `cannot list the releases for ${range}: ${incomplete}`);
  const refusal = (why: string): ProviderError =>
    new ProviderError("NoVersionInRange", `${range} has no release to run: ${why}`);
  if (!oldest && from) return refusal(`${from} runs, a range never goes down, and the source has no newer one in it`);
  if (!oldest) return refusal("the source has none in it, pre-releases aside");
  if (failed) return refusal(`${failed.version} failed, and no newer one can follow ${from}`);
  const set = [{ provider, contract: undefined, ...oldest }, ...others.map(standingOf).flatMap(positionOf)];
  const misfit = misfitsOf(set.filter(({ version }) => version)).find(({ providers }) => providers.includes(provider));
  const cause = refusalOfStep(provider, from ?? "", oldest.version) ?? misfit;
  return refusal(cause?.message ?? "none fits the versions of the other providers");
}

function noteOf({ metadata, status }: Provider): RangeNote | undefined {
  return status?.range?.generation === metadata.generation ? status?.range : undefined;
}

/** A Provider that no operator has ever seen may belong to none, and is not waited for. */
function isBeingListed(provider: Provider): boolean {
  const { metadata, spec, status } = provider;
  const isManaged = (status?.observedGeneration ?? 0) > 0 && !spec?.suspend && !metadata.deletionTimestamp;
  return isManaged && rangeOf(provider) !== undefined && !noteOf(provider);
}

/**
 * A rollback sends the other members back for as long as the failed version is asked for. So a range holds on to that
 * version until they have arrived, and then lets it go, which frees them for another upgrade.
 */
function isGoingBack(all: readonly Standing[]): boolean {
  const members = all.filter(({ isMember }) => isMember);
  const faults = members.filter(({ hasRolledBack }) => hasRolledBack);
  if (faults.length === 0) return false;
  const staying = all.filter((one) => !one.isMember || (one.isUncommitted && !one.follows && !one.hasRolledBack));
  const isNeeded = ({ stable }: Standing): boolean =>
    staying.some(({ live }) => live.some((one) => stable && breaksContract([stable, one])));
  const isOnItsWay = (one: Standing): boolean =>
    one.isUncommitted ? one.hasRolledBack || (one.follows && !isNeeded(one)) : one.rollout === "rolling";
  return faults.some(({ provider }) => !rangeOf(provider)) || members.some(isOnItsWay);
}

const breaksContract = (pair: Versioned[]): boolean => misfitsOf(pair).some(({ rule }) => rule === "contract");

/** The version that a Provider's next step starts from, which is empty before a first install, and where it may go. */
function positionOf(standing: Standing): Upgradable[] {
  const { provider, stable, live, asks, check, isMember } = standing;
  const { metadata, spec, status = {} } = provider;
  const [begun] = live;
  const staying = (at: Versioned | undefined): Upgradable[] => (at ? [{ ...at, available: [] }] : []);
  const range = rangeOf(provider);
  if (!range) return staying(isMember && asks && check?.result !== "Refused" ? asks : begun);

  const { rolledBack } = status.rollout ?? {};
  // A spec that failed without a change of version would fail at the next version too.
  const isSpecAtFault =
    rolledBack?.id && rolledBack.generation === metadata.generation && rolledBack.version === stable?.version;
  if (spec?.suspend || metadata.deletionTimestamp || isSpecAtFault) return staying(begun);

  const { from = "", available = [] } = noteOf(provider) ?? {};
  const failed = failedVersionOf(provider)?.version ?? "";
  const candidates = available
    .filter(({ version }) => compareVersions(version, failed) > 0)
    .map(({ version, contract }) => ({ version, contract }));
  const committed = stable ?? { provider, version: from, contract: undefined };
  if (!begun || !isUnderWay(status)) return [{ ...committed, available: candidates }];
  if (inRange(begun.version, range)) {
    // Only a version that is held as failed is left before its commit.
    const mends = candidates.filter(({ version }) => isLegalStep(provider, committed.version, version));
    return [{ ...begun, available: outcomeOf(status) === "Failed" ? mends : [] }];
  }
  // The user has changed the range in the middle of a rollout: back, onwards, or to another step in place of this one.
  if (inRange(committed.version, range)) return staying(committed);
  const isOnwards =
    outcomeOf(status) === "Stabilizing" &&
    candidates.some(({ version }) => compareVersions(version, begun.version) > 0);
  return [{ ...(isOnwards ? begun : committed), available: candidates }];
}

/** A status that the cluster has overtaken, as after a restore, may hold a version below the one that runs. */
export function checkRangeResolved(provider: Provider, stable: string | undefined, peers: () => Provider[]): void {
  const wanted = wantedVersionOf(provider);
  if (!rangeOf(provider)) return;
  if (!wanted) throw whyUnresolved(provider, peers());
  if (stable && compareVersions(wanted, stable) < 0)
    throw new ProviderError("NoVersionInRange", `${stable} runs, and a range never goes down to ${wanted}`);
}
