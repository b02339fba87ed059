import { crd, deployment, metadataYaml, namespace, sampleObjects } from "./cluster.js";

/** The files of one release in a clusterctl local repository. Its objects go in the namespace `NAME-system`. */
export function releaseFiles(label, objects = sampleObjects(label), version = "v1.0.0") {
  return {
    [`${label}/${version}/metadata.yaml`]: metadataYaml(),
    [`${label}/${version}/components.yaml`]: [namespace(`${label}-system`), ...objects],
  };
}

function certManagerCrd(kind) {
  const plural = `${kind.toLowerCase()}s`;
  const { spec, ...rest } = crd("cert-manager.io");
  return { ...rest, metadata: { name: `${plural}.cert-manager.io` }, spec: { ...spec, names: { kind, plural } } };
}

/** The shape of cert-manager's release: a Namespace, CRDs and a workload. */
export const CERT_MANAGER = [
  namespace("cert-manager"),
  ...["Certificate", "Issuer"].map(certManagerCrd),
  { ...deployment("cert-manager"), metadata: { name: "cert-manager", namespace: "cert-manager" } },
];

/** An object that makes a release need cert-manager. */
export const ISSUER = {
  apiVersion: "cert-manager.io/v1",
  kind: "Issuer",
  metadata: { name: "own" },
  spec: { selfSigned: {} },
};

export const certManagerProvider = (spec = {}) => ({
  apiVersion: "operator.cluster.x-k8s.io/v1alpha2",
  kind: "AddonProvider",
  metadata: { name: "cert-manager", namespace: "cert-manager" },
  spec: { fetchConfig: { selector: { matchLabels: { release: "cert-manager" } } }, ...spec },
});
