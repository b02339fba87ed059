import type { ProviderStatus } from "../../api/provider.js";
import { prune } from "../../apply/write/delete.js";
import { printJson } from "../../manifest/json-text.js";
import { displayName, keyOf } from "../../manifest/object.js";
import { messageOf } from "../../util/errors.js";
import { keepRecord } from "../clusterctl/keep-record.js";
import type { ReconcileContext } from "../context.js";
import { suspectPrune } from "../guards/prune.js";
import { combine, failure, type Result } from "../result.js";
import { notesOfPrune } from "../status/last-change.js";
import { outcomeOfSurvivors } from "../survivors.js";
import { judgeHealth, type Applied } from "./judge-health.js";

const LONGEST_KEPT_SPEC = 32_768;

/** What follows the writes: the health check, the prune, and the decision to commit. */
export async function settle(context: ReconcileContext, applied: Applied): Promise<Result> {
  const { store, cache } = context;
  const { target, planned, done, mask, isRollback } = applied;
  const suspect = isRollback ? undefined : suspectPrune(store.provider, target, planned.plan.stale);
  cache.lastApplied = target;
  const warnings = planned.plan.inventoryAfter.flatMap((entry) =>
    (done.observed.get(keyOf(entry))?.warnings ?? []).map((text) => `${displayName(entry)}: ${text}`),
  );
  await keepRecord(context, planned.record, target.version).catch((error: unknown) =>
    warnings.push(`clusterctl cannot find this provider, since its record cannot be written: ${messageOf(error)}`),
  );
  const spec = printJson(target.spec);
  const status = {
    installedVersion: target.version,
    contract: target.contract,
    applied: {
      generation: store.provider.metadata.generation,
      releaseDigest: target.releaseHash,
      spec: spec.length <= LONGEST_KEPT_SPEC ? spec : undefined,
    },
    withheldPrune: suspect?.digest,
    warnings: warnings.map(mask.redact),
  };
  const result = combine(judgeHealth(store.provider.spec ?? {}, applied, Date.now()), { isApplied: true, status });
  if (suspect?.error) return { ...result, outcome: failure(suspect.error, "PruneWithheld", mask.redact) };
  // The prune waits for health, because the old pods still need what the old version gave them.
  return result.outcome.state === "ready"
    ? combine(result, await pruneStale(context, applied, result.status ?? {}))
    : result;
}

async function pruneStale(
  context: ReconcileContext,
  { planned, mask, status }: Applied,
  changed: ProviderStatus,
): Promise<Partial<Result>> {
  const { spec, plan } = planned;
  if (plan.stale.length === 0) return {};
  await context.store.confirm();
  const { decisions, survivors } = await prune(context.client, plan.stale, { ...spec, rendered: plan.inventoryAfter });
  const remaining = new Set([...plan.inventoryAfter, ...survivors.map(({ entry }) => entry)].map(keyOf));
  const inventory = (changed.inventory ?? status.inventory ?? []).filter((entry) => remaining.has(keyOf(entry)));
  const pruned = { ...notesOfPrune(decisions, mask.redact), status: { inventory } };
  if (survivors.length === 0) return { ...pruned, status: { inventory, withheldPrune: undefined } };
  return { ...pruned, outcome: outcomeOfSurvivors(survivors, "Pruning", mask.redact) };
}
