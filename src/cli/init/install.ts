// Carries a plan out. Every step can be repeated, so a run that was cut off anywhere is finished by the next.
import { API_VERSION, CERT_MANAGER, isCertManager, POLICY_KIND, PROVIDER_KINDS } from "../../api/kinds.js";
import { underPolicies } from "../../api/provider-policy.js";
import { asJson, asProvider, providerKey, providerTitle, type Provider } from "../../api/provider.js";
import { healthOf } from "../../apply/health.js";
import { crdStateOf } from "../../apply/observed.js";
import { normalizeForApply } from "../../apply/plan/normalize.js";
import { ensureInventoryCrd } from "../../engine/clusterctl/keep-record.js";
import { applyObjects, healthOfObjects } from "../../engine/install/apply-objects.js";
import { whyCertManagerRefuses } from "../../engine/install/cert-manager.js";
import { applyUnowned, giveUpProviders } from "../../engine/install/field-ownership.js";
import { upgradeOwnCrds } from "../../engine/install/own-crds.js";
import { Reconciler } from "../../engine/install/reconciler.js";
import { refreshPolicies } from "../../engine/protection/policy.js";
import type { ProviderIndex } from "../../engine/provider-index.js";
import { ONLY_IF_ABSENT, type KubeClient } from "../../kube/client.js";
import { ApiError, ON_CONFLICT } from "../../kube/errors.js";
import { refOf, type KubeObject, type ObjectRef } from "../../manifest/object.js";
import { setAt } from "../../manifest/path.js";
import { isCrd } from "../../manifest/schema/schema.js";
import { rollsOut } from "../../manifest/workload.js";
import { addressOf } from "../../source/address.js";
import { storeDownload } from "../../source/store/download-store.js";
import { mapSeveral } from "../../util/concurrency.js";
import { InputError } from "../../util/errors.js";
import { retry, waitUntil } from "../../util/retry.js";
import { count } from "../../util/text.js";
import { indexProviders } from "../cluster.js";
import { printable } from "../output/terminal.js";
import { poll } from "../wait/poll.js";
import type { Progress } from "../wait/progress.js";
import { reconcilerFor, untilReady, type Waiting } from "../wait/providers.js";
import { unmarkNamespace } from "./cert-manager.js";
import type { InitFlags } from "./flags.js";
import type { InitPlan } from "./plan.js";
import { operatorSettings, type Prepared } from "./prepare.js";

const LONGEST_HEAD_START_MS = 3000;

function untilHealthy({ client, progress }: Waiting, subject: string, objects: KubeObject[]): Promise<void> {
  return poll(client, progress, async () => {
    const { status, message } = await healthOfObjects(client, objects.filter(rollsOut));
    if (status === "Failed") throw new InputError(printable(`${subject}: ${message}`));
    if (status === "Current") progress.say(subject, "its pods are ready");
    else progress.waiting(subject, message);
    return status === "Current";
  });
}

/** Creates CRDs without a dry run, which would double the server's work. Returns those that it refuses, for a plan to explain. */
async function createCrds(client: KubeClient, crds: readonly KubeObject[]): Promise<KubeObject[]> {
  const refused = await mapSeveral(crds, async (crd) => {
    const body = setAt(normalizeForApply(crd), ["metadata", "resourceVersion"], ONLY_IF_ABSENT);
    return client.apply(body, { metadataOnly: true }).then(
      () => [],
      (error: unknown) => {
        if (!(error instanceof ApiError)) throw error;
        return [crd];
      },
    );
  });
  return refused.flat();
}

/** On a small node, other work would hold up cert-manager's containers. Only its webhook then waits for a probe. */
async function letPodsStart(client: KubeClient, workloads: readonly ObjectRef[]): Promise<void> {
  const end = performance.now() + LONGEST_HEAD_START_MS;
  const haveStarted = async (): Promise<boolean> => {
    const live = await mapSeveral(workloads, (ref) => client.get(ref));
    return performance.now() > end || live.filter((one) => one && healthOf(one).status !== "Current").length <= 1;
  };
  await waitUntil("cert-manager's pods have started", haveStarted, { signal: client.signal });
}

/** Writes a new cert-manager's objects. Resolves to whether that went well. */
async function startCertManager(client: KubeClient, reconciler: Reconciler, key: string): Promise<boolean> {
  const index = await indexProviders(client);
  const result = await reconciler.pass(stillThere(index, key), index);
  if (result?.outcome.state === "failed") return false;
  await letPodsStart(client, result?.status?.inventory?.filter(({ kind }) => rollsOut({ kind })) ?? []);
  return true;
}

/** Does what can be done for the other first installs while cert-manager's pods come up. */
async function prepareFirstInstalls(client: KubeClient, reconciler: Reconciler, plan: InitPlan): Promise<void> {
  const index = await indexProviders(client);
  const firsts = plan.providers.filter(
    ({ provider, revision }) =>
      !isCertManager(provider) && !provider.spec?.suspend && !revision.provider.status?.installedVersion,
  );
  await ensureInventoryCrd(client);
  // Establishing CRDs is the slow part of a first install, and needs nothing of cert-manager.
  for (const { revision } of firsts) await createCrds(client, revision.objects.filter(isCrd));
  for (const { provider } of firsts)
    await reconciler.rehearse(underPolicies(stillThere(index, providerKey(provider)), index.policies ?? []), index);
}

/** The keys of the Providers none of whose CRDs exist yet. They cannot be in use, and the first list of a new kind is slow. */
async function withoutCrds(client: KubeClient, providers: readonly Prepared[]): Promise<string[]> {
  const keys = await mapSeveral(providers, async ({ provider, revision }) => {
    if (revision.provider.status?.inventory) return [];
    const crds = revision.objects.filter(isCrd);
    const live = await mapSeveral(crds, (crd) => client.get(refOf(crd), { metadataOnly: true }));
    return crds.length === 0 || live.some(Boolean) ? [] : [providerKey(provider)];
  });
  return keys.flat();
}

async function untilCertManagerWorks(waiting: Waiting, plan: InitPlan, isStarted: boolean): Promise<void> {
  const { client, progress, reconciler } = waiting;
  const ours = [...plan.providers.map(({ revision }) => revision.provider), ...plan.kept].find(isCertManager);
  // One that is installed may need a repair or an upgrade, which it gets together with the others.
  if (ours?.status?.installedVersion) return;
  if (ours) {
    if (reconciler && isStarted) await prepareFirstInstalls(client, reconciler, plan);
    await untilReady(waiting, (index) => [stillThere(index, providerKey(ours))]);
  }
  if (!plan.needsCertManager) return;
  await poll(client, progress, async () => {
    const refusal = await whyCertManagerRefuses(client);
    if (refusal) progress.waiting(CERT_MANAGER, `does not answer yet: ${refusal}`);
    else progress.say(CERT_MANAGER, "answers");
    return !refusal;
  });
}

function untilServed({ client, progress }: Waiting, names: readonly string[]): Promise<void> {
  return poll(client, progress, async () => {
    const kinds = names.map((kind) => client.discovery.find({ apiVersion: API_VERSION, kind }));
    return (await Promise.all(kinds)).every(Boolean);
  });
}

async function applyProvider(
  client: KubeClient,
  { provider, unstored, revision, staysAsItIs }: Prepared,
  flags: InitFlags,
): Promise<void> {
  if (!staysAsItIs)
    await applyUnowned(client, [asJson(provider)], (due) => mapSeveral(due, (one) => client.apply(one)));
  const isPreloaded = flags.releases || provider.spec?.fetchConfig?.selector;
  const stored = unstored && !isPreloaded && (await client.get(refOf(asJson(provider))));
  if (!stored) return;
  const live = asProvider(stored);
  // An operator that comes later then has nothing to download. One that runs may be storing the same release now.
  const address = addressOf(live, revision.inputs.clusterctl, revision.inputs.references.variables);
  await retry(() => storeDownload(client, live, unstored, address), ON_CONFLICT);
}

function stillThere(index: ProviderIndex, key: string): Provider {
  const provider = index.get(key);
  if (!provider) throw new InputError(`${key} was deleted meanwhile`);
  return provider;
}

export async function install(client: KubeClient, plan: InitPlan, flags: InitFlags, progress: Progress): Promise<void> {
  const { certManager, operator, providers, kept } = plan;
  const waiting = { client, progress };
  const reconciler = operator || plan.isOperatorRunning ? undefined : reconcilerFor(client, operatorSettings(flags));
  const applyForGit = (objects: KubeObject[]): Promise<void> =>
    applyUnowned(client, objects, (due) => applyObjects(client, due));
  let appliedCrds = 0;
  async function applyCrds(kinds: readonly string[]): Promise<void> {
    const crds = plan.crds.filter((crd) => kinds.includes(crdStateOf(crd).kind));
    // With no operator to install, they are the missing ones.
    const left = operator ? crds : await createCrds(client, crds);
    appliedCrds += crds.length - left.length + (await applyObjects(client, left)).length;
    if (reconciler) await upgradeOwnCrds(client);
    await untilServed(waiting, kinds);
  }
  async function applyProviders(some: readonly Prepared[]): Promise<void> {
    for (const prepared of some) {
      await applyProvider(client, prepared, flags);
      progress.waiting(providerTitle(prepared.provider), `installing ${prepared.revision.version}`);
    }
  }
  async function applyInputs(): Promise<void> {
    await mapSeveral(plan.namespaces, (namespace) => applyForGit([namespace]));
    await applyForGit(plan.inputs);
  }
  const unused = reconciler ? await withoutCrds(client, providers) : [];
  // Everything waits for a new cert-manager's pods, so it starts as soon as its own kind is served.
  const early =
    reconciler &&
    providers.find(({ revision: { provider } }) => isCertManager(provider) && !provider.status?.installedVersion);
  const kinds = [...PROVIDER_KINDS, POLICY_KIND];
  const first = early ? [early.provider.kind, POLICY_KIND] : kinds;
  await mapSeveral([() => applyCrds(first), applyInputs], (step) => step());
  await applyForGit(plan.policies.map(asJson));
  if (early) await applyProviders([early]);
  const isStarted = early ? await startCertManager(client, reconciler, providerKey(early.provider)) : false;
  if (early) await applyCrds(kinds.filter((kind) => !first.includes(kind)));
  if (appliedCrds > 0) progress.say("operator", `applied ${count(appliedCrds, "Provider CRD")}`);
  // The core goes last. Once it exists the defaults are no longer added, so they must be there by then.
  await applyProviders(providers.filter((one) => one !== early).toReversed());
  await giveUpProviders(client, () => true);
  if ([...providers.map(({ provider }) => provider), ...kept].some(isCertManager)) await unmarkNamespace(client);
  if (operator) {
    progress.waiting("operator", `installing ${flags.image}`);
    await applyObjects(client, operator.objects);
    await untilHealthy(waiting, "operator", operator.objects);
  }
  const awaitCertManager = (bounded: KubeClient): Promise<void> =>
    untilCertManagerWorks({ client: bounded, progress, reconciler }, plan, isStarted);
  await (certManager?.timeoutMs
    ? progress.within(certManager.timeoutMs, client, awaitCertManager, "cert-manager.timeout in clusterctl.yaml")
    : awaitCertManager(client));
  const applied = providers.map(({ provider }) => providerKey(provider));
  const keys = [...applied, ...kept.map(providerKey)];
  const wanted = (index: ProviderIndex): Provider[] => keys.map((key) => stillThere(index, key));
  await untilReady({ ...waiting, reconciler }, wanted, applied);
  if (reconciler) await refreshPolicies(client, await indexProviders(client), unused);
}
