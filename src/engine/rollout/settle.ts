import type { ProviderStatus } from "../../api/provider.js";
import { prune } from "../../apply/write/delete.js";
import { hasCode } from "../../kube/errors.js";
import { printJson } from "../../manifest/json-text.js";
import { displayName, keyOf } from "../../manifest/object.js";
import { messageOf } from "../../util/errors.js";
import { keepRecord } from "../clusterctl/keep-record.js";
import type { ReconcileContext } from "../context.js";
import { combine, type Result } from "../result.js";
import { notesOfPrune } from "../status/last-change.js";
import { outcomeOfSurvivors } from "../survivors.js";
import { judgeHealth, type Applied } from "./judge-health.js";

const LONGEST_KEPT_SPEC = 32_768;
const RECORD_RETRY_MS = 10_000;

/** What follows the writes: the health check, the prune, and the decision to commit. */
export async function settle(context: ReconcileContext, written: Applied): Promise<Result> {
  const { store, cache } = context;
  const { target, planned, done, mask } = written;
  const stale = new Set(planned.plan.stale.map(keyOf));
  const inventory = written.status.inventory?.map((entry) =>
    stale.has(keyOf(entry)) ? { ...entry, awaitsPrune: true } : entry,
  );
  const applied = { ...written, status: { ...written.status, inventory } };
  cache.lastApplied = target;
  const warnings = planned.plan.inventoryAfter.flatMap((entry) =>
    (done.observed.get(keyOf(entry))?.warnings ?? []).map((text) => `${displayName(entry)}: ${text}`),
  );
  let recheckMs: number | undefined;
  await keepRecord(context, planned.record, target.version).catch((error: unknown) => {
    warnings.push(`clusterctl cannot find this provider, since its record cannot be written: ${messageOf(error)}`);
    if (!hasCode(error, 403)) recheckMs = RECORD_RETRY_MS;
  });
  const spec = printJson(target.spec);
  const status = {
    installedVersion: target.version,
    contract: target.contract,
    applied: {
      generation: store.provider.metadata.generation,
      releaseDigest: target.releaseHash,
      spec: spec.length <= LONGEST_KEPT_SPEC ? spec : undefined,
    },
    withheldPrune: undefined,
    warnings: warnings.map(mask.redact),
  };
  const judged = judgeHealth(store.provider.spec ?? {}, applied, Date.now());
  const result = combine(
    { ...judged, status: { inventory, ...judged.status } },
    { isApplied: true, status, recheckMs },
  );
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
  if (survivors.length === 0) return pruned;
  return { ...pruned, outcome: outcomeOfSurvivors(survivors, "Pruning", mask.redact) };
}
