import type { Resource } from "./api.js";
import type { Certificate } from "./certificate.js";

export const OLD = "v1.0.0";
/** Adds the API version v1beta2, stores objects in it, and names it in the contract label. */
export const NEW = "v1.1.0";

export interface Release {
  /** The provider's name and namespace. */
  name: string;
  version: string;
  /** Each kind has a CRD, a Deployment, a Service and two admission configurations of its own. */
  kinds: readonly string[];
  certificate: Certificate;
}

/** The operator's shipped role reaches the objects of Cluster API's groups only. */
export const GROUP = "infrastructure.cluster.x-k8s.io";
const RBAC = "rbac.authorization.k8s.io";

export const sampleImage = (version: string): string => `localhost/sample-manager:${version}`;
/** Copies of the provider share the API group, so each puts its name before its kinds. */
export const kindIn = (provider: string, kind: string): string => `Sample${provider.replaceAll("-", "")}${kind}`;
export const pluralOf = (kind: string): string => `${kind.toLowerCase()}s`;
const apiVersionsOf = (version: string): string[] => (version === OLD ? ["v1beta1"] : ["v1beta1", "v1beta2"]);

function clientConfig({ name, certificate }: Release, kind: string, path: string): object {
  return { service: { namespace: name, name: pluralOf(kind), path }, caBundle: btoa(certificate.cert) };
}

function schemaOf(apiVersion: string): object {
  const size = apiVersion === "v1beta1" ? "size" : "replicas";
  const spec = { type: "object", properties: { [size]: { type: "integer" }, color: { type: "string" } } };
  const status = { type: "object", properties: { reconciledBy: { type: "string" } } };
  return { openAPIV3Schema: { type: "object", properties: { spec, status } } };
}

function crd(release: Release, kind: string): Resource {
  const plural = pluralOf(kindIn(release.name, kind));
  const apiVersions = apiVersionsOf(release.version);
  const stored = apiVersions.at(-1) ?? "";
  const webhook = { conversionReviewVersions: ["v1"], clientConfig: clientConfig(release, kind, "/convert") };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${GROUP}`, labels: { [`cluster.x-k8s.io/${stored}`]: stored } },
    spec: {
      group: GROUP,
      scope: "Namespaced",
      names: { kind: kindIn(release.name, kind), plural },
      conversion: { strategy: "Webhook", webhook },
      versions: apiVersions.map((name) => ({
        name,
        served: true,
        storage: name === stored,
        schema: schemaOf(name),
        subresources: { status: {} },
      })),
    },
  };
}

function admission(release: Release, kind: string, verb: "mutate" | "validate"): Resource {
  const plural = pluralOf(kindIn(release.name, kind));
  const apiVersion = apiVersionsOf(release.version).at(-1);
  const rule = {
    apiGroups: [GROUP],
    apiVersions: [apiVersion],
    resources: [plural],
    operations: ["CREATE", "UPDATE"],
  };
  const webhook = {
    name: `${verb}.${plural}.${GROUP}`,
    admissionReviewVersions: ["v1"],
    clientConfig: clientConfig(release, kind, `/${verb}-${apiVersion}`),
    failurePolicy: "Fail",
    matchPolicy: "Equivalent",
    sideEffects: "None",
    rules: [rule],
  };
  return {
    apiVersion: "admissionregistration.k8s.io/v1",
    kind: verb === "mutate" ? "MutatingWebhookConfiguration" : "ValidatingWebhookConfiguration",
    metadata: { name: `${release.name}-${pluralOf(kind)}` },
    webhooks: [webhook],
  };
}

function workload({ name, version }: Release, kind: string): Resource[] {
  const metadata = { name: pluralOf(kind), namespace: name };
  const labels = { app: pluralOf(kind) };
  const manager = {
    name: "manager",
    image: sampleImage(version),
    args: [`--group=${GROUP}`, `--resource=${pluralOf(kindIn(name, kind))}`],
    readinessProbe: { httpGet: { port: 9440 }, periodSeconds: 1, timeoutSeconds: 10 },
    volumeMounts: [{ name: "certificate", mountPath: "/certificate" }],
  };
  const pod = {
    serviceAccountName: "manager",
    terminationGracePeriodSeconds: 10,
    containers: [manager],
    volumes: [{ name: "certificate", secret: { secretName: "certificate" } }],
  };
  const template = { metadata: { labels }, spec: pod };
  const ports = [{ port: 443, targetPort: 9443 }];
  return [
    { apiVersion: "v1", kind: "Service", metadata, spec: { selector: labels, ports } },
    {
      apiVersion: "apps/v1",
      kind: "Deployment",
      metadata,
      spec: { replicas: 1, selector: { matchLabels: labels }, template },
    },
  ];
}

function permissions({ name }: Release): Resource[] {
  const rules = [
    { apiGroups: [GROUP], resources: ["*"], verbs: ["list", "patch"] },
    { apiGroups: [""], resources: ["configmaps"], verbs: ["get"] },
  ];
  return [
    { apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "manager", namespace: name } },
    { apiVersion: `${RBAC}/v1`, kind: "ClusterRole", metadata: { name }, rules },
    {
      apiVersion: `${RBAC}/v1`,
      kind: "ClusterRoleBinding",
      metadata: { name },
      roleRef: { apiGroup: RBAC, kind: "ClusterRole", name },
      subjects: [{ kind: "ServiceAccount", name: "manager", namespace: name }],
    },
  ];
}

/** An object that only this version has, so that pruning shows. */
export function markerOf(name: string, version: string): Resource {
  return { apiVersion: "v1", kind: "ConfigMap", metadata: { name: `only-in-${version}`, namespace: name } };
}

/** The objects of one release of the sample provider. It brings its certificate, and so needs no cert-manager. */
export function componentsOf(release: Release): Resource[] {
  const { name, version, kinds, certificate } = release;
  const data = { "tls.crt": btoa(certificate.cert), "tls.key": btoa(certificate.key) };
  return [
    ...permissions(release),
    markerOf(name, version),
    { apiVersion: "v1", kind: "Secret", metadata: { name: "certificate", namespace: name }, data },
    ...kinds.flatMap((kind) => [
      crd(release, kind),
      ...workload(release, kind),
      admission(release, kind, "mutate"),
      admission(release, kind, "validate"),
    ]),
  ];
}
