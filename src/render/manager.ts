import type { ManagerSettings } from "../api/provider.js";
import { parseDuration } from "../util/duration.js";
import { InputError, within } from "../util/errors.js";
import { FEATURE_GATES, formatGates, parseGates, parseGoBoolean } from "../manifest/feature-gates.js";
import { asList, mapsIn, type JsonMap } from "../manifest/json.js";
import type { KubeObject } from "../manifest/object.js";
import { getAt, setAt, type IndexPath } from "../manifest/path.js";
import { CONTAINERS, flagIndex, sortedEntries, withFlag } from "./deployment.js";

type Flag = [key: string, value: string | number | boolean | undefined];

const PROBES = ["liveness", "readiness"] as const;

/** The container that `manager` settings reach: the one named manager, or else the first. */
function managerContainer(deployment: KubeObject): { path: IndexPath; container: JsonMap | undefined } {
  const containers = mapsIn(getAt(deployment, CONTAINERS));
  const named = containers.findIndex(({ name }) => name === "manager");
  const index = Math.max(0, named);
  return { path: [...CONTAINERS, index], container: containers[index] };
}

export function applyManagerSettings(deployment: KubeObject, manager: ManagerSettings): KubeObject {
  const found = managerContainer(deployment);
  let { container } = found;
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
  for (const probe of PROBES) {
    const endpoint = manager.health?.[`${probe}EndpointName`];
    const httpGet = [`${probe}Probe`, "httpGet"];
    if (endpoint && getAt(container, httpGet)) container = setAt(container, [...httpGet, "path"], `/${endpoint}`);
  }
  return setAt(deployment, found.path, container);
}

function seconds(field: string, duration: string | undefined): string | undefined {
  const rounded = duration ? Math.round(within(field, () => parseDuration(duration)) / 1000) : 0;
  return rounded > 0 ? `${rounded}s` : undefined;
}

/** The flags that `manager` sets, in the order in which cluster-api-operator appends them. */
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
  const merged = new Map<string, string | boolean>([
    ...(parseGates(args[flagIndex(args, FEATURE_GATES)]) ?? []),
    ...Object.entries(gates),
  ]);
  return withFlag(container, FEATURE_GATES, formatGates(merged));
}

/** When it merges `featureGates`, cluster-api-operator reads a gate that is written `True` or `1` as false. */
export function gatesThatUpstreamTurnsOff(deployment: KubeObject, { featureGates = {} }: ManagerSettings): string[] {
  if (Object.keys(featureGates).length === 0) return [];
  const args = asList(managerContainer(deployment).container?.args);
  return [...(parseGates(args[flagIndex(args, FEATURE_GATES)]) ?? [])]
    .filter(([name, value]) => value !== "true" && parseGoBoolean(value.trim()) && !Object.hasOwn(featureGates, name))
    .map(([name]) => name);
}

/** The fields of `manager` that are set and do nothing to this Deployment. */
export function inertManagerFields(
  deployment: KubeObject,
  manager: ManagerSettings,
): { key: IndexPath; detail: string }[] {
  const { gracefulShutDown, controller, health, leaderElection, metrics } = manager;
  const { container } = managerContainer(deployment);
  const probes = PROBES.filter(
    (probe) => health?.[`${probe}EndpointName`] && !getAt(container, [`${probe}Probe`, "httpGet"]),
  ).map((probe) => ({
    key: ["health", `${probe}EndpointName`],
    detail: `has no effect: the container has no HTTP ${probe} probe`,
  }));
  const detail = "has no effect";
  const others = [
    { key: ["gracefulShutDown"], detail, isSet: gracefulShutDown !== undefined },
    { key: ["controller", "cacheSyncTimeout"], detail, isSet: controller?.cacheSyncTimeout !== undefined },
    { key: ["controller", "recoverPanic"], detail, isSet: controller?.recoverPanic !== undefined },
    { key: ["leaderElection", "resourceLock"], detail, isSet: Boolean(leaderElection?.resourceLock) },
    {
      key: ["metrics", "insecureDiagnostics"],
      detail: `${detail} when it is false`,
      isSet: metrics?.insecureDiagnostics === false,
    },
  ];
  return [...probes, ...others.filter(({ isSet }) => isSet)];
}
