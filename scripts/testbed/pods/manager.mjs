// The sample provider's manager, which runs in a Pod. It has the traits of Cluster API's that make an upgrade hard:
// - Each version serves its own admission paths only, and the old one cannot convert the new API version.
// - It exits at start unless its API version is served, but it turns ready without reading any object.
// - It applies to every object at its own API version, which leaves entries in managedFields.
import { readFileSync, writeFileSync } from "node:fs";
import { createServer as createHttpServer } from "node:http";
import { createServer, request } from "node:https";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";

const text = { type: "string" };
const { version, group, resource } = parseArgs({ options: { version: text, group: text, resource: text } }).values;
const known = version === "v1.0.0" ? ["v1beta1"] : ["v1beta1", "v1beta2"];
const own = known.at(-1);
/** The one field that the two API versions name differently. */
const SIZE_FIELD = { v1beta1: "size", v1beta2: "replicas" };

const account = (file) => readFileSync(`/var/run/secrets/kubernetes.io/serviceaccount/${file}`, "utf8");
const [ca, token, namespace] = ["ca.crt", "token", "namespace"].map(account);

/** A GET, or with `applied` a server-side apply. Resolves to the answer's body, which on failure is a Status. */
function call(path, applied) {
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/apply-patch+yaml" };
  const options = { host: process.env.KUBERNETES_SERVICE_HOST, path, ca, headers, method: applied ? "PATCH" : "GET" };
  return new Promise((resolve, reject) => {
    request(options, (response) => resolve(json(response)))
      .on("error", reject)
      .end(applied && JSON.stringify(applied));
  });
}

function crash(message) {
  writeFileSync("/dev/termination-log", message);
  process.exit(1);
}

/** A ConfigMap tells one version of the manager to crash, once it has run for `afterSeconds`. */
async function crashIfTold() {
  const { data } = await call(`/api/v1/namespaces/${namespace}/configmaps/crash`);
  if (data?.version === version && process.uptime() >= Number(data.afterSeconds)) crash(data.message);
}

async function checkApiVersion() {
  const { versions = [] } = await call(`/apis/${group}`);
  const isListed = versions.some(({ version }) => version === own);
  const { resources = [] } = isListed ? await call(`/apis/${group}/${own}`) : {};
  if (!resources.some(({ name }) => name === resource)) crash(`no matches for ${resource} in ${group}/${own}`);
}

function convert({ objects, desiredAPIVersion }) {
  const versionOf = (apiVersion) => apiVersion.split("/")[1];
  const needed = [desiredAPIVersion, ...objects.map(({ apiVersion }) => apiVersion)];
  const unknown = needed.find((apiVersion) => !known.includes(versionOf(apiVersion)));
  if (unknown) return { result: { status: "Failure", message: `no kind is registered for version ${unknown}` } };
  const convertedObjects = objects.map((object) => {
    const { [SIZE_FIELD[versionOf(object.apiVersion)]]: size, ...rest } = object.spec ?? {};
    const spec = object.spec && { ...rest, [SIZE_FIELD[versionOf(desiredAPIVersion)]]: size };
    return { ...object, apiVersion: desiredAPIVersion, spec };
  });
  return { result: { status: "Success" }, convertedObjects };
}

function mutate({ object }) {
  if (object.spec?.color) return { allowed: true };
  const patch = [{ op: "add", path: "/spec", value: { ...object.spec, color: "grey" } }];
  return { allowed: true, patchType: "JSONPatch", patch: btoa(JSON.stringify(patch)) };
}

function validate({ object }) {
  if (object.spec[SIZE_FIELD[own]] >= 0) return { allowed: true };
  return { allowed: false, status: { message: `spec.${SIZE_FIELD[own]} must be zero or more` } };
}

const WEBHOOKS = { "/convert": convert, [`/mutate-${own}`]: mutate, [`/validate-${own}`]: validate };

async function review(incoming, outgoing) {
  const webhook = WEBHOOKS[incoming.url.split("?")[0]];
  if (!webhook) return outgoing.writeHead(404).end();
  const { apiVersion, kind, request: asked } = await json(incoming);
  outgoing.setHeader("content-type", "application/json");
  outgoing.end(JSON.stringify({ apiVersion, kind, response: { uid: asked.uid, ...webhook(asked) } }));
}

/** Marks each object with this version, in an annotation and in its status. */
async function reconcile() {
  const { items = [] } = await call(`/apis/${group}/${own}/${resource}`);
  for (const { apiVersion, kind, metadata, status } of items) {
    const path = `/apis/${apiVersion}/namespaces/${metadata.namespace}/${resource}/${metadata.name}`;
    const query = "?fieldManager=sample-manager&force=true";
    // With the uid, an apply cannot bring back an object that was just deleted.
    const identity = { apiVersion, kind, metadata: { name: metadata.name, uid: metadata.uid } };
    if (metadata.annotations?.reconciledBy !== version) {
      const annotations = { reconciledBy: version };
      await call(path + query, { ...identity, metadata: { ...identity.metadata, annotations } });
    }
    if (status?.reconciledBy !== version) {
      await call(`${path}/status${query}`, { ...identity, status: { reconciledBy: version } });
    }
  }
}

async function everySecond(action) {
  for (;;) {
    await action().catch(console.error);
    await sleep(1000);
  }
}

await crashIfTold();
await checkApiVersion();
const tls = { key: readFileSync("/certificate/tls.key"), cert: readFileSync("/certificate/tls.crt") };
const server = createServer(tls, (incoming, outgoing) => review(incoming, outgoing).catch(() => outgoing.destroy()));
server.listen(9443, () => createHttpServer((_, outgoing) => outgoing.end("ok")).listen(9440));
// As in controller-runtime, requests under way are answered, and no time is left for the Service to catch up.
process.on("SIGTERM", () => {
  server.close(() => process.exit(0));
  setInterval(() => server.closeIdleConnections(), 20);
});
await Promise.all([everySecond(crashIfTold), everySecond(reconcile)]);
