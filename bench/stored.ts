import type { Cluster } from "../scripts/testbed/cluster.js";
import { eventually } from "../scripts/testbed/process.js";
import { namespace, releaseConfigMap, sampleObjects, sampleProvider } from "../scripts/testbed/sample.js";
import { refOf, type KubeObject } from "../src/manifest/object.js";
import { getAt } from "../src/manifest/path.js";
import { mapSeveral } from "../src/util/concurrency.js";
import { growthOf, memoryOf, range, type Inputs, type Row } from "./measure.js";
import { onNewCluster } from "./stage.js";

const NAME = "cluster-api";
const GROUP = "bench.cluster.x-k8s.io";

/** The last version is the storage version. */
function crdWith(...names: string[]): KubeObject {
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  const versions = names.map((name) => ({ name, served: true, storage: name === names.at(-1), schema }));
  const spec = { group: GROUP, scope: "Namespaced", names: { kind: "Widget", plural: "widgets" }, versions };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `widgets.${GROUP}` },
    spec,
  };
}

/** The operator's peak over two upgrades, of which the second drops the version that the objects are stored in. */
async function peakOfMigration(cluster: Cluster, amount: number): Promise<number> {
  const crds = [crdWith("v1"), crdWith("v1", "v2"), crdWith("v2")];
  const releases = crds.map((crd, minor) => releaseConfigMap(NAME, [crd, ...sampleObjects(NAME)], `v1.${minor}.0`));
  await cluster.put([namespace(NAME), ...releases]);
  const operator = await cluster.spawnOperator().logged();
  async function reach(version: string): Promise<void> {
    await cluster.put([sampleProvider(NAME, { version, rollout: { stabilizationWindow: "0s" } })]);
    const isCommitted = async (): Promise<boolean> =>
      getAt(await cluster.client.get(refOf(sampleProvider(NAME))), ["status", "stableVersion"]) === version;
    await eventually(isCommitted, { timeoutMs: 900_000, intervalMs: 500 });
  }
  await reach("v1.0.0");
  const widget = { apiVersion: `${GROUP}/v1`, kind: "Widget", spec: { text: "x".repeat(1024) } };
  await mapSeveral(range(amount), (index) =>
    cluster.client.create({ ...widget, metadata: { name: `w${index}`, namespace: NAME } }, { metadataOnly: true }),
  );
  await reach("v1.1.0");
  await reach("v1.2.0");
  return memoryOf(operator.child.pid);
}

export async function* stored({ repository }: Inputs): AsyncGenerator<Row> {
  const run = (amount: number): Promise<number> =>
    onNewCluster(repository, (cluster) => peakOfMigration(cluster, amount));
  yield growthOf(
    "Peak memory in migrating 20,000 stored objects",
    "2,000",
    [[await run(20_000), await run(2000)]],
    "MiB",
  );
}
