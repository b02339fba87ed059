import { folderWith } from "../support/cli.js";
import { configMap, crd, eventually, sampleObjects, sampleProvider, useCluster } from "../support/cluster.js";
import { commandsOn } from "../support/commands.js";
import { releaseFiles } from "../support/repository.js";

const bed = useCluster();
const { succeeds, fails, writesOf } = commandsOn(bed);
const groupOf = (name) => `${name}.example.com`;
const withCrd = (name) => [...sampleObjects(name), crd(groupOf(name))];
const widget = (name) => ({ apiVersion: `${groupOf(name)}/v1`, kind: "Widget", metadata: { name, namespace: name } });

/** The names of what is left of a sample. */
async function leftOf(name) {
  const kinds = "infrastructureproviders,deployments,clusterroles,crds,secrets,providers.clusterctl.cluster.x-k8s.io";
  const names = (await bed.kubectl(`get ${kinds} -A -o name`)).split("\n");
  return names.filter((one) => one.includes(name)).map((one) => one.split(/[./]/)[0]);
}

describe("after the operator is gone", () => {
  beforeAll(async () => {
    for (const name of ["plain", "whole", "twice", "used", "stuck", "kept", "forced"])
      await bed.install(name, {}, withCrd(name));
    await bed.install("orphan", { deletionPolicy: "Orphan" }, withCrd("orphan"));
    await bed.operator.stop();
  });

  test("delete removes a provider and its record, and leaves its CRDs", async () => {
    expect((await succeeds("delete infrastructure/plain")).stdout).toBe("InfrastructureProvider plain/plain deleted\n");
    expect(await leftOf("plain")).toEqual(["customresourcedefinition"]);
  });

  test("delete finishes a deletion that kubectl began", async () => {
    await bed.kubectl("delete infrastructureprovider stuck -n stuck --wait=false");
    await succeeds("delete InfrastructureProvider/stuck");
    expect(await leftOf("stuck")).toEqual(["customresourcedefinition"]);
  });

  test("--include-crds removes the CRDs too, also those of a provider that is gone", async () => {
    await succeeds("delete infrastructure/twice");
    const { stdout } = await succeeds("delete infrastructure/whole infrastructure/twice --include-crds");
    expect(stdout).toContain("2 CRDs deleted");
    expect([...(await leftOf("whole")), ...(await leftOf("twice"))]).toEqual([]);
  });

  test("--include-crds deletes nothing while a CRD has objects", async () => {
    await bed.put(widget("used"));
    const writes = await writesOf(async () =>
      expect(await fails("delete infrastructure/used --include-crds")).toContain("would delete Widget/used in used"),
    );
    expect(writes).toEqual([]);
  });

  test("deletionPolicy Orphan keeps the workloads, and so their CRDs", async () => {
    expect(await fails("delete infrastructure/orphan --include-crds")).toContain("has deletionPolicy Orphan");
    await succeeds("delete infrastructure/orphan");
    expect(await leftOf("orphan")).toEqual(expect.arrayContaining(["deployment", "customresourcedefinition"]));
    expect(await leftOf("orphan")).not.toContain("infrastructureprovider");
  });

  test("a provider in use is refused and gets its policy, which goes when nothing uses it", async () => {
    const policies = () => bed.kubectl("get validatingadmissionpolicies,validatingadmissionpolicybindings -o name");
    await bed.patch(widget("used"), { metadata: { finalizers: ["example.com/hold"] } });
    expect(await fails("delete infrastructure/kept infrastructure/used")).toMatch(
      /InfrastructureProvider used\/used is in use by Widget used\/used\. Nothing was deleted; .*--force/,
    );
    expect(await leftOf("kept")).toContain("infrastructureprovider");
    await eventually(() => expect(bed.kubectl("delete namespace used --dry-run=server")).rejects.toThrow("in use"));

    await bed.patch(widget("used"), { metadata: { finalizers: null } });
    await succeeds("delete infrastructure/used");
    expect(await leftOf("used")).toEqual(["customresourcedefinition"]);
    expect(await policies()).toBe("");
  });

  test("init gives a provider in use its policy, and --force deletes it all the same", async () => {
    await bed.put(widget("forced"));
    await bed.patch(widget("forced"), { metadata: { finalizers: ["example.com/hold"] } });
    await succeeds("init");
    // At once, and so without kubectl, which takes as long to start as a policy does to come into force.
    const dryRun = { method: "DELETE", path: "/api/v1/namespaces/forced", query: { dryRun: "All" } };
    await expect(bed.cluster.client.transport.request(dryRun)).rejects.toThrow("in use");
    expect((await bed.read(sampleProvider("forced"))).metadata.deletionTimestamp).toBeUndefined();
    await succeeds("delete infrastructure/forced --force");
    expect(await leftOf("forced")).toEqual(["customresourcedefinition"]);
    expect(await bed.kubectl("get validatingadmissionpolicies -o name")).toBe("");
  });

  test("the core provider is refused while others need it, and --force warns of them", async () => {
    expect(await fails("delete core/cluster-api")).toMatch(/is needed by .*InfrastructureProvider kept\/kept/);
    const { stderr } = await succeeds("delete core/cluster-api --force");
    expect(stderr).toMatch(/warning: the core provider is still needed by .*InfrastructureProvider kept\/kept/);
    const core = sampleProvider("cluster-api");
    await succeeds("init -f core.yaml", { files: { "core.yaml": [core] } });
    expect(await bed.get("Deployment", "cluster-api")).toBeDefined();
  });

  test("the Secret that init made goes with its provider", async () => {
    const objects = [...sampleObjects("made"), configMap("settings", { token: "${TOKEN}" })];
    const releases = folderWith(releaseFiles("infrastructure-made", objects));
    await succeeds(`init --releases ${releases} -i made`, { env: { TOKEN: "abcdef" } });
    expect(await leftOf("made")).toContain("secret");
    await succeeds("delete infrastructure/made");
    expect(await leftOf("made")).toEqual([]);
  });

  test.each([
    ["infrastructure/kept infrastructure/kpet", 'there is no InfrastructureProvider kpet; did you mean "kept"?'],
    ["infrastructure/kept -n other", "there is no InfrastructureProvider kept in namespace other"],
    ["kept", '"kept" is not KIND/NAME'],
    ["InfrastuctureProvider/kept", 'did you mean "InfrastructureProvider"?'],
  ])("delete %s is refused, and deletes nothing", async (words, message) => {
    expect(await writesOf(async () => expect(await fails(`delete ${words}`)).toContain(message))).toEqual([]);
  });
});

describe("beside a running operator", () => {
  beforeAll(async () => {
    await bed.operator.stop();
    await bed.startOperator([
      "--leader-elect",
      "--leader-elect-namespace=default",
      "--leader-elect-retry-period=500ms",
    ]);
  });
  afterAll(() => bed.operator.stop("SIGTERM"));

  test("delete leaves the work to it", async () => {
    await bed.install("led");
    expect(await writesOf(() => succeeds("delete infrastructure/led"))).toEqual(["delete infrastructureproviders led"]);
    expect(await bed.read(sampleProvider("led"))).toBeUndefined();
    expect(await bed.get("Deployment", "led")).toBeUndefined();
  });
});
