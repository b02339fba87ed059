import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Cluster } from "../scripts/testbed/cluster.js";
import { printManifests, printJson, renderProvider, type KubeObject } from "../src/index.js";
import { asProvider, conditionOf } from "../src/api/provider.js";
import { refOf } from "../src/manifest/object.js";
import { localRelease } from "../src/source/store/local-repository.js";
import { repeat, rowOf, time, type Inputs, type Row } from "./measure.js";
import { onNewCluster, timeUntil } from "./stage.js";
import { CORE_VERSION, preloaded, providerFor, threePatches } from "./workload.js";

const INSTALLS = 5;
const EDITS = 9;
/** Lets the API server finish what the last step set off, such as publishing new CRDs' schemas. */
const SETTLE_MS = 3000;

const core = (memory?: string): KubeObject => providerFor("cluster-api", { patches: threePatches(memory) });

/** The operator beside `kubectl apply --server-side` of the same objects, each on a control plane of its own. */
export async function* live({ repository, scratch }: Inputs): AsyncGenerator<Row> {
  const { objects } = renderProvider(core(), localRelease(repository, asProvider(core()), CORE_VERSION));
  const file = join(scratch, "rendered.yaml");
  writeFileSync(file, printManifests(objects));
  const setUp = await preloaded(repository, "cluster-api", CORE_VERSION);
  const kubectl = (cluster: Cluster): Promise<number> =>
    time(() => cluster.plane.kubectl(["apply", "--server-side", "--force-conflicts", "-f", file]));
  async function install(cluster: Cluster): Promise<number> {
    await cluster.spawnOperator().logged();
    await sleep(SETTLE_MS);
    return timeUntil(
      cluster,
      core(),
      (object) => conditionOf(asProvider(object), "ProviderInstalled")?.status === "True",
      () => cluster.put([core()]),
    );
  }
  const prepared = <T>(action: (cluster: Cluster) => Promise<T>): Promise<T> =>
    onNewCluster(repository, (cluster) => cluster.put(setUp).then(() => action(cluster)));

  const installs = await repeat(INSTALLS, async (): Promise<[number, number]> => [
    await prepared(install),
    await prepared((cluster) => sleep(SETTLE_MS).then(() => kubectl(cluster))),
  ]);
  yield rowOf(`Install of cluster-api ${CORE_VERSION}`, "`kubectl apply --server-side`", installs);

  const deployment = objects.find(({ kind }) => kind === "Deployment") ?? {};
  const rounds = await prepared((ours) =>
    prepared(async (theirs) => {
      await install(ours);
      await kubectl(theirs);
      return repeat(EDITS, async (round) => {
        await sleep(SETTLE_MS);
        const memory = `${round + 2}Gi`;
        const edit = await timeUntil(
          ours,
          deployment,
          (object) => printJson(object.spec).includes(`"${memory}"`),
          () => ours.put([core(memory)]),
        );
        await sleep(SETTLE_MS);
        let hasDrifted = false;
        const isRepaired = ({ spec }: KubeObject): boolean => {
          const isDrifted = printJson(spec).includes('"replicas":7');
          hasDrifted ||= isDrifted;
          return hasDrifted && !isDrifted;
        };
        const drift = await timeUntil(ours, deployment, isRepaired, () =>
          ours.client.mergePatch(refOf(deployment), { spec: { replicas: 7 } }),
        );
        await sleep(SETTLE_MS);
        return { edit, drift, reapply: await kubectl(theirs) };
      });
    }),
  );
  yield rowOf(
    "One patch edited, until it is live",
    "kubectl re-applying",
    rounds.map(({ edit, reapply }) => [edit, reapply]),
  );
  yield rowOf(
    "Drift, until repaired",
    "kubectl re-applying",
    rounds.map(({ drift, reapply }) => [drift, reapply]),
  );
}
