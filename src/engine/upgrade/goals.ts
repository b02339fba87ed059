// An upgrade of several Providers, as one pure function from all of them to what each may do now. It reads only their
// specs and statuses, so a new leader, another shard and a command all reach the same answer.
import { conditionOf, providerKey, type Provider } from "../../api/provider.js";
import { compareVersions } from "../../util/version.js";
import { waitingForCore } from "../guards/peers.js";
import { misfitsBroughtIn, misfitsOf, type Versioned } from "../guards/version-set.js";
import type { PolicyGoal } from "../policy/spread.js";
import type { Outcome } from "../result.js";
import { isReady } from "../status/conditions.js";
import { standingOf, type Standing } from "./member.js";
import { withResolvedRanges } from "./ranges.js";

/** How long the rest of a commit may take to arrive. */
const GATHER_MS = 2000;

/** What the other Providers allow one Provider. */
export interface Goal {
  /** With no other Provider, it needs nobody's leave. */
  isAlone?: boolean;
  /** The version that it may begin. */
  mayBegin?: string;
  pullsFirst?: boolean;
  /** Why its version does not fit the others'. */
  refusal?: string;
  /** The member that it waits for, and why. */
  waitsFor?: string;
  waitsForCore?: string;
  /** Whether it commits when its own window ends, at once, or not yet. */
  commit: "window" | "now" | "wait";
  /** When every member's window ends. Each then looks at its pods once more, and says so in its status. */
  confirmAt?: number;
  /** The member that has yet to stabilize. */
  commitWaitsFor?: string;
  /** Why it must go back, although it has not failed itself. */
  follows?: string;
  /** Whether its turn to go back has come. */
  mayReturn?: boolean;
  /** A Provider that stays, and would not work with the version that a rollback restores. */
  neededBy?: string;
  /** What it may do with the ProviderPolicies that it lacks. */
  policy?: PolicyGoal;
  /** Why an edit of its spec is not begun yet. */
  policyWait?: Outcome;
  warnings: string[];
}

export interface Upgrade {
  stage: "Gather" | "Check" | "Roll" | "Commit" | "Go back";
  members: Standing[];
  /** The member that the others wait for, and why. */
  holdUp?: string;
  /** When the way back closes, once every member is stabilizing. */
  commitAt?: number;
}

export interface Goals {
  /** By Provider key. One that has none gets `NO_GOAL`. */
  byKey: Map<string, Goal>;
  upgrade?: Upgrade;
  /** The keys of the Providers whose range stands for another version than their status says. */
  unresolved?: string[];
  /** When the answer changes, even if no Provider does. */
  recheckMs?: number;
}

export const ALONE: Goal = { isAlone: true, commit: "window", mayReturn: true, warnings: [] };
export const NO_GOAL: Goal = { commit: "window", warnings: [] };

/** A member that holds others up. */
type Obstacle = [Standing, why: string];

const describe = ([{ title }, why]: Obstacle): string => `${title}, ${why}`;
const clash = (a: Versioned, b: Versioned): boolean => misfitsOf([a, b]).some(({ rule }) => rule === "contract");
const isRefused = ({ check }: Standing): boolean => check?.result === "Refused";

export function goalsOf(recorded: readonly Provider[], now: number): Goals {
  // A range is a member before it has recorded its version, so that no other begins without it.
  const providers = withResolvedRanges(recorded);
  const unresolved = providers.filter((provider, at) => provider !== recorded[at]).map(providerKey);
  // Messages name the last of several members, which is mostly the last to finish, so that they seldom change.
  const all = providers.map(standingOf).sort((a, b) => a.rank - b.rank || (a.title < b.title ? -1 : 1));
  const members = all.filter(({ isMember }) => isMember);
  const byKey = new Map<string, Goal>();
  for (const { providers: pair, message } of misfitsOf(all.flatMap(({ live }) => live.slice(0, 1))))
    if (!pair.some((one) => standingOf(one).isMember))
      byKey.set(providerKey(pair[0]), { ...NO_GOAL, warnings: [message] });
  const survey = members.length > 0 ? new Survey(all, members, now) : undefined;
  for (const member of members) byKey.set(providerKey(member.provider), survey?.goalOf(member) ?? NO_GOAL);
  if (all.length === 1) byKey.set(providerKey(providers[0] as Provider), ALONE);
  return { byKey, unresolved, upgrade: survey?.summary(), recheckMs: survey?.gatherMs };
}

/** What holds for the upgrade as a whole, worked out once so that each member's goal costs little. */
class Survey {
  /** How much longer the rest of the commit is waited for. */
  readonly gatherMs: number | undefined;
  private readonly core: Standing | undefined;
  private readonly byRank: Standing[][];
  /** The member whose rollback sends the others back. */
  private readonly fault: Standing | undefined;
  private readonly refusals: Map<Provider, string>;
  private readonly pullsFirst: boolean;
  /** Until this is gone, no member is written. */
  private readonly unchecked: Obstacle | undefined;
  private readonly failed: Obstacle | undefined;
  /** Whether the versions that run are committed before the next ones are begun. */
  private readonly commitsFirst: boolean;
  private readonly unstable: Obstacle | undefined;
  private readonly commitAt: number | undefined;
  private readonly isCommitAgreed: boolean;
  private readonly lastCommit: number;

  constructor(
    private readonly all: Standing[],
    private readonly members: Standing[],
    now: number,
  ) {
    const last = (test: (one: Standing) => unknown, why: (one: Standing) => string): Obstacle | undefined => {
      const member = members.findLast(test);
      return member && [member, why(member)];
    };
    const latest = (times: (number | undefined)[]): number => times.reduce<number>((a, b) => Math.max(a, b || 0), 0);
    const askedAt = ({ check }: Standing): number => Date.parse(check?.since ?? "");
    this.core = all.find(({ provider, live }) => provider.kind === "CoreProvider" && live.length > 0);
    this.byRank = [0, 1, 2].map((rank) => members.filter((member) => member.rank === rank));
    this.fault = members.find(({ hasRolledBack }) => hasRolledBack);
    this.pullsFirst = members.length > 1;
    const unseen = last(
      ({ asks, check }) => asks && (check?.result ?? "Pending") === "Pending",
      () => "which is being checked",
    );
    const refusals = unseen ? new Map<Provider, string>() : refusalsOf(all);
    // A revert of versions that were never begun also arrives one Provider at a time, and leaves no check behind.
    const withdrawals = refusals.size > 0 ? all.filter(isLeading).map((one) => changedAt(one, now)) : [];
    const gatherMs = latest([...members.map(askedAt), ...withdrawals]) + GATHER_MS - now;
    this.gatherMs = gatherMs > 0 ? gatherMs : undefined;
    this.refusals = this.gatherMs ? new Map<Provider, string>() : refusals;
    const reasonOf = ({ provider }: Standing): string => conditionOf(provider, "Ready")?.reason ?? "";
    this.unchecked =
      (this.fault && [this.fault, "which failed and is rolled back"]) ??
      last(
        (one) => one.asks && isRefused(one),
        (one) => `whose ${one.asks?.version} did not pass its check (${reasonOf(one)})`,
      ) ??
      unseen ??
      last(
        ({ provider }) => this.refusals.has(provider),
        ({ asks }) => `whose ${asks?.version} does not fit the others`,
      ) ??
      last(
        ({ asks, check }) => this.pullsFirst && asks && !asks.isRevert && check?.result !== "Pulled",
        () => "whose new images are being pulled",
      );
    this.failed = last(
      ({ rollout, asks }) => rollout === "failed" && !asks,
      () => "which has failed",
    );

    const begun = members.filter(({ isUncommitted }) => isUncommitted);
    const stepping = begun.filter(isStepping);
    this.commitsFirst = stepping.length === members.length || stepping.some(({ check }) => check?.needsCommit);
    const isNextStep = (one: Standing): boolean => this.commitsFirst && (isStepping(one) || one.rollout === "none");
    const isStable = (one: Standing): boolean =>
      one.rollout === "committing" || isNextStep(one) || (!one.asks && one.windowEnd !== undefined);
    this.unstable =
      this.unchecked ??
      this.failed ??
      last(
        (one) => !isStable(one),
        () => "which is not stable yet",
      );
    this.commitAt = this.unstable
      ? undefined
      : latest(begun.map((one) => (isStepping(one) ? askedAt(one) + GATHER_MS : one.windowEnd)));
    const confirmedAt = ({ provider }: Standing): number => Date.parse(provider.status?.rollout?.stableAt ?? "");
    this.isCommitAgreed = begun.every((one) => confirmedAt(one) >= (this.commitAt ?? Infinity));
    this.lastCommit = latest(all.map(({ provider }) => Date.parse(provider.status?.rollout?.committedAt ?? "")));
  }

  goalOf(member: Standing): Goal {
    const { provider, asks, stable, isUncommitted } = member;
    const stays = (peer: Standing): boolean =>
      !peer.isMember || !(this.goesBack(peer) || peer.follows || !peer.isUncommitted);
    const neededBy = isUncommitted && stable ? this.peersAgainst(member, stable).find(stays) : undefined;
    const goal = { ...this.commitOf(member), neededBy: neededBy?.title, warnings: [] };
    if (
      this.fault &&
      stable &&
      !asks?.isRevert &&
      (member.hasRolledBack ? isUncommitted : member.follows && !neededBy)
    ) {
      const ahead = this.aheadOf(member, stable, true);
      const follows = member.hasRolledBack ? undefined : `${this.fault.title} failed`;
      return { ...goal, follows, mayReturn: !ahead, waitsFor: ahead && `waiting for ${describe(ahead)}` };
    }
    if (!asks) return goal;
    const asking = { ...goal, pullsFirst: this.pullsFirst && !asks.isRevert, refusal: this.refusals.get(provider) };
    const obstacle = this.obstacleOf(member, asks);
    if (obstacle)
      return { ...asking, waitsFor: obstacle[0] === member ? undefined : `waiting for ${describe(obstacle)}` };
    if (this.gatherMs || !member.check || asking.refusal) return asking;
    // The way back must stay open while the core is down, since the same commit may have broken it.
    const { core } = this;
    const isCoreUp = core && (core.isMember || core.provider.spec?.suspend || isReady(core.provider));
    if (member.rank > 1 && !asks.isRevert && !isCoreUp)
      return { ...asking, waitsForCore: waitingForCore(core?.provider, "Ready") };
    return { ...asking, mayBegin: asks.version };
  }

  summary(): Upgrade {
    const { members, fault, unchecked, unstable, commitAt } = this;
    const isReturning = (one: Standing): boolean =>
      one.asks?.isRevert ?? (!one.isUncommitted && one.rollout !== "committing");
    const isBegun = members.some(({ rollout }) => rollout !== "none");
    const stage =
      fault || members.every(isReturning)
        ? "Go back"
        : !unstable
          ? "Commit"
          : isBegun && !unchecked
            ? "Roll"
            : this.gatherMs
              ? "Gather"
              : unchecked
                ? "Check"
                : "Roll";
    const busy = members.find(({ rollout }) => rollout === "rolling");
    const holdUp =
      unchecked ?? this.failed ?? (busy && ([busy, "which is rolling out"] satisfies Obstacle)) ?? unstable;
    return { stage, members, commitAt, holdUp: holdUp && describe(holdUp) };
  }

  private obstacleOf(member: Standing, asks: Versioned & { isRevert: boolean }): Obstacle | undefined {
    if (asks.isRevert) return this.aheadOf(member, asks, true);
    const waitsForCommit = this.commitsFirst && (isStepping(member) || member.rollout === "none");
    const first = waitsForCommit
      ? (this.unstable ??
        ([
          this.members.find((one) => one.isUncommitted) ?? member,
          "whose version is committed first",
        ] satisfies Obstacle))
      : undefined;
    // A member that has begun may still be mended while another has failed.
    return (
      this.unchecked ?? (member.isUncommitted ? undefined : this.failed) ?? first ?? this.aheadOf(member, asks, false)
    );
  }

  /** The member whose turn comes first. Going up, that is a lower rank, and going down a higher one. */
  private aheadOf(member: Standing, to: Versioned, isReturn: boolean): Obstacle | undefined {
    const heading = headingOf(member, to);
    const ranks = heading > 0 ? this.byRank.slice(0, member.rank) : this.byRank.slice(member.rank + 1);
    const first = ranks.flat().findLast((peer) => {
      const goal = this.destinationOf(peer);
      // A way back waits for nobody who is stuck, unless the contracts demand it.
      const isStuck = goal ? isRefused(peer) : peer.rollout === "failed";
      if (isReturn && isStuck && !this.goesBack(peer)) return false;
      if (!goal)
        return ["rolling", "failed"].includes(peer.rollout) && headingOf(peer) === heading && !(isReturn && isStuck);
      // Nor does anyone wait for a member that must itself wait for them.
      const waitsItself = (this.commitsFirst && isStepping(peer)) || member.live.some((one) => clash(one, goal));
      return headingOf(peer, goal) === heading && !waitsItself;
    });
    if (first) return [first, heading > 0 ? "which rolls out first" : "which goes back first"];
    const [against] = this.peersAgainst(member, to);
    return against && [against, `whose contract does not work with ${to.version}`];
  }

  private goesBack(one: Standing): boolean {
    return one.asks?.isRevert
      ? !isRefused(one)
      : Boolean(this.fault) && one.isUncommitted && (one.follows || one.hasRolledBack);
  }

  /** The version that a member is about to begin. */
  private destinationOf(one: Standing): Versioned | undefined {
    return this.goesBack(one) ? one.stable : this.fault ? undefined : one.asks;
  }

  /** The Providers whose pods would not work with the member at that version, and do with its committed one. */
  private peersAgainst(member: Standing, to: Versioned): Standing[] {
    const peers = member === this.core ? this.all : this.core ? [this.core] : [];
    const didFit = ({ stable }: Standing): boolean =>
      !stable || !member.stable || to === member.stable || !clash(stable, member.stable);
    return peers.filter((peer) => peer !== member && peer.live.some((one) => clash(one, to)) && didFit(peer));
  }

  /** The lowest rank commits first, so that the committed versions always fit. The others then follow it. */
  private commitOf(member: Standing): Pick<Goal, "commit" | "confirmAt" | "commitWaitsFor"> {
    const readySince = Date.parse(member.provider.status?.rollout?.readySince ?? "");
    const isTurn = !this.byRank.slice(0, member.rank).some((rank) => rank.some(({ isUncommitted }) => isUncommitted));
    if (member.isUncommitted && isTurn && (this.isCommitAgreed || readySince <= this.lastCommit))
      return { commit: "now" };
    if (this.members.length === 1 && !member.asks) return { commit: "window" };
    const [holder] = this.unstable ?? [];
    return {
      commit: "wait",
      confirmAt: this.commitAt,
      commitWaitsFor: holder === member || !member.isUncommitted ? undefined : holder?.title,
    };
  }
}

/** Whether other Providers' versions must fit this one's, which is not changing. */
function isLeading({ provider, isMember }: Standing): boolean {
  const isKubeadm = provider.metadata.name === "kubeadm";
  return !isMember && !provider.spec?.suspend && (provider.kind === "CoreProvider" || isKubeadm);
}

/** When a Provider last took in a new spec, as far as its Ready condition shows. That counts whole seconds. */
function changedAt({ provider }: Standing, now: number): number {
  const ready = conditionOf(provider, "Ready");
  if (ready && ready.observedGeneration !== provider.metadata.generation) return now;
  return ready?.status === "True" ? Date.parse(ready.lastTransitionTime) + 1000 : 0;
}

/** Whether a member that is stabilizing asks for a further step. */
function isStepping({ rollout, asks, live: [begun] }: Standing): boolean {
  return (
    rollout === "stabilizing" && asks?.isRevert === false && compareVersions(asks.version, begun?.version ?? "") > 0
  );
}

/** Whether a member's version goes up or down: to `to`, or else in the rollout that is under way. */
function headingOf({ live: [begun, replaced], stable }: Standing, to?: Versioned): number {
  const [from, next] = to ? [begun, to] : [replaced ?? stable, begun];
  return (
    compareVersions(next?.version ?? "", from?.version ?? "") ||
    (!to && next?.version !== stable?.version ? compareVersions(next?.version ?? "", stable?.version ?? "") : 0)
  );
}

/** By Provider, why the version that it asks for does not fit the set. Of two that ask, the dependent is blamed. */
function refusalsOf(all: readonly Standing[]): Map<Provider, string> {
  const destination = (one: Standing): Versioned[] => {
    // Where a member is refused or rolled back, nobody knows yet which version it will end at.
    if (one.isMember && (isRefused(one) || one.hasRolledBack)) return [];
    return one.isMember && one.asks ? [one.asks] : one.live.slice(0, 1);
  };
  const misfits = misfitsBroughtIn(
    all.flatMap(({ stable }) => stable ?? []),
    all.flatMap(destination),
  );
  return new Map(
    misfits.flatMap(({ rule, providers, message }) => {
      const asking = providers
        .map(standingOf)
        .filter(({ isMember, asks }) => isMember && asks && (rule === "contract" || !asks.isRevert));
      return asking.slice(0, 1).map(({ provider }) => [provider, message] as const);
    }),
  );
}
