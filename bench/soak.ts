import { readdirSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { Cluster } from "../scripts/testbed/cluster.js";
import type { Operator } from "../scripts/testbed/operator.js";
import { eventually } from "../scripts/testbed/process.js";
import { asProvider } from "../src/api/provider.js";
import type { JsonMap } from "../src/manifest/json.js";
import { refOf, type KubeObject } from "../src/manifest/object.js";
import { growthOf, median, memoryOf, type Inputs, type Row } from "./measure.js";
import { onNewCluster } from "./stage.js";
import { CORE_VERSION, preloaded, providerFor, threePatches } from "./workload.js";

const MINUTES = 20;
const CORE = "cluster-api";
const NEXT_VERSION = "v1.12.10";
const ROUNDS_PER_UPGRADE = 10;

function core(round: number, spec: JsonMap = {}): KubeObject {
  const patches = threePatches(`${500 + round}Mi`);
  const rollout = { onFailure: "Rollback", stabilizationWindow: "1h" };
  return providerFor(CORE, { version: CORE_VERSION, patches, rollout, configSecret: { name: "variables" }, ...spec });
}

/** Edits a patch, now and then the config Secret too, and deletes an installed object. */
async function editAndDrift(cluster: Cluster, round: number): Promise<void> {
  const stringData = { CLUSTER_TOPOLOGY: String(round % 20 < 10) };
  const variables = { apiVersion: "v1", kind: "Secret", metadata: { name: "variables", namespace: CORE }, stringData };
  await cluster.put([variables, core(round)]);
  const { status } = await cluster.until(core(round));
  const drifting = status?.inventory?.filter(({ kind }) => /Service|Role/.test(kind)) ?? [];
  const live = await cluster.client.get(drifting[round % drifting.length] ?? refOf(core(round)));
  if (live) await cluster.client.delete(live);
}

/** An upgrade that succeeds. The next round reverts it, within its stabilization window. */
async function upgrade(cluster: Cluster, round: number): Promise<void> {
  await cluster.put([core(round, { version: NEXT_VERSION })]);
  await cluster.until(core(round));
}

/** An upgrade whose pod never turns ready, so that the operator rolls it back. */
async function failUpgrade(cluster: Cluster, round: number): Promise<void> {
  const provider = core(round, { version: NEXT_VERSION, rollout: { onFailure: "Rollback", timeout: "2s" } });
  cluster.stuck.add(CORE);
  await cluster.put([provider]);
  await eventually(async () => {
    const { status } = asProvider((await cluster.client.get(refOf(provider))) ?? {});
    return status?.rollout?.rolledBack !== undefined && status.installedVersion === CORE_VERSION;
  });
  cluster.stuck.delete(CORE);
  const { items } = await cluster.client.list({ apiVersion: "apps/v1", kind: "Deployment" }, { namespace: CORE });
  for (const deployment of items) await cluster.rollOut(deployment);
  await cluster.until(provider, "Stalled", "True", "RolledBack");
}

async function sample(operator: Operator): Promise<Record<"memory" | "descriptors" | "timers", number>> {
  const { pid } = operator.child;
  const metrics = await (await fetch(`http://${operator.addressOf("metrics")}/metrics`)).text();
  const timers = Number(/^nodejs_active_resources\{type="Timeout"\} (\d+)/m.exec(metrics)?.[1]);
  return { memory: memoryOf(pid, "VmRSS"), descriptors: readdirSync(`/proc/${pid}/fd`).length, timers };
}

/** Edits, drift, upgrades, reverts and rollbacks every few seconds, while every watch restarts. */
export async function* soak({ repository }: Inputs): AsyncGenerator<Row> {
  const samples = await onNewCluster(repository, async (cluster) => {
    const operator = await cluster
      .spawnOperator(["--watch-timeout=5s", "--sync-period=1m", "--insecure-diagnostics"])
      .logged();
    for (const version of [CORE_VERSION, NEXT_VERSION]) await cluster.put(await preloaded(repository, CORE, version));
    const taken = [];
    for (let round = 1, end = Date.now() + MINUTES * 60_000; Date.now() < end; round++) {
      await editAndDrift(cluster, round);
      await sleep(2000);
      taken.push(await sample(operator));
      if (round % ROUNDS_PER_UPGRADE === 0)
        await (round % (2 * ROUNDS_PER_UPGRADE) === 0 ? failUpgrade : upgrade)(cluster, round);
    }
    return taken;
  });
  const quarter = Math.floor(samples.length / 4);
  for (const field of ["memory", "descriptors", "timers"] as const) {
    const [second, last] = [samples.slice(quarter, 2 * quarter), samples.slice(-quarter)].map((part) =>
      median(part.map((one) => one[field])),
    );
    yield growthOf(
      `Soak of ${samples.length} rounds: ${field}, last 5 minutes`,
      "minutes 5 to 10",
      [[last ?? NaN, second ?? NaN]],
      field === "memory" ? "MiB" : "",
    );
  }
}
