// The way from the versions that run to the newest, in steps that the operator's guards accept. All of it is pure.
import type { Provider } from "../../api/provider.js";
import { compareVersions, sameVersion } from "../../util/version.js";
import { misfitKey, misfitsBroughtIn, misfitsOf, type Versioned } from "../guards/version-set.js";
import { isKubeadm, isLegalStep, refusalOfStep } from "../guards/versions.js";

export type Candidate = Omit<Versioned, "provider">;

/** A Provider at the version that runs, with the versions that its source holds. */
export interface Upgradable extends Versioned {
  available: readonly Candidate[];
}

/** Whether a Provider may move to a version, from the one that it is at. Staying where it is needs no leave. */
export type Allows = (provider: Provider, version: string, from: string) => boolean;

/** Why a Provider ends below a version that it may have. */
export interface Obstacle {
  provider: Provider;
  /** The Provider that is in the way, which is the same one where its own source leaves a gap. */
  blockedBy: Provider;
  message: string;
}

const anyVersion: Allows = () => true;

/**
 * The whole set, in the same order, after the newest step that is legal for all together. Nothing goes down. The core is
 * chosen first, since every other contract is judged by it, and then each of the others goes as far as that core lets it.
 */
export function nextStep(set: readonly Upgradable[], allows = anyVersion): Upgradable[] {
  const tolerated = new Set(misfitsOf(set).map(misfitKey));
  const core = set.find(({ provider }) => provider.kind === "CoreProvider");
  const kubeadm = set.filter(({ provider }) => isKubeadm(provider));
  // The moves of each group that moves as one, from the newest to staying where it is.
  const groups = [
    kubeadmMoves(kubeadm, allows),
    ...set.filter((one) => one !== core && !kubeadm.includes(one)).map((one) => movesOf(one, allows).map((to) => [to])),
  ];
  for (const withCore of core ? movesOf(core, allows).map((to) => [to]) : [[]]) {
    const fits = (move: Upgradable[]): boolean =>
      misfitsOf([...withCore, ...move]).every((misfit) => tolerated.has(misfitKey(misfit)));
    const chosen = groups.map((moves) => moves.find(fits));
    if (!chosen.every((move) => move !== undefined)) continue;
    const moved = new Map([...withCore, ...chosen.flat()].map((one) => [one.provider, one]));
    return set.map((one) => moved.get(one.provider) ?? one);
  }
  return [...set];
}

/**
 * The set after each step. Taking the newest step each time gives the fewest, because a higher version reaches at least
 * as far as a lower one, and contracts only move forward.
 */
export function stepsOf(set: readonly Upgradable[], allows = anyVersion): Upgradable[][] {
  const next = nextStep(set, allows);
  return next.every((one, at) => one === set[at]) ? [] : [next, ...stepsOf(next, allows)];
}

/** For a set that can go no further, what keeps each Provider from its next version. */
export function obstaclesOf(set: readonly Upgradable[], allows = anyVersion): Obstacle[] {
  return set.flatMap((member) => {
    const { provider, version } = member;
    const next = newerOf(member, allows).at(-1);
    if (!next) return [];
    const refusal = refusalOfStep(provider, version, next.version);
    if (refusal)
      return [{ provider, blockedBy: provider, message: `${refusal.message}, which its source does not hold` }];
    const after = set.map((one) => (one === member ? next : one));
    const [misfit] = [...misfitsBroughtIn(set, after), ...misfitsOf(after)].filter((one) =>
      one.providers.includes(provider),
    );
    const blockedBy = misfit?.providers.find((other) => other !== provider);
    return misfit && blockedBy ? [{ provider, blockedBy, message: misfit.message }] : [];
  });
}

function newerOf(member: Upgradable, allows: Allows): Upgradable[] {
  return member.available
    .filter(
      ({ version }) => compareVersions(version, member.version) > 0 && allows(member.provider, version, member.version),
    )
    .sort((a, b) => compareVersions(b.version, a.version))
    .map((candidate) => ({ ...member, ...candidate }));
}

/** Newest first, and last the member itself. */
function movesOf(member: Upgradable, allows: Allows): Upgradable[] {
  return [
    ...newerOf(member, allows).filter(({ version }) => isLegalStep(member.provider, member.version, version)),
    member,
  ];
}

/** The two kubeadm providers move to one version. Where they are too far apart for that, the lower one catches up. */
function kubeadmMoves(members: readonly Upgradable[], allows: Allows): Upgradable[][] {
  const [lower, higher] = members.toSorted((a, b) => compareVersions(a.version, b.version));
  if (!lower) return [[]];
  if (!higher) return movesOf(lower, allows).map((to) => [to]);
  const pairs = (ones: Upgradable[], others: Upgradable[]): Upgradable[][] =>
    ones.flatMap((one) =>
      others.filter(({ version }) => sameVersion(version, one.version)).map((other) => [one, other]),
    );
  const together = pairs(movesOf(lower, allows), movesOf(higher, allows));
  if (sameVersion(lower.version, higher.version)) return together;
  const meeting = pairs(newerOf(lower, allows), newerOf(higher, allows))[0]?.[0] ?? higher;
  const closer = movesOf(lower, allows).filter(({ version }) => compareVersions(version, meeting.version) <= 0);
  return [...together, ...closer.map((to) => [to, higher])];
}
