import { conditionOf, providerKey, providerTitle, type Provider } from "../../api/provider.js";
import { patchWarningsOf } from "../../engine/status/patch-status.js";
import { isReady } from "../../engine/status/conditions.js";
import { newerVersions } from "../../engine/load/newer-versions.js";
import type { KubeClient } from "../../kube/client.js";
import { InputError, messageOf } from "../../util/errors.js";
import { clusterReader } from "../../source/config-reader.js";
import { listProviders, withCluster } from "../cluster.js";
import type { GlobalFlags } from "../flags/common.js";
import { paint, printable, printLines, printObjects, warn } from "../output/terminal.js";
import { mapSeveral } from "../../util/concurrency.js";

interface StatusFlags extends GlobalFlags {
  offline?: boolean;
  clusterctlConfig: string;
  output: "text" | "json";
}

type Row = {
  namespace: string;
  kind: string;
  name: string;
  version: string;
  ready: boolean;
  reason: string;
  message: string;
  patches: number;
  warnings: string[];
  /** Newest first; null where the source was not asked, or has no listing. */
  newerVersions: string[] | null;
};

export default async function status(flags: StatusFlags): Promise<number> {
  const rows = await withCluster(flags, async (client) => {
    const providers = await listProviders(client, flags.namespace);
    if (!providers) throw new InputError("the cluster has no Provider CRDs; is the operator installed?");
    providers.sort(
      (a, b) =>
        Number(b.kind === "CoreProvider") - Number(a.kind === "CoreProvider") ||
        providerKey(a).localeCompare(providerKey(b)),
    );
    return mapSeveral(providers, async (provider) => rowOf(provider, await findNewer(provider, client, flags)));
  });
  if (flags.output === "json") printObjects(rows, "json");
  else if (rows.length === 0) warn([`no Providers found${flags.namespace ? ` in namespace ${flags.namespace}` : ""}`]);
  else printLines([...table(rows), ...rows.flatMap(remarks)]);
  return 0;
}

function rowOf(provider: Provider, newer: string[] | null): Row {
  const { kind, metadata, status = {} } = provider;
  const condition = conditionOf(provider, "Suspended") ?? conditionOf(provider, "Ready");
  const isCurrent = condition !== undefined && condition.observedGeneration === metadata.generation;
  const { reason, message } = isCurrent
    ? condition
    : { reason: "Pending", message: "the operator has not seen the current spec yet" };
  const warnings = [
    ...patchWarningsOf(status),
    ...(status.warnings ?? []),
    ...[conditionOf(provider, "Drifted")?.message ?? []].flat(),
  ];
  const { namespace, name } = metadata;
  return {
    namespace,
    kind,
    name,
    version: status.installedVersion ?? "",
    ready: isReady(provider),
    reason,
    message,
    patches: status.patches?.length ?? 0,
    warnings,
    newerVersions: newer,
  };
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

function table(rows: readonly Row[]): string[] {
  const cells = [
    ["NAMESPACE", "KIND", "NAME", "VERSION", "READY", "PATCHES", "WARNINGS", "NEWER"],
    ...rows.map((row) => [
      ...[row.namespace, row.kind, row.name, row.version || "-", row.ready ? "True" : "False"],
      ...[String(row.patches), String(row.warnings.length), row.newerVersions ? (row.newerVersions[0] ?? "-") : "?"],
    ]),
  ];
  const width = (column: number): number => Math.max(...cells.map((row) => row[column]?.length ?? 0));
  const widths = cells[0]?.map((_, column) => width(column)) ?? [];
  return cells.map((row) =>
    printable(
      row
        .map((cell, column) => cell.padEnd(widths[column] ?? 0))
        .join("   ")
        .trimEnd(),
    ),
  );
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
