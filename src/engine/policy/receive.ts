// One Provider's side of a policy's way: it checks the policies that it lacks, and takes them when its turn comes.
import { AFTER_POLICIES_ANNOTATION, POLICY_KIND } from "../../api/kinds.js";
import { asApplied } from "../../api/provider-policy.js";
import type { ProviderStatus } from "../../api/provider.js";
import { isConflict, isTransient } from "../../kube/errors.js";
import { truncate } from "../../util/text.js";
import { ProviderCache, type ReconcileContext } from "../context.js";
import { failure, progressing, type Outcome } from "../result.js";
import { observeAside } from "../rollout/cluster-reader.js";
import { precise } from "../rollout/notes.js";
import { recordResult } from "../status/next-status.js";
import { isFirstInstall, verdictOn, wantedBy, type Wanted } from "./spread.js";

const RECHECK_MS = { Pending: 2000, Refused: 30_000 };
/** An edit of the spec waits this long at most for a policy that may belong to the same commit. */
const LONGEST_WAIT_MS = 300_000;
const LONGEST_MESSAGE = 4000;

type Verdict = { result: "Passed" | "Unchanged" | "Pending" | "Refused"; message?: string };

export interface Reception {
  status: ProviderStatus;
  warnings: string[];
  /** Why a new revision of the spec is not begun yet. */
  wait?: Outcome;
  recheckMs?: number;
}

/** Policies that it takes are on record before anything is written with them. */
export async function receivePolicies(context: ReconcileContext): Promise<Reception> {
  const { store, providers } = context;
  const { provider } = store;
  const { status = {} } = provider;
  if (!providers.policies) return { status, warnings: [] };
  const awaited = (isFirstInstall(provider) && provider.metadata.annotations?.[AFTER_POLICIES_ANNOTATION]) || "";
  const missing = awaited
    .split(/[\s,]+/)
    .find((name) => name && !providers.policies?.some(({ metadata }) => metadata.name === name));
  if (missing) {
    const wait = progressing(
      "WaitingForPolicy",
      `waiting for ${POLICY_KIND} ${missing}, which ${AFTER_POLICIES_ANNOTATION} names`,
    );
    return { status, warnings: [], wait, recheckMs: RECHECK_MS.Pending };
  }
  const wanted = wantedBy(provider, providers.policies);
  const { policy: goal } = context.goal();
  const step = goal?.digest === wanted.digest ? goal.step : "wait";
  if (wanted.changed.length === 0) {
    const unprovenPolicies = step === "proven" ? undefined : status.unprovenPolicies;
    return { status: { ...status, unprovenPolicies, policyCheck: undefined }, warnings: [] };
  }

  const taken = { ...status, policies: wanted.entries.length > 0 ? wanted.entries : undefined, policyCheck: undefined };
  const names = `${POLICY_KIND} ${wanted.changed.join(", ")}`;
  if (isFirstInstall(provider))
    return wanted.problem
      ? { status, warnings: [], wait: progressing("WaitingForPolicy", wanted.problem) }
      : { status: taken, warnings: [] };

  const last = verdictOn(provider, wanted);
  const hasPassed = last?.result === "Passed" || last?.result === "Unchanged";
  if (hasPassed && step === "take") {
    const unprovenPolicies = [...new Set([...(status.unprovenPolicies ?? []), ...wanted.changed])];
    if (last.result === "Unchanged" && !status.unprovenPolicies) return { status: taken, warnings: [] };
    const outcome = progressing("Applying", `applying the change of ${names}`);
    await recordResult(store, { outcome, status: { ...taken, unprovenPolicies, phase: "Rolling" } });
    return { status: store.provider.status ?? {}, warnings: [] };
  }

  const { result, message } = hasPassed ? (last as Verdict) : await check(context, wanted);
  const since = last?.since ?? precise(Date.now());
  const policyCheck = { digest: wanted.digest, generation: provider.metadata.generation, since, result, message };
  const waitMs = step === "held" || result === "Refused" ? 0 : Date.parse(since) + LONGEST_WAIT_MS - Date.now();
  return {
    status: { ...status, policyCheck },
    warnings:
      result === "Refused" ? [`the change of ${names} reaches no Provider, since this one refuses it: ${message}`] : [],
    wait:
      waitMs > 0
        ? progressing("WaitingForPolicy", `waiting for the change of ${names}, to apply both at once`)
        : undefined,
    recheckMs: result === "Pending" || result === "Refused" ? RECHECK_MS[result] : waitMs > 0 ? waitMs : undefined,
  };
}

/** Renders and plans as the reconcile would. It has a cache of its own, so that it leaves no trace. */
async function check(context: ReconcileContext, { entries, problem }: Wanted): Promise<Verdict> {
  if (problem) return { result: "Refused", message: problem };
  const { provider } = context.store;
  const cache = new ProviderCache(context.cache.settings);
  const { obstacle, planned } = await observeAside(
    { ...context, cache },
    asApplied({ ...provider, status: { ...provider.status, policies: entries } }),
  ).then(
    ({ desired }) => desired,
    (error: unknown) => ({ obstacle: failure(error, "InstallFailed", cache.redactor()), planned: undefined }),
  );
  if (!obstacle) {
    const isUnchanged = planned?.plan.changes.length === 0 && planned.plan.stale.length === 0;
    return { result: isUnchanged ? "Unchanged" : "Passed" };
  }
  const error = obstacle.state === "failed" ? obstacle.error : undefined;
  if (!error || isConflict(error.cause) || isTransient(error.cause)) return { result: "Pending" };
  return { result: "Refused", message: truncate(error.message, LONGEST_MESSAGE) };
}
