import { readdirSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { Cluster } from "../scripts/testbed/cluster.js";
import { KINDS, PROVIDER_KINDS } from "../src/api/kinds.js";
import type { KubeObject } from "../src/manifest/object.js";
import { mapSeveral } from "../src/util/concurrency.js";
import { figureOf, growthOf, memoryOf, range, repeat, type Inputs, type Row } from "./measure.js";
import { onNewCluster } from "./stage.js";
import { preloaded, providerFor, threePatches, variablesFor } from "./workload.js";

const ROUNDS = 3;

/** The folders that hold a provider. A repository may also hold cert-manager. */
function labelsIn(repository: string): string[] {
  const prefixes = PROVIDER_KINDS.map((kind) => KINDS[kind].labelPrefix).filter(Boolean);
  return readdirSync(repository).filter(
    (name) => name === "cluster-api" || prefixes.some((prefix) => name.startsWith(prefix)),
  );
}

/** Installs every provider in the folder, then restarts over them; returns the higher peak of the two processes. */
async function installAll(cluster: Cluster, repository: string, meanwhile?: () => Promise<unknown>): Promise<number> {
  const labels = labelsIn(repository);
  const spec = { patches: threePatches(), configSecret: { name: "variables" } };
  const providers = labels.map((label) => providerFor(label, spec));
  for (const label of labels)
    await cluster.put([...(await preloaded(repository, label)), variablesFor(repository, label)]);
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

export async function* memory({ repository }: Inputs): AsyncGenerator<Row> {
  const pairs = await repeat(ROUNDS, async (): Promise<[number, number]> => [
    // Half are there before the operator starts, and half arrive while it watches.
    await onNewCluster(repository, (cluster) =>
      createUnrelated(cluster, 0).then(() => installAll(cluster, repository, () => createUnrelated(cluster, 5000))),
    ),
    await onNewCluster(repository, (cluster) => installAll(cluster, repository)),
  ]);
  const peaks = pairs.map(([, alone]) => alone);
  const work = `Peak memory with the newest ${labelsIn(repository).join(", ")}`;
  yield figureOf(work, peaks, "MiB");
  yield growthOf("Peak memory with 10,000 unrelated Secrets and ConfigMaps of 10 KiB", "none", pairs, "MiB");
}
