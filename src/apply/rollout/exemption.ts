// The way back from pods that are down. The managedFields entries at their API version must go before an old pod
// converts again, since the first write that it cannot convert erases every manager's entries. But the provider's own
// admission webhooks refuse all writes while no pod answers them. So the restored configurations are written early,
// with a match condition that skips the operator's requests and nobody else's. The switch takes the condition off.
import type { KubeClient } from "../../kube/client.js";
import { asText, mapsIn } from "../../manifest/json.js";
import { printJson } from "../../manifest/json-text.js";
import { keyOf, objectKey, type KubeObject } from "../../manifest/object.js";
import { getAt } from "../../manifest/path.js";
import { mapSeveral } from "../../util/concurrency.js";
import type { ApplySpec, Change, Plan } from "../change.js";
import { prune } from "../write/delete.js";
import { entriesWithout, listStored } from "../write/stored-objects.js";
import { backendsOf } from "./backends.js";
import type { VersionNotes } from "./crd-versions.js";
import type { Write } from "./schedule.js";
import { finishWithdrawal, type Withdrawal } from "./serve-versions.js";

const CONDITION = "operator.cluster.x-k8s.io/not-the-operator";

export interface BlockedCleanup {
  /** The CRDs whose objects still have entries at a version that is being taken back. */
  withdrawals: Withdrawal[];
  /** The restored webhook configurations that no ready pod answers. */
  unanswered: Change[];
}

const isDown = (plan: Plan, object: KubeObject): boolean =>
  backendsOf(object, plan.objects).every((key) => !plan.observed.get(key)?.workload?.ready);

export async function findBlockedCleanup(
  client: KubeClient,
  plan: Plan,
  notes: ReadonlyMap<string, VersionNotes>,
): Promise<BlockedCleanup | undefined> {
  const entries = new Map(plan.inventoryAfter.map((entry) => [keyOf(entry), entry]));
  const candidates = plan.objects.flatMap((object): Withdrawal[] => {
    const key = objectKey(object);
    const [entry, crd, versions] = [entries.get(key), plan.observed.get(key)?.crd, notes.get(key)?.withdrawnVersions];
    return entry && crd && versions && isDown(plan, object) ? [{ entry, crd, versions, earlier: [] }] : [];
  });
  const withdrawals = await mapSeveral(candidates, async (withdrawal) => {
    // Whatever stops the list stops the clean-up before the drop too, which reports it.
    const objects = await listStored(client, withdrawal.crd, withdrawal.versions).catch(() => []);
    return objects.some((object) => entriesWithout(withdrawal.versions, object)) ? [withdrawal] : [];
  });
  if (withdrawals.flat().length === 0) return undefined;
  const unanswered = plan.objects.flatMap((object): Change[] => {
    const entry = entries.get(objectKey(object));
    if (!entry || !entry.kind.endsWith("WebhookConfiguration") || !isDown(plan, object)) return [];
    const change = plan.changes.find((one) => keyOf(one.entry) === keyOf(entry));
    return [change ?? { action: "update", object, entry, planCacheKey: "", fields: [] }];
  });
  return { withdrawals: withdrawals.flat(), unanswered };
}

function isExempting(configuration: KubeObject | undefined): boolean {
  const conditions = mapsIn(configuration?.webhooks).flatMap(({ matchConditions }) => mapsIn(matchConditions));
  return conditions.some(({ name }) => name === CONDITION);
}

/** The writes that exempt the operator. There are none on a server that cannot tell a client its user name. */
export async function planExemptions(client: KubeClient, blocked: BlockedCleanup | undefined): Promise<Write[]> {
  const due = blocked?.unanswered.filter(({ live }) => !isExempting(live)) ?? [];
  if (due.length === 0) return [];
  const question = { apiVersion: "authentication.k8s.io/v1", kind: "SelfSubjectReview" };
  const answer = await client.create(question, { dryRun: true }).catch(() => undefined);
  const username = asText(getAt(answer, ["status", "userInfo", "username"]));
  if (!username) return [];
  const condition = { name: CONDITION, expression: `request.userInfo.username != ${printJson(username)}` };
  return due.map((change) => {
    const webhooks = mapsIn(change.object.webhooks).map((webhook) => ({
      ...webhook,
      matchConditions: [...mapsIn(webhook.matchConditions), condition],
    }));
    return { change, object: { ...change.object, webhooks }, isLast: false };
  });
}

/** Never rejects, since nothing may keep the old pods from being rolled out. */
export async function cleanUpWhileDown(
  client: KubeClient,
  spec: ApplySpec,
  plan: Plan,
  blocked: BlockedCleanup | undefined,
): Promise<void> {
  if (!blocked?.unanswered.every(({ live }) => isExempting(live))) return;
  // Configurations that only the failed revision had are in the way too, if it has no pod left at all.
  const hasPods = [...plan.observed.values()].some(({ workload }) => workload?.ready);
  const stale = hasPods ? [] : plan.stale.filter(({ kind }) => kind.endsWith("WebhookConfiguration"));
  await prune(client, stale, { ...spec, rendered: plan.inventoryAfter });
  await mapSeveral(blocked.withdrawals, (withdrawal) => finishWithdrawal(client, withdrawal).catch(() => []));
}
