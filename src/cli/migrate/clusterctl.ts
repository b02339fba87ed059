// A Provider for each record of clusterctl's inventory that has none yet. They go the way of those that `init` installs.
import { API_VERSION, isProviderKind, manifestLabel } from "../../api/kinds.js";
import type { ProviderPolicy } from "../../api/provider-policy.js";
import { providerTitle, type Provider, type Release } from "../../api/provider.js";
import { findInstalled } from "../../engine/clusterctl/adoption.js";
import { listAllRecords } from "../../engine/clusterctl/inventory.js";
import { clusterctlConfigOf } from "../../engine/load/inputs.js";
import { recoverProvider } from "../../install/migrate/recover.js";
import { coreFirst } from "../../install/summary.js";
import { isMadeByInit } from "../../install/variables-secret.js";
import type { KubeClient } from "../../kube/client.js";
import { asText, own } from "../../manifest/json.js";
import { displayName, namespaceOf, refOf, type KubeObject } from "../../manifest/object.js";
import { scalarText } from "../../manifest/path.js";
import { about } from "../../review/provider-set.js";
import type { ClusterctlConfig } from "../../source/clusterctl-config.js";
import { InputError } from "../../util/errors.js";
import { indexProviders } from "../cluster.js";
import { InputObjects } from "../init/inputs.js";
import { prepare, type Prepared } from "../init/prepare.js";
import { note, warn } from "../output/terminal.js";
import type { Progress } from "../wait/progress.js";
import type { MigrateFlags } from "./flags.js";

/** Where `init` asks the environment for a release's variables, this asks the cluster. */
class RecoveredInputs extends InputObjects {
  private readonly secrets: KubeObject[] = [];

  constructor(
    private readonly cluster: KubeClient,
    private readonly config: ClusterctlConfig,
    policies: readonly ProviderPolicy[],
  ) {
    super([], "default", cluster, config, policies);
  }

  override get objects(): KubeObject[] {
    return this.secrets;
  }

  override async addVariables(bare: Provider, release: Release): Promise<Provider> {
    const { provider, secret, gaps } = await recoverProvider(this.cluster, bare, release, (name) => {
      const value = process.env[name.toUpperCase()] ?? own(this.config.file, name.toLowerCase());
      return value === undefined ? undefined : scalarText(value);
    });
    warn(gaps.map((gap) => `${providerTitle(provider)}: ${gap}`));
    const existing = secret && (await this.cluster.get(refOf(secret), { metadataOnly: true }));
    if (existing && !isMadeByInit(existing))
      throw new InputError(`its variables would overwrite ${displayName(existing)}; give that Secret another name`);
    if (secret) this.secrets.push(secret);
    return provider;
  }
}

function providerOf(record: KubeObject): Provider {
  const { type: kind, providerName, version } = record;
  if (!isProviderKind(kind) || !asText(providerName) || !asText(version))
    throw new InputError(`clusterctl's record ${displayName(record)} lacks a known type, a providerName or a version`);
  const metadata = { name: asText(providerName), namespace: namespaceOf(record) };
  return { apiVersion: API_VERSION, kind, metadata, spec: { version: asText(version) } };
}

export async function recoverAll(
  client: KubeClient,
  flags: MigrateFlags,
  progress: Progress,
): Promise<{ recovered: Prepared[]; secrets: KubeObject[] }> {
  const providers = await indexProviders(client);
  const clusterctl = clusterctlConfigOf(flags);
  const inputs = new RecoveredInputs(client, clusterctl, providers.policies ?? []);
  const recovered: Prepared[] = [];
  for (const provider of coreFirst((await listAllRecords(client)).map(providerOf))) {
    const label = manifestLabel(provider);
    if (providers.withLabel(label).length > 0) continue;
    // Upstream leaves the record behind when it deletes a provider that clusterctl had installed.
    if ((await findInstalled(client, provider)).length === 0) {
      note([`${label} is in clusterctl's inventory, but nothing of it is installed, so it is left out`]);
      continue;
    }
    progress.say(label, "comparing the cluster with the release");
    const context = { client, flags, clusterctl, inputs, providers };
    recovered.push(await about(provider, () => prepare({ provider, from: "file" }, context)));
  }
  return { recovered, secrets: inputs.objects };
}
