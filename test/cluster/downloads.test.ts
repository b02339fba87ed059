import { randomBytes } from "node:crypto";
import { constants, gzipSync } from "node:zlib";
import { Downloads } from "../../src/controller/downloads.js";
import { printYamlDocuments } from "../../src/manifest/yaml/write.js";
import { clusterReader } from "../../src/source/config-reader.js";
import { findRelease } from "../../src/source/resolve.js";
import { storeDownload } from "../../src/source/store/download-store.js";
import { STORED_LIMITS, toConfigMaps } from "../../src/source/store/release-configmap.js";
import { cli } from "../support/cli.js";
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
import { answer, artifact, digestOf, loopbackCertificate, serve, withoutLength } from "../support/servers.js";

const FLAGS = ["--concurrency=1", "--min-retry-delay=100ms", "--max-retry-delay=1s"];
const bed = useCluster({ operator: FLAGS });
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
    await bed.startOperator(FLAGS);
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

const FIRST_OBJECT = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: first}}\n";
const cutGzip = gzipSync(FIRST_OBJECT, { finishFlush: constants.Z_SYNC_FLUSH });
let cuts = 0;

test.each([
  ["gzip", withoutLength(cutGzip, "content-encoding: gzip\r\n"), "cut short"],
  ["close", (response) => withoutLength(`${FIRST_OBJECT}# ${cuts++}`)(response), "cut short"],
  ["junk", `${FIRST_OBJECT}---\nx: "cut`, "cut short or damaged"],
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

const storedNames = async (name) =>
  (await bed.list("ConfigMap", { namespace: name, metadataOnly: true }))
    .map(({ metadata }) => metadata.name)
    .filter((one) => one.startsWith("infrastructure-"));
const fetches = (path) => mirror.requests.filter(({ url }) => url.startsWith(path)).length;
const editStored = (name, patch) =>
  bed.kubectl([
    "patch",
    "configmap",
    `infrastructure-${name}-v1.0.0`,
    "-n",
    name,
    "--type=merge",
    "-p",
    JSON.stringify(patch),
  ]);
/** Makes a stored download look as version 0.1.0 left it. */
const UNCHECKED = { annotations: { "provider.cluster.x-k8s.io/content-digest": null } };

test("a cut download that an earlier version stored is fetched again", async () => {
  await install("old");
  await editStored("old", { metadata: UNCHECKED, data: { components: `${FIRST_OBJECT}---\nx: "cut` } });
  await eventually(() => fetches("/old/v1.0.0/c.yaml") === 2);
  await eventually(
    async () => !(await bed.get("ConfigMap", "infrastructure-old-v1.0.0", "old")).data.components.includes("cut"),
  );
  await bed.until(sampleProvider("old"));
  expect(await bed.get("ServiceAccount", "first", "old")).toBeUndefined();
});

test("with an OCI digest, an edit of the stored download is never applied, and an older copy outlives its source", async () => {
  const holding = (value) => printYamlDocuments([...sampleObjects("pin"), configMap("a", { value })]);
  const { digest, routes } = artifact("pin", {
    "metadata.yaml": metadataYaml(),
    "components.yaml": holding("published"),
  });
  Object.assign(mirror.routes, routes);
  await bed.put(namespace("pin"));
  const caSecret = { name: "ca", namespace: "default" };
  await bed.change("pin", { fetchConfig: { oci: `${mirror.host}/pin@${digest}`, caSecret } });
  const stored = async () => (await bed.get("ConfigMap", "infrastructure-pin-v1.0.0", "pin")).data;
  const asOlder = { metadata: UNCHECKED, data: { "oci-manifests": null } };
  const components = holding("edited");
  const writes = await bed.writesDuring(async () => {
    for (const edit of [{ data: { components } }, { ...asOlder, data: { ...asOlder.data, components } }]) {
      await bed.quiet();
      await editStored("pin", edit);
      await eventually(async () => (await stored()).components === holding("published"));
    }
  });
  expect(objectWrites(writes).filter((write) => !write.includes("infrastructure-pin"))).toEqual([]);

  for (const path of Object.keys(routes)) delete mirror.routes[path];
  await editStored("pin", asOlder);
  await bed.operator.stop();
  await bed.kubectl("delete configmap a -n pin");
  await bed.startOperator(FLAGS);
  await eventually(async () => (await bed.get("ConfigMap", "a", "pin"))?.data.value === "published");
  await bed.until(sampleProvider("pin"));
});

test("a spec.fetchConfig.digest that the release does not have stops the Provider, until it is mended", async () => {
  await install("sum");
  const spec = publish("sum", sampleObjects("sum"));
  const withDigest = (digest) => ({ ...spec, fetchConfig: { ...spec.fetchConfig, digest } });
  const { message } = await bed.change("sum", withDigest(digestOf("other")), "ComponentsFetchError");
  expect(message).toContain("but spec.fetchConfig.digest is");
  await bed.change("sum", withDigest(digestOf(mirror.routes["/sum/v1.0.0/c.yaml"])));
});

test("a change of source is one download, also when the stored one has lost its owner", async () => {
  await install("flap");
  await editStored("flap", { metadata: { ownerReferences: null } });
  await bed.change("flap", publish("moved", sampleObjects("flap")));
  await bed.operator.stop();
  await bed.kubectl("delete service flap -n flap");
  await bed.startOperator(FLAGS);
  await eventually(async () => Boolean(await bed.get("Service", "flap")));
  expect(fetches("/moved/v1.0.0/c.yaml")).toBe(1);
  expect(await storedNames("flap")).toEqual(["infrastructure-flap-v1.0.0", "infrastructure-flap-v1.0.0-download"]);
});

test("trimming deletes the Provider's own downloads of other versions with their parts, and nothing else", async () => {
  await bed.put(namespace("trim"));
  const provider = sampleProvider("trim", { fetchConfig: { url: `${mirror.url}/trim/v1.0.0/c.yaml` } });
  Object.assign(provider.metadata, { uid: "1" });
  const { client } = bed.cluster;
  const release = (version, components = FIRST_OBJECT) => ({ version, metadata: metadataYaml(), components });
  const large = randomBytes(1_200_000).toString("base64");
  for (const one of [release("v1.0.0", large), release("v1.1.0"), release("v1.2.0")])
    await storeDownload(client, provider, one, { location: "a source" });
  await bed.put(...(await toConfigMaps(provider, release("v0.9.0"), STORED_LIMITS)));
  expect(await storedNames("trim")).toContain("infrastructure-trim-v1.0.0-part-1");
  await new Downloads({}, () => undefined).trim(provider, ["1.1.0", "v1.2.0"], client);
  expect(await storedNames("trim")).toEqual(["v0.9.0", "v1.1.0", "v1.2.0"].map((one) => `infrastructure-trim-${one}`));
});

test.each([
  ["plain", 300_000],
  ["split", 1_200_000],
])("a preload can be applied over a download that was stored %s, and outlives it", async (name, bytes) => {
  const components = `${printYamlDocuments([configMap(name, {})])}# ${randomBytes(bytes).toString("base64")}\n`;
  await install(name, components);
  const provider = sampleProvider(name, publish(name, answer(404)));
  const home = `releases/infrastructure-${name}/v1.0.0`;
  const files = {
    "p.yaml": [provider],
    [`${home}/metadata.yaml`]: metadataYaml(),
    [`${home}/components.yaml`]: components,
  };
  const { stdout } = await cli("preload -f p.yaml --releases releases", { files });
  for (const flags of ["--server-side --dry-run=server", ""]) await bed.kubectl(`apply -f - ${flags}`.trim(), stdout);

  const { client } = bed.cluster;
  await new Downloads({}, () => undefined).trim(provider, [], client);
  const inputs = { reader: clusterReader(client), references: { variables: new Map() }, clusterctl: {} };
  expect((await findRelease(provider, "v1.0.0", inputs)).release.components).toBe(components);
});

test("upgrades leave the stored releases that run or that a revert needs, and no other", async () => {
  await install("grow");
  for (const version of ["v1.1.0", "v1.2.0"]) await bed.change("grow", publish("grow", sampleObjects("grow"), version));
  const kept = ["infrastructure-grow-v1.1.0", "infrastructure-grow-v1.2.0"];
  await eventually(async () => expect(await storedNames("grow")).toEqual(kept));
  await bed.change("grow", publish("grow", answer(404), "v1.1.0"));
});
