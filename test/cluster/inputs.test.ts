import { gzipSync } from "node:zlib";
import { printYamlDocuments } from "../../src/manifest/yaml/write.js";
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

const bed = useCluster();

test("other kinds wait for the core provider, and Ready waits for its rollout", async () => {
  await bed.remove(sampleProvider("cluster-api"));
  const early = await bed.create("early");
  const waiting = await bed.until(early, "PreflightCheckPassed", "False", "WaitingForCoreProviderReady");
  expect(waiting.metadata.finalizers).toEqual(["provider.cluster.x-k8s.io"]);
  expect([condition(waiting, "Reconciling").status, condition(waiting, "Stalled")]).toEqual(["True", undefined]);

  bed.cluster.stuck.add("cluster-api");
  const core = await bed.until(await bed.create("cluster-api"), "ProviderInstalled");
  expect(condition(core, "Ready")).toMatchObject({
    status: "False",
    message: expect.stringContaining("Deployment/cluster-api"),
  });
  expect(core.status).toMatchObject({ installedVersion: "v1.0.0", contract: "v1beta2", observedGeneration: 1 });
  expect(await bed.get("Deployment", "early")).toBeUndefined();

  bed.cluster.stuck.delete("cluster-api");
  await bed.cluster.rollOut(await bed.get("Deployment", "cluster-api"));
  const { status } = await bed.until(early);
  expect(
    status.conditions.map(({ type, status, observedGeneration }) => [type, status, observedGeneration]).sort(),
  ).toEqual([
    ["PreflightCheckPassed", "True", 1],
    ["ProviderInstalled", "True", 1],
    ["Ready", "True", 1],
  ]);
  expect(bed.operator.logs.find(({ message }) => message === "create Deployment/early")).toMatchObject({
    provider: "InfrastructureProvider/early/early",
    reconcileID: expect.stringMatching(/^[\da-f-]{36}$/),
  });
});

test("objects get the labels, and under deletionPolicy Delete namespaced ones get the owner", async () => {
  const { metadata } = await bed.read(await bed.install("owned", { deletionPolicy: "Delete" }));
  const [service, role] = [await bed.get("Service", "owned"), await bed.get("ClusterRole", "owned")];
  expect(role.metadata.labels).toEqual({
    "clusterctl.cluster.x-k8s.io": "",
    "cluster.x-k8s.io/provider": "infrastructure-owned",
  });
  expect(role.metadata.ownerReferences).toBeUndefined();
  expect(service.metadata.ownerReferences).toEqual([
    {
      apiVersion: "operator.cluster.x-k8s.io/v1alpha2",
      kind: "InfrastructureProvider",
      name: "owned",
      uid: metadata.uid,
    },
  ]);
});

test("objects stay raw: a NetworkPolicy keeps its from, and a 64-bit integer its digits", async () => {
  const from = [{ podSelector: { matchLabels: { app: "client" } } }];
  const policy = {
    apiVersion: "networking.k8s.io/v1",
    kind: "NetworkPolicy",
    metadata: { name: "raw" },
    spec: { podSelector: {}, ingress: [{ from }] },
  };
  const widget = {
    apiVersion: "raw.example.com/v1",
    kind: "Widget",
    metadata: { name: "raw" },
    spec: { size: 9223372036854775807n },
  };
  await bed.install("raw", {}, [widget, policy, crd("raw.example.com")]);
  expect((await bed.get("NetworkPolicy", "raw")).spec.ingress).toEqual([{ from }]);
  expect(await bed.kubectl("get widgets.raw.example.com raw -n raw -o json")).toContain('"size": 9223372036854775807');
});

test("a kind that the cluster lacks is named, and the install goes on when it appears, in its own scope", async () => {
  const widget = { apiVersion: "late.example.com/v1", kind: "Widget", metadata: { name: "late" } };
  const provider = await bed.create("late", {}, [...sampleObjects("late"), widget]);
  expect((await bed.outcome(provider, "WaitingForKinds")).message).toContain("Widget (late.example.com/v1)");
  expect(await bed.get("Service", "late")).toBeUndefined();
  await bed.put(crd("late.example.com", ["v1"], undefined, "Cluster"));
  await bed.until(provider);
  expect((await bed.read(widget)).metadata.ownerReferences).toBeUndefined();
});

test("edits of a patch, the config Secret, patchesFrom and additionalManifests reach the live objects", async () => {
  const spec = {
    configSecret: { name: "vars" },
    patchesFrom: [{ configMap: { name: "org" } }],
    additionalManifests: { name: "extra" },
  };
  const org = (team) => configMap("org", { patches: printYamlDocuments([[labelPatch("Service", { team })]]) }, "edits");
  const extra = (value) =>
    configMap("extra", { manifests: printYamlDocuments([configMap("edits", { value })]) }, "edits");
  await bed.put(namespace("edits"), secret("vars", { LEVEL: "1" }, "edits"), org("a"), extra("one"));
  const objects = [...sampleObjects("edits").slice(0, 3), deployment("edits", { args: ["--v=${LEVEL}"] })];
  await bed.install("edits", { ...spec, patches: [managerPatch({ workingDir: "/a" })] }, objects);
  const live = async () => manager(await bed.get("Deployment", "edits"));

  await bed.change("edits", { ...spec, patches: [managerPatch({ workingDir: "/b" })] });
  expect((await live()).workingDir).toBe("/b");
  await bed.change("edits", spec);
  expect(await live()).not.toHaveProperty("workingDir");
  await bed.put(secret("vars", { LEVEL: "2" }, "edits"), org("b"), extra("two"));
  await eventually(async () => {
    expect((await live()).args).toEqual(["--v=2"]);
    expect((await bed.get("Service", "edits")).metadata.labels.team).toBe("b");
    expect((await bed.get("ConfigMap", "edits")).data.value).toBe("two");
  });
});

describe("bad input", () => {
  const objects = printYamlDocuments(sampleObjects("bad"));
  const release = (text) => releaseConfigMap("bad", text);
  const bomb = { ...release(""), binaryData: { components: gzipSync(Buffer.alloc(80 * 2 ** 20)).toString("base64") } };
  bomb.metadata = { ...bomb.metadata, annotations: { "provider.cluster.x-k8s.io/compressed": "true" } };
  delete bomb.data.components;
  beforeEach(() => bed.install("bad"));

  test.each([
    [
      "a malformed patch",
      { patches: [{ patch: "- op: ad\n  path: /x" }] },
      objects,
      "ComponentsPatchError",
      'patches[0]: operation 0: unknown op "ad"; did you mean "add"?',
    ],
    [
      "a misspelt key",
      { patches: [{ taget: { kind: "Service" }, patch: "metadata: {labels: {a: b}}" }] },
      objects,
      "ComponentsPatchError",
      'did you mean "target"?',
    ],
    [
      "a missing Secret",
      { configSecret: { name: "nope" } },
      objects,
      "ComponentsFetchError",
      "Secret bad/nope not found",
    ],
    [
      "a missing ConfigMap",
      { additionalManifests: { name: "nope" } },
      objects,
      "ComponentsFetchError",
      "ConfigMap bad/nope not found",
    ],
    [
      "a missing version",
      { version: "v1.0.7" },
      objects,
      "CAPIVersionIncompatibility",
      "no selected ConfigMap holds v1.0.7",
    ],
    ["a malformed version", { version: "latest" }, objects, "IncorrectVersionFormat", "latest"],
    ["no source", { fetchConfig: null }, objects, "FetchConfigValidationError", "needs spec.fetchConfig"],
    ["a missing variable", {}, `${objects}# \${NEEDED}\n`, "ComponentsFetchError", "no value for variable NEEDED"],
    ["bad YAML", {}, `${objects}---\na: [\n`, "ComponentsFetchError", "invalid YAML"],
    ["an empty release", {}, "# nothing\n", "ComponentsFetchError", "holds no objects"],
    ["a gzip bomb", {}, bomb, "ComponentsFetchError", "larger than the limit of 12 MiB after decompression"],
  ])("%s is named, touches nothing, and clears when fixed", async (_, spec, text, reason, message) => {
    const provider = sampleProvider("bad", spec);
    if (spec.fetchConfig === null) delete provider.spec.fetchConfig;
    const writes = await bed.writesDuring(async () => {
      await bed.put(typeof text === "string" ? release(text) : text, provider);
      const outcome = await bed.outcome(provider, reason);
      expect(outcome.message).toContain(message);
      expect(condition(outcome, "Stalled").status).toBe("True");
      expect(condition(outcome, "ProviderInstalled")).toMatchObject({ status: "False", reason });
      await bed.put(release(objects));
      expect(condition(await bed.change("bad", {}), "Stalled")).toBeUndefined();
    });
    expect(objectWrites(writes)).toEqual([]);
  });

  test("creating the missing Secret clears it, and other Providers carry on meanwhile", async () => {
    await bed.change("bad", { configSecret: { name: "later" } }, "ComponentsFetchError");
    await bed.install("bystander");
    await bed.put(secret("later", {}, "bad"));
    await bed.until(sampleProvider("bad"));
  });
});

test("an empty version is resolved once, and the spec is never written", async () => {
  const provider = sampleProvider("newest");
  delete provider.spec.version;
  const release = (version) => releaseConfigMap("newest", sampleObjects("newest"), version);
  await bed.put(namespace("newest"), release("v1.0.0"), release("v1.1.0"), provider);
  await bed.until(provider);
  expect(await bed.writesDuring(() => bed.put(release("v1.2.0")))).toEqual([]);
  const { spec, status } = await bed.read(provider);
  expect([spec.version, status.resolvedVersion, status.installedVersion]).toEqual([undefined, "v1.1.0", "v1.1.0"]);
});

test("the report is in the status, and its warnings are Events, once", async () => {
  const patches = [
    labelPatch("Service", { a: "b" }),
    { name: "typo", ...labelPatch("Servce", { a: "b" }) },
    { ...labelPatch("Service", { c: "d" }), versions: ">=2" },
  ];
  const { status } = await bed.until(await bed.create("report", { patches, manager: { gracefulShutDown: "1s" } }));
  expect(status.patches).toEqual([
    { name: "patches[0]", matchedCount: 1, changedCount: 1, matched: ["Service/report"], changed: ["Service/report"] },
    {
      name: "typo",
      matchedCount: 0,
      changedCount: 0,
      warnings: ['matches no object: none has kind "Servce"; did you mean "Service"?'],
    },
    { name: "patches[2]", skipped: true, matchedCount: 0, changedCount: 0 },
  ]);
  await bed.quiet();
  const warnings = (await bed.events("report")).filter(({ type }) => type === "Warning");
  expect(warnings.map(({ reason }) => reason).sort()).toEqual(["PatchWarning", "SettingWarning"]);
});

test("a report of 1,000 entries stays small", async () => {
  const patches = Array.from({ length: 1000 }, (_, index) => ({
    target: { name: `absent-${"x".repeat(200)}-${index}` },
    patch: "a: b",
  }));
  const { status } = await bed.until(await bed.create("many", { patches }));
  expect(status.patches).toHaveLength(1000);
  expect(JSON.stringify(status).length).toBeLessThan(200_000);
});

test("a duplicate Provider is refused, and deleting it leaves the working one alone", async () => {
  await bed.install("twin");
  const copy = { ...sampleProvider("twin"), metadata: { name: "twin", namespace: "default" } };
  const writes = await bed.writesDuring(async () => {
    await bed.put(copy);
    expect((await bed.outcome(copy, "MoreThanOneExists")).message).toContain("InfrastructureProvider twin/twin");
    await bed.remove(copy);
  });
  expect(objectWrites(writes)).toEqual([]);
  await bed.until(sampleProvider("twin"));
});

test("a misnamed CoreProvider fails alone", async () => {
  const misnamed = { ...sampleProvider("cluster-api"), metadata: { name: "core", namespace: "default" } };
  await bed.put(misnamed);
  await bed.until(misnamed, "PreflightCheckPassed", "False", "IncorrectCoreProviderNameReason");
  await bed.install("unbothered");
  await bed.remove(misnamed);
});

test("SIGTERM ends the operator with success, and a restart writes nothing", async () => {
  await bed.install("again");
  const writes = await bed.writesDuring(async () => {
    expect(await bed.operator.stop("SIGTERM")).toBe(0);
    await bed.startOperator(["--sync-period=1s"]);
    await bed.resyncs("again", 3);
    await bed.operator.stop("SIGTERM");
    await bed.startOperator();
  });
  expect(writes).toEqual([]);
});
