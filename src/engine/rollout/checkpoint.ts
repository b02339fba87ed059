import type { ProviderStatus } from "../../api/provider.js";
import { asJson } from "../../api/provider.js";
import type { Plan } from "../../apply/change.js";
import { type RolloutPolicy } from "../../apply/rollout/schedule.js";
import { equal } from "../../manifest/json.js";
import { count } from "../../util/text.js";
import type { ReconcileContext } from "../context.js";
import { recordResult } from "../status/next-status.js";

/** Records the inventory and the rollout before the first write, unless a crash could lose nothing. */
export async function checkpoint(
  { store }: ReconcileContext,
  status: ProviderStatus,
  plan: Plan,
  policy: RolloutPolicy,
): Promise<void> {
  const { inventory = [], rollout } = store.provider.status ?? {};
  const isRecorded = equal(asJson({ inventory }), asJson({ inventory: status.inventory }));
  if (isRecorded && (!policy.isNewVersion || rollout?.digest === status.rollout?.digest)) return;
  // A later step of a rollout leaves the conditions as they are, since its workloads stay applied.
  if (rollout?.digest === status.rollout?.digest && policy.isNewVersion)
    return store.saveStatus({ ...store.provider.status, ...status });
  const message = `applying ${count(plan.changes.length, "object")}`;
  await recordResult(store, { outcome: { state: "progressing", reason: "Applying", message }, status });
}
