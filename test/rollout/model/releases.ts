// The made-up releases of the model. Each minor version changes something in every kind that old pods depend on.
import { hashOf } from "../../../src/apply/hash.js";

export const VERSIONS = ["v1.0.0", "v1.1.0", "v1.2.0"];
export const minorOf = (version) => Number(version.split(".")[1]);
export const contractOf = (version) => (minorOf(version) === 0 ? "v1beta1" : "v1beta2");
/** The last is the storage version. */
export const apiVersionsOf = (version) => [["v1"], ["v1", "v2"], ["v2"]][minorOf(version)];

const object = (apiVersion, kind, name, rest) => ({
  apiVersion,
  kind,
  metadata: { name, namespace: "space" },
  ...rest,
});

function objectsOf({ version, patch }, key) {
  const minor = minorOf(version);
  const properties = { kept: { type: "string" }, [`only${minor}`]: { type: "string" } };
  const versions = apiVersionsOf(version).map((name, index, all) => ({
    name,
    served: true,
    storage: index === all.length - 1,
    schema: { openAPIV3Schema: { type: "object", properties } },
  }));
  const container = { name: "m", image: `m:${version}`, args: [patch], envFrom: [{ secretRef: { name: "read" } }] };
  return [
    {
      apiVersion: "apiextensions.k8s.io/v1",
      kind: "CustomResourceDefinition",
      metadata: { name: "crd" },
      spec: { group: "example.com", names: { kind: "Widget" }, versions, conversion: { strategy: "Webhook" } },
    },
    object("rbac.authorization.k8s.io/v1", "Role", "role", { rules: [{ resources: [`r${minor}`] }] }),
    object("v1", "Secret", "read", { data: { key, [`only${minor}`]: "x" } }),
    object("v1", "Secret", "unread", { data: { key, format: `f${minor}` } }),
    object("v1", "ConfigMap", `state${minor}`, {}),
    object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "hook", {
      webhooks: [{ name: "w", clientConfig: { url: `/${minor}` } }],
    }),
    object("apps/v1", "Deployment", "manager", { spec: { template: { spec: { containers: [container] } } } }),
  ];
}

const renders = new Map();

/** A revision, as the engine would render it with this value of its one variable. */
export function render({ version, patch }, key) {
  const id = `${version}/${patch}`;
  if (!renders.has(`${id}/${key}`)) {
    const objects = objectsOf({ version, patch }, key);
    const [contract, spec] = [contractOf(version), { version, patch }];
    const secretFields = new Map(["read", "unread"].map((name) => [`/Secret/space/${name}`, ["data.key"]]));
    renders.set(`${id}/${key}`, {
      ...{ version, contract, spec, objects, secretFields, releaseHash: version, digest: hashOf(objects) },
      ref: { id, version, contract },
      kept: { id, version, spec, variables: { KEY: key } },
    });
  }
  return renders.get(`${id}/${key}`);
}
