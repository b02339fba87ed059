// One commit that changes the version of several Providers. Each sample's second release has the next contract.
import { cli } from "../support/cli.js";
import {
  condition,
  eventually,
  manager,
  managerPatch,
  namespace,
  objectWrites,
  releaseConfigMap,
  sampleProvider,
  useCluster,
} from "../support/cluster.js";
import { killAtEveryWrite } from "../support/kill.js";
import { WRITES_PER_KILL } from "../support/needs.js";
import { startProxy } from "../support/proxy.js";
import { AT_V1, AT_V2, PAST_DEADLINE, reportPods, stateOf, twoReleases, UNCOMMITTED } from "../support/rollout.js";

const bed = useCluster({ core: false, suspendsMembers: false });
const NAMES = ["cluster-api", "alpha", "omega"];
const NEW = { version: "v1.1.0" };
const NODE = { apiVersion: "v1", kind: "Node", metadata: { name: "node" } };

const commit = (spec, more = {}) => bed.put(...NAMES.map((name) => sampleProvider(name, { ...spec, ...more[name] })));
const each = (action) => Promise.all(NAMES.map(action));
const allReady = () => each((name) => bed.until(sampleProvider(name)));
const expectAll = async (state) => expect(await each((name) => stateOf(bed, name))).toEqual(NAMES.map(() => state));
const command = (args, files) => cli([...args.split(" "), `--kubeconfig=${bed.cluster.plane.kubeconfig}`], { files });
const rolled = (since) =>
  bed
    .writes()
    .slice(since)
    .filter((write) => write.includes(" deployments "))
    .map((write) => write.split(" ")[2]);

async function waitsFor(name, text) {
  await eventually(async () => {
    const waiting = await bed.until(sampleProvider(name), "Reconciling", "True", "WaitingForUpgrade");
    expect(condition(waiting, "Ready").message).toMatch(text);
  });
}

beforeAll(async () => {
  for (const name of NAMES) {
    const [first, second] = twoReleases(name);
    const restricted = namespace(name);
    restricted.metadata.labels = { "pod-security.kubernetes.io/enforce": "restricted" };
    const account = { apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "default", namespace: name } };
    await bed.put(
      restricted,
      account,
      releaseConfigMap(name, first, "v1.0.0", "v1beta1"),
      releaseConfigMap(name, second, "v1.1.0"),
    );
  }
  await commit({});
  await allReady();
});

test("a revert that reaches the core first stalls nobody meanwhile", async () => {
  await commit(NEW, { omega: { version: "v1.1.9" } });
  await waitsFor("alpha", /omega/);
  await bed.put(sampleProvider("cluster-api"));
  await bed.until(sampleProvider("cluster-api"));
  await commit({});
  await allReady();
  expect((await bed.events("alpha")).map(({ reason }) => reason)).not.toContain("CAPIVersionIncompatibility");
});

test.each([
  ["a misspelt version", { version: "v1.1.9" }, "CAPIVersionIncompatibility"],
  ["a refused patch", { patches: [managerPatch({ imagePullPolicy: "No" })] }, "InvalidObject"],
])("%s in one member changes no provider, and only that member is Stalled", async (_, mistake, reason) => {
  const writes = await bed.writesDuring(async () => {
    await commit(NEW, { omega: mistake });
    await bed.until(sampleProvider("omega"), "Stalled", "True", reason);
    for (const name of ["cluster-api", "alpha"]) await waitsFor(name, new RegExp(`omega/omega, .*\\(${reason}\\)`));
    expect((await command("status --offline")).stdout).toMatch(
      /alpha\/alpha: v1.0.0 to v1.1.0, Waiting[^]*Held up by .*omega/,
    );
    await commit({});
    await allReady();
  });
  expect(objectWrites(writes)).toEqual([]);
});

test("a set whose contracts do not fit is refused for the member that is ahead", async () => {
  await commit({}, { omega: NEW });
  const { message } = await bed.outcome(sampleProvider("omega"), "CAPIVersionIncompatibility");
  expect(message).toContain("give the core a version with contract v1beta2");
  await commit({});
  await allReady();
});

test("new images are pulled first, by restricted Pods that are gone afterwards even if the operator was killed", async () => {
  const trials = () => bed.list("Pod");
  const report = (pod, state) => {
    const { name, image } = pod.spec.containers[0];
    const containerStatuses = [{ name, image, imageID: "", ready: false, restartCount: 0, state }];
    return bed.patch(pod, { status: { containerStatuses } }, "kubelet", "status");
  };
  const placed = { deployment: { nodeSelector: { pool: "a" }, imagePullSecrets: [{ name: "mirror" }] } };
  await bed.put(NODE);
  const before = bed.writes().length;
  await commit(NEW, { omega: placed });
  await eventually(async () => (await trials()).length === 3);
  const pods = await trials();
  const omegas = pods.find(({ metadata }) => metadata.namespace === "omega");
  expect(omegas.spec).toMatchObject({ ...placed.deployment, containers: [{ image: "example.com/manager:v2" }] });
  expect(Object.keys(omegas.metadata.labels)).toEqual(["operator.cluster.x-k8s.io/trial-pull"]);
  for (const pod of pods)
    await report(
      pod,
      pod === omegas
        ? { waiting: { reason: "ErrImagePull", message: "not found" } }
        : { terminated: { exitCode: 128 } },
    );
  const { message } = await bed.outcome(sampleProvider("omega"), "ImagePullFailed");
  expect(message).toContain("cannot pull image example.com/manager:v2: not found");
  await waitsFor("cluster-api", /omega.*ImagePullFailed/);
  await eventually(async () => (await trials()).length === 0);

  await commit(NEW);
  await eventually(async () => (await trials()).length === 1);
  await bed.operator.stop();
  await commit({});
  await bed.startOperator();
  await allReady();
  await eventually(async () => (await trials()).length === 0);
  expect(objectWrites(bed.writes().slice(before)).filter((write) => !write.includes(" pods"))).toEqual([]);
  await bed.remove(NODE);
});

test("with the last member failing nothing is committed, and a revert takes all back, the core last and never Stalled", async () => {
  bed.cluster.stuck.add("omega");
  const before = bed.writes().length;
  await commit({ ...NEW, rollout: { stabilizationWindow: "0s" } });
  await bed.outcome(sampleProvider("omega"), "Progressing");
  await reportPods(bed, "omega", PAST_DEADLINE);
  await bed.outcome(sampleProvider("omega"), "WorkloadFailed");
  const core = await bed.until(sampleProvider("cluster-api"));
  await bed.quiet();
  expect(await stateOf(bed, "cluster-api")).toEqual(UNCOMMITTED);
  expect(condition(core, "ProviderUpgraded").message).toMatch(/open until .*omega has stabilized/);

  bed.cluster.stuck.clear();
  await commit({});
  await allReady();
  await expectAll(AT_V1);
  expect([rolled(before)[0], rolled(before).at(-1), rolled(before).length]).toEqual(["cluster-api", "cluster-api", 6]);
  expect(
    (await bed.events("cluster-api")).filter(({ type }) => type === "Warning").map(({ reason }) => reason),
  ).not.toContain("CAPIVersionIncompatibility");
});

test("when the core goes down in its window all return, with an operator that is killed again and again", async () => {
  await commit(NEW);
  await allReady();
  await bed.operator.stop();
  await reportPods(bed, "cluster-api", { ...PAST_DEADLINE, readyReplicas: 0, availableReplicas: 0 });
  const [proxy, before] = [await startProxy(bed.cluster.plane), bed.writes().length];
  const isBack = async () => (await bed.read(sampleProvider("cluster-api"))).status.phase === "RolledBack";
  expect(await killAtEveryWrite(bed, proxy, isBack, WRITES_PER_KILL)).toBeGreaterThan(20);
  proxy.close();
  await bed.startOperator();
  for (const name of ["alpha", "omega"]) await waitsFor(name, /cluster-api, which failed and is rolled back/);
  await eventually(() => expectAll(AT_V1));
  expect(rolled(before).at(-1)).toBe("cluster-api");
  await commit({});
  await allReady();
}, 400_000);

test("a member with Hold stays, and so does the core that its contract needs", async () => {
  await commit(NEW, { alpha: { rollout: { onFailure: "Hold" } } });
  await allReady();
  await reportPods(bed, "omega", { ...PAST_DEADLINE, readyReplicas: 0, availableReplicas: 0 });
  await bed.outcome(sampleProvider("omega"), "RolledBack");
  await bed.quiet();
  const images = await each(async (name) => manager(await bed.get("Deployment", name)).image.split(":")[1]);
  expect(images).toEqual(["v2", "v2", "v1"]);
  await commit({});
  await allReady();
});

test("init without an operator says that it has not committed, and commits when run again", async () => {
  await bed.operator.stop();
  const init = (stabilizationWindow) =>
    command("init -f providers.yaml", {
      "providers.yaml": NAMES.map((name) => sampleProvider(name, { ...NEW, rollout: { stabilizationWindow } })),
    });
  expect(await init("24h")).toMatchObject({ code: 0, stderr: expect.stringMatching(/not committed, .* clusterctl/) });
  await expectAll(UNCOMMITTED);
  expect((await command("status --offline")).stdout).toMatch(/at the stage Commit[^]*can be reverted until 20\d\d/);
  expect(await init("1s")).toMatchObject({ code: 0, stderr: expect.not.stringContaining("not committed") });
  await expectAll(AT_V2);
});

test("a permitted downgrade runs in reverse order, with each Provider in a shard of its own", async () => {
  const shards = await each((name) => bed.cluster.spawnOperator([`--namespace=${name}`]).logged());
  const before = bed.writes().length;
  const annotations = { "operator.cluster.x-k8s.io/allow-downgrade": "v1.0.0" };
  const lowered = NAMES.map((name) => sampleProvider(name, { rollout: { stabilizationWindow: "0s" } }));
  await bed.put(...lowered.map((one) => ({ ...one, metadata: { ...one.metadata, annotations } })));
  await each((name) =>
    eventually(async () => (await bed.read(sampleProvider(name))).status.stableVersion === "v1.0.0"),
  );
  await expectAll(AT_V1);
  expect(rolled(before).slice(2)).toEqual(["cluster-api"]);
  await Promise.all(shards.map((shard) => shard.stop()));
});
