import { providerTitle, type Provider } from "../../api/provider.js";
import { coreFirst, summaryOf, type Summary } from "../../engine/install/summary.js";
import { newerVersions } from "../../engine/load/newer-versions.js";
import type { ProviderIndex } from "../../engine/provider-index.js";
import type { KubeClient } from "../../kube/client.js";
import { clusterReader } from "../../source/config-reader.js";
import { mapSeveral } from "../../util/concurrency.js";
import { InputError, messageOf } from "../../util/errors.js";
import { listProviders, withCluster } from "../cluster.js";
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
  const rows = await mapSeveral(coreFirst(providers), async (provider) => ({
    ...summaryOf(provider),
    newerVersions: await findNewer(provider, client, flags),
  }));
  if (flags.output === "json") return printObjects(rows, "json");
  if (rows.length === 0)
    return warn([`no Providers found${flags.namespace ? ` in namespace ${flags.namespace}` : ""}`]);
  printTable([["NAMESPACE", "KIND", "NAME", "VERSION", "READY", "PATCHES", "WARNINGS", "NEWER"], ...rows.map(cells)]);
  printLines(rows.flatMap(remarks));
}

async function findNewer(provider: Provider, client: KubeClient, flags: StatusFlags): Promise<string[] | null> {
  const current = provider.status?.installedVersion ?? provider.spec?.version;
  if (!current || (flags.offline && !provider.spec?.fetchConfig?.selector)) return null;
  try {
    return (await newerVersions(provider, current, clusterReader(client), flags)) ?? null;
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
