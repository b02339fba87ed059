import { providerKey, providerTitle, type Provider } from "../../api/provider.js";
import { wantedVersionOf } from "../../api/wanted-version.js";
import { newerVersions } from "../../engine/load/newer-versions.js";
import type { ProviderIndex } from "../../engine/provider-index.js";
import { goalsOf } from "../../engine/upgrade/goals.js";
import { concerns, describePolicy, policySummaryOf, type PolicySummary } from "../../install/policy-summary.js";
import { coreFirst, describeUpgrade, doubtAbout, summaryOf, type Summary } from "../../install/summary.js";
import type { KubeClient } from "../../kube/client.js";
import { clusterReader } from "../../source/config-reader.js";
import { mapSeveral } from "../../util/concurrency.js";
import { InputError, messageOf } from "../../util/errors.js";
import { timestamp } from "../../util/time.js";
import { listPolicies, listProviders, withCluster } from "../cluster.js";
import type { GlobalFlags } from "../flags/common.js";
import { paint, printable, printLines, printObjects, printTable, warn } from "../output/terminal.js";
import { Progress } from "../wait/progress.js";
import { untilReady } from "../wait/providers.js";

interface StatusFlags extends GlobalFlags {
  offline?: boolean;
  wait?: boolean;
  /** In milliseconds. */
  timeout: number;
  clusterctlConfig: string;
  output: "text" | "json";
}

type Row = Summary & {
  /** Newest first; null where the source was not asked, or has no listing. */
  newerVersions: string[] | null;
  /** The policies that it has or is to get. */
  policies: PolicySummary[];
  /** Null unless it is a member of an upgrade. */
  upgrade: { stage: string; heldUpBy: string | null; revertibleUntil: string | null } | null;
};

export default async function status(flags: StatusFlags): Promise<number> {
  return withCluster(flags, async (client) => {
    let providers = await listProviders(client, flags.namespace);
    if (!providers) throw new InputError("the cluster has no Provider CRDs; is the operator installed?");
    const progress = new Progress();
    const wanted = (index: ProviderIndex): Provider[] => {
      providers = index.all();
      if (providers.length === 0) progress.waiting("Providers", "there are none yet");
      return providers;
    };
    try {
      if (flags.wait)
        await progress.within(flags.timeout, client, (bounded) =>
          untilReady({ client: bounded, progress, namespace: flags.namespace }, wanted),
        );
    } finally {
      // A wait that failed is when the table is most wanted.
      await print(providers, client, flags);
    }
    return 0;
  });
}

async function print(providers: readonly Provider[], client: KubeClient, flags: StatusFlags): Promise<void> {
  const { upgrade } = goalsOf(providers, Date.now());
  const ofUpgrade = upgrade && {
    stage: upgrade.stage,
    heldUpBy: upgrade.holdUp ?? null,
    revertibleUntil: upgrade.commitAt ? timestamp(upgrade.commitAt) : null,
  };
  const policies = (await listPolicies(client)) ?? [];
  const members = new Set(upgrade?.members.map((member) => providerKey(member.provider)));
  const rows = await mapSeveral(coreFirst(providers), async (provider) => {
    const doubt = await doubtAbout(client, provider);
    return {
      ...summaryOf(provider),
      ...(doubt && { ...doubt, ready: false }),
      newerVersions: await findNewer(provider, providers, client, flags),
      policies: policies.filter((policy) => concerns(policy, provider)).map(policySummaryOf),
      upgrade: (members.has(providerKey(provider)) && ofUpgrade) || null,
    };
  });
  if (flags.output === "json") return printObjects(rows, "json");
  if (rows.length === 0)
    return warn([`no Providers found${flags.namespace ? ` in namespace ${flags.namespace}` : ""}`]);
  printTable([["NAMESPACE", "KIND", "NAME", "VERSION", "READY", "PATCHES", "WARNINGS", "NEWER"], ...rows.map(cells)]);
  printLines([...(upgrade ? ["", ...describeUpgrade(upgrade).map(printable)] : []), ...rows.flatMap(remarks)]);
  printLines(policies.map(policySummaryOf).flatMap(describePolicy).map(printable));
}

async function findNewer(
  provider: Provider,
  peers: readonly Provider[],
  client: KubeClient,
  flags: StatusFlags,
): Promise<string[] | null> {
  const current = provider.status?.installedVersion ?? wantedVersionOf(provider);
  if (!current || (flags.offline && !provider.spec?.fetchConfig?.selector)) return null;
  try {
    return await newerVersions(provider, current, clusterReader(client), flags, peers);
  } catch (error) {
    warn([`${providerTitle(provider)}: cannot look for newer versions: ${messageOf(error)}`]);
    return null;
  }
}

function cells(row: Row): string[] {
  return [
    ...[row.namespace, row.kind, row.name, row.version || "-", row.ready ? "True" : "False"],
    ...[String(row.patches), String(row.warnings.length), row.newerVersions ? (row.newerVersions[0] ?? "-") : "?"],
  ];
}

function remarks({ namespace, kind, name, ready, reason, message, warnings }: Row): string[] {
  const lines = [
    ...(ready && reason !== "Suspended" ? [] : [`${reason}: ${message}`]),
    ...warnings.map((warning) => `warning: ${warning}`),
  ];
  return lines.length > 0
    ? [
        "",
        paint("bold", `${kind} ${namespace}/${name}`),
        ...lines.flatMap((line) => line.split("\n")).map((line) => `  ${printable(line)}`),
      ]
    : [];
}
