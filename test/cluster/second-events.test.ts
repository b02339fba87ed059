// A second event in the middle of one Provider's rollout, where only a real API server shows what happens.
import { randomBytes } from "node:crypto";
import { cli } from "../support/cli.js";
import {
  configMap,
  crd,
  deployment,
  eventually,
  inSpace,
  manager,
  managerPatch,
  namespace,
  releaseConfigMap,
  sampleObjects,
  sampleProvider,
  secret,
  useCluster,
  widget,
} from "../support/cluster.js";
import { NEW_POD_STARTING, publishTwoReleases, reportPods, ROLLING, stateOf, twoReleases } from "../support/rollout.js";

// The core is alone in its cluster until a test adds a Provider, so its own upgrades wait for no other.
const bed = useCluster({ core: false });
const CORE = "cluster-api";
const provider = sampleProvider(CORE);
const group = `${CORE}.example.com`;
const NOW = { rollout: { stabilizationWindow: "0s" } };
const status = async () => (await bed.read(provider)).status;
const image = async (name = CORE) => manager(await bed.get("Deployment", name, CORE)).image;
const valueOf = async (name, key) => atob((await bed.get("Secret", name, CORE)).data[key]);
const command = (...args) => cli([...args, `--kubeconfig=${bed.cluster.plane.kubeconfig}`]);
const DOWN = { replicas: 1, updatedReplicas: 1, readyReplicas: 0, availableReplicas: 0 };
const LATE = [{ type: "Progressing", status: "False", reason: "ProgressDeadlineExceeded" }];

const publish = (...releases) =>
  bed.put(namespace(CORE), ...releases.map((objects, minor) => releaseConfigMap(CORE, objects, `v1.${minor}.0`)));

async function restartAfter(action) {
  await bed.quiet();
  await bed.operator.stop();
  await action();
  await bed.startOperator();
}

afterEach(async () => {
  bed.cluster.stuck.clear();
  await bed.remove(provider);
  await bed.kubectl(`delete crd widgets.${group} --ignore-not-found`);
  await bed.kubectl(`delete configmaps,secrets,pods -n ${CORE} --all`);
});

test("while an upgrade is held, the old pods keep their keys and their webhook, and get a new credential", async () => {
  const [first, second] = twoReleases(CORE);
  const reading = (objects, key) => [
    ...objects.filter(({ kind }) => kind !== "Deployment"),
    secret("read", { [key]: "${KEY}" }),
    secret("unread", { key: "${KEY}", format: key }),
    deployment(CORE, { image: key, envFrom: [{ secretRef: { name: "read" } }] }),
  ];
  const spec = { configSecret: { name: "vars" } };
  await publish(reading(first, "password"), reading(second, "token"));
  await bed.put(secret("vars", { KEY: "first-key" }, CORE));
  await bed.change(CORE, spec);
  bed.cluster.stuck.add(CORE);
  await bed.change(CORE, { ...spec, version: "v1.1.0" }, "Progressing");
  await reportPods(bed, CORE, NEW_POD_STARTING);
  const held = await stateOf(bed, CORE);

  await restartAfter(async () => {
    await bed.kubectl(`delete validatingwebhookconfiguration,clusterrole ${CORE}`);
    await bed.put(secret("vars", { KEY: "second-key" }, CORE));
  });
  await eventually(async () => expect(await stateOf(bed, CORE)).toEqual(held));
  await bed.quiet();
  const values = [
    ["read", "password"],
    ["read", "token"],
    ["unread", "key"],
    ["unread", "format"],
  ];
  expect(await Promise.all(values.map((one) => valueOf(...one)))).toEqual([...Array(3).fill("second-key"), "password"]);
});

test("by default a provider that is down is rolled back, from a large revision whose Secrets were deleted", async () => {
  const spec = { configSecret: { name: "vars" } };
  // Random text hardly compresses, so the release and the extra manifests each need Secrets of their own.
  const bulk = (name) => configMap(name, { text: randomBytes(520_000).toString("base64") });
  const extras = configMap("extras", { manifests: JSON.stringify(bulk("extra")) }, CORE);
  const login = (name) => secret("login", { key: `\${${name}}`, other: "${OTHER}" });
  await publish([bulk("bulk"), login("OLD"), deployment("old")], [login("NEW"), deployment(CORE, { image: "new" })]);
  await bed.put(extras, secret("vars", { OLD: "old-key", OTHER: "revoked" }, CORE));
  await bed.change(CORE, { ...spec, additionalManifests: { name: "extras" } });
  const kept = () => bed.list("Secret", { namespace: CORE, fieldSelector: "type!=Opaque", metadataOnly: true });
  const { length } = await kept();
  expect(length).toBeGreaterThan(2);
  await bed.kubectl(`delete secrets -n ${CORE} --field-selector=type!=Opaque`);
  await eventually(async () => (await kept()).length === length);

  await restartAfter(async () => {
    await bed.put(secret("vars", { NEW: "new-key", OTHER: "current" }, CORE));
    await bed.put(sampleProvider(CORE, { ...spec, version: "v1.1.0" }));
  });
  expect((await bed.until(provider)).status.phase).toBe("Stabilizing");
  expect(await bed.get("Deployment", "old", CORE)).toBeUndefined();
  await restartAfter(async () => {
    await bed.kubectl(`delete configmap extras ${CORE}-v1.0.0 -n ${CORE}`);
    await reportPods(bed, CORE, { ...DOWN, conditions: LATE });
  });
  expect((await bed.outcome(provider, "RolledBack")).status.phase).toBe("RolledBack");
  await bed.gone(inSpace(deployment(CORE), CORE));
  expect([await image("old"), await valueOf("login", "key"), await valueOf("login", "other")]).toEqual([
    "example.com/manager:v1",
    "old-key",
    "current",
  ]);

  await bed.put(secret("vars", { NEW: "new-key", OTHER: "newest" }, CORE));
  await eventually(async () => (await valueOf("login", "other")) === "newest");
  await bed.quiet();
  expect([(await status()).phase, await bed.get("Deployment", CORE)]).toEqual(["RolledBack", undefined]);
});

test("a revert finds the data that the new release has no place for, and the commit removes it", async () => {
  const [first, second] = twoReleases(CORE);
  await publish([...first, secret("state", {})], second);
  await bed.change(CORE, {});
  const object = inSpace(widget(group, { spec: { only1: "precious" } }), CORE);
  await eventually(async () => (await bed.put(object), expect((await bed.read(object)).spec).toEqual(object.spec)));
  await bed.cluster.put([secret("state", { key: "made by the manager" }, CORE)], "manager");
  await bed.change(CORE, { version: "v1.1.0" });
  await bed.patch(object, { metadata: { labels: { any: "write" } } });
  await bed.change(CORE, {});
  expect([(await bed.read(object)).spec, await valueOf("state", "key")]).toEqual([object.spec, "made by the manager"]);
  await bed.change(CORE, { version: "v1.1.0", ...NOW });
  await bed.gone(secret("state", {}, CORE));
});

test("a status from an old backup lowers nothing, with or without clusterctl's record", async () => {
  const release = (minor) => [deployment(CORE, { image: `m:v1.${minor}.0` }), configMap(`only-${minor}`, {})];
  await publish(release(0), release(1));
  const backup = (await bed.change(CORE, {})).status;
  await bed.change(CORE, { version: "v1.1.0", ...NOW });
  await eventually(async () => (await status()).phase === "Ready");
  for (const hasRecord of [true, false]) {
    await restartAfter(async () => {
      if (!hasRecord) await bed.kubectl(`delete providers.clusterctl.cluster.x-k8s.io ${CORE} -n ${CORE}`);
      await bed.put(provider);
      await bed.cluster.client.replaceStatus(await bed.read(provider), backup);
    });
    expect((await bed.outcome(provider, "UnsupportedProviderDowngradeReason")).message).toContain("running v1.1.0");
    expect(await image()).toBe("m:v1.1.0");
    await bed.change(CORE, { version: "v1.1.0" });
  }
});

test("a status that is restored or lost in the middle of a way back takes nothing from the pods that serve", async () => {
  await publishTwoReleases(bed, CORE);
  const backup = (await bed.change(CORE, {})).status;
  await bed.change(CORE, { version: "v1.1.0" });
  bed.cluster.stuck.add(CORE);
  await bed.change(CORE, {}, "Progressing");
  await reportPods(bed, CORE, NEW_POD_STARTING);
  for (const earlier of [backup, {}]) {
    await restartAfter(async () => bed.cluster.client.replaceStatus(await bed.read(provider), earlier));
    await bed.outcome(provider, "Progressing");
    await bed.quiet();
    expect(await stateOf(bed, CORE)).toMatchObject({
      ...{ image: "v1", webhook: "/v2", served: ROLLING.served, storage: "v1" },
      rules: expect.arrayContaining(ROLLING.rules),
    });
  }
});

test("a first install that never had a ready pod can be replaced by an earlier version", async () => {
  await publishTwoReleases(bed, CORE);
  bed.cluster.stuck.add(CORE);
  await bed.change(CORE, { version: "v1.1.0" }, "Progressing");
  bed.cluster.stuck.clear();
  await bed.change(CORE, {});
  expect(await stateOf(bed, CORE)).toMatchObject({ served: ["v1"], storage: "v1", image: "v1" });
});

test("stored objects are migrated once and through status, a refused one is named, and managers keep their fields", async () => {
  const withStatus = (versions) => {
    const definition = crd(group, versions);
    for (const version of definition.spec.versions) version.subresources = { status: {} };
    return [definition, deployment(CORE, { image: versions.join("-") })];
  };
  const unserved = withStatus(["v1", "v2"]);
  unserved[0].spec.versions[0].served = false;
  await publish(withStatus(["v1"]), unserved, withStatus(["v2"]));
  await bed.change(CORE, NOW);
  const object = (version, spec) => inSpace(widget(group, { spec }, version), CORE);
  await bed.put(object("v1", { size: 1, dropped: true }));
  await bed.change(CORE, { version: "v1.1.0", ...NOW });
  await eventually(async () => (await status()).phase === "Ready");

  const rule = { apiGroups: [group], apiVersions: ["*"], operations: ["UPDATE"], resources: ["widgets/status"] };
  const policy = (kind, spec) => ({
    apiVersion: "admissionregistration.k8s.io/v1",
    kind,
    metadata: { name: "no" },
    spec,
  });
  const binding = policy("ValidatingAdmissionPolicyBinding", { policyName: "no", validationActions: ["Deny"] });
  const refusing = { matchConstraints: { resourceRules: [rule] }, validations: [{ expression: "false" }] };
  await bed.put(policy("ValidatingAdmissionPolicy", refusing), binding);
  const tryStatus = () =>
    bed.cluster.client.mergePatch(
      { ...object("v2").metadata, apiVersion: `${group}/v2`, kind: "Widget" },
      {},
      { subresource: "status", dryRun: true },
    );
  await eventually(() => expect(tryStatus()).rejects.toThrow("denied"));
  bed.cluster.stuck.add(CORE);
  const { message } = await bed.change(CORE, { version: "v1.2.0" }, "InstallFailed");
  expect(message).toContain(`Widget ${CORE}/w cannot be migrated`);
  expect((await bed.read(object("v2"))).metadata.managedFields).toMatchObject([{ manager: "gitops" }]);

  await bed.remove(binding);
  await bed.outcome(provider, "Progressing");
  const rewrites = await bed.writesDuring(() => reportPods(bed, CORE, NEW_POD_STARTING));
  expect(rewrites.filter((write) => write.includes("widgets"))).toEqual([]);
  await bed.cluster.rollOut(await bed.get("Deployment", CORE));
  await bed.until(provider);
  await bed.put(object("v2", { size: 2 }));
  expect((await bed.read(object("v2"))).spec).toEqual({ size: 2 });
});

test("an evicted pod is no crash, and a pod that crashes after a patch is rolled back", async () => {
  await bed.install(CORE);
  await bed.put({ apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "default", namespace: CORE } });
  await bed.change(CORE, { patches: [managerPatch({ args: ["--typo"] })] });
  const pod = {
    ...{ apiVersion: "v1", kind: "Pod", metadata: { name: "p", namespace: CORE, labels: { app: CORE } } },
    spec: { containers: [{ name: "manager", image: "m" }] },
  };
  const ended = { terminated: { exitCode: 137 } };
  const container = { name: "manager", image: "m", imageID: "", ready: false, restartCount: 1, state: ended };
  await bed.put(pod);
  await bed.patch(
    pod,
    { status: { phase: "Failed", reason: "Evicted", containerStatuses: [container] } },
    "k",
    "status",
  );
  await reportPods(bed, CORE, DOWN);
  expect((await bed.outcome(provider, "Progressing")).status.phase).toBe("Degraded");

  const crashing = { ...pod, metadata: { ...pod.metadata, name: "q" } };
  await bed.put(crashing);
  await bed.patch(crashing, { status: { containerStatuses: [container] } }, "k", "status");
  expect((await bed.outcome(provider, "RolledBack")).message).toContain("pod q has a crashing container");
  expect(manager(await bed.get("Deployment", CORE)).args).toEqual(["--leader-elect"]);
});

test("status takes neither a changed Secret nor a lost workload for Ready while no operator has seen it", async () => {
  await bed.put(namespace(CORE), secret("vars", { IMAGE: "first-image" }, CORE));
  await bed.install(CORE, { configSecret: { name: "vars" } }, [
    ...sampleObjects(CORE).slice(0, 3),
    deployment(CORE, { image: "${IMAGE}" }),
  ]);
  const row = async () => JSON.parse((await command("status", "--offline", "--output=json")).stdout)[0];
  await restartAfter(async () => {
    expect(await row()).toMatchObject({ ready: true, phase: "Ready" });
    await bed.kubectl(`delete deployment ${CORE} -n ${CORE}`);
    expect(await row()).toMatchObject({ ready: false, message: expect.stringContaining("is missing") });
    await bed.put(secret("vars", { IMAGE: "second-image" }, CORE));
    const { code, stderr } = await command("status", "--offline", "--wait", "--timeout=2s");
    expect([code, stderr]).toEqual([1, expect.stringContaining(`Secret ${CORE}/vars has changed`)]);
  });
  expect((await command("status", "--offline", "--wait")).code).toBe(0);
  expect(await image()).toBe("second-image");
  expect(JSON.stringify(await status())).not.toContain("-image");
});
