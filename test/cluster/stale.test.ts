// What the operator believes may be wrong: a gateway answered, a watch is silent, a write is late, or etcd was restored.
import { Informer } from "../../src/kube/informer.js";
import {
  condition,
  configMap,
  crd,
  deployment,
  eventually,
  manager,
  managerPatch,
  objectWrites,
  releaseConfigMap,
  sampleObjects,
  sampleProvider,
  useCluster,
  widget,
} from "../support/cluster.js";
import { isWatch, isWrite, startProxy } from "../support/proxy.js";

// No garbage collector runs here, so whatever the operator forgets stays and is seen.
const bed = useCluster();
const FLAGS = ["--min-retry-delay=50ms", "--max-retry-delay=500ms"];
let proxy;

async function restart(flags = FLAGS) {
  await bed.operator.stop();
  await bed.startOperator(flags, proxy.kubeconfig);
}

beforeEach(async () => {
  proxy = await startProxy(bed.cluster.plane);
  await restart();
});
afterEach(() => proxy.close());

const inventoryOf = async (provider) => (await bed.read(provider)).status.inventory.map(({ kind }) => kind);
const imageOf = async (name) => manager(await bed.get("Deployment", name)).image;
const isOfProviders = ({ url }) => url.includes("/infrastructureproviders");

/** Lets no event about Providers through. Every other request works. */
function silenceProviderWatch() {
  proxy.before = async (request) => isWatch(request) && isOfProviders(request);
  proxy.seizeWatches(() => undefined, isOfProviders);
}

test.each([
  ["text", 404, "default backend - 404", /rbac/],
  ["object", 404, "default backend - 404", /clusterroles\//],
  ["json", 404, '{"message": "no Route matched"}', /rbac|\/apis$/],
  ["empty", 200, "{}", /rbac/],
])("a gateway's answer (%s) takes no entry out of the inventory", async (name, code, body, paths) => {
  const [account, role] = sampleObjects(name);
  const provider = await bed.install(name, {}, [account, role]);
  await bed.put(releaseConfigMap(name, [account], "v1.1.0"));
  proxy.before = async ({ url }, response) => paths.test(url) && response.writeHead(code).end(body);
  const { message } = await bed.change(name, { version: "v1.1.0" }, "OldComponentsDeletionError");
  expect(message).toContain(`cannot delete ClusterRole/${name}: something in front of the API server answered`);
  const { inventory, installedVersion, history } = (await bed.read(provider)).status;
  expect(inventory.map(({ kind }) => kind)).toContain("ClusterRole");
  expect(installedVersion).toBe(history[0].version);

  proxy.before = async () => false;
  await bed.until(provider);
  expect([await inventoryOf(provider), await bed.read(role)]).toEqual([["ServiceAccount"], undefined]);
});

test("no entry of the inventory blocks a later pass or the deletion, whatever its name", async () => {
  const provider = await bed.install("names");
  const odd = ["a/b", "..", "50%", "a b?c#d", "é", "x".repeat(400)].flatMap((text) => [
    { apiVersion: "v1", kind: "ConfigMap", namespace: "names", name: text },
    { apiVersion: "v1", kind: "ConfigMap", namespace: text, name: "a" },
    { apiVersion: "rbac.authorization.k8s.io/v1", kind: "ClusterRole", name: text },
    { apiVersion: `${text}/v1`, kind: "Widget", name: "a" },
    { apiVersion: "v1", kind: text, name: "a" },
  ]);
  const unplaced = { apiVersion: "v1", kind: "ConfigMap", name: "a" };
  async function addOddEntries() {
    await bed.operator.stop();
    const live = await bed.read(provider);
    await bed.cluster.client.replaceStatus(live, {
      ...live.status,
      inventory: [...live.status.inventory, ...odd, unplaced],
    });
  }
  await addOddEntries();
  await restart();
  expect((await bed.change("names", { patches: [managerPatch({ workingDir: "/" })] })).status.inventory).toHaveLength(
    4,
  );
  await addOddEntries();
  await bed.cluster.client.delete(await bed.read(provider));
  await restart();
  await bed.gone(provider);
});

describe("a write that arrives late overwrites nothing", () => {
  test("an update, a create, the status, clusterctl's record or the revision kept for a rollback", async () => {
    const paths = ["/deployments/", "/configmaps/added", "/status", "clusterctl.cluster.x-k8s.io", "-rollback"];
    const rollout = { onFailure: "Rollback", stabilizationWindow: "0s" };
    const provider = await bed.install("late", { rollout });
    for (const minor of ["1", "2"]) {
      const objects = [deployment("late", { image: `example.com/manager:v1.${minor}` }), configMap("added", { minor })];
      await bed.put(releaseConfigMap("late", objects, `v1.${minor}.0`));
    }
    await bed.quiet();
    const held = new Map();
    proxy.before = async (request, response) => {
      const path = isWrite(request) && paths.find((one) => request.url.includes(one) && !held.has(one));
      return path && held.set(path, request) && response.destroy();
    };
    for (const version of ["v1.1.0", "v1.2.0"]) {
      await bed.change("late", { version, rollout });
      await eventually(async () => (await bed.read(provider)).status.stableVersion === version);
      await bed.quiet();
    }
    for (const path of paths) expect([path, await proxy.deliver(held.get(path))]).toEqual([path, 409]);
  });

  test("a prune of what is wanted again", async () => {
    const objects = sampleObjects("late-prune");
    await bed.install("late-prune", {}, objects);
    let held;
    proxy.before = async (request, response) => request.method === "DELETE" && (held = request) && response.destroy();
    const patches = [{ target: { kind: "ClusterRole" }, patch: "$patch: delete" }];
    await bed.change("late-prune", { patches }, "OldComponentsDeletionError");
    await bed.change("late-prune", { patches: [{ ...patches[0], patch: "metadata: {labels: {back: again}}" }] });
    expect(await proxy.deliver(held)).toBe(409);
    expect(await bed.read(objects[1])).toBeDefined();
  });
});

test("a status that lands after the operator has given it up is put right", async () => {
  const provider = await bed.install("given-up");
  await bed.quiet();
  // One reconcile fails, and its status is held back. The next succeeds, and so finds no status to change.
  let held;
  proxy.before = async (request, response) => {
    if (held) return false;
    if (request.url.includes("/status")) return (held = request) && response.destroy();
    return request.url.includes("/configmaps") && response.writeHead(502).end();
  };
  await bed.put(releaseConfigMap("given-up", [], "v1.1.0"));
  await eventually(() => Boolean(held));
  await bed.quiet(1000);
  expect([held.body.includes("answered 502"), await proxy.deliver(held)]).toEqual([true, 200]);
  await bed.until(provider);
});

describe("while the watch of Providers is silent", () => {
  test("a deletion ends, though the cached Provider makes each write conflict", async () => {
    const held = configMap("held", {}, "spin");
    held.metadata.finalizers = ["example.com/hold"];
    const provider = await bed.install("spin", {}, [held]);
    await bed.cluster.client.delete(await bed.read(provider));
    await bed.outcome(provider, "Deleting");
    silenceProviderWatch();
    await bed.patch(provider, { metadata: { annotations: { note: "unseen" } } });
    const writes = await bed.writesDuring(async () => {
      await bed.patch(held, { metadata: { finalizers: null } });
      await bed.gone(provider);
    });
    expect(writes.length).toBeLessThan(5);
  });

  test("a Provider that was suspended meanwhile repairs nothing", async () => {
    const provider = await bed.install("unseen");
    await bed.quiet();
    silenceProviderWatch();
    await bed.put(sampleProvider("unseen", { suspend: true }));
    await bed.kubectl("set image deployment/unseen -n unseen manager=by-hand");
    await bed.until(provider, "Suspended");
    expect(await imageOf("unseen")).toBe("by-hand");
  });
});

test("a read that the watch has overtaken does not set the cache back", async () => {
  const object = (step) => configMap("overtaken", { step }, "default");
  const stop = new AbortController();
  let cached;
  const informer = new Informer({ apiVersion: "v1", kind: "ConfigMap" }, (before, after) => {
    if ((after ?? before).metadata.name === "overtaken") cached = after;
  });
  await bed.put(object("1"));
  await informer.start(bed.cluster.client.until(stop.signal), { timeoutMs: 60_000, onError: () => undefined });
  const first = cached;
  await bed.put(object("2"));
  const read = await bed.read(first);
  await bed.put(object("3"));
  await eventually(() => cached.data.step === "3");
  stop.abort();

  informer.correct(first, read);
  expect(cached.data.step).toBe("3");
  // This is what a read finds after etcd is restored.
  informer.correct(cached, read);
  expect(cached.data.step).toBe("2");
});

test("where every watch stays silent, lists find what has changed", async () => {
  await restart([...FLAGS, "--watch-timeout=1s"]);
  await bed.install("mute");
  proxy.before = async (request) => isWatch(request);
  proxy.seizeWatches(() => undefined);
  await bed.kubectl("delete service mute -n mute");
  await eventually(async () => Boolean(await bed.get("Service", "mute")));
  await bed.change("mute", { patches: [managerPatch({ workingDir: "/" })] });
});

test("conflicts that do not end back off", async () => {
  await restart(["--min-retry-delay=1h"]);
  await bed.install("conflicts");
  const conflict = JSON.stringify({ kind: "Status", code: 409, message: "the object has been modified" });
  proxy.before = async (request, response) =>
    isWrite(request) && request.url.includes("/deployments/") && response.writeHead(409).end(conflict);
  const patches = [managerPatch({ workingDir: "/" })];
  expect((await bed.change("conflicts", { patches }, "InstallFailed")).message).toContain("has been modified");
  // This would never return if the operator went on trying.
  await bed.quiet();
});

test("the watch of a kind is closed when no Provider has an object of it any more", async () => {
  const group = "watched.example.com";
  const watches = () => proxy.watched().filter((url) => url.includes(group)).length;
  const objects = [crd(group), widget(group), configMap("other", {})];
  // Under DeleteIfUnused the kind is also watched for its users.
  const spec = { deletionPolicy: "Delete" };
  const provider = await bed.install("watched", spec, objects);
  await eventually(() => watches() === 1);
  await bed.change("watched", { ...spec, patches: [{ target: { kind: "Widget" }, patch: "$patch: delete" }] });
  await eventually(() => watches() === 0);
  await bed.change("watched", spec);
  await eventually(() => watches() === 1);
  await bed.remove(provider);
  await eventually(() => watches() === 0);
});

test("after etcd is restored to before an upgrade, the cluster stays at the restored spec", async () => {
  const provider = await bed.install("restore");
  await bed.put(releaseConfigMap("restore", [deployment("restore", { image: "example.com/manager:v2" })], "v1.1.0"));
  const restore = await bed.cluster.plane.backUp();
  // The restored etcd must not catch up with the operator's cache while the test runs.
  for (let round = 0; round < 200; round++) await bed.put(configMap("filler", { round: `${round}` }, "default"));
  await bed.change("restore", { version: "v1.1.0" });
  await bed.quiet();

  const before = bed.writes().length;
  await restore();
  await bed.kubectl("delete service restore -n restore");
  await eventually(async () => Boolean(await bed.get("Service", "restore")));
  await bed.quiet();
  expect(objectWrites(bed.writes().slice(before))).toEqual(["patch services restore"]);
  const restored = await bed.read(provider);
  expect([restored.status.installedVersion, condition(restored, "Ready").status]).toEqual(["v1.0.0", "True"]);
  expect([await imageOf("restore"), await inventoryOf(provider)]).toEqual([
    "example.com/manager:v1",
    ["ServiceAccount", "ClusterRole", "Service", "Deployment"],
  ]);
  // The watches work again.
  await bed.change("restore", { suspend: false });
});
