import type { Cluster } from "../scripts/testbed/cluster.js";
import { namespace, releaseConfigMap, sampleObjects, sampleProvider } from "../scripts/testbed/sample.js";
import { asProvider } from "../src/api/provider.js";
import { mapSeveral } from "../src/util/concurrency.js";
import { isReady } from "../src/engine/status/conditions.js";
import { nameOf, type KubeObject } from "../src/manifest/object.js";
import { budgetOf, growthOf, memoryOf, range, repeat, type Inputs, type Row } from "./measure.js";
import { onNewCluster, timeUntil } from "./stage.js";

const ROUNDS = 3;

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

export async function* scale({ repository }: Inputs): AsyncGenerator<Row> {
  const run = (amount: number): ReturnType<typeof installMany> =>
    onNewCluster(repository, (cluster) => installMany(cluster, amount));
  // The short run is the noisier, so it is taken on both sides of the long one.
  const rounds = await repeat(ROUNDS, async () => ({
    before: await run(100),
    many: await run(1000),
    after: await run(100),
  }));
  yield growthOf(
    "1,000 providers of four objects, until Ready",
    "100 providers",
    11,
    rounds.map(({ before, many, after }) => [many.ms, (before.ms + after.ms) / 2]),
  );
  const peaks = rounds.map(({ many }) => many.peak);
  yield budgetOf("Peak memory with 1,000 providers of four objects", peaks, 220, "MiB");
}
