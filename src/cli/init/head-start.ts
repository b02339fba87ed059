// Everything waits for a new cert-manager's pods. Without an operator, `init` starts them first and uses that time.
import { isCertManager } from "../../api/kinds.js";
import { underPolicies } from "../../api/provider-policy.js";
import { providerKey } from "../../api/provider.js";
import { healthOf } from "../../apply/health.js";
import { ensureInventoryCrd } from "../../engine/clusterctl/keep-record.js";
import type { Reconciler } from "../../install/reconciler.js";
import type { KubeClient } from "../../kube/client.js";
import { rollsOut } from "../../manifest/workload.js";
import { mapSeveral } from "../../util/concurrency.js";
import { holdsInTime } from "../../util/retry.js";
import { indexProviders, stillThere } from "../cluster.js";
import type { InitPlan } from "./plan.js";

const LONGEST_HEAD_START_MS = 3000;

/** Writes a new cert-manager's objects, and resolves to whether that went well. */
export async function startCertManager(client: KubeClient, reconciler: Reconciler, key: string): Promise<boolean> {
  const index = await indexProviders(client);
  const result = await reconciler.pass(stillThere(index, key), index);
  if (result?.outcome.state === "failed") return false;
  const workloads = result?.status?.inventory?.filter(({ kind }) => rollsOut({ kind })) ?? [];
  // On a small node, other work would hold up its containers. Only its webhook then still waits, for a probe.
  const haveStarted = async (): Promise<boolean> => {
    const live = await mapSeveral(workloads, (ref) => client.get(ref));
    return live.filter((one) => one && healthOf(one).status !== "Current").length <= 1;
  };
  await holdsInTime(haveStarted, { timeoutMs: LONGEST_HEAD_START_MS, signal: client.signal });
  return true;
}

/** Does what can be done for the other first installs while cert-manager's pods come up. */
export async function prepareFirstInstalls(client: KubeClient, reconciler: Reconciler, plan: InitPlan): Promise<void> {
  const index = await indexProviders(client);
  const firsts = plan.providers.filter(
    ({ provider, revision }) =>
      !isCertManager(provider) && !provider.spec?.suspend && !revision.provider.status?.installedVersion,
  );
  await ensureInventoryCrd(client);
  await mapSeveral(firsts, ({ provider }) =>
    reconciler.prepare(underPolicies(stillThere(index, providerKey(provider)), index.policies ?? []), index),
  );
}
