// Where one Provider stands in an upgrade, from its spec and status alone.
import { asApplied } from "../../api/provider-policy.js";
import { providerTitle, type Provider, type ProviderStatus } from "../../api/provider.js";
import { rangeOf, wantedVersionOf } from "../../api/wanted-version.js";
import { own } from "../../manifest/json.js";
import { memoized } from "../../util/lazy.js";
import { sameVersion } from "../../util/version.js";
import { rollRank, type Versioned } from "../guards/version-set.js";
import {
  awaitsCommit,
  begunVersionOf,
  isUnchangedSinceRollback,
  isUnderWay,
  outcomeOf,
  stableVersionOf,
  windowEndOf,
} from "../rollout/notes.js";

export interface Standing {
  provider: Provider;
  title: string;
  rank: number;
  /** Whether its version is changing and not yet committed. */
  isMember: boolean;
  /** The version that a revert returns to. Undefined for a first install. */
  stable?: Versioned;
  /** The version of its newest revision, and then the others of which it may have pods. */
  live: Versioned[];
  /** The version that its spec asks for, while that is not begun. */
  asks?: Versioned & { isRevert: boolean };
  /** Its own verdict on that version. Undefined until it has seen the spec. */
  check?: ProviderStatus["check"];
  rollout: "none" | "rolling" | "failed" | "stabilizing" | "committing";
  /** Whether its newest revision is of a version that is not committed. */
  isUncommitted: boolean;
  /** Whether its own failure has sent the upgrade back. */
  hasRolledBack: boolean;
  /** Whether it goes back when another member does. */
  follows: boolean;
  /** When its window ends. Undefined unless it is Stabilizing at its current spec. */
  windowEnd?: number;
}

export const standingOf = memoized(read);

function read(provider: Provider): Standing {
  const { metadata, spec = {}, status = {} } = asApplied(provider);
  const { current, previous, superseded, good, rolledBack, changesVersion, committing } = status.rollout ?? {};
  const named = spec.version ? wantedVersionOf(provider) : status.resolvedVersion;
  // A range asks for one version after another within a generation.
  const isOutdated = rangeOf(provider) && status.check?.version !== named;
  const check = status.check?.generation === metadata.generation && !isOutdated ? status.check : undefined;
  const at = (version: string, contract: string | undefined): Versioned => ({ provider, version, contract });
  const stable = stableVersionOf(status) ?? status.check?.from;
  const begun = begunVersionOf(status) ?? stable;
  const wanted = check?.version ?? named;
  const isUncommitted = awaitsCommit(status);
  const isAsking = stable && begun && wanted && !sameVersion(wanted, begun);
  const isPinned = Boolean(isAsking) && !check && isUnchangedSinceRollback(provider);
  const outcome = isUnderWay(status) && changesVersion ? outcomeOf(status) : undefined;
  const states = { Progressing: "rolling", Failed: "failed", Stabilizing: "stabilizing" } as const;
  const rollout = outcome && committing ? "committing" : (own(states, outcome ?? "") ?? "none");
  const isSettled = status.phase === "Stabilizing" && status.observedGeneration === metadata.generation;
  // In format version 2 a Provider rolled back by itself, and the others went on without it.
  const isLeftOut = spec.suspend || (isPinned && !rolledBack?.id && rollout === "none");
  return {
    ...{ provider, check, rollout, isUncommitted, title: providerTitle(provider), rank: rollRank(provider) },
    isMember: !isLeftOut && (Boolean(isAsking) || rollout !== "none"),
    stable: stable ? at(stable, isUncommitted ? good?.contract : (current?.contract ?? status.contract)) : undefined,
    live: [
      ...(begun ? [at(begun, current?.contract ?? status.contract)] : []),
      ...[previous, superseded].flatMap((ref) => (ref ? [at(ref.version, ref.contract)] : [])),
    ],
    asks: isAsking && !isPinned ? { ...at(wanted, check?.contract), isRevert: sameVersion(wanted, stable) } : undefined,
    hasRolledBack: rolledBack?.id !== undefined && (isUncommitted || isPinned),
    follows: isUncommitted && good !== undefined && spec.rollout?.onFailure !== "Hold",
    windowEnd: isSettled ? windowEndOf(status, spec) : undefined,
  };
}
