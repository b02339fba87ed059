import { API_VERSION } from "../../src/api/kinds.js";
import type { JsonMap } from "../../src/manifest/json.js";
import type { KubeObject } from "../../src/manifest/object.js";
import { printYaml, printYamlDocuments } from "../../src/manifest/yaml/write.js";

const RBAC = "rbac.authorization.k8s.io";

export function metadataYaml(contract = "v1beta2"): string {
  const releaseSeries = [0, 1, 2, 3, 4, 5].map((minor) => ({ major: 1, minor, contract }));
  return printYaml({ apiVersion: "clusterctl.cluster.x-k8s.io/v1alpha3", kind: "Metadata", releaseSeries });
}

export function deployment(name: string, container: JsonMap = {}, pod: JsonMap = {}): KubeObject {
  const labels = { app: name };
  const containers = [{ name: "manager", image: "example.com/manager:v1", args: ["--leader-elect"], ...container }];
  const spec = {
    replicas: 1,
    selector: { matchLabels: labels },
    template: { metadata: { labels }, spec: { containers, ...pod } },
  };
  return { apiVersion: "apps/v1", kind: "Deployment", metadata: { name }, spec };
}

/** The four objects of a small made-up provider, all called `name`. */
export function sampleObjects(name: string): KubeObject[] {
  return [
    { apiVersion: "v1", kind: "ServiceAccount", metadata: { name } },
    {
      apiVersion: `${RBAC}/v1`,
      kind: "ClusterRole",
      metadata: { name },
      rules: [{ apiGroups: [""], resources: ["pods"], verbs: ["get"] }],
    },
    {
      apiVersion: "v1",
      kind: "Service",
      metadata: { name },
      spec: { selector: { app: name }, ports: [{ port: 443 }] },
    },
    deployment(name),
  ];
}

/** The ConfigMap that `sampleProvider` of the same name selects. */
export function releaseConfigMap(
  name: string,
  objects: KubeObject[] | string,
  version = "v1.0.0",
  contract?: string,
): KubeObject {
  const labels = { release: name, "provider.cluster.x-k8s.io/version": version };
  const data = {
    metadata: metadataYaml(contract),
    components: typeof objects === "string" ? objects : printYamlDocuments(objects),
  };
  return {
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { name: `${name}-${version}`, namespace: name, labels },
    data,
  };
}

/** In a namespace of its own name. */
export function sampleProvider(name: string, spec: JsonMap = {}): KubeObject {
  return {
    apiVersion: API_VERSION,
    kind: name === "cluster-api" ? "CoreProvider" : "InfrastructureProvider",
    metadata: { name, namespace: name },
    spec: { version: "v1.0.0", fetchConfig: { selector: { matchLabels: { release: name } } }, ...spec },
  };
}

export function namespace(name: string): KubeObject {
  return { apiVersion: "v1", kind: "Namespace", metadata: { name } };
}
