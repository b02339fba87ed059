import {
  configMap,
  CONTROLLERS,
  crd,
  eventually,
  objectWrites,
  releaseConfigMap,
  sampleObjects,
  sampleProvider,
  useCluster,
} from "../support/cluster.js";

// The operator runs here with the shipped RBAC, and nothing more.
const bed = useCluster({ operator: false, controllers: CONTROLLERS });

beforeAll(async () => {
  await bed.kubectl("apply --server-side -k config/default");
  const token = await bed.kubectl("create token provider-operator -n capi-operator-system");
  await bed.startOperator(["--max-retry-delay=1s"], bed.cluster.plane.writeKubeconfig(token.trim()));
  await bed.install("cluster-api", { deletionPolicy: "DeleteIfUnused" }, [...sampleObjects("cluster-api"), clusters()]);
});

function clusters() {
  const definition = crd("cluster.x-k8s.io");
  return {
    ...definition,
    metadata: { name: "clusters.cluster.x-k8s.io" },
    spec: { ...definition.spec, names: { kind: "Cluster", plural: "clusters" } },
  };
}

test("the shipped rights are enough to migrate stored objects", async () => {
  const group = "infrastructure.cluster.x-k8s.io";
  const widget = (version) => ({
    apiVersion: `${group}/${version}`,
    kind: "Widget",
    metadata: { name: "w", namespace: "migrate" },
    a: 1,
  });
  await bed.install("migrate", {}, [crd(group, ["v1"])]);
  await bed.put(widget("v1"), releaseConfigMap("migrate", [crd(group, ["v1", "v2"])], "v1.1.0"));
  await bed.change("migrate", { version: "v1.1.0", rollout: { staged: false } });
  await bed.put(releaseConfigMap("migrate", [crd(group, ["v2"]), configMap("new", {})], "v1.2.0"));

  await bed.change("migrate", { version: "v1.2.0" });
  expect((await bed.read(crd(group))).status.storedVersions).toEqual(["v2"]);
  expect((await bed.read(widget("v2"))).a).toBe(1);
  await bed.put({ ...widget("v2"), b: 2 });
  const user = "--as=system:serviceaccount:capi-operator-system:provider-operator";
  expect(await bed.kubectl(`auth can-i patch widgets.${group} --subresource=status ${user}`)).toBe("yes\n");
  await bed.remove(sampleProvider("migrate"));
});

test("DeleteIfUnused waits, even in a foreground deletion, for the Clusters and Providers that need it", async () => {
  const group = "controlplane.cluster.x-k8s.io";
  const spec = { deletionPolicy: "DeleteIfUnused" };
  const cluster = (name, fields) => ({
    apiVersion: "cluster.x-k8s.io/v1",
    kind: "Cluster",
    metadata: { name, namespace: "default" },
    spec: fields,
  });
  const [using, other] = [
    cluster("using", { controlPlaneRef: { apiGroup: group, kind: "Widget", name: "w" } }),
    cluster("other", {}),
  ];
  const provider = await bed.install("needed", spec, [...sampleObjects("needed"), crd(group)]);
  await bed.put(using, other);
  await bed.kubectl("delete infrastructureprovider needed -n needed --cascade=foreground --wait=false");
  expect((await bed.outcome(provider, "InUse")).message).toMatch(/needed by Cluster default\/using$/);
  await bed.kubectl("delete service needed -n needed");
  await eventually(async () => expect(await bed.get("Service", "needed")).toBeDefined());
  expect(objectWrites(bed.writes(/provider-operator/)).filter((write) => /^delete .* needed/.test(write))).toEqual([]);
  expect(await bed.get("Deployment", "needed")).toBeDefined();

  const core = sampleProvider("cluster-api");
  await bed.kubectl("delete coreprovider cluster-api -n cluster-api --wait=false");
  expect((await bed.outcome(core, "InUse")).message).toMatch(
    /Cluster default\/other, Cluster default\/using, .*InfrastructureProvider needed\/needed/,
  );
  await bed.remove(using);
  await bed.gone(provider);
  expect([await bed.get("Deployment", "needed"), Boolean(await bed.get("Deployment", "cluster-api"))]).toEqual([
    undefined,
    true,
  ]);
  await bed.remove(other);
  await bed.gone(core);
  await bed.install("cluster-api", spec, [...sampleObjects("cluster-api"), clusters()]);
});
