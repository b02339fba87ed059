import { setTimeout as sleep } from "node:timers/promises";
import { Cluster } from "../../scripts/testbed/cluster.js";
import { ControlPlane } from "../../scripts/testbed/control-plane.js";
import { eventually } from "../../scripts/testbed/process.js";
import { namespace, releaseConfigMap, sampleObjects, sampleProvider } from "../../scripts/testbed/sample.js";
import { listProviders } from "../../src/cli/cluster.js";
import { standingOf } from "../../src/engine/upgrade/member.js";
import { resourcePath } from "../../src/kube/discovery.js";
import { builtin } from "../../src/manifest/schema/schema.js";
import { refOf } from "../../src/manifest/object.js";

export { eventually, sleep };
export * from "../../scripts/testbed/sample.js";

export const CONTROLLERS = [
  "garbage-collector-controller",
  "namespace-controller",
  "clusterrole-aggregation-controller",
];

const API_VERSIONS = { Certificate: "cert-manager.io/v1", Issuer: "cert-manager.io/v1", Event: "v1" };
const apiVersionOf = (kind) =>
  API_VERSIONS[kind] ??
  Object.keys(builtin().kinds)
    .find((name) => name.endsWith(`v1/${kind}`))
    .replace(/\/\w+$/, "");

/** A cluster for one test file, with shorthands. By default it has a kubelet, an operator and a Ready core provider. */
export function useCluster({
  operator = [],
  core = true,
  kubelet = true,
  crds = true,
  suspendsMembers = true,
  ...options
} = {}) {
  const bed = {
    cluster: undefined,
    operator: undefined,
    kubectl: (args, input) => bed.cluster.plane.kubectl(typeof args === "string" ? args.split(" ") : args, input),
    put: (...objects) => bed.cluster.put(objects),
    until: (...args) => bed.cluster.until(...args),
    read: (object) => bed.cluster.client.get(refOf(object)),
    /** Samples live in a namespace of their own name. */
    get: (kind, name, space = name) =>
      bed.cluster.client.get({ apiVersion: apiVersionOf(kind), kind, name, namespace: space }),
    list: async (kind, options) =>
      (await bed.cluster.client.list({ apiVersion: apiVersionOf(kind), kind }, options)).items,
    events: (space) => bed.list("Event", { namespace: space }),
    gone: (object) => eventually(async () => (await bed.read(object)) === undefined),

    /** A merge patch, as another program would send it. */
    async patch(object, body, fieldManager = "some-controller", subresource = "") {
      const { client } = bed.cluster;
      const { namespace, name, ...kind } = refOf(object);
      const path = resourcePath(await client.resource(kind), namespace, name) + (subresource && `/${subresource}`);
      const contentType = "application/merge-patch+json";
      return client.transport.request({ method: "PATCH", path, query: { fieldManager }, contentType, body });
    },

    async remove(object) {
      await bed.cluster.client.delete(await bed.read(object));
      await bed.gone(object);
    },

    /** Creates a sample's namespace, release and Provider. */
    async create(name, spec = {}, objects = sampleObjects(name)) {
      const provider = sampleProvider(name, spec);
      await bed.put(namespace(name), releaseConfigMap(name, objects), provider);
      return provider;
    },

    async install(name, spec, objects) {
      const provider = await bed.create(name, spec, objects);
      await bed.until(provider);
      return provider;
    },

    /** Replaces a sample's spec, and waits for the outcome. Returns the Ready condition and the status. */
    async change(name, spec, reason) {
      await bed.put(sampleProvider(name, spec));
      return bed.outcome(sampleProvider(name), reason);
    },

    async outcome(provider, reason) {
      const { status } = await bed.until(provider, "Ready", reason ? "False" : "True", reason);
      return { ...condition({ status }, "Ready"), status };
    },

    /** The operators' real writes so far, from the audit log, as `verb resource name`. */
    writes(user = /^operator/) {
      return bed.cluster.plane
        .auditLog()
        .filter(
          (event) =>
            user.test(event.user.username) &&
            /create|update|patch|delete/.test(event.verb) &&
            !event.requestURI.includes("dryRun"),
        )
        .filter(({ objectRef }) => !/leases|reviews/.test(objectRef.resource))
        .map(({ verb, objectRef: { resource, subresource, name } }) =>
          `${verb} ${resource}${subresource ? `/${subresource}` : ""} ${resource === "events" ? "" : name}`.trim(),
        );
    },

    /** The operators' real writes to one object so far. */
    writesTo: (resource, name) => bed.writes().filter((write) => write.endsWith(` ${resource} ${name}`)),

    /** Waits until a sample has been reconciled from scratch this many times more. It needs a short `--sync-period`. */
    async resyncs(name, amount) {
      const isRead = ({ verb, user, objectRef }) =>
        verb === "get" && /^operator/.test(user.username) && objectRef?.name?.startsWith(`${name}-v1.`);
      const reads = () => bed.cluster.plane.auditLog().filter(isRead).length;
      // Each begins by reading the release, so one more read shows that the last has ended.
      const wanted = reads() + amount + 1;
      await eventually(() => reads() >= wanted, { intervalMs: 500 });
    },

    /** Waits until the operators have made no request for a while. Silence alone may be one slow step, so it asks too. */
    async quiet(ms = 500) {
      const requests = () =>
        bed.cluster.plane
          .auditLog()
          .filter(
            ({ user, verb, objectRef }) =>
              /^operator/.test(user.username) && verb !== "watch" && !/leases|reviews/.test(objectRef?.resource),
          ).length;
      for (let isQuiet = false; !isQuiet;) {
        const before = requests();
        await sleep(ms);
        isQuiet = !(await bed.operator.isBusy(bed.cluster.plane.tokens.admin)) && requests() === before;
      }
    },

    /** The writes that `action` leads to. */
    async writesDuring(action) {
      await bed.quiet();
      const before = bed.writes().length;
      await action();
      await bed.quiet();
      return bed.writes().slice(before);
    },

    async startOperator(...args) {
      return (bed.operator = await bed.cluster.spawnOperator(...args).logged());
    },
  };
  beforeAll(async () => {
    bed.cluster = crds ? await Cluster.start(options) : new Cluster(await ControlPlane.start(options));
    if (kubelet) await bed.cluster.playKubelet();
    if (operator) await bed.startOperator(operator);
    if (operator && core) await bed.install("cluster-api");
  });
  // An upgrade that one test leaves open would hold up those of the next.
  afterEach(async () => {
    if (!suspendsMembers) return;
    // A test may have deleted a CRD.
    bed.cluster.client.discovery.forget();
    const members = (await listProviders(bed.cluster.client))?.filter((one) => standingOf(one).isMember) ?? [];
    for (const member of members) await bed.patch(member, { spec: { suspend: true } }, "gitops");
  });
  afterAll(() => bed.cluster?.stop());
  return bed;
}

export const condition = (provider, type) => provider.status.conditions?.find((one) => one.type === type);
export const manager = (deployment) => deployment.spec.template.spec.containers.find(({ name }) => name === "manager");
export const objectWrites = (writes) => writes.filter((write) => !/providers|events/.test(write));

export const configMap = (name, data, space) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name, ...(space && { namespace: space }) },
  data,
});
export const secret = (name, stringData, space) => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { name, ...(space && { namespace: space }) },
  stringData,
});

export function crd(
  group,
  versions = ["v1"],
  schema = { type: "object", "x-kubernetes-preserve-unknown-fields": true },
  scope = "Namespaced",
) {
  const spec = {
    group,
    scope,
    names: { kind: "Widget", plural: "widgets" },
    versions: versions.map((name, index) => ({
      name,
      served: true,
      storage: index === versions.length - 1,
      schema: { openAPIV3Schema: schema },
    })),
  };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `widgets.${group}` },
    spec,
  };
}

/** Has schemas of the size that real ones have. */
export const largeCrd = (group, versions) =>
  crd(group, versions, {
    type: "object",
    description: "w".repeat(12_000),
    required: ["size"],
    properties: { size: { type: "integer" } },
  });

/** Stands in for Cluster API's own. */
export function clusterCrd() {
  const { spec, ...rest } = crd("cluster.x-k8s.io");
  const names = { kind: "Cluster", plural: "clusters" };
  return { ...rest, metadata: { name: "clusters.cluster.x-k8s.io" }, spec: { ...spec, names } };
}

/** A strategic patch for the manager container of every Deployment. */
export const managerPatch = (fields, entry = {}) => ({
  target: { kind: "Deployment" },
  patch: { spec: { template: { spec: { containers: [{ name: "manager", ...fields }] } } } },
  ...entry,
});

export const inSpace = (object, namespace) => ({ ...object, metadata: { ...object.metadata, namespace } });

export const widget = (group, fields = {}, version = "v1") => ({
  apiVersion: `${group}/${version}`,
  kind: "Widget",
  ...fields,
  metadata: { name: "w", ...fields.metadata },
});

export const labelPatch = (kind, labels) => ({ target: { kind }, patch: { metadata: { labels } } });
