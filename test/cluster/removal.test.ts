import {
  configMap,
  CONTROLLERS,
  crd,
  deployment,
  eventually,
  inSpace,
  labelPatch,
  namespace,
  releaseConfigMap,
  sampleObjects,
  sampleProvider,
  useCluster,
  widget,
} from "../support/cluster.js";

const bed = useCluster({ controllers: CONTROLLERS });
const KINDS = ["ServiceAccount", "ClusterRole", "Service", "Deployment"];
const present = async (name) =>
  (await Promise.all(KINDS.map((kind) => bed.get(kind, name)))).filter(Boolean).map(({ kind }) => kind);
const drop = (kind) => ({ target: { kind }, patch: "$patch: delete" });

test("an upgrade is in place, and prunes only after the new pods are up", async () => {
  await bed.install("up", {}, [...sampleObjects("up"), crd("up.example.com")]);
  const { uid } = (await bed.get("Deployment", "up")).metadata;
  bed.cluster.stuck.add("up");
  await bed.put(releaseConfigMap("up", [deployment("up", { image: "example.com/manager:v2" })], "v1.1.0"));
  await bed.change("up", { version: "v1.1.0" }, "Progressing");
  await bed.quiet();
  expect(await present("up")).toEqual(KINDS);

  await bed.cluster.rollOut(await bed.get("Deployment", "up"));
  const { status } = await bed.until(sampleProvider("up"));
  expect(await present("up")).toEqual(["Deployment"]);
  expect((await bed.get("Deployment", "up")).metadata.uid).toBe(uid);
  expect(await bed.read(crd("up.example.com"))).toBeDefined();
  expect(status.inventory.map(({ kind }) => kind)).toEqual(["Deployment"]);
  await bed.until(sampleProvider("up"), "ProviderUpgraded");
});

test("an object whose apiVersion changes is not pruned", async () => {
  const at = (version) => inSpace(widget("moved.example.com", { a: 1 }, version), "moved");
  await bed.install("moved", {}, [crd("moved.example.com", ["v1"]), at("v1")]);
  const { uid } = (await bed.read(at("v1"))).metadata;
  const next = crd("moved.example.com", ["v1", "v2"]);
  next.spec.versions[0].served = false;
  await bed.put(releaseConfigMap("moved", [next, at("v2")], "v1.1.0"));
  await bed.change("moved", { version: "v1.1.0" });
  expect((await bed.read(at("v2"))).metadata.uid).toBe(uid);
});

test("objects that opted out or were handed over are spared", async () => {
  const drift = { ignore: [{ target: { kind: "ClusterRole" } }] };
  const provider = await bed.install("spare", { drift });
  await bed.writesDuring(async () => {
    await bed.kubectl("annotate service spare -n spare operator.cluster.x-k8s.io/prune=disabled");
    await bed.kubectl("label clusterrole spare --overwrite cluster.x-k8s.io/provider=someone-else");
  });
  await bed.change("spare", { drift, patches: [drop("Service|ClusterRole|ServiceAccount")] });
  await bed.remove(provider);
  expect(await present("spare")).toEqual(["ClusterRole", "Service"]);
  expect((await bed.get("Service", "spare")).metadata.ownerReferences).toBeUndefined();
});

test("patches that leave no object are refused", async () => {
  await bed.install("empty");
  expect((await bed.change("empty", { patches: [drop(".*")] }, "ComponentsPatchError")).message).toContain(
    "no object is left",
  );
  expect(await present("empty")).toEqual(KINDS);
});

test("deleting a Provider removes what it installed, from the inventory alone, and nothing else", async () => {
  const patches = [labelPatch("ClusterRole", { "cluster.x-k8s.io/provider": "renamed" })];
  const provider = await bed.install("bye", { patches }, [...sampleObjects("bye"), crd("bye.example.com")]);
  const lookalike = configMap("lookalike", {}, "bye");
  lookalike.metadata.labels = { "clusterctl.cluster.x-k8s.io": "", "cluster.x-k8s.io/provider": "infrastructure-bye" };
  const users = inSpace(widget("bye.example.com"), "bye");
  await bed.put(lookalike, users);
  await bed.remove(releaseConfigMap("bye", []));
  await bed.remove(provider);
  expect(await present("bye")).toEqual([]);
  expect([await bed.read(lookalike), await bed.read(users)]).not.toContain(undefined);
});

test.each(["background", "foreground"])("a custom resource goes before its controller (%s)", async (name) => {
  const resource = inSpace(widget(`${name}.example.com`), name);
  const provider = await bed.install(name, {}, [...sampleObjects(name), crd(`${name}.example.com`), resource]);
  await bed.writesDuring(() => bed.patch(resource, { metadata: { finalizers: ["example.com/hold"] } }));
  await bed.kubectl(`delete infrastructureprovider ${name} -n ${name} --wait=false --cascade=${name}`);
  expect((await bed.outcome(provider, "Deleting")).message).toContain("Widget/w");
  await eventually(async () => !(await bed.read(provider)).metadata.finalizers.includes("foregroundDeletion"));
  expect(await present(name)).toEqual(KINDS);
  await bed.patch(resource, { metadata: { finalizers: null } });
  await bed.gone(provider);
  expect(await present(name)).toEqual([]);
});

test.each([
  ["policy", { deletionPolicy: "Orphan" }, "background"],
  ["suspended", { deletionPolicy: "Orphan", suspend: true }, "background"],
  ["cascade", {}, "orphan"],
])("orphaning (%s) leaves everything running, out of the garbage collector's reach", async (name, spec, cascade) => {
  await bed.install(name);
  await bed.put(sampleProvider(name, spec));
  await bed.kubectl(`delete infrastructureprovider ${name} -n ${name} --cascade=${cascade}`);
  expect(await present(name)).toEqual(KINDS);
  expect((await bed.get("Deployment", name)).metadata.ownerReferences).toBeUndefined();
});

describe("a foreground deletion spares", () => {
  const deleteInForeground = (name) =>
    bed.kubectl(`delete infrastructureprovider ${name} -n ${name} --cascade=foreground`);
  const owners = async (kind, name) => (await bed.get(kind, name)).metadata.ownerReferences;

  test.each([
    ["paused", { suspend: true }],
    ["failing", { configSecret: { name: "absent" } }],
  ])("the orphans of a %s Provider", async (name, spec) => {
    await bed.install(name, { deletionPolicy: "Delete" });
    expect(await owners("Deployment", name)).toHaveLength(1);
    await bed.writesDuring(() => bed.put(sampleProvider(name, { ...spec, deletionPolicy: "Orphan" })));
    expect(await owners("Deployment", name)).toBeUndefined();
    await deleteInForeground(name);
    expect(await present(name)).toEqual(KINDS);
  });

  test("what opted out, by a patch or by hand", async () => {
    const annotations = { "operator.cluster.x-k8s.io/prune": "disabled" };
    await bed.install("opted", {
      deletionPolicy: "Delete",
      patches: [{ target: { kind: "Service" }, patch: { metadata: { annotations } } }],
    });
    await bed.writesDuring(() =>
      bed.kubectl("annotate deployment opted -n opted operator.cluster.x-k8s.io/prune=disabled"),
    );
    expect([await owners("Service", "opted"), await owners("Deployment", "opted")]).toEqual([undefined, undefined]);
    await deleteInForeground("opted");
    expect(await present("opted")).toEqual(["Service", "Deployment"]);
  });
});

test("a renamed key in additionalManifests prunes nothing, and an empty one does", async () => {
  const manifests = JSON.stringify(configMap("precious", {}));
  const extra = (data) => bed.put(configMap("extra", data, "renamed"));
  const precious = () => bed.get("ConfigMap", "precious", "renamed");
  await bed.put(namespace("renamed"));
  await extra({ manifests });
  const provider = await bed.install("renamed", { additionalManifests: { name: "extra" } });
  await extra({ "extra.yaml": manifests });
  expect((await bed.outcome(provider, "ComponentsFetchError")).message).toContain(
    'no key "manifests", only extra.yaml, and ConfigMap/precious would be pruned',
  );
  expect(await precious()).toBeDefined();
  await extra({ manifests: "" });
  await bed.until(provider);
  expect(await precious()).toBeUndefined();
});

test("a terminating namespace finishes, with cluster RBAC removed", async () => {
  await bed.install("doomed");
  await bed.kubectl("delete namespace doomed --wait=false");
  await eventually(async () => (await bed.get("Namespace", "doomed")) === undefined);
  expect(await bed.get("ClusterRole", "doomed")).toBeUndefined();
});
