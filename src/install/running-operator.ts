import { setTimeout as sleep } from "node:timers/promises";
import type { KubeClient } from "../kube/client.js";
import { asMap, asText, equal } from "../manifest/json.js";
import { namespaceOf, refOf, type KubeObject } from "../manifest/object.js";

/** Upstream's, so that the two never write at once during a migration. */
export const LEASE_NAME = "controller-leader-election-capi-operator";

const LEASES = { apiVersion: "coordination.k8s.io/v1", kind: "Lease" };
const POLL_MS = 250;
/** A Lease that looks this much overdue has no holder, however wrong this machine's clock is. */
const LARGEST_SKEW_MS = 600_000;

/** The namespace of the Lease, if an operator leads and looks after every Provider. */
export async function findRunningOperator(client: KubeClient): Promise<string | undefined> {
  const { items } = await client.list(LEASES, { fieldSelector: `metadata.name=${LEASE_NAME}` });
  for (const lease of items) if (await isRenewed(client, lease)) return namespaceOf(lease);
  return undefined;
}

/** An operator that was killed or uninstalled leaves its name in the Lease, so only a renewal shows that it runs. */
async function isRenewed(client: KubeClient, lease: KubeObject): Promise<boolean> {
  const spec = asMap(lease.spec);
  const lastsMs = Number(spec.leaseDurationSeconds ?? 0) * 1000;
  if (!spec.holderIdentity || Date.now() > Date.parse(asText(spec.renewTime)) + lastsMs + LARGEST_SKEW_MS) return false;
  for (const expiry = performance.now() + lastsMs; performance.now() < expiry;) {
    await sleep(POLL_MS, undefined, { signal: client.signal });
    const now = asMap((await client.get(refOf(lease)))?.spec);
    if (!equal(now, spec)) return Boolean(now.holderIdentity);
  }
  return false;
}
