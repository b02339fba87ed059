// The same work for this operator and for cluster-api-operator, each on a new control plane.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import { generate } from "selfsigned";
import type { Cluster } from "../scripts/testbed/cluster.js";
import { EXECUTABLE } from "../scripts/testbed/operator.js";
import { Daemon, eventually, freePorts } from "../scripts/testbed/process.js";
import { namespace } from "../scripts/testbed/sample.js";
import { asProvider } from "../src/api/provider.js";
import type { JsonMap } from "../src/manifest/json.js";
import { printJson } from "../src/manifest/json-text.js";
import { refOf, type KubeObject } from "../src/manifest/object.js";
import { localRelease } from "../src/source/store/local-repository.js";
import { figureOf, cpuMsOf, median, memoryOf, repeat, rowOf, type Inputs, type Row } from "./measure.js";
import { onNewCluster, timeUntil } from "./stage.js";
import { providerFor, variablesFor } from "./workload.js";

const ROUNDS = 3;
const EDITS = 3;
const SETTLE_MS = 2000;
const CORE = "cluster-api";
const [OLD, NEW] = ["v1.11.0", "v1.12.0"];
const OTHERS = { "bootstrap-kubeadm": NEW, "control-plane-kubeadm": NEW, "infrastructure-aws": "v2.11.1" };
const MANAGER = {
  apiVersion: "apps/v1",
  kind: "Deployment",
  metadata: { name: "capi-controller-manager", namespace: CORE },
};

type Figures = Record<"start" | "install" | "upgrade" | "edit" | "cpu" | "coreMemory" | "memory", number>;
type Launch = (kubeconfig: string, flags: string[]) => Daemon;

/** Each version has a label of its own, since upstream refuses a selector that matches two ConfigMaps. */
function provider(label: string, version: string, spec: JsonMap = {}): KubeObject {
  const fetchConfig = { selector: { matchLabels: { release: version } } };
  return providerFor(label, { version, fetchConfig, configSecret: { name: "variables", namespace: label }, ...spec });
}

function release(repository: string, label: string, version: string): KubeObject[] {
  const { metadata, components } = localRelease(repository, asProvider(providerFor(label)), version);
  const annotations = { "provider.cluster.x-k8s.io/compressed": "true" };
  const configMap = {
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { name: version, namespace: label, labels: { release: version }, annotations },
    data: { metadata },
    binaryData: { components: gzipSync(components).toString("base64") },
  };
  return [namespace(label), variablesFor(repository, label), configMap];
}

async function measure(cluster: Cluster, repository: string, launch: Launch): Promise<Figures> {
  const releases = [[CORE, OLD] as const, [CORE, NEW] as const, ...Object.entries(OTHERS)];
  await cluster.put(releases.flatMap(([label, version]) => release(repository, label, version)));
  await sleep(SETTLE_MS);
  const [health, metrics, webhook] = await freePorts(3);
  const flags = [
    `--health-addr=127.0.0.1:${health}`,
    `--diagnostics-address=127.0.0.1:${metrics}`,
    `--webhook-port=${webhook}`,
  ];
  const isReady = async (): Promise<boolean> => (await fetch(`http://127.0.0.1:${health}/readyz`)).ok;
  // The first call loads the HTTP client, which is no part of either operator's start.
  await isReady().catch(() => undefined);
  const kubeconfig = cluster.plane.writeKubeconfig(cluster.plane.tokens.operator);
  const began = performance.now();
  const operator = launch(kubeconfig, flags);
  try {
    await eventually(isReady, { intervalMs: 5 });
    const start = performance.now() - began;
    return { start, ...(await work(cluster, operator.child.pid)) };
  } finally {
    await operator.stop();
  }
}

async function work(cluster: Cluster, pid: number | undefined): Promise<Omit<Figures, "start">> {
  async function change(object: KubeObject, subject: KubeObject, test: (live: KubeObject) => boolean): Promise<number> {
    await sleep(SETTLE_MS);
    const ms = await timeUntil(cluster, subject, test, () => cluster.put([object]));
    await eventually(async () => isInstalled((await cluster.client.get(refOf(object))) ?? {}));
    return ms;
  }
  const [first, second] = [provider(CORE, OLD), provider(CORE, NEW)];
  const install = await change(first, first, isInstalled);
  await cluster.until(first);
  await sleep(SETTLE_MS);
  const coreMemory = memoryOf(pid);
  const upgrade = await change(second, MANAGER, ({ spec }) => printJson(spec).includes(`:${NEW}"`));
  await cluster.until(second);

  const others = Object.entries(OTHERS).map(([label, version]) => provider(label, version));
  await cluster.put(others);
  for (const one of others) await cluster.until(one, "ProviderInstalled");

  const edits = await repeat(EDITS, (round) => {
    const patch = printJson({ spec: { template: { metadata: { annotations: { edit: `edit-${round}` } } } } });
    const edited = provider(CORE, NEW, { patches: [{ target: { kind: "Deployment" }, patch }] });
    return change(edited, MANAGER, ({ spec }) => printJson(spec).includes(`edit-${round}`));
  });
  await sleep(SETTLE_MS);
  return { install, upgrade, edit: median(edits), coreMemory, memory: memoryOf(pid), cpu: cpuMsOf(pid) };
}

/** Upstream does not renew `ProviderInstalled` in an upgrade, but both operators keep these two fields. */
function isInstalled(object: KubeObject): boolean {
  const { metadata, spec, status } = asProvider(object);
  return status?.installedVersion === spec?.version && status?.observedGeneration === metadata.generation;
}

export async function* upstream({ repository, scratch, upstreamProgram }: Inputs): AsyncGenerator<Row> {
  if (!upstreamProgram) return console.error('Skipped "upstream": it needs --upstream PROGRAM');
  // Upstream does not start without a certificate for its webhook.
  const { private: key, cert } = await generate([{ name: "commonName", value: "localhost" }], { keyType: "ec" });
  writeFileSync(join(scratch, "tls.key"), key);
  writeFileSync(join(scratch, "tls.crt"), cert);
  const env = { GOPROXY: "off", CLUSTERCTL_DISABLE_VERSIONCHECK: "true", HOME: scratch, NODE_EXTRA_CA_CERTS: "" };
  const ours: Launch = (KUBECONFIG, flags) =>
    new Daemon(process.execPath, [EXECUTABLE, "run", ...flags], { ...env, KUBECONFIG });
  const theirs: Launch = (KUBECONFIG, flags) =>
    new Daemon(upstreamProgram, [...flags, "--profiler-address=", `--webhook-cert-dir=${scratch}`], {
      ...env,
      KUBECONFIG,
    });
  const run = (launch: Launch): Promise<Figures> =>
    onNewCluster(repository, (cluster) => measure(cluster, repository, launch));
  const rounds = await repeat(ROUNDS, async () => [await run(ours), await run(theirs)] as const);

  const row = (work: string, figure: keyof Figures, unit?: "MiB"): Row =>
    rowOf(
      work,
      "upstream",
      rounds.map(([one, other]) => [one[figure], other[figure]]),
      unit,
    );
  yield row("Start, until ready", "start");
  yield row(`Install of cluster-api ${OLD}`, "install");
  yield row(`Upgrade to ${NEW}, until the Deployment has it`, "upgrade");
  yield row("One patch edited, until it is live", "edit");
  yield row("CPU for all of that, and for three more providers", "cpu");
  yield row("Peak memory with the four providers", "memory", "MiB");
  const coreMemory = rounds.map(([one]) => one.coreMemory);
  yield figureOf(`Peak memory with cluster-api ${OLD} alone`, coreMemory, "MiB");
}
