// Carries a plan out. Every step can be repeated, so a run that was cut off anywhere is finished by the next.
import { API_VERSION, CERT_MANAGER, isCertManager, POLICY_KIND, PROVIDER_KINDS } from "../../api/kinds.js";
import { asJson, asProvider, providerKey, providerTitle, type Provider } from "../../api/provider.js";
import { crdStateOf } from "../../apply/observed.js";
import { normalizeForApply } from "../../apply/plan/normalize.js";
import { whyCertManagerRefuses } from "../../engine/guards/cert-manager.js";
import { refreshPolicies } from "../../engine/protection/policy.js";
import type { ProviderIndex } from "../../engine/provider-index.js";
import { applyObjects, healthOfObjects } from "../../install/apply-objects.js";
import { applyUnowned, giveUpProviders } from "../../install/field-ownership.js";
import { upgradeOwnCrds } from "../../install/own-crds.js";
import { ONLY_IF_ABSENT, type KubeClient } from "../../kube/client.js";
import { ApiError, ON_CONFLICT } from "../../kube/errors.js";
import { refOf, type KubeObject } from "../../manifest/object.js";
import { setAt } from "../../manifest/path.js";
import { isCrd } from "../../manifest/schema/schema.js";
import { rollsOut } from "../../manifest/workload.js";
import { addressOf } from "../../source/address.js";
import { storeDownload } from "../../source/store/download-store.js";
import { mapSeveral } from "../../util/concurrency.js";
import { InputError } from "../../util/errors.js";
import { retry } from "../../util/retry.js";
import { count } from "../../util/text.js";
import { stillThere } from "../cluster.js";
import { printable } from "../output/terminal.js";
import { poll } from "../wait/poll.js";
import type { Progress } from "../wait/progress.js";
import { reconcilerFor, untilReady, type Waiting } from "../wait/providers.js";
import { unmarkNamespace } from "./cert-manager.js";
import type { InitFlags } from "./flags.js";
import { prepareFirstInstalls, startCertManager } from "./head-start.js";
import type { InitPlan } from "./plan.js";
import { operatorSettings, type Prepared } from "./prepare.js";

async function untilHealthy({ client, progress }: Waiting, subject: string, objects: KubeObject[]): Promise<void> {
  await poll(client, progress, async () => {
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

async function untilServed({ client, progress }: Waiting, names: readonly string[]): Promise<void> {
  await poll(client, progress, async () => {
    const kinds = names.map((kind) => client.discovery.find({ apiVersion: API_VERSION, kind }));
    return (await Promise.all(kinds)).every(Boolean);
  });
}

async function applyProvider(
  { client, progress }: Waiting,
  { provider, unstored, revision, staysAsItIs }: Prepared,
  flags: InitFlags,
): Promise<void> {
  if (!staysAsItIs)
    await applyUnowned(client, [asJson(provider)], (due) => mapSeveral(due, (one) => client.apply(one)));
  progress.waiting(providerTitle(provider), `installing ${revision.version}`);
  const isPreloaded = flags.releases || provider.spec?.fetchConfig?.selector;
  const stored = unstored && !isPreloaded && (await client.get(refOf(asJson(provider))));
  if (!stored) return;
  const live = asProvider(stored);
  // An operator that comes later then has nothing to download. One that runs may be storing the same release now.
  const address = addressOf(live, revision.inputs.clusterctl, revision.inputs.references.variables);
  await retry(() => storeDownload(client, live, unstored, address), ON_CONFLICT);
}

/** Resolves to how many of the CRDs of these kinds it wrote. */
async function applyCrds(waiting: Waiting, plan: InitPlan, kinds: readonly string[]): Promise<number> {
  const { client, reconciler } = waiting;
  const crds = plan.crds.filter((crd) => kinds.includes(crdStateOf(crd).kind));
  // With no operator to install, they are the missing ones.
  const left = plan.operator ? crds : await createCrds(client, crds);
  const changes = await applyObjects(client, left);
  if (reconciler) await upgradeOwnCrds(client);
  await untilServed(waiting, kinds);
  return crds.length - left.length + changes.length;
}

/** Applies the Providers with all that they need. Resolves to whether it has started a new cert-manager on the way. */
async function applyRequests(waiting: Waiting, plan: InitPlan, flags: InitFlags): Promise<boolean> {
  const { client, progress, reconciler } = waiting;
  const applyForGit = (objects: KubeObject[]): Promise<void> =>
    applyUnowned(client, objects, (due) => applyObjects(client, due));
  const isNew = ({ revision: { provider } }: Prepared): boolean =>
    isCertManager(provider) && !provider.status?.installedVersion;
  const early = reconciler && plan.providers.find(isNew);
  const kinds = [...PROVIDER_KINDS, POLICY_KIND];
  const first = early ? [early.provider.kind, POLICY_KIND] : kinds;
  let applied = 0;
  async function applyKinds(some: readonly string[]): Promise<void> {
    applied += await applyCrds(waiting, plan, some);
  }
  async function applyInputs(): Promise<void> {
    await mapSeveral(plan.namespaces, (namespace) => applyForGit([namespace]));
    await applyForGit(plan.inputs);
  }
  await mapSeveral([() => applyKinds(first), applyInputs], (step) => step());
  await applyForGit(plan.policies.map(asJson));
  let isStarted = false;
  if (early) {
    await applyProvider(waiting, early, flags);
    isStarted = await startCertManager(client, reconciler, providerKey(early.provider));
    await applyKinds(kinds.filter((kind) => !first.includes(kind)));
  }
  if (applied > 0) progress.say("operator", `applied ${count(applied, "Provider CRD")}`);
  // The core goes last. Once it exists the defaults are no longer added, so they must be there by then.
  for (const one of plan.providers.toReversed()) if (one !== early) await applyProvider(waiting, one, flags);
  return isStarted;
}

export async function install(client: KubeClient, plan: InitPlan, flags: InitFlags, progress: Progress): Promise<void> {
  const { certManager, operator, providers, kept } = plan;
  const reconciler = operator || plan.isOperatorRunning ? undefined : reconcilerFor(client, operatorSettings(flags));
  const waiting = { client, progress, reconciler };
  const unused = reconciler ? await withoutCrds(client, providers) : [];
  const isStarted = await applyRequests(waiting, plan, flags);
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
  const index = await untilReady(waiting, wanted, applied);
  if (reconciler) await refreshPolicies(client, index, unused);
}
