import {
  GROUP,
  isCertManager,
  KINDS,
  manifestLabel,
  pluralOf,
  PROVIDER_KINDS,
  type ProviderKind,
} from "../../api/kinds.js";
import { asJson, providerKey, providerTitle, type Provider } from "../../api/provider.js";
import { isStillThere } from "../../apply/write/delete.js";
import { listAllRecords } from "../../engine/clusterctl/inventory.js";
import { isDeletedOnlyIfUnused, isRefusedByPolicy, refreshPolicies } from "../../engine/protection/policy.js";
import {
  CLUSTER_CRD,
  dependentsOf,
  describeUse,
  findAny,
  plainReader,
  usageOf,
  type UsageReader,
} from "../../engine/protection/usage.js";
import { ProviderIndex } from "../../engine/provider-index.js";
import { dependsOnUse } from "../../engine/remove.js";
import { checkCrdsUnused, crdsOf, reasonToKeepCrd } from "../../install/provider-crds.js";
import { isMadeByInit, secretRefOf } from "../../install/variables-secret.js";
import type { KubeClient } from "../../kube/client.js";
import { displayName, keyOf, nameOf, refOf, type KubeObject } from "../../manifest/object.js";
import { isDnsSubdomain } from "../../manifest/selector.js";
import { DEFAULT_CLUSTERCTL_PATH } from "../../source/clusterctl-config.js";
import { mapSeveral } from "../../util/concurrency.js";
import { InputError } from "../../util/errors.js";
import { retry } from "../../util/retry.js";
import { didYouMean, suggestOneOf } from "../../util/suggest.js";
import { count, listSome } from "../../util/text.js";
import { indexProviders, withCluster } from "../cluster.js";
import type { GlobalFlags } from "../flags/common.js";
import { note, printable, printLines, warn } from "../output/terminal.js";
import { poll } from "../wait/poll.js";
import { Progress } from "../wait/progress.js";
import { isOperatorRunning, reconcilerFor, untilGone, type Waiting } from "../wait/providers.js";

interface DeleteFlags extends GlobalFlags {
  includeCrds?: boolean;
  force?: boolean;
  /** In milliseconds. */
  timeout: number;
}

interface Target {
  label: string;
  /** Absent when only its CRDs are left. */
  provider?: Provider;
}

/** kubectl's words for the kind, and clusterctl's. */
function namesOf(kind: ProviderKind): string[] {
  const { shortName, type, labelPrefix } = KINDS[kind];
  const words = [kind.toLowerCase(), pluralOf(kind)];
  return [...words, ...words.map((word) => `${word}.${GROUP}`), shortName, type, labelPrefix.slice(0, -1) || type];
}

function parseTarget(text: string): { kind: ProviderKind; name: string } {
  const [word = "", name = "", ...rest] = text.split("/");
  if (!isDnsSubdomain(name) || rest.length > 0)
    throw new InputError(`${JSON.stringify(text)} is not KIND/NAME, such as infrastructure/aws`);
  const kind = PROVIDER_KINDS.find((one) => namesOf(one).includes(word.toLowerCase()));
  if (!kind) throw new InputError(`unknown kind ${JSON.stringify(word)}${suggestOneOf(word, PROVIDER_KINDS)}`);
  return { kind, name };
}

async function findTarget(
  { kind, name }: ReturnType<typeof parseTarget>,
  client: KubeClient,
  providers: ProviderIndex,
  flags: DeleteFlags,
): Promise<Target> {
  const label = manifestLabel({ kind, metadata: { name } });
  const ofKind = providers
    .all()
    .filter((one) => one.kind === kind && [one.metadata.namespace, undefined].includes(flags.namespace));
  const found = ofKind.filter(({ metadata }) => metadata.name === name);
  if (found.length > 1) throw new InputError(`there are ${found.map(providerTitle).join(" and ")}; pick one with -n`);
  const [provider] = found;
  if (provider && flags.includeCrds && provider.spec?.deletionPolicy === "Orphan")
    throw new InputError(`${providerTitle(provider)} has deletionPolicy Orphan, so its pods stay and need the CRDs`);
  if (provider) return { label, provider };

  const isRunning =
    providers.withLabel(label).length > 0 || (await listAllRecords(client)).some((one) => nameOf(one) === label);
  if (flags.includeCrds && !isRunning && (await crdsOf(client, label)).length > 0) return { label };
  const names = ofKind.map(({ metadata }) => metadata.name);
  const where = flags.namespace ? ` in namespace ${flags.namespace}` : "";
  throw new InputError(`there is no ${kind} ${name}${where}${didYouMean(name, names)}`);
}

async function crdsToDelete(client: KubeClient, targets: Target[], remaining: ProviderIndex): Promise<KubeObject[]> {
  const crds: KubeObject[] = [];
  for (const label of new Set(targets.map((target) => target.label))) {
    for (const crd of await crdsOf(client, label)) {
      const reason = reasonToKeepCrd(crd, label, remaining);
      if (reason) note([`${displayName(crd)} stays, because ${reason}`]);
      else crds.push(crd);
    }
  }
  return crds;
}

/** The Secret that `init` made holds credentials, which should not outlive the provider. */
async function deleteVariables(client: KubeClient, provider: Provider, remaining: ProviderIndex): Promise<void> {
  const ref = secretRefOf(provider);
  const secret = provider.spec?.configSecret && (await client.get(ref, { metadataOnly: true }));
  if (secret && isMadeByInit(secret) && !remaining.readerOf(ref)) await client.delete(secret);
}

/** Refuses as the admission policy does, but before anything is deleted, and on any version of Kubernetes. */
async function checkUnused(reader: UsageReader, providers: Provider[], remaining: ProviderIndex): Promise<void> {
  const cluster = await findAny(reader, CLUSTER_CRD);
  const refusals = await mapSeveral(providers, async (provider) => {
    if (!(await dependsOnUse(reader.client, provider))) return undefined;
    const dependents = listSome(dependentsOf(provider, remaining).map(providerTitle));
    const use = describeUse(await usageOf(reader, provider, cluster)) ?? (dependents && `needed by ${dependents}`);
    return use && `${providerTitle(provider)} is ${use}`;
  });
  const said = refusals.filter(Boolean).join("; ");
  if (said) throw new InputError(printable(`${said}. Nothing was deleted; to insist, add --force`));
}

/** The API server learns a moment late that a policy has been taken away. */
function deleteProvider(client: KubeClient, provider: Provider): Promise<void> {
  const delayMs = (error: unknown): number | undefined => (isRefusedByPolicy(error, provider) ? 250 : undefined);
  return retry(() => client.delete(asJson(provider)), { attempts: 60, delayMs, signal: client.signal });
}

/** The core provider goes after the others, which need it for as long as they run, and cert-manager after the core. */
async function deleteProviders(waiting: Waiting, providers: Provider[], remaining: ProviderIndex): Promise<boolean> {
  const { client } = waiting;
  const turnOf = (provider: Provider): number =>
    isCertManager(provider) ? 2 : Number(provider.kind === "CoreProvider");
  for (const turn of [0, 1, 2]) {
    const group = providers.filter((provider) => turnOf(provider) === turn);
    await mapSeveral(group, (provider) => deleteProvider(client, provider));
    if (!(await untilGone(waiting, group))) return false;
    await mapSeveral(group, (provider) => deleteVariables(client, provider, remaining));
    printLines(group.map((provider) => printable(`${providerTitle(provider)} deleted`)));
  }
  return true;
}

async function deleteCrds({ client, progress }: Waiting, crds: KubeObject[]): Promise<void> {
  // Someone may have made an object since the first check.
  await checkCrdsUnused(client, crds);
  await mapSeveral(crds, (crd) => client.delete(crd));
  progress.waiting("CRDs", `deleting ${crds.length}`);
  await poll(
    client,
    progress,
    async () => !(await mapSeveral(crds, (crd) => isStillThere(client, crd))).includes(true),
  );
  printLines([`${count(crds.length, "CRD")} deleted`]);
}

export default async function remove(flags: DeleteFlags, args: string[]): Promise<number> {
  const named = args.map(parseTarget);
  const progress = new Progress();
  async function run(client: KubeClient): Promise<number> {
    const all = await indexProviders(client);
    const remaining = new ProviderIndex();
    for (const provider of all.all()) remaining.set(providerKey(provider), provider);
    const targets = await mapSeveral(named, (one) => findTarget(one, client, remaining, flags));
    const providers = [...new Set(targets.flatMap(({ provider }) => provider ?? []))];
    for (const provider of providers) remaining.set(providerKey(provider), undefined);
    const hasOperator = await isOperatorRunning(client, progress);
    if (!hasOperator) await refreshPolicies(client, all);
    if (!flags.force) await checkUnused(plainReader(client, all), providers, remaining);
    const stranded = providers.some(({ kind }) => kind === "CoreProvider") ? remaining.all() : [];
    if (stranded.length > 0 && !remaining.core())
      warn([`the core provider is still needed by ${listSome(stranded.map(providerTitle))}`]);
    const crds = flags.includeCrds ? await crdsToDelete(client, targets, remaining) : [];
    await checkCrdsUnused(
      client,
      crds,
      new Set(providers.flatMap(({ status }) => status?.inventory?.map(keyOf) ?? [])),
    );

    const settings = {
      filename: [],
      clusterctlConfig: DEFAULT_CLUSTERCTL_PATH,
      defaultPatchType: "strategic" as const,
    };
    const reconciler = hasOperator ? undefined : reconcilerFor(client, settings);
    await mapSeveral(flags.force ? providers.filter(isDeletedOnlyIfUnused) : [], (provider) =>
      client.mergePatch(refOf(asJson(provider)), { spec: { deletionPolicy: "Delete" } }),
    );
    const waiting = { client, progress, reconciler };
    if (!(await deleteProviders(waiting, providers, remaining))) return 1;
    if (flags.includeCrds) await deleteCrds(waiting, crds);
    return 0;
  }
  return withCluster(flags, (client) => progress.within(flags.timeout, client, run));
}
