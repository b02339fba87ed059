import { setTimeout as sleep } from "node:timers/promises";
import { figureOf, repeat, time, type Inputs, type Row } from "./measure.js";
import { onNewCluster } from "./stage.js";
import { CORE_VERSION, multiplied, preloaded, providerFor, threePatches } from "./workload.js";

/** Nearly as many as the operator's limits allow. */
const COPIES = 5;

/** How long a leader leaves its probe unanswered while it renders and plans a large release. */
export async function* probes({ repository }: Inputs): AsyncGenerator<Row> {
  const measureOnce = (): Promise<number> =>
    onNewCluster(repository, async (cluster) => {
      await cluster.put(await preloaded(repository, "cluster-api", CORE_VERSION, (text) => multiplied(text, COPIES)));
      const operator = await cluster.spawnOperator(["--leader-elect"]).logged();
      const provider = providerFor("cluster-api", { patches: threePatches() });
      await cluster.put([provider]);
      // The copied CRDs have names that no server takes, so the pass ends with the plan.
      const planned = cluster.until(provider, "Ready", "False", "InvalidObject");
      let slowest = 0;
      while (!(await Promise.race([planned, sleep(10)]))) {
        slowest = Math.max(slowest, await time(() => fetch(`http://${operator.addressOf("probes")}/healthz`)));
      }
      if (operator.child.exitCode !== null) throw new Error(`the operator stopped:\n${operator.output}`);
      return slowest;
    });
  yield figureOf("Slowest probe, with five times the release", await repeat(3, measureOnce));
}
