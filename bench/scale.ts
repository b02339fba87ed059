import type { Cluster } from "../scripts/testbed/cluster.js";
import { deployment, namespace, releaseConfigMap, sampleObjects, sampleProvider } from "../scripts/testbed/sample.js";
import { asProvider } from "../src/api/provider.js";
import { mapSeveral } from "../src/util/concurrency.js";
import { isReady } from "../src/engine/status/conditions.js";
import { nameOf, type KubeObject } from "../src/manifest/object.js";
import { figureOf, growthOf, memoryOf, range, repeat, type Inputs, type Row } from "./measure.js";
import { onNewCluster, timeUntil } from "./stage.js";

const ROUNDS = 3;

type Figures = Record<"install" | "upgrade" | "peak", number>;

async function installAndUpgrade(cluster: Cluster, amount: number): Promise<Figures> {
  const names = range(amount).map((index) => `sample-${index}`);
  await mapSeveral(["cluster-api", ...names], (name) => {
    const next = [...sampleObjects(name).slice(0, -1), deployment(name, { image: "example.com/manager:v2" })];
    return cluster.put([
      namespace(name),
      releaseConfigMap(name, sampleObjects(name)),
      releaseConfigMap(name, next, "v1.1.0"),
    ]);
  });
  const operator = await cluster.spawnOperator().logged();
  await cluster.put([sampleProvider("cluster-api")]);
  await cluster.until(sampleProvider("cluster-api"));
  function untilAllAt(version: string): Promise<number> {
    const done = new Set<string>();
    const areAllDone = (object: KubeObject): boolean => {
      const provider = asProvider(object);
      return (
        isReady(provider) && provider.status?.stableVersion === version && done.add(nameOf(object)).size === amount
      );
    };
    return timeUntil(cluster, { ...sampleProvider("any"), metadata: {} }, areAllDone, () =>
      mapSeveral(names, (name) =>
        cluster.put([sampleProvider(name, { version, rollout: { stabilizationWindow: "1s" } })]),
      ),
    );
  }
  const install = await untilAllAt("v1.0.0");
  return { install, upgrade: await untilAllAt("v1.1.0"), peak: memoryOf(operator.child.pid) };
}

export async function* scale({ repository }: Inputs): AsyncGenerator<Row> {
  const run = (amount: number): Promise<Figures> =>
    onNewCluster(repository, (cluster) => installAndUpgrade(cluster, amount));
  // The short run is the noisier, so it is taken on both sides of the long one.
  const rounds = await repeat(ROUNDS, async () => ({
    before: await run(100),
    many: await run(1000),
    after: await run(100),
  }));
  const pairs = (figure: keyof Figures): [number, number][] =>
    rounds.map(({ before, many, after }) => [many[figure], (before[figure] + after[figure]) / 2]);
  yield growthOf("1,000 providers of four objects, until Ready", "100 providers", pairs("install"));
  yield growthOf("Upgrading them at once, until all are committed", "100 providers", pairs("upgrade"));
  const peaks = rounds.map(({ many }) => many.peak);
  yield figureOf("Peak memory with 1,000 providers of four objects", peaks, "MiB");
}
