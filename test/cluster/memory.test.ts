// One Provider must not exhaust the memory that the operator is shipped with.
import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { OPERATOR_LIMITS } from "../../src/manifest/limits.js";
import { parseManifests } from "../../src/manifest/object.js";
import {
  configMap,
  labelPatch,
  metadataYaml,
  namespace,
  releaseConfigMap,
  sampleProvider,
  secret,
  useCluster,
} from "../support/cluster.js";
import { loopbackCertificate, serve } from "../support/servers.js";

const bed = useCluster();
const [shipped] = parseManifests(readFileSync("config/default/deployment.yaml", "utf8"));
const LIMIT_MIB = parseInt(shipped.spec.template.spec.containers[0].resources.limits.memory);
/** Only Linux tells the peak of a process. */
const onLinux = process.platform === "linux" ? test : test.skip;
const MIB = 2 ** 20;
const times = (length, make) => Array.from({ length }, (_, index) => make(index));
const documents = (objects) => objects.map((object) => JSON.stringify(object)).join("\n---\n");
const SMALL = documents([configMap("a", {})]);

function compressed(name, text, version) {
  const release = releaseConfigMap(name, "", version);
  delete release.data.components;
  release.metadata.annotations = { "provider.cluster.x-k8s.io/compressed": "true" };
  return { ...release, binaryData: { components: gzipSync(text).toString("base64") } };
}

beforeEach(async () => {
  await bed.operator.stop();
  await bed.startOperator();
});

/** Also takes the Provider away, without the time that a deletion of its objects would take. */
async function expectPeakWithinLimit(name) {
  const [, peakKib] = /VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${bed.operator.child.pid}/status`, "utf8"));
  await bed.operator.stop();
  await bed.patch(sampleProvider(name), { metadata: { finalizers: null } });
  await bed.remove(sampleProvider(name));
  expect(peakKib / 1024).toBeLessThan(LIMIT_MIB);
}

onLinux("a release of the largest size is installed and upgraded", async () => {
  // One character beyond Latin-1 doubles the memory that a string takes.
  const release = (letter) =>
    documents(
      times(OPERATOR_LIMITS.bytes / MIB, (index) => configMap(`o${index}`, { a: `€${letter.repeat(1_040_000)}` })),
    );
  await bed.put(namespace("large"), compressed("large", release("a")), compressed("large", release("b"), "v1.1.0"));
  const rollout = { onFailure: "Rollback", stabilizationWindow: "0s" };
  await bed.change("large", { rollout });
  await bed.change("large", { rollout, version: "v1.1.0" });
  await expectPeakWithinLimit("large");
});

const dense = (mib) => `kind: ConfigMap\nx:\n${"- a: b\n".repeat((mib * MIB) / 7)}`;
const emptyMaps = (amount) => `[${"{},".repeat(amount)}]`;
const fromConfigMap = (components, spec) => (name) => bed.put(compressed(name, components())).then(() => spec);

const fromMirror = (files) => async () => {
  const { metadata = metadataYaml(), components = SMALL } = files();
  const { url } = await serve({ "/v1.0.0/metadata.yaml": metadata, "/v1.0.0/c.yaml": components });
  await bed.put(secret("ca", { "ca.crt": (await loopbackCertificate()).cert }, "default"));
  return { fetchConfig: { url: `${url}/v1.0.0/c.yaml`, caSecret: { name: "ca", namespace: "default" } } };
};

const fromLists = (amount) => async (name) => {
  await bed.put(
    releaseConfigMap(name, SMALL),
    configMap("list", { patches: `- patch: {x: ${emptyMaps(300_000)}}` }, name),
  );
  return { patchesFrom: times(amount, () => ({ configMap: { name: "list" } })) };
};

const keys = Object.fromEntries(times(1000, (index) => [`k${index}`, "a"]));
const manyKeys = () => documents(times(60, (index) => configMap(`o${index}`, keys)));
const manyObjects = () => documents(times(1000, (index) => configMap(`o${index}`, {})));
const manyPatches = times(1000, (index) => labelPatch("ConfigMap", { a: `v${index}` }));
const aliases = `a: &a ${emptyMaps(1000)}\nb: &b [${"*a,".repeat(100)}]\nc: [${"*b,".repeat(100)}]`;
const [FETCH, PATCH] = ["ComponentsFetchError", "ComponentsPatchError"];

onLinux.each([
  ["long", fromConfigMap(() => dense(62)), FETCH, "12 MiB"],
  ["dense", fromConfigMap(() => dense(11)), FETCH, "150,000 values"],
  ["keys", fromConfigMap(manyKeys), FETCH, "50,000 values outside its CRDs"],
  ["download", fromMirror(() => ({ components: dense(11) })), FETCH, "150,000 values"],
  ["metadata", fromMirror(() => ({ metadata: `x: ${emptyMaps(3_000_000)}` })), FETCH, "1 MiB"],
  ["list", fromLists(5), PATCH, "200,000 values"],
  ["lists", fromLists(500), PATCH, "8 MiB"],
  ["aliases", fromConfigMap(() => SMALL, { patches: [{ patch: aliases }] }), PATCH, "1,000,000 values"],
  ["product", fromConfigMap(manyObjects, { patches: manyPatches }), PATCH, "1,000,000 values"],
])("an input that is too large (%s) fails its own Provider", async (name, prepare, reason, limit) => {
  await bed.put(namespace(name));
  expect((await bed.change(name, await prepare(name), reason)).message).toContain(`the limit of ${limit}`);
  await expectPeakWithinLimit(name);
});
