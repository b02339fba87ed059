import { ProviderError, type Reason } from "../api/errors.js";
import type { Provider, References } from "../api/provider.js";
import { didYouMean } from "../util/suggest.js";
import { dataOf, type ConfigKind, type ConfigReader } from "./config-reader.js";

export interface ReferenceOptions {
  noCrossNamespace?: boolean;
}

export interface LoadedReferences extends References {
  /** More certificate authorities for downloads, as PEM. */
  ca: string | undefined;
  /** The keys of the `additionalManifests` ConfigMap, where `manifests` is not among them. */
  strayManifestKeys: string[];
}

interface Reference {
  field: string;
  kind: ConfigKind;
  name: string;
  namespace?: string;
  reason?: Reason;
}

/** Reads the Secrets and ConfigMaps that a Provider names. Every such reference is resolved here. */
export async function loadReferences(
  provider: Provider,
  reader: ConfigReader,
  options: ReferenceOptions = {},
): Promise<LoadedReferences> {
  const { configSecret, additionalManifests, patchesFrom = [], fetchConfig } = provider.spec ?? {};
  const home = provider.metadata.namespace;

  async function read({
    field,
    kind,
    name,
    namespace,
    reason = "ComponentsFetchError",
  }: Reference): Promise<Map<string, string>> {
    const subject = `spec.${field}: ${kind} ${namespace || home}/${name}`;
    if (options.noCrossNamespace && namespace && namespace !== home) {
      throw new ProviderError(
        "CrossNamespaceReference",
        `${subject} is in another namespace, which --no-cross-namespace-refs forbids`,
      );
    }
    const object = name ? await reader.get(kind, namespace || home, name) : undefined;
    if (!object) throw new ProviderError(reason, `${subject} not found`);
    return dataOf(object);
  }

  async function readKey(reference: Reference, key: string): Promise<string> {
    const data = await read(reference);
    const text = data.get(key);
    if (text !== undefined) return text;
    const { field, kind, name, reason = "ComponentsFetchError" } = reference;
    throw new ProviderError(
      reason,
      `spec.${field}: ${kind} ${name} has no key ${JSON.stringify(key)}${didYouMean(key, data.keys())}`,
    );
  }

  const variables = configSecret
    ? await read({ ...configSecret, field: "configSecret", kind: "Secret" })
    : new Map<string, string>();
  const manifests =
    additionalManifests && (await read({ ...additionalManifests, field: "additionalManifests", kind: "ConfigMap" }));
  const lists: References["patchesFrom"] = [];
  for (const [index, { configMap }] of patchesFrom.entries()) {
    const key = configMap.key || "patches";
    const text = await readKey(
      { ...configMap, field: `patchesFrom[${index}]`, kind: "ConfigMap", reason: "ComponentsPatchError" },
      key,
    );
    lists.push({ name: `${configMap.name}/${key}`, text });
  }
  const caSecret = fetchConfig?.caSecret;
  const ca = caSecret && (await readKey({ ...caSecret, field: "fetchConfig.caSecret", kind: "Secret" }, "ca.crt"));
  const strayManifestKeys = manifests && !manifests.has("manifests") ? [...manifests.keys()] : [];
  return {
    variables,
    strayManifestKeys,
    additionalManifests: manifests?.get("manifests") ?? "",
    patchesFrom: lists,
    ca,
  };
}
