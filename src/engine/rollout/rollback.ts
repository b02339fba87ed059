import { ProviderError } from "../../api/errors.js";
import { RETRY_ANNOTATION } from "../../api/kinds.js";
import type { Provider, ProviderStatus } from "../../api/provider.js";
import { messageOf } from "../../util/errors.js";
import { sameVersion } from "../../util/version.js";
import type { ReconcileContext } from "../context.js";
import { combine, type Result } from "../result.js";
import { converge } from "./converge.js";
import { dropKept, keepForRollback, readKept } from "./rollback-store.js";
import { phaseOf, stableVersionOf } from "./state.js";
import type { Target } from "./target.js";

const wantsRollback = ({ spec }: Provider): boolean => spec?.rollout?.onFailure === "Rollback";
const retryOf = ({ metadata }: Provider): string => metadata.annotations?.[RETRY_ANNOTATION] ?? "";

/** Whether the spec still asks for the revision that was rolled back. `desired` is absent if it cannot be rendered. */
export function isRolledBack(provider: Provider, desired: Target | undefined): boolean {
  const failed = provider.status?.rollout?.rolledBack;
  return (
    failed !== undefined &&
    failed.generation === provider.metadata.generation &&
    (failed.retry ?? "") === retryOf(provider) &&
    (desired === undefined || desired.digest === failed.digest)
  );
}

/** Keeps `good` if it is the revision that last succeeded, or drops what is kept once Rollback is turned off. */
export async function keepIfGood(
  { client, store }: ReconcileContext,
  status: ProviderStatus,
  good: Target | undefined,
): Promise<ProviderStatus> {
  const { provider } = store;
  if (!wantsRollback(provider)) {
    if (status.rollbackDigest) await dropKept(client, provider);
    return { rollbackDigest: undefined };
  }
  // Once its commit has begun, a revision is the only one that there is a way back to.
  const hasSucceeded =
    (phaseOf(status) === "Succeeded" || status.rollout?.committing) && status.rollout?.digest === good?.digest;
  if (!good || !hasSucceeded || status.rollbackDigest === good.digest) return {};
  await store.confirm();
  try {
    await keepForRollback(client, provider, good);
    return { rollbackDigest: good.digest };
  } catch (error) {
    const message = `cannot keep the revision that onFailure: Rollback would restore: ${messageOf(error)}`;
    throw new ProviderError("InstallFailed", message, { recovery: "retry", cause: error });
  }
}

/** After a failed rollout, records the decision to roll back. The next reconcile, which follows at once, carries it out. */
export async function decideRollback({ client, store }: ReconcileContext, result: Result): Promise<Result> {
  const { provider } = store;
  const status = { ...provider.status, ...result.status };
  const { rollout = {}, history: [newest] = [] } = status;
  const mayRollBack = wantsRollback(provider) && !rollout.committing && !rollout.rolledBack;
  if (!mayRollBack || phaseOf(status) !== "Failed" || !newest) return result;
  const kept = await readKept(client, provider);
  if (!kept || kept.digest === rollout.digest || !sameVersion(kept.version, stableVersionOf(status) ?? "")) {
    const warnings = [...(status.warnings ?? []), NOTHING_KEPT];
    return combine(result, { status: { warnings: [...new Set(warnings)] } });
  }
  const { version, message = "" } = newest;
  const rolledBack = {
    digest: rollout.digest,
    version,
    message,
    generation: provider.metadata.generation,
    retry: retryOf(provider),
  };
  return combine(result, {
    outcome: {
      state: "progressing",
      reason: "RollingBack",
      message: `rolling back to ${kept.version}, since ${message}`,
    },
    status: { rollout: { ...rollout, rolledBack } },
    notices: [
      {
        type: "Warning",
        reason: "RollingBack",
        message: `revision ${newest.revision} (${version}) failed: ${message}`,
      },
    ],
    isApplied: false,
    recheckMs: 0,
  });
}

const NOTHING_KEPT = "onFailure is Rollback, but no earlier good revision is kept, so the failed one is held";

/** Converges on the kept revision. It needs neither the source nor the Provider's inputs. */
export async function rollBack(context: ReconcileContext): Promise<Result> {
  const { client, store, cache } = context;
  const { rollout, rollbackDigest, installedVersion } = store.provider.status ?? {};
  const { version = "", message: cause = "" } = rollout?.rolledBack ?? {};
  const known = cache.lastApplied?.digest === rollbackDigest ? cache.lastApplied : undefined;
  const kept = known ?? (await readKept(client, store.provider));
  const remedy = `to try again, change the spec or give the annotation ${RETRY_ANNOTATION} a new value`;
  const stalled = (what: string): Result["outcome"] => ({
    state: "failed",
    error: new ProviderError("RolledBack", `the rollout of ${version} failed, ${what}: ${cause}; ${remedy}`),
  });
  if (!kept) return { outcome: stalled("and the Secret with the revision to restore is gone") };

  const result = {
    ...(await converge(context, kept, { running: installedVersion, isRollback: true })),
    isApplied: false,
  };
  const { outcome } = result;
  if (outcome.state === "failed") return result;
  if (outcome.state === "unhealthy")
    return { ...result, outcome: stalled(`and so did the way back (${outcome.message})`) };
  const isRestored = phaseOf({ ...store.provider.status, ...result.status }) === "RolledBack";
  if (outcome.state !== "progressing" || (isRestored && outcome.reason !== "Pruning"))
    return { ...result, outcome: stalled(`so the last good revision, of ${kept.version}, is restored`) };
  const message = `rolling back to ${kept.version}, since ${cause}; ${outcome.message}`;
  return { ...result, outcome: { state: "progressing", reason: "RollingBack", message } };
}
