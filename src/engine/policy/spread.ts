// How ProviderPolicies reach their Providers, as one pure function of both. Each Provider's status holds the policies
// that it has, so a restart changes nothing, and a deleted policy leaves as carefully as a changed one arrives.
import { isExpectedError } from "../../api/errors.js";
import { POLICY_KIND } from "../../api/kinds.js";
import { asApplied, policiesFor, policyProblems, type ProviderPolicy } from "../../api/provider-policy.js";
import {
  asJson,
  conditionOf,
  providerKey,
  providerTitle,
  type Provider,
  type ProviderStatus,
} from "../../api/provider.js";
import { printJson } from "../../manifest/json-text.js";
import { withSortedKeys, without } from "../../manifest/json.js";
import { shortHash } from "../../util/hash.js";
import { stableVersionOf, windowMsOf } from "../rollout/notes.js";
import { isReady } from "../status/conditions.js";
import { standingOf } from "../upgrade/member.js";

/** A manager's new pod gets the leader's lease within 15 s, and only then starts its controllers. */
const LONGEST_PROOF_MS = 30_000;
const FAILED_PHASES = ["Blocked", "Held", "Degraded", "RollingBack", "RolledBack", "Suspended"];

export type Entries = NonNullable<ProviderStatus["policies"]>;

/** The policies that a Provider should have. */
export interface Wanted {
  entries: Entries;
  digest: string;
  /** The names of those that are new, changed or gone. */
  changed: string[];
  /** Why one of them cannot be applied to any Provider. */
  problem?: string;
}

/** What the other Providers allow one Provider. */
export interface PolicyGoal {
  /** Identifies the policies that this is about. */
  digest: string;
  step: "take" | "wait" | "held" | "proven";
}

/** How far one policy has got. */
export interface Spread {
  /** The Providers that it has yet to reach, in order. */
  pending: Provider[];
  unchecked?: Provider;
  /** The Provider that has got it, and has yet to show that it works with it. */
  proving?: Provider;
  holdUp?: { provider: Provider; reason: "PolicyRefused" | "RolloutFailed"; message: string };
}

export interface Spreads {
  goals: Map<string, PolicyGoal>;
  /** By the policy's name. One that is through has none. */
  byName: Map<string, Spread>;
  /** When the answer changes, even if no object does. */
  recheckMs?: number;
}

const known = new WeakMap<ProviderPolicy, { entry: Entries[number]; problem?: string }>();

export function readingOf(policy: ProviderPolicy): { entry: Entries[number]; problem?: string } {
  const { metadata, spec = {} } = policy;
  const reading = known.get(policy) ?? {
    entry: { name: metadata.name, spec: printJson(withSortedKeys(without(asJson(spec), "selector"))) },
    problem: policyProblems(policy)[0]?.message,
  };
  known.set(policy, reading);
  return reading;
}

/** A selector that cannot be read may mean any Provider. */
function selects(policy: ProviderPolicy, provider: Provider): boolean {
  try {
    return policiesFor(provider, [policy]).length > 0;
  } catch (error) {
    if (!isExpectedError(error)) throw error;
    return true;
  }
}

/** `policies` are in the order of their names. */
export function wantedBy(provider: Provider, policies: readonly ProviderPolicy[]): Wanted {
  const readings = policies.filter((policy) => selects(policy, provider)).map(readingOf);
  const [entries, has] = [readings.map(({ entry }) => entry), provider.status?.policies ?? []];
  const lacking = (from: Entries, to: Entries): string[] =>
    from.filter((a) => !to.some((b) => a.name === b.name && a.spec === b.spec)).map(({ name }) => name);
  const changed = [...new Set([...lacking(entries, has), ...lacking(has, entries)])];
  const invalid = readings.find(({ entry, problem }) => problem && changed.includes(entry.name));
  const problem = invalid && `${POLICY_KIND} ${invalid.entry.name}: ${invalid.problem}`;
  return { entries, changed, problem, digest: changed.length > 0 ? shortHash(printJson(entries)) : "" };
}

/** A Provider that has nothing to lose takes its policies at once, and holds nobody up. */
export function isFirstInstall({ status = {} }: Provider): boolean {
  return !status.inventory || !stableVersionOf(status);
}

/** The Provider's verdict on these policies, if it is about its current spec. */
export function verdictOn({ metadata, status }: Provider, { digest }: Wanted): ProviderStatus["policyCheck"] {
  const check = status?.policyCheck;
  return check?.digest === digest && check.generation === metadata.generation ? check : undefined;
}

/** When a Provider has shown that it works with what it got. */
function provenAt(provider: Provider): number {
  if (!isReady(provider)) return Infinity;
  const { spec = {}, status = {} } = asApplied(provider);
  const since = Date.parse(conditionOf(provider, "Ready")?.lastTransitionTime ?? "");
  return status.rollout?.readySince ? since + Math.min(windowMsOf(spec), LONGEST_PROOF_MS) : 0;
}

export function spreadsOf(
  all: readonly Provider[],
  policies: readonly ProviderPolicy[] | undefined,
  now: number,
): Spreads {
  const [goals, byName] = [new Map<string, PolicyGoal>(), new Map<string, Spread>()];
  if (!policies) return { goals, byName };
  const spreadOf = (name: string): Spread =>
    byName.get(name) ?? (byName.set(name, { pending: [] }).get(name) as Spread);
  const isAffected = ({ metadata, status }: Provider): boolean =>
    !metadata.deletionTimestamp && (policies.length > 0 || Boolean(status?.policies ?? status?.unprovenPolicies));
  const orderOf = (provider: Provider): string => `${Number(provider.kind === "CoreProvider")}${providerKey(provider)}`;
  const providers = all
    .filter(isAffected)
    .sort((a, b) => (orderOf(a) < orderOf(b) ? -1 : 1))
    .map((provider) => ({ provider, wanted: wantedBy(provider, policies), provenAt: provenAt(provider) }));

  let recheckMs = Infinity;
  for (const { provider, wanted, provenAt } of providers) {
    const { unprovenPolicies = [], phase = "" } = provider.status ?? {};
    const title = providerTitle(provider);
    for (const spread of provenAt > now ? unprovenPolicies.map(spreadOf) : []) {
      const message = `${title} has failed with it: ${conditionOf(provider, "Ready")?.message}`;
      spread.proving = provider;
      if (FAILED_PHASES.includes(phase)) spread.holdUp ??= { provider, reason: "RolloutFailed", message };
      recheckMs = Math.min(recheckMs, provenAt - now);
    }
    const verdict = verdictOn(provider, wanted);
    for (const spread of provider.spec?.suspend || isFirstInstall(provider) ? [] : wanted.changed.map(spreadOf)) {
      spread.pending.push(provider);
      if (!verdict || verdict.result === "Pending" || verdict.result === "Refused") spread.unchecked ??= provider;
      if (verdict?.result === "Refused")
        spread.holdUp = { provider, reason: "PolicyRefused", message: `${title} refuses it: ${verdict.message}` };
    }
  }

  for (const { provider, wanted, provenAt } of providers) {
    const { digest, changed } = wanted;
    const unproven = provider.status?.unprovenPolicies ?? [];
    const spreads = changed.flatMap((name) => byName.get(name) ?? []);
    // It needs no turn if it has failed already, if nothing is written, or if its upgrade waits for this very change.
    const needsNoTurn =
      (unproven.length > 0 && provenAt > now) ||
      verdictOn(provider, wanted)?.result === "Unchanged" ||
      standingOf(provider).check?.result === "Refused";
    const isTurn = spreads.every(({ pending, proving }) => pending[0] === provider && !proving);
    const mayTake = spreads.every(({ unchecked }) => !unchecked) && (needsNoTurn || isTurn);
    const step = mayTake ? "take" : spreads.some(({ holdUp }) => holdUp) ? "held" : "wait";
    if (changed.length > 0) goals.set(providerKey(provider), { digest, step });
    else if (unproven.length > 0 && !unproven.some((name) => byName.has(name)))
      goals.set(providerKey(provider), { digest, step: "proven" });
  }
  return { goals, byName, recheckMs: recheckMs < Infinity ? recheckMs : undefined };
}
