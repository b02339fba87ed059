// Carries a plan out. Every step can be repeated, so a run that was cut off anywhere is finished by the next.
import { policyCrd, providerCrd } from "../../api/crd.js";
import { PROVIDER_KINDS } from "../../api/kinds.js";
import { providerKey, type Provider } from "../../api/provider.js";
import { refreshPolicies } from "../../engine/protection/policy.js";
import type { ProviderIndex } from "../../engine/provider-index.js";
import { isReady } from "../../engine/status/conditions.js";
import { applyObjects } from "../../install/apply-objects.js";
import { applyUnowned, giveUpProviders } from "../../install/field-ownership.js";
import type { Upstream } from "../../install/migrate/upstream.js";
import { upgradeOwnCrds } from "../../install/own-crds.js";
import type { KubeClient } from "../../kube/client.js";
import { asMap, mapValues } from "../../manifest/json.js";
import { namespaceOf, refOf, type KubeObject } from "../../manifest/object.js";
import { getAt, scalarText } from "../../manifest/path.js";
import { formatSelector } from "../../manifest/selector.js";
import { mapSeveral } from "../../util/concurrency.js";
import { indexProviders } from "../cluster.js";
import { install } from "../init/install.js";
import type { InitPlan } from "../init/plan.js";
import { poll } from "../wait/poll.js";
import type { Progress } from "../wait/progress.js";
import { isOperatorRunning, reconcilerFor, untilReady } from "../wait/providers.js";
import { installSuccessor } from "./operator.js";
import type { MigratePlan } from "./plan.js";

export const UPSTREAM = "cluster-api-operator";

const NOTHING: InitPlan = {
  namespaces: [],
  crds: [],
  certManager: undefined,
  needsCertManager: false,
  inputs: [],
  providers: [],
  kept: [],
  policies: [],
  operator: undefined,
  isOperatorRunning: false,
};

async function hasPods(client: KubeClient, deployment: KubeObject): Promise<boolean> {
  const matchLabels = mapValues(asMap(getAt(deployment, ["spec", "selector", "matchLabels"])), scalarText);
  const options = { namespace: namespaceOf(deployment), labelSelector: formatSelector({ matchLabels }) };
  const { items } = await client.list({ apiVersion: "v1", kind: "Pod" }, options);
  // An evicted pod stays until somebody deletes it.
  return items.some((pod) => !["Failed", "Succeeded"].some((phase) => getAt(pod, ["status", "phase"]) === phase));
}

async function stopUpstream(client: KubeClient, upstream: Upstream, progress: Progress): Promise<void> {
  const { helmRecords, webhooks, deployments, marked } = upstream;
  progress.waiting(UPSTREAM, "waiting for its pods to stop");
  // The webhooks go before the pods, since they would refuse every write to a Provider without them.
  for (const object of [...helmRecords, ...webhooks]) await client.delete(object);
  for (const deployment of deployments.filter((one) => getAt(one, ["spec", "replicas"]) !== 0))
    await client.mergePatch(refOf(deployment), { spec: { replicas: 0 } });
  await poll(
    client,
    progress,
    async () => !(await mapSeveral(deployments, (one) => hasPods(client, one))).includes(true),
  );
  progress.say(UPSTREAM, "stopped");
  // An apply alone cannot take the conversion webhook off a CRD, because cert-manager owns a part of its settings.
  await mapSeveral(marked, ({ object, patch }) => client.mergePatch(refOf(object), patch, { metadataOnly: true }));
}

/** CRDs that exist belong to whatever installed the operator, unless that was upstream. */
async function crdsToApply(client: KubeClient, { upstream, successor, existing }: MigratePlan): Promise<KubeObject[]> {
  const crds = [...PROVIDER_KINDS.map(providerCrd), policyCrd()];
  // Upstream's CRDs have no place for an inventory, so one shows that an earlier run is past this step.
  if (upstream) return existing.length > 0 && existing.every(({ status }) => status?.inventory) ? [] : crds;
  if (successor) return crds;
  const live = await mapSeveral(crds, (crd) => client.get(refOf(crd), { metadataOnly: true }));
  return crds.filter((_, index) => !live[index]);
}

async function adoptExisting(
  client: KubeClient,
  { existing, settings }: MigratePlan,
  isRunning: boolean,
  progress: Progress,
): Promise<void> {
  const keys = existing.map(providerKey);
  const wanted = (index: ProviderIndex): Provider[] => keys.flatMap((key) => index.get(key) ?? []);
  // A Ready condition may be left over from upstream, which keeps no inventory.
  const isUnseen = (provider: Provider): boolean => isReady(provider) && !provider.status?.inventory;
  if (isRunning) {
    progress.waiting("operator", "waiting for it to take the Providers over");
    await poll(client, progress, async () => !wanted(await indexProviders(client)).some(isUnseen));
    progress.say("operator", "has seen every Provider");
  } else await upgradeOwnCrds(client);
  const reconciler = isRunning ? undefined : reconcilerFor(client, settings);
  await untilReady({ client, progress, reconciler }, wanted, keys);
}

/** Resolves to whether an operator runs afterwards. */
export async function takeOver(client: KubeClient, plan: MigratePlan, progress: Progress): Promise<boolean> {
  const { upstream, existing, recovered, successor, installed, settings } = plan;
  if (upstream) await stopUpstream(client, upstream, progress);
  // One that has waited for upstream's Lease does not hold it yet, and is about to.
  const isRunning =
    Boolean(getAt(installed, ["status", "availableReplicas"])) || (await isOperatorRunning(client, progress));
  await applyObjects(client, await crdsToApply(client, plan));
  await applyUnowned(client, plan.inputs, (due) => applyObjects(client, due));

  const steps = [
    () => existing.length > 0 && adoptExisting(client, plan, isRunning, progress),
    () =>
      recovered.length > 0 &&
      install(client, { ...NOTHING, providers: recovered, isOperatorRunning: isRunning }, settings, progress),
  ];
  // The others wait for the core.
  for (const step of existing[0]?.kind === "CoreProvider" ? steps : steps.toReversed()) await step();
  await giveUpProviders(client, () => true);
  if (!isRunning) await refreshPolicies(client, await indexProviders(client));

  // The operator comes only now, so that the first render of each Provider is the one that was shown.
  if (successor) {
    if (!(await client.get(refOf(successor.namespace)))) await applyObjects(client, [successor.namespace]);
    await installSuccessor(client, successor);
    const kept = [...existing, ...recovered.map(({ provider }) => provider)];
    await install(client, { ...NOTHING, operator: successor, kept }, settings, progress);
  }
  for (const leftover of upstream?.leftovers ?? []) await client.delete(leftover);
  if (upstream) progress.say(UPSTREAM, "removed");
  return isRunning || successor !== undefined;
}
