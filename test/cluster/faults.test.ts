import { Connection } from "../../src/kube/connection.js";
import { Transport } from "../../src/kube/transport.js";
import { equal } from "../../src/manifest/json.js";
import {
  configMap,
  crd,
  deployment,
  eventually,
  labelPatch,
  largeCrd,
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
import { killAtEveryWrite } from "../support/kill.js";
import { isWatch, isWrite, startProxy } from "../support/proxy.js";
import { PAST_DEADLINE, reportPods } from "../support/rollout.js";

// No garbage collector runs here, so whatever the operator forgets stays and is seen.
const bed = useCluster();
let proxy;
const start = (flags = []) => bed.startOperator(["--min-retry-delay=50ms", ...flags], proxy.kubeconfig);

beforeEach(async () => {
  await bed.operator.stop();
  proxy = await startProxy(bed.cluster.plane);
});
afterEach(() => proxy.close());

const v1 = (name) => [crd(`${name}.example.com`), ...sampleObjects(name).slice(1), configMap("only-v1", {})];
const v2 = (name) => [
  crd(`${name}.example.com`, ["v1", "v2"]),
  sampleObjects(name)[1],
  deployment(name, { image: "example.com/manager:v2" }),
  configMap("only-v2", {}),
];
const V1 = (name) => [`ClusterRole/${name}`, "ConfigMap/only-v1", `Deployment/${name}`, `Service/${name}`];
const V2 = (name) => [`ClusterRole/${name}`, "ConfigMap/only-v2", `Deployment/${name}`];

async function installed(name) {
  const labelSelector = `cluster.x-k8s.io/provider=infrastructure-${name}`;
  const lists = await Promise.all(
    ["ClusterRole", "ConfigMap", "Deployment", "Service"].map((kind) => bed.list(kind, { labelSelector })),
  );
  return lists.flat().map(({ kind, metadata }) => `${kind}/${metadata.name}`);
}

const prepare = (name) =>
  bed.put(namespace(name), releaseConfigMap(name, v1(name)), releaseConfigMap(name, v2(name), "v1.1.0"));

const isReady = async (provider) => {
  const { metadata, status } = await bed.read(provider);
  return (
    status.conditions?.some(
      ({ type, status, observedGeneration }) =>
        type === "Ready" && status === "True" && observedGeneration === metadata.generation,
    ) ?? false
  );
};

test("killed at each write of an install, an upgrade and a delete", async () => {
  const provider = sampleProvider("kill");
  await prepare("kill");
  await bed.put(provider);
  expect(await killAtEveryWrite(bed, proxy, () => isReady(provider))).toBeGreaterThanOrEqual(7);
  expect(await installed("kill")).toEqual(V1("kill"));
  const widget = { apiVersion: "kill.example.com/v1", kind: "Widget", metadata: { name: "users", namespace: "kill" } };
  await bed.put(widget, sampleProvider("kill", { version: "v1.1.0" }));

  expect(await killAtEveryWrite(bed, proxy, () => isReady(provider))).toBeGreaterThanOrEqual(6);
  expect(await installed("kill")).toEqual(V2("kill"));

  await bed.cluster.client.delete(await bed.read(provider));
  expect(await killAtEveryWrite(bed, proxy, async () => !(await bed.read(provider)))).toBeGreaterThanOrEqual(3);
  expect(await installed("kill")).toEqual([]);
  expect(await bed.read(widget)).toBeDefined();
}, 300_000);

describe("a large CRD that a crash leaves without its schemas", () => {
  async function crashAfterCreating(definition, action) {
    proxy.after = async (request) =>
      isWrite(request) && request.url.includes(definition.metadata.name) && bed.operator.stop();
    await action();
    await bed.operator.exited;
    proxy.after = async () => undefined;
    await bed.kubectl(`wait --for=condition=Established crd/${definition.metadata.name}`);
    const path = `/apis/${definition.spec.group}/v1/namespaces/default/widgets`;
    const storing = bed.cluster.client.transport.request({ method: "POST", path, body: widget(definition.spec.group) });
    await expect(storing).rejects.toMatchObject({ code: 404 });
    // `clusterctl move` would try to list a kind whose CRD has its label.
    expect((await bed.read(definition)).metadata.labels).toBeUndefined();
  }
  const isWhole = (definition) =>
    eventually(async () => equal((await bed.read(definition)).spec.versions, definition.spec.versions));

  test("stores nothing, and is finished by the install or the upgrade that began it", async () => {
    const [first, added] = [largeCrd("large.example.com", ["v2", "v1"]), largeCrd("added.example.com", ["v2", "v1"])];
    const provider = sampleProvider("large");
    await start();
    await crashAfterCreating(first, () => bed.create("large", {}, [first, deployment("large")]));
    expect(await bed.get("Deployment", "large")).toBeUndefined();
    await killAtEveryWrite(bed, proxy, () => isReady(provider));
    await isWhole(first);

    proxy.before = async () => false;
    await start();
    await bed.put(releaseConfigMap("large", [first, added, deployment("large", { image: "new" })], "v1.1.0"));
    await crashAfterCreating(added, () => bed.put(sampleProvider("large", { version: "v1.1.0" })));
    bed.cluster.stuck.add("large");
    await start();
    await eventually(async () => manager(await bed.get("Deployment", "large")).image === "new");
    expect((await bed.read(added)).spec.versions).toEqual(added.spec.versions);
    await bed.cluster.rollOut(await bed.get("Deployment", "large"));
    await bed.until(provider);
    expect((await bed.read(added)).metadata.annotations).toEqual((await bed.read(first)).metadata.annotations);
  }, 300_000);

  test("is finished by the repair that began it", async () => {
    const adopted = largeCrd("repaired.example.com");
    await bed.put(adopted);
    await start();
    await bed.install("repaired", {}, [adopted]);
    await crashAfterCreating(adopted, () => bed.kubectl(`delete crd ${adopted.metadata.name} --wait=false`));
    await start();
    await isWhole(adopted);
  });

  test("does not bar a release that lacks its storage version", async () => {
    const [first, second] = [largeCrd("barred.example.com"), largeCrd("barred.example.com", ["v2"])];
    const next = sampleProvider("barred", { version: "v1.1.0" });
    await start();
    await crashAfterCreating(first, () => bed.create("barred", {}, [first, deployment("barred")]));
    await bed.put(releaseConfigMap("barred", [second, deployment("barred")], "v1.1.0"), next);
    await start();
    await bed.until(next);
    await isWhole(second);
  });

  test("gives no value to an ignored path, and is finished as a small CRD too", async () => {
    const [large, small] = [largeCrd("ignored.example.com"), crd("ignored.example.com")];
    const drift = { ignore: [{ target: { kind: "CustomResourceDefinition" }, paths: ["/spec/versions/0/served"] }] };
    await start();
    await crashAfterCreating(large, () => bed.create("ignored", { drift }, [large]));
    await bed.put(
      releaseConfigMap("ignored", [small], "v1.1.0"),
      sampleProvider("ignored", { drift, version: "v1.1.0" }),
    );
    await start();
    await bed.until(sampleProvider("ignored"));
    await isWhole(small);
  });
});

test("what a crashed upgrade created is pruned when the upgrade is called off", async () => {
  await start();
  await bed.install("revert", {}, sampleObjects("revert"));
  proxy.after = async (request) => isWrite(request) && request.url.includes("only-v2") && bed.operator.stop();
  await bed.put(
    releaseConfigMap("revert", [...sampleObjects("revert"), configMap("only-v2", {})], "v1.1.0"),
    sampleProvider("revert", { version: "v1.1.0" }),
  );
  await bed.operator.exited;
  proxy.after = async () => undefined;
  expect(await installed("revert")).toContain("ConfigMap/only-v2");
  await bed.put(sampleProvider("revert"));
  await start();
  await bed.until(sampleProvider("revert"));
  expect(await installed("revert")).not.toContain("ConfigMap/only-v2");
});

test("a revert that fails part of the way leaves the pods that still serve their API version", async () => {
  await start(["--min-retry-delay=1h"]);
  await prepare("halfway");
  // The storage version stays, so the CRD is wholly applied before the commit, and is kept from drift.
  const adding = [crd("halfway.example.com", ["v2", "v1"]), ...v2("halfway").slice(1)];
  await bed.put(releaseConfigMap("halfway", adding, "v1.1.0"));
  const served = async () =>
    (await bed.read(crd("halfway.example.com"))).spec.versions.filter((one) => one.served).map(({ name }) => name);
  await bed.change("halfway", {});
  await bed.change("halfway", { version: "v1.1.0" });
  async function failToRevert() {
    proxy.before = async (request, response) =>
      isWrite(request) && request.url.includes("/deployments/") && response.destroy();
    await bed.change("halfway", {}, "InstallFailed");
    await bed.quiet();
    expect(await served()).toEqual(["v2", "v1"]);
    proxy.before = async () => false;
  }

  await failToRevert();
  await bed.change("halfway", { version: "v1.1.0" });
  expect([await served(), await installed("halfway")]).toEqual([["v2", "v1"], V2("halfway")]);
  await failToRevert();
  await bed.change("halfway", { suspend: false });
  expect([await served(), await installed("halfway")]).toEqual([["v1"], V1("halfway")]);
  expect(bed.operator.output).not.toContain("(drift:");
});

test("inputs that cannot be read after a rollback leave the status as it is, and are read again", async () => {
  await start();
  const spec = { rollout: { onFailure: "Rollback" }, configSecret: { name: "vars" } };
  await bed.put(namespace("unread"), secret("vars", { DIR: "/first" }, "unread"));
  const provider = await bed.install("unread", spec, [deployment("unread", { workingDir: "${DIR}" })]);
  bed.cluster.stuck.add("unread");
  await bed.change("unread", { ...spec, patches: [managerPatch({ image: "other" })] }, "Progressing");
  await reportPods(bed, "unread", PAST_DEADLINE);
  bed.cluster.stuck.delete("unread");
  await bed.outcome(provider, "RolledBack");

  proxy.before = async ({ url }, response) => url.includes("/secrets/vars") && response.writeHead(502).end();
  expect(await bed.writesDuring(() => bed.put(secret("vars", { DIR: "/second" }, "unread")))).toEqual([]);
  proxy.before = async () => false;
  const restored = { image: "example.com/manager:v1", workingDir: "/second" };
  await eventually(async () => expect(manager(await bed.get("Deployment", "unread"))).toMatchObject(restored));
  await bed.outcome(provider, "RolledBack");
});

test("a spec edited in mid-apply", async () => {
  await prepare("mid");
  await start();
  proxy.after = async (request) =>
    isWrite(request) &&
    request.url.includes("only-v1") &&
    request.method === "PATCH" &&
    bed.put(sampleProvider("mid", { version: "v1.1.0" }));
  await bed.put(sampleProvider("mid"));
  await eventually(async () => (await bed.until(sampleProvider("mid"))).status.installedVersion === "v1.1.0");
  expect(await installed("mid")).toEqual(V2("mid"));
});

test.each([429, 500])("every request first answered with %i", async (code) => {
  const name = `code-${code}`;
  await prepare(name);
  await start(["--max-retry-delay=100ms"]);
  const seen = new Set();
  proxy.before = async ({ method, url }, response) => {
    if (seen.has(method + url) || isWatch({ url })) return false;
    seen.add(method + url);
    return response.writeHead(code, code === 429 ? { "retry-after": "0" } : {}).end("<html>busy</html>");
  };
  await bed.change(name, {});
  expect(await installed(name)).toEqual(V1(name));
  await bed.change(name, { version: "v1.1.0" });
  expect(await installed(name)).toEqual(V2(name));
  await bed.remove(sampleProvider(name));
  expect(await installed(name)).toEqual([]);
});

test("a watch cache that is starting is asked again at once, but any other Retry-After is obeyed", async () => {
  const transport = new Transport(new Connection({ kubeconfig: proxy.kubeconfig }));
  const request = (signal) => transport.request({ path: "/api/v1/namespaces/default", signal });
  function refuseTwice(message) {
    const seen = { requests: 0 };
    const body = JSON.stringify({ kind: "Status", code: 429, message });
    proxy.before = async (_, response) =>
      ++seen.requests <= 2 && response.writeHead(429, { "retry-after": "30" }).end(body);
    return seen;
  }
  refuseTwice("storage is (re)initializing");
  expect(await request(AbortSignal.timeout(29_000))).toMatchObject({ kind: "Namespace" });
  const seen = refuseTwice("Too many requests, please try again later.");
  await expect(request(AbortSignal.timeout(1000))).rejects.toMatchObject({ name: "TimeoutError" });
  expect(seen.requests).toBeLessThan(2);
});

/** Drifts one object, deletes another and edits the Provider, and expects all three to be noticed. */
async function expectToCatchUp(name, unblind = () => undefined) {
  await bed.kubectl(`set image deployment/${name} -n ${name} manager=other`);
  await bed.kubectl(`delete clusterrole ${name} --wait=false`);
  await bed.put(sampleProvider(name, { patches: [labelPatch("Service", { seen: "yes" })] }));
  await unblind();
  await bed.until(sampleProvider(name));
  await eventually(async () => {
    expect(manager(await bed.get("Deployment", name)).image).toBe("example.com/manager:v1");
    expect(await bed.get("ClusterRole", name)).toBeDefined();
  });
}

test("an expired watch", async () => {
  await start();
  await bed.install("expired");
  await bed.quiet();
  const held = [];
  proxy.seizeWatches((response) => held.push(response));
  const gone = `${JSON.stringify({ type: "ERROR", object: { kind: "Status", code: 410, reason: "Expired" } })}\n`;
  await expectToCatchUp("expired", () => held.forEach((response) => response.end(gone)));
});

test("a connection gone silent", async () => {
  await start(["--watch-timeout=2s", "--request-timeout=2s"]);
  await bed.install("silent");
  proxy.seizeWatches(() => undefined);
  let swallowed = 0;
  proxy.before = async (request) => isWrite(request) && swallowed++ === 0;
  await expectToCatchUp("silent");
  expect(bed.operator.output).toContain("cannot watch");
});

test("an API server restart", async () => {
  await bed.startOperator();
  await bed.install("restart");
  await bed.cluster.plane.restartApiServer();
  await expectToCatchUp("restart");
});

test("a terminating namespace refuses creates, and the Provider can still be deleted", async () => {
  await start();
  const provider = await bed.install("ending");
  await bed.kubectl("delete namespace ending --wait=false");
  await bed.kubectl("delete service ending -n ending");
  expect((await bed.outcome(provider, "InstallFailed")).message).toContain("being terminated");
  await bed.remove(provider);
  expect(await installed("ending")).toEqual([]);
});
