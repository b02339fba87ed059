import { asApplied } from "../api/provider-policy.js";
import type { Plan } from "../apply/change.js";
import { describeDrift, diffLines } from "../apply/describe.js";
import type { Mask } from "../diff/mask.js";
import { isConflict } from "../kube/errors.js";
import { keyOf } from "../manifest/object.js";
import { listSome } from "../util/text.js";
import type { ReconcileContext } from "./context.js";
import { followRange } from "./load/follow-range.js";
import { receivePolicies } from "./policy/receive.js";
import { disownIfAsked, remove, whyDeletionWaits } from "./remove.js";
import { errorOf, failure, soonest, type Notice, type Result, type WriteNote } from "./result.js";
import { ClusterReader } from "./rollout/cluster-reader.js";
import { decide } from "./rollout/decide.js";
import { endTrial, execute } from "./rollout/execute.js";
import { observe } from "./rollout/observe.js";
import { LINES_PER_OBJECT } from "./status/last-change.js";
import { limitWarnings } from "./status/patch-status.js";
import { rangeWarnings } from "./upgrade/ranges.js";

/** An upgrade takes about six decisions. More than this many in a row means a rival, and others get their turn first. */
const MOST_ROUNDS = 12;
const NEXT_TURN_MS = 250;
const SIDE_ISSUE_RETRY_MS = 2000;

/** One Provider, from its inputs to a result. The caller records the result. Never rejects. */
export async function reconcile(context: ReconcileContext): Promise<Result> {
  const { store, cache } = context;
  try {
    if (!store.provider.metadata.deletionTimestamp) {
      await store.setFinalizer(true);
      return await manage(context);
    }
    const waiting = await whyDeletionWaits(context);
    const result = waiting ? await manage(context) : await remove(context);
    const recheckMs = soonest([result.recheckMs, waiting?.recheckMs]);
    // What keeps the spec from being applied meanwhile must not hide behind the wait.
    const hidden = waiting && result.status && errorOf(result)?.message;
    const warnings = limitWarnings([...new Set([...(result.status?.warnings ?? []), ...(hidden ? [hidden] : [])])]);
    return {
      ...result,
      ...waiting,
      recheckMs,
      status: { ...result.status, ...(hidden && { warnings }), phase: "Deleting" },
    };
  } catch (error) {
    return { outcome: failure(error, "InstallFailed", cache.redactor()) };
  }
}

/** Observes, decides and executes, again and again until the cluster has nothing new to say. */
async function manage(context: ReconcileContext): Promise<Result> {
  const { client, store } = context;
  const disowned = await disownIfAsked(context);
  if (store.provider.spec?.suspend) {
    await endTrial(client, store.provider);
    return { ...disowned, outcome: { state: "suspended" }, status: { phase: "Suspended", trialPull: undefined } };
  }
  const reception = await receivePolicies(context);
  const reader = new ClusterReader({ ...context, goal: () => ({ ...context.goal(), policyWait: reception.wait }) });
  const account = { writes: [] as WriteNote[], remarks: [...(disowned.remarks ?? [])], notices: [] as Notice[] };
  const lastWarnings = store.provider.status?.warnings;
  let status = await followRange(context, reception.status);
  for (let round = 1; ; round++) {
    const snapshot = await observe(reader, asApplied({ ...store.provider, status })).catch((error: unknown) =>
      reader.failure(error),
    );
    if ("error" in snapshot) return { ...account, status, outcome: snapshot };
    const decision = decide(snapshot);
    const done = await execute(context, snapshot, decision);
    const { desired, run, unobserved } = snapshot;
    account.writes.push(...done.writes);
    account.remarks.push(...done.remarks);
    if (unobserved) account.remarks.push(`cannot look after the revision that runs: ${unobserved.error.message}`);
    account.notices.push(...(decision.notices ?? []), ...done.notices);
    const warnings = [
      // While the spec cannot be rendered, the warnings of the last render stay.
      ...(desired.report.warnings ?? lastWarnings ?? []),
      ...(run?.plan.warnings.map(run.mask.redact) ?? []),
      ...rangeWarnings(snapshot.provider),
      ...[decision.warnings, done.warnings, disowned.remarks ?? [], reception.warnings].flat(),
    ];
    status = { ...done.status, warnings: limitWarnings([...new Set(warnings)]) };

    const error = done.outcome?.state === "failed" ? done.outcome.error : undefined;
    const goesOn = !error && (done.hasMoved || decision.recheckMs === 0);
    if (goesOn && round < MOST_ROUNDS) continue;
    // Why the spec is not applied matters more than what went wrong in looking after the revision that runs.
    const isSideIssue = done.outcome && decision.outcome === desired.obstacle && !isConflict(error?.cause);
    if (isSideIssue && error) account.remarks.push(`cannot look after the revision that runs: ${error.message}`);
    const drift = run && reportDrift(context, run.plan, run.mask);
    const rechecks = [
      decision.recheckMs || undefined,
      done.recheckMs,
      drift?.recheckMs,
      disowned.recheckMs,
      reception.recheckMs,
    ];
    return {
      ...{ ...account, ...drift, status, isApplied: decision.isApplied, openUntil: decision.openUntil },
      outcome: (!isSideIssue && done.outcome) || decision.outcome,
      recheckMs: goesOn ? NEXT_TURN_MS : soonest([...rechecks, isSideIssue ? SIDE_ISSUE_RETRY_MS : undefined]),
    };
  }
}

/** What is left in place, and what a rival keeps changing back. Call it after the repairs are noted. */
function reportDrift({ cache }: ReconcileContext, { tolerated }: Plan, mask: Mask): Partial<Result> {
  for (const { entry } of tolerated) cache.driftBackoff.noteHeld(keyOf(entry));
  const contested = cache.driftBackoff.contested();
  const descriptions = new Map([
    ...[...contested].map(([key, { description }]) => [key, description] as const),
    ...tolerated.map((change) => [keyOf(change.entry), describeDrift(change)] as const),
  ]);
  if (descriptions.size === 0) return { drift: null };
  const why = contested.size > 0 ? "; it keeps changing back, so repairs are slowed" : "";
  const message = mask.redact(listSome([...descriptions.values()])) + why;
  const lines = tolerated.flatMap((change) => diffLines(change, { mask, maxLines: LINES_PER_OBJECT })).map(mask.redact);
  if (contested.size === 0) return { drift: { reason: "DriftReported", message, lines } };
  const recheckMs = Math.min(...[...contested.values()].map((one) => one.recheckMs)) + 5;
  return { drift: { reason: "Contested", message, lines }, recheckMs };
}
