import { refOf } from "../../src/manifest/object.js";
import { resourcePath } from "../../src/kube/discovery.js";
import {
  configMap,
  deployment,
  inSpace,
  manager,
  largeCrd,
  namespace,
  objectWrites,
  releaseConfigMap,
  sampleObjects,
  sampleProvider,
  secret,
  useCluster,
} from "../support/cluster.js";

const bed = useCluster();

const release = (name, container = {}, pod = {}) => [
  ...sampleObjects(name).slice(0, 3),
  configMap("settings", { a: "1" }),
  deployment(
    name,
    { envFrom: [{ configMapRef: { name: "settings" } }], ports: [{ containerPort: 80 }], ...container },
    pod,
  ),
];

/** Creates the objects as the former installer did: by Update, which also owns every default. */
async function installAs(fieldManager, name, objects, owner) {
  const { client } = bed.cluster;
  const labels = { "clusterctl.cluster.x-k8s.io": "", "cluster.x-k8s.io/provider": `infrastructure-${name}` };
  const placed = objects.map((object) => ({
    ...object,
    metadata: {
      ...object.metadata,
      labels,
      ...(object.kind !== "ClusterRole" && { namespace: name, ...(owner && { ownerReferences: [owner] }) }),
    },
  }));
  for (const body of placed) {
    await client.transport.request({
      method: "POST",
      path: resourcePath(await client.resource(refOf(body)), name),
      query: { fieldManager },
      body,
    });
  }
  return placed;
}

const identities = (objects) =>
  Promise.all(
    objects.map(async (object) => (({ uid, generation }) => [uid, generation])((await bed.read(object)).metadata)),
  );

test("upstream's install is taken over without a rollout, and removals then work", async () => {
  await bed.operator.stop();
  const settings = {
    deployment: { nodeSelector: { pool: "a" }, containers: [{ name: "manager", args: { "--a": "1", "--b": "2" } }] },
  };
  const provider = await bed.create("former", settings, release("former"));
  const { uid } = (await bed.read(provider)).metadata;
  const owner = { apiVersion: provider.apiVersion, kind: provider.kind, name: "former", uid };
  const running = release("former", { args: ["--leader-elect", "--b=2", "--a=1"] }, { nodeSelector: { pool: "a" } });
  const objects = await installAs("manager", "former", running, owner);
  await bed.cluster.put(objects, "capi-operator");
  const [leftover] = await installAs("manager", "former", [configMap("never-pruned", {})], owner);
  const [controllers] = await installAs("manager", "former", [configMap("made-by-the-provider", {})]);
  await bed.cluster.client.replaceStatus(await bed.read(provider), {
    installedVersion: "v1.0.0",
    contract: "v1beta2",
    observedGeneration: 1,
  });
  const before = await identities(objects);

  await bed.startOperator();
  await bed.until(provider);
  expect(await identities(objects)).toEqual(before);
  expect((await bed.get("Deployment", "former")).metadata.managedFields.map(({ manager }) => manager).sort()).toEqual([
    "kubelet",
    "provider-operator",
  ]);
  expect([await bed.read(leftover), Boolean(await bed.read(controllers))]).toEqual([undefined, true]);

  await bed.change("former", {});
  const live = await bed.get("Deployment", "former");
  expect([live.spec.template.spec.nodeSelector, manager(live).args]).toEqual([undefined, ["--leader-elect"]]);
});

describe("a restored Provider", () => {
  test("without a status or a version does not upgrade what runs", async () => {
    await bed.remove(await bed.install("blind", { deletionPolicy: "Orphan" }));
    // clusterctl's record would say which version runs.
    await bed.kubectl("delete providers.clusterctl.cluster.x-k8s.io infrastructure-blind -n blind");
    await bed.put(releaseConfigMap("blind", [deployment("blind", { image: "example.com/manager:v2" })], "v1.1.0"));
    const writes = await bed.writesDuring(async () => {
      expect((await bed.change("blind", { version: "" }, "ComponentsUpgradeError")).message).toContain(
        "set spec.version",
      );
    });
    expect(objectWrites(writes)).toEqual([]);
    expect((await bed.change("blind", {})).status.installedVersion).toBe("v1.0.0");
  });

  test("without a status or a version stays at the version in clusterctl's inventory", async () => {
    await bed.remove(await bed.install("recorded", { deletionPolicy: "Orphan" }));
    const newer = [deployment("recorded", { image: "example.com/manager:v2" })];
    await bed.put(releaseConfigMap("recorded", newer, "v1.1.0"));
    expect((await bed.change("recorded", { version: "" })).status.installedVersion).toBe("v1.0.0");
    expect(manager(await bed.get("Deployment", "recorded")).image).toBe("example.com/manager:v1");
  });

  test("with its status installs everything again, even where drift is left alone", async () => {
    const provider = await bed.install("restored", { drift: { mode: "Off" } });
    const { status } = await bed.read(provider);
    await bed.remove(provider);
    await bed.operator.stop();
    await bed.put(provider);
    await bed.cluster.client.replaceStatus(await bed.read(provider), { ...status, conditions: [] });
    await bed.startOperator();
    await bed.until(provider);
    expect(await bed.get("ClusterRole", "restored")).toBeDefined();
  });
});

describe("over clusterctl init", () => {
  const group = "clusterctl.cluster.x-k8s.io";
  const record = (name, version, space = name) => ({
    apiVersion: `${group}/v1alpha3`,
    kind: "Provider",
    metadata: { name: `infrastructure-${name}`, namespace: space },
    providerName: name,
    type: "InfrastructureProvider",
    version,
  });

  test("the running version is respected, and the inventory object follows an upgrade", async () => {
    const versions = ["v1.0.0", "v1.1.0", "v1.2.0"].map((version) => releaseConfigMap("ctl", release("ctl"), version));
    await bed.put(namespace("ctl"), ...versions);
    const objects = await installAs("clusterctl", "ctl", release("ctl"));
    await installAs("clusterctl", "ctl", [record("ctl", "v1.1.0")]);
    const before = await identities(objects);

    const refused = await bed.writesDuring(() =>
      bed.change("ctl", { version: "v1.0.0" }, "UnsupportedProviderDowngradeReason"),
    );
    expect(objectWrites(refused)).toEqual([]);
    expect((await bed.change("ctl", { version: "" })).status.installedVersion).toBe("v1.1.0");
    expect(await identities(objects)).toEqual(before);

    await bed.change("ctl", { version: "v1.2.0" });
    expect((await bed.read(record("ctl"))).version).toBe("v1.2.0");
    await bed.remove(sampleProvider("ctl"));
    expect(await bed.read(record("ctl"))).toBeUndefined();
  });

  test("a field that only the old install had is removed at adoption, and shown", async () => {
    await bed.put(namespace("stray"));
    await installAs("clusterctl", "stray", [...release("stray", { workingDir: "/old" }), record("stray", "v1.0.0")]);
    const { status } = await bed.until(await bed.create("stray", {}, release("stray")));
    expect(manager(await bed.get("Deployment", "stray"))).not.toHaveProperty("workingDir");
    expect(status.lastChange.diff.split("\n").filter((line) => /^[-+] spec/.test(line))).toEqual([
      "- spec.template.spec.containers[name=manager].workingDir: /old",
    ]);
  });

  test("an upgrade that clusterctl makes behind the operator's back is reported, and is not undone", async () => {
    const provider = await bed.install("behind", {}, release("behind"));
    const newer = release("behind", { image: "example.com/manager:v2" });
    await bed.put(releaseConfigMap("behind", newer, "v1.1.0"));
    const asClusterctl = (object, patch) => bed.patch(object, patch, "clusterctl");
    const live = await bed.get("Deployment", "behind");

    // These are the steps of `clusterctl upgrade apply`.
    const writes = await bed.writesDuring(async () => {
      await asClusterctl(live, { spec: { replicas: 0 } });
      expect((await bed.outcome(provider, "UpgradedByClusterctl")).message).toContain("as it does in an upgrade");
      for (const entry of (await bed.read(provider)).status.inventory)
        await bed.cluster.client.delete(await bed.cluster.client.get(entry));
      await bed.quiet();
      await installAs("clusterctl", "behind", newer);
      await asClusterctl(record("behind"), { version: "v1.1.0" });
    });
    expect(objectWrites(writes)).toEqual([]);
    expect((await bed.outcome(provider, "UpgradedByClusterctl")).message).toContain(
      "clusterctl has upgraded this provider to v1.1.0, but the Provider is at v1.0.0",
    );

    const { uid, generation } = (await bed.read(live)).metadata;
    expect((await bed.change("behind", { version: "v1.1.0" })).status.installedVersion).toBe("v1.1.0");
    expect((await bed.read(live)).metadata).toMatchObject({ uid, generation });
  });

  test("a Provider in another namespace than the install is refused", async () => {
    await bed.put(record("elsewhere", "v1.0.0", "default"));
    expect((await bed.outcome(await bed.create("elsewhere"), "MoreThanOneExists")).message).toContain(
      "in namespace default",
    );
  });

  test("a first install does not make the server read every provider's record from etcd", async () => {
    await bed.install("one-of-many");
    const lists = bed.cluster.plane
      .auditLog()
      .filter(({ verb, requestURI }) => verb === "list" && requestURI.startsWith(`/apis/${group}/v1alpha3/providers?`))
      .map(({ requestURI }) => new URLSearchParams(requestURI.split("?")[1]))
      .filter((query) => query.get("limit") !== "1");
    expect(new Set(lists.map((query) => query.get("resourceVersion")))).toEqual(new Set(["0"]));
  });
});

test("a takeover that would reset a variable stops, and names the variable but not its value", async () => {
  const objects = (key, pool, fresh) => [
    { ...secret("login"), data: { key } },
    deployment("reset", { args: [`--feature-gates=${fresh}Pool=${pool},Same=true`] }),
  ];
  await bed.put(namespace("reset"));
  await bed.cluster.put(
    objects(btoa("live-credential"), true, "").map((one) => inSpace(one, "reset")),
    "clusterctl",
  );
  const provider = await bed.create("reset", {}, objects("${KEY:=}", "${POOL:=false}", "New=${NEW:=true},"));
  const { message } = await bed.outcome(provider, "ComponentsFetchError");
  expect(message).toMatch(/^the Provider has no value for KEY, POOL, so taking over Secret\/login, Deployment\/reset /);
  expect(message).not.toContain(btoa("live-credential"));

  const mended = sampleProvider("reset", { variables: { KEY: btoa("live-credential") } });
  mended.metadata.annotations = { "operator.cluster.x-k8s.io/allow-reset": "POOL" };
  await bed.put(mended);
  await bed.until(provider);
  expect(atob((await bed.get("Secret", "login", "reset")).data.key)).toBe("live-credential");
});

test("sibling providers share a CRD that is the same in both, and no other", async () => {
  const [same, other] = [largeCrd("siblings.example.com"), largeCrd("siblings.example.com", ["v1", "v2"])];
  const siblings = await Promise.all(
    ["brother", "sister"].map((name) => bed.create(name, {}, [same, configMap(name, {})])),
  );
  const statuses = await Promise.all(siblings.map(async (one) => (await bed.until(one)).status));
  expect(statuses.map(({ inventory }) => inventory.length).sort()).toEqual([1, 2]);
  await bed.outcome(await bed.create("stranger", {}, [other]), "OwnedByAnotherProvider");

  for (const name of ["brother", "sister"]) await bed.put(releaseConfigMap(name, [other], "v1.1.0"));
  await bed.put(...["brother", "sister"].map((name) => sampleProvider(name, { version: "v1.1.0" })));
  for (const one of siblings) await bed.until(one);
  expect((await bed.read(other)).spec.versions).toHaveLength(2);
});
