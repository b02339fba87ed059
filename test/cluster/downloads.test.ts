import { randomBytes } from "node:crypto";
import { gzipSync } from "node:zlib";
import { printYamlDocuments } from "../../src/manifest/yaml/write.js";
import {
  configMap,
  deployment,
  eventually,
  manager,
  metadataYaml,
  namespace,
  objectWrites,
  sampleObjects,
  sampleProvider,
  secret,
  useCluster,
} from "../support/cluster.js";
import { answer, loopbackCertificate, serve } from "../support/servers.js";

const bed = useCluster({ operator: ["--concurrency=1", "--min-retry-delay=100ms", "--max-retry-delay=1s"] });
let mirror;

beforeAll(async () => {
  mirror = await serve();
  await bed.put(secret("ca", { "ca.crt": (await loopbackCertificate()).cert }, "default"));
});

/** Publishes a release on the mirror, and returns the spec that points there. */
function publish(folder, components, version = "v1.0.0") {
  mirror.routes[`/${folder}/${version}/metadata.yaml`] = metadataYaml();
  mirror.routes[`/${folder}/${version}/c.yaml`] = Array.isArray(components)
    ? printYamlDocuments(components)
    : components;
  return {
    version,
    fetchConfig: { url: `${mirror.url}/${folder}/${version}/c.yaml`, caSecret: { name: "ca", namespace: "default" } },
  };
}

async function install(name, components = sampleObjects(name)) {
  await bed.put(namespace(name));
  await bed.change(name, publish(name, components));
}

test("a download is kept in upstream's form, and a changed source is fetched again", async () => {
  await install("kept");
  const stored = await bed.get("ConfigMap", "infrastructure-kept-v1.0.0", "kept");
  expect(Object.keys(stored.data)).toEqual(["components", "metadata"]);
  expect(stored.metadata.ownerReferences[0].name).toBe("kept");
  expect(stored.metadata.labels).toEqual({
    "managed-by.operator.cluster.x-k8s.io": "true",
    "provider.cluster.x-k8s.io/name": "kept",
    "provider.cluster.x-k8s.io/type": "infrastructure",
    "provider.cluster.x-k8s.io/version": "v1.0.0",
  });
  await bed.change("kept", publish("fork", [deployment("kept", { image: "example.com/fork:v1" })]));
  expect(manager(await bed.get("Deployment", "kept")).image).toBe("example.com/fork:v1");
});

test("a release too large for one ConfigMap, and a version that is no label, survive a restart with no network", async () => {
  const padding = randomBytes(1_500_000)
    .toString("base64")
    .replace(/.{100}/g, "$&\n# ");
  await bed.put(namespace("large"));
  await bed.change(
    "large",
    publish("large", `${printYamlDocuments(sampleObjects("large"))}# ${padding}\n`, "v1.0.0-RC.1"),
  );
  expect((await bed.list("ConfigMap", { namespace: "large", metadataOnly: true })).length).toBe(2);
  const asked = mirror.requests.length;
  const writes = await bed.writesDuring(async () => {
    await bed.operator.stop();
    await bed.kubectl("delete service large -n large");
    await bed.startOperator(["--concurrency=1", "--min-retry-delay=100ms", "--max-retry-delay=1s"]);
    await eventually(async () => Boolean(await bed.get("Service", "large")));
  });
  expect([objectWrites(writes), mirror.requests.length]).toEqual([["patch services large"], asked]);
});

test("a source that hangs holds up nobody, even with one worker", async () => {
  await bed.put(namespace("slow"));
  await bed.change(
    "slow",
    publish("slow", () => undefined),
    "Downloading",
  );
  await install("quick");
  await bed.change("slow", publish("mended", sampleObjects("slow")));
});

test.each([
  ["html", "<html>Please sign in</html>", "an HTML page"],
  ["bomb", answer(200, { "content-encoding": "gzip" }, gzipSync(Buffer.alloc(80 * 2 ** 20))), "after decompression"],
])("a broken upgrade (%s) is named, leaves the provider alone, and is retried", async (name, route, message) => {
  await install(name);
  await bed.quiet();
  const before = bed.writes().length;
  expect((await bed.change(name, publish(name, route, "v1.1.0"), "ComponentsFetchError")).message).toContain(message);
  expect(objectWrites(bed.writes().slice(before))).toEqual([]);
  publish(name, sampleObjects(name), "v1.1.0");
  expect((await bed.until(sampleProvider(name))).status.installedVersion).toBe("v1.1.0");
});

test("a wrong digest is named, and leaves the provider alone", async () => {
  await install("digest");
  const digest = `sha256:${"0".repeat(64)}`;
  mirror.routes[`/v2/p/manifests/${digest}`] = { layers: [] };
  const fetchConfig = { oci: `${mirror.host}/p@${digest}`, caSecret: { name: "ca", namespace: "default" } };
  await bed.quiet();
  const before = bed.writes().length;
  expect((await bed.change("digest", { fetchConfig }, "ComponentsFetchError")).message).toContain(
    `but ${digest} was expected`,
  );
  expect(objectWrites(bed.writes().slice(before))).toEqual([]);
  await bed.remove(sampleProvider("digest"));
});

test("a ConfigMap of the user's that has the download's name is not overwritten", async () => {
  const theirs = configMap("infrastructure-taken-v1.0.0", { mine: "yes" }, "taken");
  await bed.put(namespace("taken"), theirs);
  await install("taken");
  expect((await bed.read(theirs)).data).toEqual({ mine: "yes" });
});
