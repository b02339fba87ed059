import { configMap, crd, deployment, namespace, releaseConfigMap, sampleObjects } from "./cluster.js";

export const CONTRACT_LABEL = "cluster.x-k8s.io/v1beta2";
const RBAC = "rbac.authorization.k8s.io";

const schemaWith = (...fields) => ({
  type: "object",
  properties: {
    spec: { type: "object", properties: Object.fromEntries(fields.map((name) => [name, { type: "string" }])) },
  },
});

/**
 * The two releases of a made-up provider. The second adds an API version and stores it, and changes something in each
 * kind that old pods depend on. Its webhook matches nothing, so no server need answer it.
 */
export function twoReleases(name) {
  const [account, role, service] = sampleObjects(name);
  const release = (index) => {
    const version = `v${index + 1}`;
    const definition = crd(
      `${name}.example.com`,
      ["v1", "v2"].slice(0, index + 1),
      schemaWith("kept", `only${index + 1}`),
    );
    definition.metadata.labels = { [CONTRACT_LABEL]: version };
    const webhook = {
      name: "widgets.example.com",
      admissionReviewVersions: ["v1"],
      sideEffects: "None",
      clientConfig: { service: { name, namespace: name, path: `/${version}` } },
    };
    return [
      definition,
      account,
      { ...role, rules: [{ apiGroups: [""], resources: [["pods", "nodes"][index]], verbs: ["get"] }] },
      {
        apiVersion: `${RBAC}/v1`,
        kind: "ClusterRoleBinding",
        metadata: { name },
        roleRef: { apiGroup: RBAC, kind: "ClusterRole", name },
        subjects: [{ kind: "User", name: version }],
      },
      { ...service, spec: { ...service.spec, ports: [{ name: version, port: 443 + index }] } },
      configMap(`only-${version}`, {}),
      deployment(name, { image: `example.com/manager:${version}` }),
      {
        apiVersion: "admissionregistration.k8s.io/v1",
        kind: "ValidatingWebhookConfiguration",
        metadata: { name },
        webhooks: [webhook],
      },
    ];
  };
  return [release(0), release(1)];
}

export function publishTwoReleases(bed, name, [first, second] = twoReleases(name)) {
  return bed.put(namespace(name), releaseConfigMap(name, first), releaseConfigMap(name, second, "v1.1.0"));
}

/** All that differs between the two releases, as the cluster has it now. */
export async function stateOf(bed, name) {
  const { spec, metadata } = await bed.read(crd(`${name}.example.com`));
  const configMaps = await bed.list("ConfigMap", { namespace: name, labelSelector: "cluster.x-k8s.io/provider" });
  return {
    served: spec.versions.filter(({ served }) => served).map((version) => version.name),
    storage: spec.versions.find(({ storage }) => storage).name,
    fields: Object.keys(spec.versions[0].schema.openAPIV3Schema.properties.spec.properties),
    contract: metadata.labels[CONTRACT_LABEL],
    rules: (await bed.get("ClusterRole", name)).rules.flatMap(({ resources }) => resources),
    subjects: (await bed.get("ClusterRoleBinding", name)).subjects.map((subject) => subject.name),
    ports: (await bed.get("Service", name)).spec.ports.map(({ port }) => port),
    configMaps: configMaps.map((one) => one.metadata.name),
    image: (await bed.get("Deployment", name)).spec.template.spec.containers[0].image.split(":")[1],
    webhook: (await bed.get("ValidatingWebhookConfiguration", name)).webhooks[0].clientConfig.service.path,
  };
}

export const AT_V1 = {
  served: ["v1"],
  storage: "v1",
  fields: ["kept", "only1"],
  contract: "v1",
  rules: ["pods"],
  subjects: ["v1"],
  ports: [443],
  configMaps: ["only-v1"],
  image: "v1",
  webhook: "/v1",
};
export const ROLLING = {
  ...AT_V1,
  served: ["v1", "v2"],
  fields: ["kept", "only1", "only2"],
  rules: ["pods", "nodes"],
  subjects: ["v1", "v2"],
  ports: [443, 444],
  configMaps: ["only-v1", "only-v2"],
  image: "v2",
};
export const UNCOMMITTED = {
  served: ["v1", "v2"],
  storage: "v1",
  fields: ["kept", "only1", "only2"],
  contract: "v2",
  rules: ["nodes"],
  subjects: ["v2"],
  ports: [444],
  configMaps: ["only-v2"],
  image: "v2",
  webhook: "/v2",
};
export const AT_V2 = { ...UNCOMMITTED, storage: "v2", fields: ["kept", "only2"] };

/** Plays the Deployment controller for one step. */
export async function reportPods(bed, name, status) {
  const live = await bed.get("Deployment", name);
  const patch = { status: { observedGeneration: live.metadata.generation, ...status } };
  await bed.cluster.client.mergePatch({ apiVersion: "apps/v1", kind: "Deployment", name, namespace: name }, patch, {
    subresource: "status",
  });
}

export const NEW_POD_STARTING = { replicas: 2, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1 };
export const BOTH_PODS_READY = { replicas: 2, updatedReplicas: 1, readyReplicas: 2, availableReplicas: 2 };
export const PAST_DEADLINE = {
  ...NEW_POD_STARTING,
  conditions: [{ type: "Progressing", status: "False", reason: "ProgressDeadlineExceeded" }],
};

export const annotated = (provider, key, value) => ({
  ...provider,
  metadata: { ...provider.metadata, annotations: { [`operator.cluster.x-k8s.io/${key}`]: value } },
});
