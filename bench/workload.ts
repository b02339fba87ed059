import { API_VERSION, KINDS, PROVIDER_KINDS } from "../src/api/kinds.js";
import { asProvider } from "../src/api/provider.js";
import type { JsonMap } from "../src/manifest/json.js";
import type { KubeObject } from "../src/manifest/object.js";
import { printYaml } from "../src/manifest/yaml/write.js";
import { listVariables } from "../src/render/variables/list.js";
import { localRelease } from "../src/source/store/local-repository.js";
import { KUBECTL_LIMITS, toConfigMaps } from "../src/source/store/release-configmap.js";

/** The release of Cluster API that the benchmarks use, unless they name another. */
export const CORE_VERSION = "v1.12.0";

/** One strategic patch, one RFC 6902 patch, and one label on every CRD. kustomize takes the same entries. */
export function threePatches(memory = "1Gi"): JsonMap[] {
  const identity = (apiVersion: string, kind: string, metadata: JsonMap = {}): JsonMap => ({
    apiVersion,
    kind,
    metadata: { name: "not-used", ...metadata },
  });
  const containers = [{ name: "manager", resources: { limits: { memory } } }];
  const kind = "CustomResourceDefinition";
  return [
    {
      target: { kind: "Deployment" },
      patch: printYaml({ ...identity("apps/v1", "Deployment"), spec: { template: { spec: { containers } } } }),
    },
    {
      target: { kind: "Deployment" },
      patch: "- {op: add, path: /spec/template/spec/containers/0/args/-, value: --v=4}\n",
    },
    { target: { kind }, patch: printYaml(identity("apiextensions.k8s.io/v1", kind, { labels: { team: "platform" } })) },
  ];
}

/** The three, then more of the same three kinds. */
export function hundredPatches(): JsonMap[] {
  const more = Array.from({ length: 97 }, (_, index): JsonMap => {
    const containers = [{ name: "manager", env: [{ name: `V${index}`, value: "x" }] }];
    if (index % 3 === 0)
      return { target: { kind: "Deployment" }, patch: printYaml({ spec: { template: { spec: { containers } } } }) };
    if (index % 3 === 1)
      return {
        target: { kind: "Deployment" },
        patch: `- {op: add, path: /spec/template/spec/containers/0/args/-, value: --f${index}}`,
      };
    return { target: { kind: "CustomResourceDefinition" }, patch: `metadata: {labels: {l${index}: x}}` };
  });
  return [...threePatches(), ...more];
}

/** Several copies of a components file, under different names. */
export function multiplied(components: string, times: number): string {
  const documents = components.split(/^---\n/m).filter((document) => !/^kind: Namespace$/m.test(document));
  const copies = Array.from({ length: times }, (_, copy) =>
    documents.map((document) => document.replace(/^ {2}name: /m, `$&c${copy}-`)),
  );
  return copies.flat().join("---\n");
}

/** The Provider for a folder of a clusterctl repository, such as `bootstrap-kubeadm`. */
export function providerFor(label: string, spec: JsonMap = {}): KubeObject {
  const kind = PROVIDER_KINDS.findLast((one) => label.startsWith(KINDS[one].labelPrefix)) ?? "CoreProvider";
  const metadata = { name: label.slice(KINDS[kind].labelPrefix.length), namespace: label };
  return { apiVersion: API_VERSION, kind, metadata, spec: { fetchConfig: { selector: {} }, ...spec } };
}

/** A Secret named `variables`, with a made-up value for each variable that the provider's newest release requires. */
export function variablesFor(repository: string, label: string): KubeObject {
  const { components } = localRelease(repository, asProvider(providerFor(label)), undefined);
  const names = listVariables(components).flatMap(({ name, required }) => (required ? [name] : []));
  const stringData = Object.fromEntries(names.map((name) => [name, btoa("made up")]));
  return { apiVersion: "v1", kind: "Secret", metadata: { name: "variables", namespace: label }, stringData };
}

/** A provider's namespace, and the ConfigMaps of a release: by default, the newest. */
export async function preloaded(
  repository: string,
  label: string,
  version?: string,
  edit = (text: string): string => text,
): Promise<KubeObject[]> {
  const provider = asProvider(providerFor(label));
  const release = localRelease(repository, provider, version);
  const configMaps = await toConfigMaps(provider, { ...release, components: edit(release.components) }, KUBECTL_LIMITS);
  return [{ apiVersion: "v1", kind: "Namespace", metadata: { name: label } }, ...configMaps];
}
