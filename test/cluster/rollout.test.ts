import {
  condition,
  configMap,
  crd,
  deployment,
  eventually,
  labelPatch,
  manager,
  managerPatch,
  namespace,
  objectWrites,
  releaseConfigMap,
  sampleObjects,
  sampleProvider,
  secret,
  useCluster,
} from "../support/cluster.js";
import {
  annotated,
  AT_V1,
  AT_V2,
  BOTH_PODS_READY,
  NEW_POD_STARTING,
  PAST_DEADLINE,
  publishTwoReleases,
  reportPods,
  ROLLING,
  stateOf,
  twoReleases,
  UNCOMMITTED,
} from "../support/rollout.js";

const bed = useCluster();
const statusOf = async (name) => (await bed.read(sampleProvider(name))).status;
const outcomes = ({ history }) => history.map(({ version, outcome }) => `${version} ${outcome}`);
const widget = (name, version, fields) => ({
  apiVersion: `${name}.example.com/${version}`,
  kind: "Widget",
  metadata: { name: "w", namespace: name },
  spec: fields,
});

async function installFirst(name, spec = {}, releases) {
  await publishTwoReleases(bed, name, releases);
  await bed.change(name, spec);
}

/** Begins the upgrade with nobody to report its pods. */
async function beginUpgrade(name, spec = {}) {
  bed.cluster.stuck.add(name);
  const outcome = await bed.change(name, { version: "v1.1.0", ...spec }, "Progressing");
  await reportPods(bed, name, NEW_POD_STARTING);
  await bed.quiet();
  return outcome;
}

test("an upgrade expands, rolls, switches, prunes and commits, each when the pods allow it", async () => {
  await installFirst("steps");
  const rolling = await beginUpgrade("steps", { rollout: { stabilizationWindow: "1h" } });
  expect(await stateOf(bed, "steps")).toEqual(ROLLING);
  expect(rolling.status).toMatchObject({ installedVersion: "v1.1.0", stableVersion: "v1.0.0" });
  expect(["ProviderInstalled", "ProviderUpgraded"].map((type) => condition(rolling, type).status)).toEqual([
    "True",
    "False",
  ]);

  await bed.operator.stop();
  await reportPods(bed, "steps", BOTH_PODS_READY);
  await bed.startOperator();
  await bed.quiet();
  expect(await stateOf(bed, "steps")).toEqual(ROLLING);

  await bed.cluster.rollOut(await bed.get("Deployment", "steps"));
  const ready = await bed.until(sampleProvider("steps"));
  expect(await stateOf(bed, "steps")).toEqual(UNCOMMITTED);
  expect(outcomes(ready.status)).toEqual(["v1.1.0 Stabilizing", "v1.0.0 Succeeded"]);
  const [, until] = /^upgraded to v1.1.0; the way back to v1.0.0 is open until (\S+)$/.exec(
    condition(ready, "ProviderUpgraded").message,
  );
  expect(Date.parse(until) - Date.parse(ready.status.rollout.readySince)).toBeGreaterThan(3_598_000);

  await bed.change("steps", { version: "v1.1.0", rollout: { stabilizationWindow: "2s" } });
  await eventually(async () => expect((await statusOf("steps")).stableVersion).toBe("v1.1.0"));
  expect(await stateOf(bed, "steps")).toEqual(AT_V2);
  const committed = await bed.until(sampleProvider("steps"));
  expect(condition(committed, "ProviderUpgraded")).toMatchObject({ status: "True", message: "upgraded to v1.1.0" });
  expect(outcomes(committed.status)).toEqual(["v1.1.0 Succeeded", "v1.0.0 Succeeded"]);
});

test("with staged: false the whole revision is written at once", async () => {
  await installFirst("once");
  await beginUpgrade("once", { rollout: { staged: false } });
  expect(await stateOf(bed, "once")).toEqual({ ...AT_V2, configMaps: ["only-v1", "only-v2"] });
});

test("a failed upgrade is not reported as done, and reverting the spec undoes it", async () => {
  await installFirst("revert");
  await beginUpgrade("revert");
  await reportPods(bed, "revert", PAST_DEADLINE);
  const failed = await bed.outcome(sampleProvider("revert"), "WorkloadFailed");
  expect(condition(failed, "ProviderUpgraded")).toMatchObject({ status: "False", reason: "WorkloadFailed" });
  bed.cluster.stuck.delete("revert");
  const reverted = await bed.change("revert", {});
  expect(await stateOf(bed, "revert")).toEqual(AT_V1);
  expect(outcomes(reverted.status)).toEqual(["v1.0.0 Succeeded", "v1.1.0 Failed", "v1.0.0 Succeeded"]);
  expect(condition(reverted, "ProviderUpgraded")).toBeUndefined();
});

test("a revert within the window removes the managedFields entries at the new version, and only those", async () => {
  await installFirst("fields");
  await bed.put(widget("fields", "v1", { kept: "gitops" }));
  await bed.change("fields", { version: "v1.1.0" });
  await bed.cluster.put([widget("fields", "v2", { only2: "new pod" })], "new-pod");
  await bed.change("fields", {});
  expect(await stateOf(bed, "fields")).toEqual(AT_V1);
  const { metadata } = await bed.read(widget("fields", "v1"));
  expect(metadata.managedFields.map(({ manager }) => manager)).toEqual(["gitops"]);
  await bed.put(widget("fields", "v1", { kept: "again" }));
});

test("after the commit a downgrade needs allow-downgrade, and still needs the stored objects to open", async () => {
  const rollout = { stabilizationWindow: "0s" };
  const downgrade = async (name, reason) => {
    await bed.change(name, { version: "v1.1.0", rollout });
    await eventually(async () => (await statusOf(name)).stableVersion === "v1.1.0");
    const { message } = await bed.change(name, { rollout }, "UnsupportedProviderDowngradeReason");
    expect(message).toContain("allow-downgrade: v1.0.0");
    await bed.put(annotated(sampleProvider(name, { rollout }), "allow-downgrade", "v1.0.0"));
    return bed.outcome(sampleProvider(name), reason);
  };
  await installFirst("stored");
  await bed.put(widget("stored", "v1", { kept: "precious" }));
  expect((await downgrade("stored", "InvalidObject")).message).toMatch(
    /drops the stored version v2, .* would not open/,
  );
  expect(await stateOf(bed, "stored")).toEqual(AT_V2);

  await bed.remove(widget("stored", "v1"));
  await bed.put(annotated(sampleProvider("stored", { rollout }), "retry", "1"));
  await bed.outcome(sampleProvider("stored"), "UnsupportedProviderDowngradeReason");
  await bed.put(annotated(sampleProvider("stored", { rollout }), "allow-downgrade", "v1.0.0"));
  await eventually(async () =>
    expect(await statusOf("stored")).toMatchObject({ installedVersion: "v1.0.0", stableVersion: "v1.0.0" }),
  );
  expect(await stateOf(bed, "stored")).toEqual(AT_V1);
});

test("a further step forward commits at once, and migrates what is stored in a version that it drops", async () => {
  await installFirst("further");
  await bed.put(widget("further", "v1", { kept: "old" }));
  await bed.change("further", { version: "v1.1.0" });
  const third = twoReleases("further")[1];
  third[0].spec.versions.shift();
  await bed.put(releaseConfigMap("further", third, "v1.2.0"));
  const { status } = await bed.change("further", { version: "v1.2.0" });
  expect([status.stableVersion, ...outcomes(status)]).toEqual([
    "v1.1.0",
    "v1.2.0 Stabilizing",
    "v1.1.0 Succeeded",
    "v1.0.0 Succeeded",
  ]);
  const definition = await bed.read(third[0]);
  expect([definition.status.storedVersions, definition.spec.versions.length]).toEqual([["v2"], 1]);
  expect((await bed.read(widget("further", "v2"))).spec).toEqual({ kept: "old" });
  await bed.put(widget("further", "v2", { kept: "new" }));
});

test("workloads that are scaled to zero are Ready, but prove nothing, so the way back stays open", async () => {
  const spec = { deployment: { replicas: 0 }, rollout: { stabilizationWindow: "1ms" } };
  await installFirst("zero", spec);
  const ready = await bed.change("zero", { version: "v1.1.0", ...spec });
  await bed.quiet();
  expect(await stateOf(bed, "zero")).toEqual(UNCOMMITTED);
  expect(condition(ready, "ProviderUpgraded").message).toContain("open until a pod has run");
});

describe("onFailure: Rollback", () => {
  const rollout = { onFailure: "Rollback" };

  test("restores the last good revision after a restart and with the source down, until retry gets a new value", async () => {
    const [first, second] = twoReleases("auto");
    const spec = { rollout, configSecret: { name: "vars" } };
    await bed.put(namespace("auto"), secret("vars", { TOKEN: "marker-4b9e1c7d", UNUSED: "marker-unused-1" }, "auto"));
    await installFirst("auto", spec, [[...first, secret("token", { token: "${TOKEN}" })], second]);
    await beginUpgrade("auto", spec);
    await bed.operator.stop();
    await bed.kubectl("delete configmap auto-v1.0.0 auto-v1.1.0 -n auto");
    await reportPods(bed, "auto", PAST_DEADLINE);
    bed.cluster.stuck.delete("auto");
    await bed.startOperator();

    const stalled = await bed.until(sampleProvider("auto"), "Stalled", "True", "RolledBack");
    expect(condition(stalled, "Stalled").message).toMatch(
      /v1.1.0 failed, .* v1.0.0, is restored: .*ProgressDeadlineExceeded/,
    );
    expect(await stateOf(bed, "auto")).toEqual(AT_V1);
    expect(outcomes(stalled.status)).toEqual(["v1.0.0 RolledBack", "v1.1.0 Failed", "v1.0.0 Succeeded"]);
    expect(
      JSON.stringify([stalled, await bed.list("ConfigMap", { namespace: "auto" }), bed.operator.output]),
    ).not.toContain("marker-");

    const published = await bed.writesDuring(() => publishTwoReleases(bed, "auto"));
    expect(objectWrites(published)).toEqual([]);
    await bed.kubectl("delete service auto -n auto");
    await eventually(async () => expect(await stateOf(bed, "auto")).toEqual(AT_V1));

    await bed.put(annotated(sampleProvider("auto", { version: "v1.1.0", ...spec }), "retry", "1"));
    await bed.until(sampleProvider("auto"));
    expect(await stateOf(bed, "auto")).toEqual(UNCOMMITTED);
  });

  test("acts on rollout.timeout, also for a patch and when the same commit turns it on", async () => {
    await bed.install("late");
    bed.cluster.stuck.add("late");
    await bed.put(
      sampleProvider("late", { rollout: { ...rollout, timeout: "1s" }, patches: [managerPatch({ image: "typo" })] }),
    );
    await eventually(async () => (await statusOf("late")).rollout.rolledBack !== undefined);
    await eventually(async () => manager(await bed.get("Deployment", "late")).image === "example.com/manager:v1");
    await bed.cluster.rollOut(await bed.get("Deployment", "late"));
    await eventually(async () =>
      expect((await bed.outcome(sampleProvider("late"), "RolledBack")).message).toMatch(
        /is restored: the rollout has run out of time/,
      ),
    );

    await bed.change("late", {});
    expect((await statusOf("late")).phase).toBe("Ready");
  });
});

test("while the spec cannot be rendered or applied, the last applied revision is kept from drift, also after a restart", async () => {
  const patches = [labelPatch("Service", { from: "last-applied" })];
  const label = async () => (await bed.get("Service", "held"))?.metadata.labels.from;
  await bed.install("held", { patches });
  for (const [spec, reason] of [
    [{ patches: [managerPatch({ imagePullPolicy: "No" })] }, "InvalidObject"],
    [{ configSecret: { name: "absent" } }, "ComponentsFetchError"],
  ]) {
    await bed.change("held", spec, reason);
    await bed.kubectl("delete service held -n held");
    await eventually(async () => expect(await label()).toBe("last-applied"));
  }
  await bed.operator.stop();
  await bed.kubectl("label service held -n held --overwrite from=drift");
  await bed.startOperator();
  await eventually(async () => expect(await label()).toBe("last-applied"));
  await bed.outcome(sampleProvider("held"), "ComponentsFetchError");
});

test("after a half-applied upgrade the message does not say that nothing was written", async () => {
  await bed.install("quota");
  const quota = {
    apiVersion: "v1",
    kind: "ResourceQuota",
    metadata: { name: "q", namespace: "quota" },
    spec: { hard: { secrets: "1" } },
  };
  await bed.put(
    quota,
    releaseConfigMap("quota", [...sampleObjects("quota"), secret("b", {}), secret("c", {})], "v1.1.0"),
  );
  await bed.kubectl(
    `patch quota q -n quota --subresource=status --type=merge -p {"status":{"hard":{"secrets":"1"},"used":{"secrets":"0"}}}`,
  );
  await eventually(() =>
    expect(bed.kubectl("create service clusterip probe -n quota --tcp=1 --dry-run=server")).resolves.toBeDefined(),
  );
  await bed.change("quota", { version: "v1.1.0" }, "InstallFailed");
  const refusals = () =>
    bed.cluster.plane
      .auditLog()
      .filter(
        ({ requestURI, responseStatus }) => /quota\/secrets.*dryRun/.test(requestURI) && responseStatus.code === 403,
      );
  await eventually(() => refusals().length > 1);
  const { message } = await bed.outcome(sampleProvider("quota"), "InstallFailed");
  const installed = () => bed.list("Secret", { namespace: "quota", labelSelector: "cluster.x-k8s.io/provider" });
  expect(await installed()).toHaveLength(1);
  expect(message).toContain("exceeded quota");
  expect(message).not.toContain("Nothing was written");
  await bed.change("quota", {});
  expect(await installed()).toEqual([]);
});

test("Ready quotes ReplicaFailure, and the status has the server's warnings", async () => {
  const restricted = namespace("warned");
  restricted.metadata.labels = { "pod-security.kubernetes.io/warn": "restricted" };
  await bed.put(restricted, releaseConfigMap("warned", sampleObjects("warned")));
  const { status } = await bed.change("warned", {});
  expect(status.warnings).toEqual([
    expect.stringMatching(/^Deployment\/warned: would violate PodSecurity "restricted:latest"/),
  ]);
  const conditions = [
    { type: "ReplicaFailure", status: "True", reason: "FailedCreate", message: "exceeded quota: pods" },
  ];
  await reportPods(bed, "warned", {
    replicas: 0,
    updatedReplicas: 0,
    readyReplicas: 0,
    availableReplicas: 0,
    conditions,
  });
  const unready = await bed.outcome(sampleProvider("warned"), "Progressing");
  expect(unready.message).toBe("Deployment/warned cannot create its pods (ReplicaFailure): exceeded quota: pods");
  expect(unready.status.warnings).toEqual(status.warnings);
});

test("an installed object with Ready=False holds Ready back", async () => {
  const object = { ...widget("unready", "v1", {}) };
  await bed.install("unready", {}, [crd("unready.example.com"), object]);
  await bed.cluster.put(
    [{ ...object, status: { conditions: [{ type: "Ready", status: "False", message: "no licence" }] } }],
    "its-controller",
  );
  expect((await bed.outcome(sampleProvider("unready"), "Progressing")).message).toBe(
    "Widget/w is not ready: no licence",
  );
});

test("a CRD can lose its conversion webhook, although an injector owns caBundle", async () => {
  const definition = crd("convert.example.com");
  const webhook = {
    conversionReviewVersions: ["v1"],
    clientConfig: { service: { name: "convert", namespace: "convert" } },
  };
  const converting = { ...definition, spec: { ...definition.spec, conversion: { strategy: "Webhook", webhook } } };
  await bed.install("convert", {}, [converting, ...sampleObjects("convert")]);
  const caBundle = btoa(
    await bed.kubectl("config view --raw --flatten -o jsonpath={..certificate-authority-data}").then(atob),
  );
  const injected = { spec: { conversion: { webhook: { clientConfig: { caBundle } } } } };
  await bed.kubectl([
    "patch",
    "crd",
    definition.metadata.name,
    "--field-manager=cainjector",
    "--type=merge",
    "-p",
    JSON.stringify(injected),
  ]);
  await bed.change("convert", {
    patches: [{ target: { kind: "CustomResourceDefinition" }, patch: [{ op: "remove", path: "/spec/conversion" }] }],
  });
  expect((await bed.read(definition)).spec.conversion).toEqual({ strategy: "None" });
});

test("an upgrade that makes an index point at another element is warned of", async () => {
  const patch = [{ op: "add", path: "/spec/template/spec/containers/0/workingDir", value: "/" }];
  const patches = [{ target: { kind: "Deployment" }, patch }];
  const next = deployment("index");
  next.spec.template.spec.containers.unshift({ name: "proxy", image: "example.com/proxy:v1" });
  await bed.install("index", { patches });
  await bed.put(releaseConfigMap("index", [next], "v1.1.0"));
  await bed.change("index", { version: "v1.1.0", patches });
  await bed.quiet();
  expect((await statusOf("index")).warnings).toEqual([
    expect.stringContaining("containers[0] was name=manager, but is name=proxy at v1.1.0"),
  ]);
});

test("restartOnConfigChange restarts pods when a Secret outside the release changes, and not when it is turned on", async () => {
  const generation = async () => (await bed.get("Deployment", "restart")).metadata.generation;
  const rotate = (value) => bed.writesDuring(() => bed.put(secret("login", { value }, "restart")));
  await bed.install("restart", {}, [
    deployment("restart", { envFrom: [{ secretRef: { name: "login" } }] }),
    configMap("other", {}),
  ]);
  await rotate("1");
  await bed.change("restart", { rollout: { restartOnConfigChange: true } });
  expect(await generation()).toBe(1);
  await rotate("2");
  expect(await generation()).toBe(2);
  await bed.change("restart", {});
  await rotate("3");
  expect(await generation()).toBe(2);
});

test("a kubeadm provider without a version takes the core's, and not the newest", async () => {
  const provider = { ...sampleProvider("kubeadm", { version: "" }), kind: "BootstrapProvider" };
  await publishTwoReleases(bed, "kubeadm");
  await bed.put(provider);
  expect((await bed.until(provider)).status.installedVersion).toBe("v1.0.0");
});
