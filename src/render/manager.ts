import type { ManagerSettings } from "../api/provider.js";
import { parseDuration } from "../util/duration.js";
import { InputError, within } from "../util/errors.js";
import { asList, asText, mapsIn, type JsonMap } from "../manifest/json.js";
import type { KubeObject } from "../manifest/object.js";
import { getAt, setAt } from "../manifest/path.js";
import { CONTAINERS, flagIndex, sortedEntries, withFlag } from "./deployment.js";

type Flag = [key: string, value: string | number | boolean | undefined];

const FEATURE_GATES = "--feature-gates";

/** `warn` is told of each field that has no effect. */
export function applyManagerSettings(
  deployment: KubeObject,
  manager: ManagerSettings,
  warn: (text: string) => void,
): KubeObject {
  const containers = mapsIn(getAt(deployment, CONTAINERS));
  const index = Math.max(
    0,
    containers.findIndex(({ name }) => name === "manager"),
  );
  let container = containers[index];
  if (!container) throw new InputError("it has no containers");
  for (const [key, value] of flagsOf(manager)) {
    if (value !== undefined && value !== "") container = withFlag(container, key, String(value));
  }
  container = withFeatureGates(container, manager.featureGates ?? {});
  for (const [key, value] of sortedEntries(manager.additionalArgs)) {
    if (flagIndex(asList(container.args), key) !== -1) {
      throw new InputError(
        `additionalArgs cannot add ${key}, which is already set; change it with deployment.containers[].args`,
      );
    }
    container = withFlag(container, key, value);
  }
  for (const probe of ["liveness", "readiness"] as const) {
    const endpoint = manager.health?.[`${probe}EndpointName`];
    const httpGet = [`${probe}Probe`, "httpGet"];
    if (!endpoint) continue;
    if (getAt(container, httpGet)) container = setAt(container, [...httpGet, "path"], `/${endpoint}`);
    else warn(`health.${probe}EndpointName has no effect: the container has no HTTP ${probe} probe`);
  }
  for (const field of inertFields(manager)) warn(`${field} has no effect`);
  return setAt(deployment, [...CONTAINERS, index], container);
}

function seconds(field: string, duration: string | undefined): string | undefined {
  const rounded = duration ? Math.round(within(field, () => parseDuration(duration)) / 1000) : 0;
  return rounded > 0 ? `${rounded}s` : undefined;
}

/** In upstream's order, which is that of the appended flags. */
function flagsOf(manager: ManagerSettings): Flag[] {
  const { controller, health, metrics, webhook, leaderElection } = manager;
  const election = leaderElection?.leaderElect ? leaderElection : undefined;
  return [
    ...sortedEntries(controller?.groupKindConcurrency).map(([kind, n]): Flag => [
      `--${kind.toLowerCase()}-concurrency`,
      n,
    ]),
    ["--max-concurrent-reconciles", manager.maxConcurrentReconciles],
    ["--namespace", manager.cacheNamespace],
    ["--health-addr", health?.healthProbeBindAddress],
    ["--metrics-bind-addr", metrics?.bindAddress],
    ["--diagnostics-address", metrics?.diagnosticsAddress],
    ["--webhook-host", webhook?.host],
    ["--webhook-cert-dir", webhook?.certDir],
    ["--profiler-address", manager.profilerAddress],
    ["--leader-elect", leaderElection?.leaderElect],
    [
      "--leader-election-id",
      election?.resourceNamespace && election.resourceName && `${election.resourceNamespace}/${election.resourceName}`,
    ],
    ["--leader-elect-lease-duration", seconds("leaderElection.leaseDuration", election?.leaseDuration)],
    ["--leader-elect-renew-deadline", seconds("leaderElection.renewDeadline", election?.renewDeadline)],
    ["--leader-elect-retry-period", seconds("leaderElection.retryPeriod", election?.retryPeriod)],
    ["--insecure-diagnostics", metrics?.insecureDiagnostics || undefined],
    ["--webhook-port", webhook?.port],
    ["--sync-period", seconds("syncPeriod", manager.syncPeriod)],
    ["--v", manager.verbosity === 1 ? undefined : manager.verbosity],
  ];
}

function withFeatureGates(container: JsonMap, gates: Record<string, boolean>): JsonMap {
  if (Object.keys(gates).length === 0) return container;
  const args = asList(container.args);
  const items = asText(args[flagIndex(args, FEATURE_GATES)])
    .slice(FEATURE_GATES.length + 1)
    .split(",");
  const merged = new Map(items.filter((item) => item.includes("=")).map((item) => [item.split("=")[0], item]));
  for (const [name, enabled] of Object.entries(gates)) merged.set(name, `${name}=${enabled}`);
  return withFlag(container, FEATURE_GATES, [...merged.values()].sort().join(","));
}

function inertFields({ gracefulShutDown, controller, leaderElection, metrics }: ManagerSettings): string[] {
  const given = {
    gracefulShutDown,
    "controller.cacheSyncTimeout": controller?.cacheSyncTimeout,
    "controller.recoverPanic": controller?.recoverPanic,
    "leaderElection.resourceLock": leaderElection?.resourceLock || undefined,
    "metrics.insecureDiagnostics: false": metrics?.insecureDiagnostics === false || undefined,
  };
  return Object.entries(given).flatMap(([field, value]) => (value === undefined ? [] : [field]));
}
