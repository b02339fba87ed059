// A deletion ends, whatever stands in its way.
import { admit, clientConfigOf, deny } from "../support/admission.js";
import {
  configMap,
  crd,
  eventually,
  inSpace,
  releaseConfigMap,
  sampleObjects,
  sampleProvider,
  secret,
  useCluster,
  widget,
} from "../support/cluster.js";
import { answer } from "../support/servers.js";

const bed = useCluster({ operator: ["--deletion-timeout=4s"] });
const held = (object) => ({ ...object, metadata: { ...object.metadata, finalizers: ["example.com/hold"] } });
const never = () => new Promise(() => undefined);

/** Installs a sample with one more object. Its Widgets are stored at v1, and have a v2. */
async function installWith(name, object) {
  await bed.put(crd(`${name}.example.com`, ["v2", "v1"]));
  await bed.install(name, {}, [...sampleObjects(name), object]);
}

async function breakConversion(name, route) {
  const webhook = { conversionReviewVersions: ["v1"], clientConfig: await clientConfigOf(route) };
  await bed.patch(crd(`${name}.example.com`), { spec: { conversion: { strategy: "Webhook", webhook } } });
}

/** Hands a group to a server that does not exist. */
async function breakAggregation(name) {
  const service = {
    apiVersion: "apiregistration.k8s.io/v1",
    kind: "APIService",
    metadata: { name: `v1.${name}.example.com` },
  };
  const spec = { service: { namespace: name, name: "absent" }, insecureSkipTLSVerify: true };
  await bed.patch(service, { metadata: { labels: null }, spec });
}

const isUnreadable = (object) =>
  bed.read(object).then(
    () => false,
    () => true,
  );

const OBSTACLES = {
  async policy(name) {
    await admit(bed, name, { resources: ["secrets"], operations: ["DELETE"] }, () => deny("Secrets are kept"));
    await installWith(name, secret("kept", { key: "value" }));
    return /^left behind: Secret\/kept; .*Secrets are kept$/;
  },
  async "silent-webhook"(name) {
    await admit(bed, name, { resources: ["secrets"], operations: ["DELETE"], timeoutSeconds: 3 }, never);
    await installWith(name, secret("kept", { key: "value" }));
    return /^left behind: Secret\/kept; .*(?:no answer|failed calling webhook)/;
  },
  async conversion(name) {
    const object = widget(`${name}.example.com`, {}, "v2");
    await installWith(name, object);
    await breakConversion(name, answer(503));
    await eventually(() => isUnreadable(inSpace(object, name)));
    return /^left behind: Widget\/w; /;
  },
  async aggregation(name) {
    const object = widget(`${name}.example.com`);
    await installWith(name, object);
    await breakAggregation(name);
    await eventually(() => isUnreadable(inSpace(object, name)));
    return /^left behind: Widget\/w; /;
  },
  async finalizer(name) {
    await installWith(name, held(configMap("kept", {})));
    return /^left behind: ConfigMap\/kept$/;
  },
};

test.concurrent.each(Object.keys(OBSTACLES))("a deletion ends and names what it left (%s)", async (name) => {
  const message = await OBSTACLES[name](name);
  await bed.remove(sampleProvider(name));
  expect([await bed.get("ClusterRole", name), await bed.get("Deployment", name)]).toEqual([undefined, undefined]);
  const notice = async () => (await bed.events(name)).find(({ reason }) => reason === "CleanupIncomplete");
  await eventually(async () => expect(await notice()).toMatchObject({ type: "Warning" }));
  expect((await notice()).message).toMatch(message);
});

test.concurrent("a custom resource that an upgrade drops goes before the controller that it drops too", async () => {
  const object = held(inSpace(widget("dropped.example.com"), "dropped"));
  await installWith("dropped", object);
  await bed.put(releaseConfigMap("dropped", [configMap("rest", {})], "v1.1.0"));
  expect((await bed.change("dropped", { version: "v1.1.0" }, "Pruning")).message).toContain("Widget/w");
  expect(await bed.get("Deployment", "dropped")).toBeDefined();
  await bed.patch(object, { metadata: { finalizers: null } });
  await bed.until(sampleProvider("dropped"));
  expect(await bed.get("Deployment", "dropped")).toBeUndefined();
});
