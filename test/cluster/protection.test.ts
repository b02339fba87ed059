// With no option set, no ordinary deletion takes a provider from its Clusters. The operator has the shipped rights.
import {
  clusterCrd,
  CONTROLLERS,
  crd,
  eventually,
  inSpace,
  sampleObjects,
  sampleProvider,
  useCluster,
  widget,
} from "../support/cluster.js";

const bed = useCluster({ operator: false, controllers: CONTROLLERS });
const GROUPS = {
  cloud: "infrastructure.cluster.x-k8s.io",
  spare: "ipam.cluster.x-k8s.io",
  foreign: "foreign.example.com",
};
const NAMES = ["cluster-api", ...Object.keys(GROUPS)];
const cluster = {
  apiVersion: "cluster.x-k8s.io/v1",
  kind: "Cluster",
  metadata: { name: "prod", namespace: "default" },
};
const machine = inSpace(widget(GROUPS.cloud), "default");

async function startOperator(...flags) {
  await bed.kubectl("apply --server-side -k config/default");
  const token = await bed.kubectl("create token provider-operator -n capi-operator-system");
  await bed.startOperator(["--max-retry-delay=1s", ...flags], bed.cluster.plane.writeKubeconfig(token.trim()));
}

const refusalOf = (words) =>
  bed.kubectl(`delete ${words} --dry-run=server`).then(
    () => "allowed",
    ({ message }) => message,
  );
const provider = (name) => `${name === "cluster-api" ? "core" : "infrastructure"}provider ${name} -n ${name}`;
const becomes = (words, text) => eventually(async () => expect(await refusalOf(words)).toMatch(text));
const policies = () => bed.kubectl("get validatingadmissionpolicies,validatingadmissionpolicybindings -o name");
const running = async () =>
  (await bed.list("Deployment")).map(({ metadata }) => metadata.name).filter((name) => NAMES.includes(name));

beforeAll(async () => {
  await startOperator();
  await bed.install("cluster-api", {}, [...sampleObjects("cluster-api"), clusterCrd()]);
  for (const [name, group] of Object.entries(GROUPS)) {
    const rendered = name === "spare" ? [widget(group)] : [];
    if (rendered.length > 0) await bed.put(...rightsOn(group));
    await bed.install(name, {}, [...sampleObjects(name), crd(group), ...rendered]);
  }
});

function rightsOn(group) {
  const labels = { "operator.cluster.x-k8s.io/aggregate-to-operator": "true" };
  const rules = [{ apiGroups: [group], resources: ["*"], verbs: ["*"] }];
  return [
    { apiVersion: "rbac.authorization.k8s.io/v1", kind: "ClusterRole", metadata: { name: group, labels }, rules },
  ];
}

test("without a Cluster, only an object with a finalizer protects its provider", async () => {
  await bed.put(machine);
  expect(await policies()).toBe("");
  await bed.patch(machine, { metadata: { finalizers: ["example.com/hold"] } });
  await becomes(provider("cloud"), /cloud\/cloud is in use by Widget default\/w, and .*deletionPolicy to Delete/);
  await bed.patch(machine, { metadata: { finalizers: null } });
  await becomes(provider("cloud"), "allowed");
  await eventually(async () => expect(await policies()).toBe(""));
});

test("the first Cluster protects the core, a provider with objects, and one whose objects may not be listed", async () => {
  await bed.put(cluster);
  await becomes(provider("cluster-api"), "in use by Cluster default/prod");
  await becomes(provider("cloud"), "in use by Widget default/w, while Cluster default/prod exists");
  await becomes(provider("foreign"), "Cluster default/prod, since the objects of Widget cannot be listed");
  // Its only object is one that it rendered.
  expect(await refusalOf(provider("spare"))).toBe("allowed");
});

test("a policy that is deleted or weakened is put back, and then left alone", async () => {
  await bed.kubectl("delete validatingadmissionpolicybindings --all --wait=false");
  const [first] = await bed.list("ValidatingAdmissionPolicy");
  await bed.patch(first, { spec: { matchConstraints: { objectSelector: { matchLabels: { a: "b" } } } } });
  await eventually(async () => {
    expect((await bed.read(first)).spec).toEqual(first.spec);
    expect(await bed.list("ValidatingAdmissionPolicyBinding")).toHaveLength(3);
  });
  const policyWrites = () => bed.writes(/provider-operator/).filter((write) => /admissionpolic/.test(write));
  const before = policyWrites();
  await bed.operator.stop();
  await startOperator();
  // The new operator has looked at every Provider once it has followed this change.
  await bed.put(inSpace(widget(GROUPS.spare, { metadata: { name: "pool" } }), "default"));
  await becomes(provider("spare"), "in use by Widget default/pool");
  expect(policyWrites().slice(before.length)).toEqual(Array(2).fill(expect.stringMatching(/^create .*-spare-/)));
});

test("a shard looks after its own Providers' policies, and leaves the others'", async () => {
  await bed.operator.stop();
  await bed.remove(inSpace(widget(GROUPS.spare, { metadata: { name: "pool" } }), "default"));
  await startOperator("--namespace=spare");
  await becomes(provider("spare"), "allowed");
  expect(await bed.list("ValidatingAdmissionPolicy")).toHaveLength(3);
});

describe("while the operator is down", () => {
  beforeAll(() => bed.operator.stop());

  test.each([
    provider("cloud"),
    `${provider("cloud")} --cascade=foreground`,
    "infrastructureproviders --all -n cloud",
    "--raw /apis/operator.cluster.x-k8s.io/v1alpha2/namespaces/cloud/infrastructureproviders",
    "namespace cloud",
    "namespace cluster-api",
    "crd coreproviders.operator.cluster.x-k8s.io",
    "-k config/default",
  ])("kubectl delete %s is refused", async (words) => {
    await expect(bed.kubectl(`delete ${words}`)).rejects.toThrow("is in use by");
    expect(await running()).toHaveLength(NAMES.length);
    for (const name of NAMES) expect((await bed.read(sampleProvider(name))).metadata.deletionTimestamp).toBeUndefined();
  });

  test("deletionPolicy insists at once", async () => {
    await bed.patch(sampleProvider("foreign"), { spec: { deletionPolicy: "Orphan" } });
    expect(await refusalOf(provider("foreign"))).toBe("allowed");
    await bed.patch(sampleProvider("foreign"), { spec: { deletionPolicy: null } });
  });
});

test("after the last Cluster, deleting all Providers at once removes everything, and every policy", async () => {
  // That much of `kubectl delete -k` went through.
  await bed.gone({ apiVersion: "v1", kind: "Namespace", metadata: { name: "capi-operator-system" } });
  await startOperator();
  await bed.remove(cluster);
  for (const name of NAMES) await becomes(provider(name), "allowed");
  await bed.kubectl("delete capi-providers --all -A --timeout=90s");
  expect([await running(), await policies()]).toEqual([[], ""]);
});

test("Providers that go because their CRD is deleted leave what they installed, even under Delete", async () => {
  await bed.install("cluster-api", { deletionPolicy: "Delete" });
  await bed.kubectl("delete crd coreproviders.operator.cluster.x-k8s.io --timeout=90s");
  expect((await bed.get("Deployment", "cluster-api")).metadata.ownerReferences).toBeUndefined();
  expect(await bed.get("ClusterRole", "cluster-api")).toBeDefined();
});
