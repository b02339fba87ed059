import type { Provider, ProviderStatus } from "../api/provider.js";
import { isConflict, isTransient } from "../kube/errors.js";
import { compareVersions, sameVersion } from "../util/version.js";
import type { ReconcileContext } from "./context.js";
import { chooseRelease, renderChoice, resolvedEarlier, type Choice } from "./desired.js";
import { checkManifestsKey, suspectPrune } from "./guards/prune.js";
import { checkNoBlindUpgrade } from "./guards/versions.js";
import type { Revision } from "./load/renderer.js";
import { disownIfAsked, remove, whyDeletionWaits } from "./remove.js";
import { combine, errorOf, failure, type Outcome, type Result } from "./result.js";
import { converge } from "./rollout/converge.js";
import { lastApplied, repairLastApplied, superviseRollout } from "./rollout/hold.js";
import { decideRollback, isRolledBack, keepIfGood, rollBack } from "./rollout/rollback.js";
import { phaseOf } from "./rollout/state.js";
import { targetOf, type Target } from "./rollout/target.js";
import { limitWarnings, movedIndexWarnings, reportStatus } from "./status/patch-status.js";

const HOLD_RETRY_MS = 10_000;

/** The current spec as a revision or, if it cannot be rendered, the outcome that says why. */
type Desired = { status: ProviderStatus } & ({ revision: Revision; choice: Choice } | { outcome: Outcome });

/** One Provider, from its inputs to a result. The caller records the result. Never rejects. */
export async function reconcile(context: ReconcileContext): Promise<Result> {
  const { store } = context;
  try {
    if (!store.provider.metadata.deletionTimestamp) {
      await store.setFinalizer(true);
      return await manage(context);
    }
    const waiting = await whyDeletionWaits(context);
    return waiting ? combine(await manage(context), waiting) : await remove(context);
  } catch (error) {
    return { outcome: failure(error, "InstallFailed", context.cache.redactor()) };
  }
}

async function manage(context: ReconcileContext): Promise<Result> {
  const { store } = context;
  try {
    const disowned = await disownIfAsked(context);
    if (store.provider.spec?.suspend) return { ...disowned, outcome: { state: "suspended" } };

    const desired = await load(context);
    const result = await act(context, desired);
    const warnings = [
      ...(desired.status.warnings ?? []),
      ...(result.status?.warnings ?? []),
      ...(disowned.remarks ?? []),
      ...(context.clusterWarnings ?? []),
    ];
    // While the spec cannot be rendered, the warnings of the last render stay.
    const reported = "revision" in desired ? limitWarnings(warnings) : store.provider.status?.warnings;
    const status = { ...desired.status, ...result.status, warnings: reported };
    return await decideRollback(context, combine(result, { ...disowned, status }));
  } catch (error) {
    return { outcome: failure(error, "InstallFailed", context.cache.redactor()) };
  }
}

async function load(context: ReconcileContext): Promise<Desired> {
  const { client, store, providers, cache, sources } = context;
  const { provider } = store;
  const loading = { client, providers, renderer: cache.renderer, sources };
  let status: ProviderStatus = { resolvedVersion: provider.spec?.version ? undefined : resolvedEarlier(provider) };
  try {
    const choice = await chooseRelease(provider, loading);
    if (!choice.release) {
      const message = `downloading ${choice.wanted ?? "the latest release"}`;
      return { status, outcome: { state: "progressing", reason: "Downloading", message } };
    }
    if (!provider.spec?.version) status = { resolvedVersion: choice.release.version };
    const revision = await renderChoice(provider, choice.inputs, choice.release, loading);
    const isUpgrade = choice.running !== undefined && !sameVersion(choice.running, revision.version);
    const moved = movedIndexWarnings(
      provider,
      revision,
      isUpgrade && revision.applications.length > 0 ? await lastApplied(context) : undefined,
    );
    return { status: { ...status, ...reportStatus(revision, moved) }, revision, choice };
  } catch (error) {
    return { status, outcome: failure(error, "InstallFailed", context.cache.redactor()) };
  }
}

async function act(context: ReconcileContext, desired: Desired): Promise<Result> {
  const { store } = context;
  const target = "revision" in desired ? targetOf(desired.revision) : undefined;
  if (isRolledBack(store.provider, target)) {
    // Inputs that could not be read may have changed, and then the rollout is tried again.
    const isUnread = "outcome" in desired && isTransient(errorOf(desired)?.cause);
    return combine(await rollBack(context), { recheckMs: isUnread ? HOLD_RETRY_MS : undefined });
  }
  if (!("revision" in desired)) return hold(context, { outcome: desired.outcome });
  const result = await rollForward(context, desired.revision, desired.choice);
  return result.isApplied || result.outcome.state !== "failed" ? result : hold(context, result, target);
}

async function rollForward(context: ReconcileContext, revision: Revision, choice: Choice): Promise<Result> {
  const { store } = context;
  const { status = {}, spec } = store.provider;
  const target = targetOf(revision);
  const isFurther =
    phaseOf(status) === "Stabilizing" && compareVersions(target.version, status.installedVersion ?? "") > 0;
  const needsRunning =
    isFurther || (spec?.rollout?.onFailure === "Rollback" && status.rollout?.digest !== target.digest);
  const running = needsRunning ? await lastApplied(context) : undefined;
  if (isFurther && running && running.digest === status.rollout?.digest) return commitAtOnce(context, running);

  // Rollback may be turned on by the very commit that brings the new revision.
  const keptBefore = await keepIfGood(context, status, running);
  if (keptBefore.rollbackDigest) await store.saveStatus({ ...status, ...keptBefore });
  let withheld: ProviderStatus = {};
  const result = await converge(context, target, {
    running: choice.running,
    records: choice.records,
    guard(plan, inventory) {
      checkManifestsKey(choice.inputs.references, inventory, revision.objects);
      if (choice.isGuess) checkNoBlindUpgrade(revision.version, plan.changes);
      const suspect = suspectPrune(store.provider, target, plan.stale);
      if (!suspect) return;
      withheld = { withheldPrune: suspect.digest };
      throw suspect.error;
    },
  });
  const withKept = { ...result, status: { ...keptBefore, ...withheld, ...result.status } };
  return keepIfGood(context, { ...store.provider.status, ...withKept.status }, target).then(
    (kept) => combine(withKept, { status: kept }),
    (error: unknown) => combine(withKept, { outcome: failure(error, "InstallFailed", context.cache.redactor()) }),
  );
}

/** A further step forward ends the stabilization window of the version that runs. */
async function commitAtOnce(context: ReconcileContext, running: Target): Promise<Result> {
  const { store } = context;
  const { status = {} } = store.provider;
  await store.saveStatus({ ...status, rollout: { ...status.rollout, committing: true } });
  const result = { ...(await converge(context, running, { running: running.version })), isApplied: false };
  if (result.outcome.state === "failed") return result;
  const message = `committing ${running.version} before the next version`;
  return { ...result, outcome: { state: "progressing", reason: "Applying", message }, recheckMs: 0 };
}

/** While the spec cannot be rendered or applied, what runs is still looked after. `result` stays the outcome. */
async function hold(context: ReconcileContext, result: Result, failed?: Target): Promise<Result> {
  const error = errorOf(result);
  if (isConflict(error?.cause) || error?.reason === "UpgradedByClusterctl") return result;
  const providerAfter = ({ status }: Result): Provider => ({
    ...context.store.provider,
    status: { ...context.store.provider.status, ...status },
  });
  const attempt = (step: Promise<Partial<Result>>): Promise<Partial<Result>> =>
    step.catch((cause: unknown) => {
      const { message } = failure(cause, "InstallFailed", context.cache.redactor()).error;
      return { remarks: [`cannot look after the last applied revision: ${message}`], recheckMs: HOLD_RETRY_MS };
    });
  const supervised = combine(
    result,
    await attempt(superviseRollout(context, providerAfter(result), error?.message ?? "", context.cache.redactor())),
  );
  const repair = async (): Promise<Partial<Result>> => {
    const applied = await lastApplied(context);
    if (!applied || applied.digest === failed?.digest) return {};
    return repairLastApplied(context, providerAfter(supervised), applied);
  };
  return combine(supervised, await attempt(repair()));
}
