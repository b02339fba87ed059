import { compare } from "../../src/diff/compare.js";
import { refOf } from "../../src/manifest/object.js";

export const object = (kind, rest = {}, name = "one") => ({
  apiVersion: "v1",
  kind,
  metadata: { name, namespace: "space" },
  ...rest,
});

export const workload = (name, image, pod = {}) => ({
  ...object("Deployment", {}, name),
  apiVersion: "apps/v1",
  spec: { template: { metadata: { labels: { app: name } }, spec: { containers: [{ name: "c", image }], ...pod } } },
});

export const service = (name, ports = [{ name: "a", port: 1 }], selector = { app: name }) =>
  object("Service", { spec: { selector, ports } }, name);

export const webhooks = (name, path) =>
  object(
    "ValidatingWebhookConfiguration",
    { webhooks: [{ name: "w", clientConfig: { service: { name, namespace: "space", path } } }] },
    name,
  );

export const role = (...resources) =>
  object("Role", { rules: resources.map((resource) => ({ resources: [resource], verbs: ["get"] })) });

export const schema = (...fields) => ({
  type: "object",
  properties: Object.fromEntries(fields.map((field) => [field, { type: "string" }])),
});

/** The last version is stored, and is the one that the contract label names. */
export const crd = (versions, openAPIV3Schema = schema("a")) => ({
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  metadata: { name: "widgets.example.com", labels: { "cluster.x-k8s.io/v1beta1": versions.at(-1) } },
  spec: {
    group: "example.com",
    names: { kind: "Widget" },
    versions: versions.map((name) => ({
      name,
      served: true,
      storage: name === versions.at(-1),
      schema: { openAPIV3Schema },
    })),
  },
});

export const change = (live, desired, rest = {}) => ({
  action: live ? "update" : "create",
  object: desired,
  entry: refOf(desired),
  live,
  fields: live ? compare(live, desired) : [],
  ...rest,
});
