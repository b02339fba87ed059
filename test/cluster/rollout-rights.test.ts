import {
  clusterCrd,
  configMap,
  CONTROLLERS,
  crd,
  eventually,
  inSpace,
  labelPatch,
  releaseConfigMap,
  sampleObjects,
  sampleProvider,
  useCluster,
  widget,
} from "../support/cluster.js";

const POLICIES = "admissionregistration.k8s.io/v1/validatingadmissionpolic";
const BEFORE_1_30 = [
  `--runtime-config=${POLICIES}ies=false,${POLICIES}ybindings=false`,
  "--disable-admission-plugins=ValidatingAdmissionPolicy",
];

// The operator runs here with the shipped RBAC, and nothing more.
const bed = useCluster({ operator: false, controllers: CONTROLLERS, apiServerFlags: BEFORE_1_30 });

beforeAll(async () => {
  await bed.kubectl("apply --server-side -k config/default");
  const token = await bed.kubectl("create token provider-operator -n capi-operator-system");
  await bed.startOperator(["--max-retry-delay=1s"], bed.cluster.plane.writeKubeconfig(token.trim()));
  await bed.install("cluster-api", {}, [...sampleObjects("cluster-api"), clusterCrd()]);
});

test("the shipped rights are enough to migrate stored objects", async () => {
  const group = "infrastructure.cluster.x-k8s.io";
  const stored = (version) => ({
    apiVersion: `${group}/${version}`,
    kind: "Widget",
    metadata: { name: "w", namespace: "migrate" },
    a: 1,
  });
  await bed.install("migrate", {}, [crd(group, ["v1"])]);
  await bed.put(stored("v1"), releaseConfigMap("migrate", [crd(group, ["v1", "v2"])], "v1.1.0"));
  await bed.change("migrate", { version: "v1.1.0", rollout: { staged: false } });
  await bed.put(releaseConfigMap("migrate", [crd(group, ["v2"]), configMap("new", {})], "v1.2.0"));

  await bed.change("migrate", { version: "v1.2.0" });
  expect((await bed.read(crd(group))).status.storedVersions).toEqual(["v2"]);
  expect((await bed.read(stored("v2"))).a).toBe(1);
  await bed.put({ ...stored("v2"), b: 2 });
  const user = "--as=system:serviceaccount:capi-operator-system:provider-operator";
  expect(await bed.kubectl(`auth can-i patch widgets.${group} --subresource=status ${user}`)).toBe("yes\n");
  await bed.remove(sampleProvider("migrate"));
});

test("without admission policies, the deletion of a provider in use waits, is managed, and can be cancelled", async () => {
  const group = "controlplane.cluster.x-k8s.io";
  const cluster = {
    apiVersion: "cluster.x-k8s.io/v1",
    kind: "Cluster",
    metadata: { name: "prod", namespace: "default" },
  };
  const provider = await bed.install("needed", {}, [...sampleObjects("needed"), crd(group)]);
  const { uid } = (await bed.get("Deployment", "needed")).metadata;
  await bed.put(cluster, inSpace(widget(group), "default"));
  await bed.kubectl("delete infrastructureprovider needed -n needed --cascade=foreground --wait=false");
  expect((await bed.outcome(provider, "InUse")).message).toMatch(
    /in use by Widget default\/w, while Cluster default\/prod exists\. To cancel it, set spec.deletionPolicy to Orphan/,
  );
  await bed.put(sampleProvider("needed", { patches: [labelPatch("Service", { changed: "yes" })] }));
  await eventually(async () => expect((await bed.get("Service", "needed")).metadata.labels.changed).toBe("yes"));

  await bed.patch(provider, { spec: { deletionPolicy: "Orphan" } });
  await bed.gone(provider);
  await bed.put(provider);
  await bed.until(provider);
  expect((await bed.get("Deployment", "needed")).metadata).toMatchObject({ uid, generation: 1 });

  const core = sampleProvider("cluster-api");
  await bed.kubectl("delete coreprovider cluster-api -n cluster-api --wait=false");
  expect((await bed.outcome(core, "InUse")).message).toMatch(
    /Cluster default\/prod, InfrastructureProvider needed\/needed/,
  );
  // A Namespace is never held up, since the pods go with it in any case.
  await bed.kubectl("delete namespace needed --timeout=90s");
  expect(await bed.get("Deployment", "cluster-api")).toBeDefined();
  await bed.remove(cluster);
  await bed.gone(core);
  await bed.install("cluster-api", {}, [...sampleObjects("cluster-api"), clusterCrd()]);
});
