import { readdirSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { Cluster } from "../scripts/testbed/cluster.js";
import { namespace, releaseConfigMap, sampleObjects, sampleProvider } from "../scripts/testbed/sample.js";
import { asProvider } from "../src/api/provider.js";
import { mapSeveral } from "../src/util/concurrency.js";
import { isReady } from "../src/engine/status/conditions.js";
import { nameOf, type KubeObject } from "../src/manifest/object.js";
import { memoryOf, repeat, rowOf, type Row } from "./measure.js";
import { onNewCluster, timeUntil } from "./stage.js";
import { preloaded, providerFor, threePatches } from "./workload.js";

const ROUNDS = 3;
const range = (length: number): number[] => [...Array(length).keys()];

/** Installs every provider in the folder, then restarts over them; returns the higher peak of the two processes. */
async function installAll(cluster: Cluster, repository: string, meanwhile?: () => Promise<unknown>): Promise<number> {
  const labels = readdirSync(repository, { withFileTypes: true })
    .filter((entry) => entry.isDirectory())
    .map(({ name }) => name);
  const providers = labels.map((label) =>
    providerFor(label, { patches: threePatches(), configSecret: { name: "variables", namespace: "default" } }),
  );
  const stringData = { AWS_B64ENCODED_CREDENTIALS: btoa("made-up credentials") };
  await cluster.put([
    { apiVersion: "v1", kind: "Secret", metadata: { name: "variables", namespace: "default" }, stringData },
  ]);
  for (const label of labels) await cluster.put(await preloaded(repository, label));
  const operator = await cluster.spawnOperator().logged();
  await cluster.put(providers);
  for (const provider of providers) await cluster.until(provider);
  await meanwhile?.();
  const peak = memoryOf(operator.child.pid);
  await operator.stop();
  const restarted = await cluster.spawnOperator().logged();
  await sleep(15_000);
  return Math.max(peak, memoryOf(restarted.child.pid));
}

function createUnrelated(cluster: Cluster, from: number): Promise<unknown> {
  const data = { value: btoa("x".repeat(7680)) };
  const object = (index: number): KubeObject => ({
    apiVersion: "v1",
    kind: index % 2 ? "Secret" : "ConfigMap",
    metadata: { name: `unrelated-${index}`, namespace: "default" },
    data,
  });
  return mapSeveral(range(5000), (index) => cluster.client.create(object(from + index), { metadataOnly: true }));
}

export async function* memory(repository: string): AsyncGenerator<Row> {
  const pairs = await repeat(ROUNDS, async (): Promise<[number, number]> => [
    // Half are there before the operator starts, and half arrive while it watches.
    await onNewCluster(repository, (cluster) =>
      createUnrelated(cluster, 0).then(() => installAll(cluster, repository, () => createUnrelated(cluster, 5000))),
    ),
    await onNewCluster(repository, (cluster) => installAll(cluster, repository)),
  ]);
  yield rowOf(
    "Peak memory, every provider in the folder",
    "a budget",
    1,
    pairs.map(([, alone]) => [alone, 200]),
    "MiB",
  );
  yield rowOf("The same, with 10,000 unrelated Secrets and ConfigMaps of 10 KiB", "without them", 1.15, pairs, "MiB");
}

async function installMany(cluster: Cluster, amount: number): Promise<{ ms: number; peak: number }> {
  const names = range(amount).map((index) => `sample-${index}`);
  await mapSeveral(["cluster-api", ...names], (name) =>
    cluster.put([namespace(name), releaseConfigMap(name, sampleObjects(name))]),
  );
  const operator = await cluster.spawnOperator().logged();
  await cluster.put([sampleProvider("cluster-api")]);
  await cluster.until(sampleProvider("cluster-api"));
  const ready = new Set<string>();
  const areAllReady = (object: KubeObject): boolean =>
    isReady(asProvider(object)) && ready.add(nameOf(object)).size === amount;
  const ms = await timeUntil(cluster, { ...sampleProvider("any"), metadata: {} }, areAllReady, () =>
    mapSeveral(names, (name) => cluster.put([sampleProvider(name)])),
  );
  return { ms, peak: memoryOf(operator.child.pid) };
}

export async function* scale(repository: string): AsyncGenerator<Row> {
  const run = (amount: number): ReturnType<typeof installMany> =>
    onNewCluster(repository, (cluster) => installMany(cluster, amount));
  // The short run is the noisier, so it is taken on both sides of the long one.
  const rounds = await repeat(ROUNDS, async () => ({
    before: await run(100),
    many: await run(1000),
    after: await run(100),
  }));
  yield rowOf(
    "1,000 providers of four objects, until Ready",
    "100 providers",
    11,
    rounds.map(({ before, many, after }) => [many.ms, (before.ms + after.ms) / 2]),
  );
  yield rowOf(
    "Peak memory, 1,000 providers",
    "a budget",
    1,
    rounds.map(({ many }) => [many.peak, 220]),
    "MiB",
  );
}
