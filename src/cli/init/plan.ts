import { policyCrd, providerCrd } from "../../api/crd.js";
import { isCertManager, manifestLabel, PROVIDER_KINDS } from "../../api/kinds.js";
import type { ProviderPolicy } from "../../api/provider-policy.js";
import { conditionOf, providerKey, type Provider } from "../../api/provider.js";
import { listAllRecords } from "../../engine/clusterctl/inventory.js";
import { usesCertManager } from "../../engine/guards/cert-manager.js";
import { clusterctlConfigOf } from "../../engine/load/inputs.js";
import { preloadOf } from "../../install/preload.js";
import type { KubeClient } from "../../kube/client.js";
import { nameOf, namespaceOf, refOf, type KubeObject } from "../../manifest/object.js";
import { about } from "../../review/provider-set.js";
import { STORED_LIMITS } from "../../source/store/release-configmap.js";
import { mapSeveral } from "../../util/concurrency.js";
import { InputError, messageOf } from "../../util/errors.js";
import { indexProviders } from "../cluster.js";
import { isReachedBy, lastByName } from "../input/policies.js";
import { warnAbout, Workspace } from "../input/workspace.js";
import type { Progress } from "../wait/progress.js";
import { isOperatorRunning } from "../wait/providers.js";
import { certManagerRequest, certManagerSettings, type CertManagerSettings } from "./cert-manager.js";
import type { InitFlags } from "./flags.js";
import { InputObjects } from "./inputs.js";
import { checkNoOtherOperator, renderOperator, type OperatorRelease } from "./operator.js";
import { prepare, prepareNewVariables, type Prepared, type Preparing } from "./prepare.js";
import { namedByFlags, requestsOf, type Request } from "./requests.js";

/** All that `init` will write. To make it takes only reads, so bad input leaves the cluster as it was. */
export interface InitPlan {
  /** Those that are missing. */
  namespaces: KubeObject[];
  /** The Provider CRDs. */
  crds: KubeObject[];
  certManager: CertManagerSettings | undefined;
  needsCertManager: boolean;
  /** Secrets and ConfigMaps, with the releases of `--releases`. */
  inputs: KubeObject[];
  /** The core provider comes first, and cert-manager last. */
  providers: Prepared[];
  /** Providers that stay as they are, and are only waited for. */
  kept: Provider[];
  /** Those of the files. */
  policies: ProviderPolicy[];
  operator: OperatorRelease | undefined;
  isOperatorRunning: boolean;
}

async function missing(client: KubeClient, objects: readonly KubeObject[]): Promise<KubeObject[]> {
  const live = await mapSeveral(objects, (object) => client.get(refOf(object), { metadataOnly: true }));
  return objects.filter((_, index) => !live[index]);
}

/** A flag's Provider may have no namespace yet, so its label names it. */
function naming<T>({ provider, from }: Request, action: () => Promise<T>): Promise<T> {
  if (from === "file") return about(provider, action);
  return action().catch((cause: unknown) => {
    throw new InputError(`${manifestLabel(provider)}: ${messageOf(cause)}`, { cause });
  });
}

async function prepareAll(
  requests: Request[],
  context: Preparing,
  progress: Progress,
): Promise<{ prepared: Prepared[]; kept: Provider[] }> {
  const prepared: Prepared[] = [];
  const kept: Provider[] = [];
  for (const request of requests) {
    const { provider, from, takesVariables } = request;
    if (from !== "cluster") progress.say(manifestLabel(provider), "loading the release");
    const one = await naming(request, async () => {
      if (from !== "cluster") return prepare(request, context);
      return takesVariables ? prepareNewVariables(provider, context) : undefined;
    });
    if (one) warnAbout(one.provider, one.revision);
    if (one) prepared.push(one);
    else kept.push(provider);
  }
  return { prepared, kept };
}

export async function planInit(client: KubeClient, flags: InitFlags, progress: Progress): Promise<InitPlan> {
  const named = namedByFlags(flags);
  const clusterctl = clusterctlConfigOf(flags);
  const certManager = certManagerSettings(clusterctl, flags.certManagerVersion);
  const workspace = await Workspace.open(flags);
  const home = flags.namespace ?? client.transport.connection.namespace;
  const policies = workspace.policies();
  const inFiles =
    flags.filename.length > 0 && (workspace.hasProviders || named.length + policies.length === 0)
      ? workspace.writtenProviders(home)
      : [];
  const providers = await indexProviders(client);
  const requests = requestsOf(inFiles, named, flags, { providers, records: await listAllRecords(client) });
  // A policy also changes the Providers that the files do not name, so those are waited for too.
  const requested = new Set(requests.map(({ provider }) => providerKey(provider)));
  for (const provider of providers.all().filter((one) => isReachedBy(policies, one)))
    if (!requested.has(providerKey(provider))) requests.push({ provider, from: "cluster" });
  const allPolicies = lastByName([...(providers.policies ?? []), ...policies]);
  const operator = flags.image === undefined ? undefined : renderOperator(flags.image, flags);
  const isRunning = await isOperatorRunning(client, progress);
  if (operator) await checkNoOtherOperator(client, operator, isRunning);

  const inputs = new InputObjects(workspace.objects, home, client, clusterctl, allPolicies);
  const context = { client, flags, clusterctl, inputs, providers };
  // The releases of the others say whether cert-manager is needed.
  const given = requests.find(({ provider }) => isCertManager(provider));
  const others = await prepareAll(
    requests.filter((one) => one !== given),
    context,
    progress,
  );
  const needsCertManager =
    others.prepared.some(({ revision }) => usesCertManager(revision.objects)) ||
    others.kept.some((provider) => conditionOf(provider, "Ready")?.reason === "WaitingForCertManager");
  const request = await certManagerRequest(
    { given, isNeeded: needsCertManager, settings: certManager },
    context,
    progress,
  );
  const own = await prepareAll(request ? [request] : [], context, progress);
  const [prepared, kept] = [
    [...others.prepared, ...own.prepared],
    [...others.kept, ...own.kept],
  ];
  const preloads = await mapSeveral(prepared, async ({ provider, unstored }) =>
    (flags.releases || provider.spec?.fetchConfig?.selector) && unstored
      ? about(provider, () => preloadOf(provider, unstored, STORED_LIMITS))
      : [],
  );

  const names = [
    ...inputs.objects.map(namespaceOf),
    ...prepared.map(({ provider }) => provider.metadata.namespace),
    ...own.prepared.flatMap(({ revision }) => revision.objects.map(namespaceOf).filter(Boolean)),
  ];
  // Of two with one name, the later counts.
  const namespaces: KubeObject[] = [
    ...names.map((name) => ({ apiVersion: "v1", kind: "Namespace", metadata: { name } })),
    ...[...prepared, operator].flatMap((one) => (one?.namespace ? [one.namespace] : [])),
    ...inputs.namespaces,
  ];
  const crds = [...PROVIDER_KINDS.map(providerCrd), policyCrd()];
  return {
    namespaces: await missing(client, [...new Map(namespaces.map((one) => [nameOf(one), one])).values()]),
    // CRDs that exist belong to whatever installed the operator, and may be newer than these.
    crds: operator ? crds : await missing(client, crds),
    certManager,
    needsCertManager,
    inputs: [...inputs.objects, ...preloads.flat()],
    providers: prepared,
    kept,
    policies,
    operator,
    isOperatorRunning: isRunning,
  };
}
