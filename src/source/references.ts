import { ProviderError, type Reason } from "../api/errors.js";
import type { Provider, References } from "../api/provider.js";
import { isMissingPermission } from "../kube/server-wording.js";
import type { KubeObject } from "../manifest/object.js";
import { formatPath, type IndexPath } from "../manifest/path.js";
import { didYouMean } from "../util/suggest.js";
import { dataOf } from "./config-data.js";
import type { ConfigKind, ConfigReader } from "./config-reader.js";
import { isSopsCiphertext, type OpaqueSecret } from "./opaque-secret.js";
import { tooLarge } from "./release.js";

/** For all of `patchesFrom`, which may name any number of ConfigMaps. */
const MOST_LIST_BYTES = 8 * 2 ** 20;

interface ReferenceOptions {
  noCrossNamespace?: boolean;
  /** Whether to go on without a Secret that is absent, or that the caller may not read. */
  withoutSecrets?: boolean;
}

export interface LoadedReferences extends References {
  /** More certificate authorities for downloads, as PEM. */
  ca: string | undefined;
  /** The keys of the `additionalManifests` ConfigMap, where `manifests` is not among them. */
  strayManifestKeys: string[];
  /** Set when the files hold the config Secret, but not its values. */
  opaqueSecret?: OpaqueSecret;
  /** Whether the Provider names a config Secret of which nothing is known, not even its keys. */
  isSecretAbsent?: boolean;
}

/** A field of a Provider that names a Secret or ConfigMap. */
export interface Reference {
  path: IndexPath;
  kind: ConfigKind;
  name: string;
  namespace?: string;
  reason?: Reason;
}

/** A reference that leads to nothing usable. */
export class BadReferenceError extends ProviderError {
  constructor(
    readonly reference: Reference,
    readonly problem: "absent" | "unusable",
    detail: string,
  ) {
    super(reference.reason ?? "ComponentsFetchError", `${formatPath(reference.path)}: ${reference.kind} ${detail}`);
  }
}

/** What a reference leads to. `data` is undefined for a Secret that the caller goes on without. */
interface Found {
  data?: Map<string, string>;
  opaque?: OpaqueSecret;
}

/** Reads the Secrets and ConfigMaps that a Provider names. Every such reference is resolved here. */
export async function loadReferences(
  provider: Provider,
  reader: ConfigReader,
  options: ReferenceOptions = {},
): Promise<LoadedReferences> {
  const { configSecret, variables = {}, additionalManifests, patchesFrom = [], fetchConfig } = provider.spec ?? {};
  const read = (reference: Reference): Promise<Found> => follow(reference, provider, reader, options);

  const secret = configSecret && (await read({ ...configSecret, path: ["spec", "configSecret"], kind: "Secret" }));
  const manifests =
    additionalManifests &&
    (await read({ ...additionalManifests, path: ["spec", "additionalManifests"], kind: "ConfigMap" })).data;
  const lists: References["patchesFrom"] = [];
  let listBytes = 0;
  for (const [index, { configMap }] of patchesFrom.entries()) {
    const key = configMap.key || "patches";
    const path = ["spec", "patchesFrom", index];
    const reference: Reference = { ...configMap, path, kind: "ConfigMap", reason: "ComponentsPatchError" };
    const text = valueOf(key, reference, await read(reference)) ?? "";
    listBytes += text.length;
    if (listBytes > MOST_LIST_BYTES)
      throw new BadReferenceError(
        reference,
        "unusable",
        `${configMap.name} makes the lists together ${tooLarge(MOST_LIST_BYTES)}`,
      );
    lists.push({ name: `${configMap.name}/${key}`, text });
  }
  const caSecret: Reference | undefined = fetchConfig?.caSecret && {
    ...fetchConfig.caSecret,
    path: ["spec", "fetchConfig", "caSecret"],
    kind: "Secret",
  };
  return {
    ...variablesIn(secret),
    publicVariables: new Map(Object.entries(variables)),
    strayManifestKeys: manifests && !manifests.has("manifests") ? [...manifests.keys()] : [],
    additionalManifests: manifests?.get("manifests") ?? "",
    patchesFrom: lists,
    ca: caSecret && valueOf("ca.crt", caSecret, await read(caSecret)),
  };
}

async function follow(
  reference: Reference,
  provider: Provider,
  reader: ConfigReader,
  options: ReferenceOptions,
): Promise<Found> {
  const { kind, name } = reference;
  const home = provider.metadata.namespace;
  const namespace = reference.namespace || home;
  if (options.noCrossNamespace && namespace !== home) {
    const detail = `${namespace}/${name} is in another namespace, which --no-cross-namespace-refs forbids`;
    throw new BadReferenceError({ ...reference, reason: "CrossNamespaceReference" }, "unusable", detail);
  }
  const opaque = kind === "Secret" ? reader.findOpaque?.(namespace, name) : undefined;
  const isOptional = kind === "Secret" && Boolean(opaque ?? options.withoutSecrets);
  let object: KubeObject | undefined;
  try {
    object = name ? await reader.get(kind, namespace, name) : undefined;
  } catch (error) {
    if (!(isOptional && isMissingPermission(error))) throw error;
  }
  if (!object && !isOptional) throw new BadReferenceError(reference, "absent", `${namespace}/${name} not found`);
  const data = object && dataOf(object);
  if (kind === "ConfigMap" && object?.sops && [...(data?.values() ?? [])].some(isSopsCiphertext))
    throw new BadReferenceError(reference, "unusable", `${namespace}/${name} is encrypted with SOPS; decrypt it first`);
  return { data, opaque };
}

function valueOf(key: string, reference: Reference, { data, opaque }: Found): string | undefined {
  const text = opaque?.plain.get(key) ?? data?.get(key);
  if (text !== undefined || !data) return text;
  const detail = `${reference.name} has no key ${JSON.stringify(key)}${didYouMean(key, data.keys())}`;
  throw new BadReferenceError(reference, "unusable", detail);
}

type SecretVariables = Omit<LoadedReferences, "ca" | "strayManifestKeys" | "additionalManifests" | "patchesFrom">;

/** The file of an opaque Secret says which keys there will be. Their values come from the cluster, where there is one. */
function variablesIn(secret: Found | undefined): SecretVariables {
  if (!secret) return { variables: new Map() };
  const { data, opaque } = secret;
  if (!opaque)
    return data ? { variables: data } : { variables: new Map(), placeholdersForMissing: true, isSecretAbsent: true };
  const live = [...(data ?? [])].filter(([key]) => opaque.hasMoreKeys || opaque.hidden.has(key));
  const variables = new Map([...live, ...opaque.plain]);
  return {
    variables,
    placeholders: new Set([...opaque.hidden.keys()].filter((key) => !variables.has(key))),
    placeholdersForMissing: opaque.hasMoreKeys && !data,
    opaqueSecret: opaque,
  };
}
