import { condition, eventually, sampleProvider, useCluster } from "../support/cluster.js";
import { killAtEveryWrite } from "../support/kill.js";
import { startProxy } from "../support/proxy.js";
import { AT_V1, AT_V2, PAST_DEADLINE, publishTwoReleases, reportPods, stateOf } from "../support/rollout.js";

// No garbage collector runs here, so whatever the operator forgets stays and is seen.
const bed = useCluster();
let proxy;

beforeEach(async () => (proxy = await startProxy(bed.cluster.plane)));
afterEach(async () => {
  proxy.close();
  await bed.startOperator();
});

async function install(name, rollout) {
  await publishTwoReleases(bed, name);
  await bed.change(name, { rollout });
  await bed.operator.stop();
  await bed.put(sampleProvider(name, { version: "v1.1.0", rollout }));
}

const providerOf = (name) => bed.read(sampleProvider(name));
const names = ({ status }) => status.inventory.filter(({ kind }) => kind === "ConfigMap").map(({ name }) => name);

test("killed at each write of a rollout, the operator goes on to the commit", async () => {
  await install("forward", { stabilizationWindow: "0s" });
  const isCommitted = async () => (await providerOf("forward")).status.stableVersion === "v1.1.0";
  expect(await killAtEveryWrite(bed, proxy, isCommitted)).toBeGreaterThanOrEqual(14);
  expect(await stateOf(bed, "forward")).toEqual(AT_V2);
  expect(names(await providerOf("forward"))).toEqual(["only-v2"]);
}, 400_000);

test("killed at each write of a rollback, it restores the last good revision and leaves no orphan", async () => {
  await install("back", { onFailure: "Rollback" });
  bed.cluster.stuck.add("back");
  await bed.startOperator();
  await eventually(async () => (await providerOf("back")).status.installedVersion === "v1.1.0");
  await bed.operator.stop();
  await reportPods(bed, "back", PAST_DEADLINE);
  bed.cluster.stuck.delete("back");
  const isRestored = async () => condition(await providerOf("back"), "Stalled")?.reason === "RolledBack";
  expect(await killAtEveryWrite(bed, proxy, isRestored)).toBeGreaterThanOrEqual(9);
  expect(await stateOf(bed, "back")).toEqual(AT_V1);
  expect(names(await providerOf("back"))).toEqual(["only-v1"]);
}, 400_000);
