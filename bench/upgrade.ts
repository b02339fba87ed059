import { setTimeout as sleep } from "node:timers/promises";
import { PodCluster } from "../scripts/testbed/pods/cluster.js";
import { lacksForPods } from "../scripts/testbed/pods/programs.js";
import { SampleProvider } from "../scripts/testbed/pods/provider.js";
import { NEW, OLD } from "../scripts/testbed/pods/release.js";
import { writesDuring } from "../scripts/testbed/pods/writer.js";
import { figureOf, repeat, time, type Row } from "./measure.js";

const ROUNDS = 5;
const WRITE_TIMEOUT_MS = 1500;
const SETTLE_MS = 3000;

/** How long a client's writes fail in a good upgrade, from the change of version until after the commit. */
async function failingMs(cluster: PodCluster, name: string): Promise<number> {
  const provider = await new SampleProvider(cluster.api, name).install();
  await sleep(SETTLE_MS);
  async function upgradeAndCommit(): Promise<void> {
    await provider.change({ version: NEW, rollout: { stabilizationWindow: "5s" } });
    await provider.committed(NEW);
    await sleep(SETTLE_MS);
  }
  const writes = await writesDuring(cluster.api, provider.object(), upgradeAndCommit, WRITE_TIMEOUT_MS);
  await provider.reconciledBy(NEW);
  return writes.failingMs;
}

async function untilCauseMs(cluster: PodCluster, name: string): Promise<number> {
  const provider = await new SampleProvider(cluster.api, name).install();
  const deployment = { containers: [{ name: "manager", imageUrl: `localhost/missing:${NEW}` }] };
  const ms = await time(async () => {
    await provider.change({ version: NEW, deployment });
    await provider.until("Ready", "False", /localhost\/missing/);
  });
  // A held upgrade would hold up the next round's.
  await provider.change({ version: OLD, deployment: undefined });
  await provider.until("Ready");
  return ms;
}

/** Upgrades of the sample provider, with real Pods and the operator as one of them. */
export async function* upgrade(): AsyncGenerator<Row> {
  const lacks = lacksForPods();
  if (lacks.length > 0) return console.error(`Skipped "upgrade": this machine lacks ${lacks.join(", ")}`);
  const cluster = await PodCluster.start();
  try {
    await cluster.installOperator();
    await new SampleProvider(cluster.api, "cluster-api").install();
    const failing = await repeat(ROUNDS, (round) => failingMs(cluster, `good-${round}`));
    yield figureOf("Writes failing in a good upgrade of the sample provider", failing);
    const untilCause = await repeat(ROUNDS, (round) => untilCauseMs(cluster, `bad-${round}`));
    yield figureOf("A bad image, until `Ready` names it", untilCause);
  } finally {
    await cluster.stop();
  }
}
