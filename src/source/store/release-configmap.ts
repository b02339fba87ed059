import { promisify } from "node:util";
import { gunzip, gzip } from "node:zlib";
import { isCertManager, KINDS } from "../../api/kinds.js";
import type { Provider } from "../../api/provider.js";
import { asText, type JsonMap } from "../../manifest/json.js";
import { MAX_FILE_BYTES } from "../../manifest/limits.js";
import { annotationOf, labelOf, nameOf, type KubeObject } from "../../manifest/object.js";
import { getAt } from "../../manifest/path.js";
import { isLabelValue } from "../../manifest/selector.js";
import { InputError, within } from "../../util/errors.js";
import { sha256 } from "../../util/hash.js";
import { decodeText } from "../../util/text.js";
import type { ConfigReader } from "../config-reader.js";
import { digestOf } from "../digest.js";
import { contentDigest, tooLarge, type LoadedRelease } from "../release.js";

const PREFIX = "provider.cluster.x-k8s.io";
const VERSION = `${PREFIX}/version`;
const COMPRESSED = `${PREFIX}/compressed`;
const PARTS = `${PREFIX}/parts`;
const DIGEST = `${PREFIX}/digest`;
const CONTENT_DIGEST = `${PREFIX}/content-digest`;
/** The key that holds the manifests of a pinned OCI artifact, one on each line, in base64. */
const OCI_MANIFESTS = "oci-manifests";
/** As an annotation, where a download came from. As a label, `oci`. */
export const SOURCE = `${PREFIX}/source`;

export interface SizeLimits {
  /** Above this, the components are compressed. */
  plain: number;
  /** Above this, the compressed components are split over several ConfigMaps. */
  part: number;
}

/** Client-side `kubectl apply` copies an object into an annotation, which holds 256 KiB. */
export const KUBECTL_LIMITS: SizeLimits = { plain: 120_000, part: 180_000 };
/**
 * More plain text would fit, but the server is slow to read and write it. And `preload`'s ConfigMap may be applied over
 * that of `init`, so both must compress the same releases.
 */
export const STORED_LIMITS: SizeLimits = { ...KUBECTL_LIMITS, part: 1_000_000 };

/** More than a release of the largest size needs. */
const MOST_PARTS = 1000;

const toBase64 = (text: string): string => Buffer.from(text).toString("base64");
const fromBase64 = (text: string): string => Buffer.from(text, "base64").toString();
const partName = (name: string, index: number): string => `${name}-part-${index}`;

/** Text that is valid as a name and as a label value. A hash keeps apart texts that only differ in what was replaced. */
function fitted(text: string, length: number): string {
  if (text.length <= length && /^[a-z0-9](?:[a-z0-9.-]*[a-z0-9])?$/.test(text) && !/\.[.-]|-\./.test(text)) return text;
  return `${text
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, "-")
    .slice(0, length - 9)}-${sha256(text).slice(0, 8)}`;
}

const asLabel = (text: string): string => (isLabelValue(text) ? text : fitted(text, 63));

/** The labels by which a provider's stored downloads are found. */
export function downloadLabels({ kind, metadata }: Provider): Record<string, string> {
  return {
    [`${PREFIX}/name`]: asLabel(metadata.name),
    [`${PREFIX}/type`]: KINDS[kind].type,
    "managed-by.operator.cluster.x-k8s.io": "true",
  };
}

/** A version that no label can hold, such as one with `+build`, is in an annotation of the same key. */
export function versionOf(configMap: KubeObject): string {
  return annotationOf(configMap, VERSION) || labelOf(configMap, VERSION) || nameOf(configMap);
}

/** The names of the ConfigMaps that hold one release: the labelled one, and then its further parts. */
export function configMapNames(main: KubeObject): string[] {
  const length = Math.min(Number(annotationOf(main, PARTS)) || 1, MOST_PARTS);
  const further = Array.from({ length: length - 1 }, (_, index) => partName(nameOf(main), index + 1));
  return [nameOf(main), ...further];
}

/** The `contentDigest` of a download when it was checked and stored. Empty if it was stored without a check. */
export function recordedDigest(configMap: KubeObject): string {
  return annotationOf(configMap, CONTENT_DIGEST);
}

/**
 * A release as ConfigMaps, in the form that cluster-api-operator uses. The one that the labels find comes last, so that
 * it is written last. `source` is given for a download. A preload has none, and its owner is free to edit it.
 */
export async function toConfigMaps(
  provider: Provider,
  release: LoadedRelease,
  limits: SizeLimits,
  { source, suffix = "" }: { source?: string; suffix?: string } = {},
): Promise<KubeObject[]> {
  const { version, metadata, components, ociManifests } = release;
  const name = fitted(`${KINDS[provider.kind].type}-${provider.metadata.name}-${version}${suffix}`, 240);
  const configMap = (meta: JsonMap, content: JsonMap): KubeObject => ({
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { name, namespace: provider.metadata.namespace, ...meta },
    ...content,
  });
  const labels = {
    ...downloadLabels(provider),
    [VERSION]: asLabel(version),
    ...(provider.spec?.fetchConfig?.oci && { [SOURCE]: "oci" }),
  };
  const annotations = {
    ...(source && { [SOURCE]: source, [CONTENT_DIGEST]: contentDigest(release) }),
    ...(!isLabelValue(version) && { [VERSION]: version }),
  };
  const data = {
    ...(metadata && { metadata }),
    ...(ociManifests && { [OCI_MANIFESTS]: ociManifests.map(toBase64).join("\n") }),
  };
  const dataBytes = Buffer.byteLength(Object.values(data).join(""));
  if (dataBytes + Buffer.byteLength(components) <= limits.plain) {
    const meta = { labels, ...(Object.keys(annotations).length > 0 && { annotations }) };
    return [configMap(meta, { data: { ...data, components } })];
  }
  const packed = await promisify(gzip)(components, { level: 9 });
  const partBytes = Math.max(limits.part - dataBytes, limits.part / 4);
  const parts = Array.from({ length: Math.ceil(packed.length / partBytes) }, (_, index) => ({
    binaryData: { components: packed.subarray(index * partBytes, (index + 1) * partBytes).toString("base64") },
  }));
  const split = parts.length > 1 && { [PARTS]: String(parts.length), [DIGEST]: digestOf(packed) };
  return [
    ...parts.slice(1).map((part, index) => configMap({ name: partName(name, index + 1) }, part)),
    configMap({ labels, annotations: { ...annotations, [COMPRESSED]: "true", ...split } }, { data, ...parts[0] }),
  ];
}

/** Reads the release of a ConfigMap, of which only the name need be known. */
export async function readRelease(
  listed: KubeObject,
  provider: Provider,
  reader: ConfigReader,
  maxBytes = MAX_FILE_BYTES,
): Promise<LoadedRelease> {
  const { namespace } = provider.metadata;
  const fetch = async (name: string): Promise<KubeObject> => {
    const object = await reader.get("ConfigMap", namespace, name);
    if (!object) throw new InputError(`ConfigMap ${name} not found`);
    return object;
  };
  const main = await fetch(nameOf(listed));
  const manifests = asText(getAt(main, ["data", OCI_MANIFESTS]));
  return {
    version: versionOf(main),
    metadata: isCertManager(provider) ? "" : requiredText(main, ["data", "metadata"]),
    components: annotationOf(main, COMPRESSED) === "true" ? await unpack(main, fetch, maxBytes) : plainComponents(main),
    sources: configMapNames(main).map((name) => ({ apiVersion: "v1", kind: "ConfigMap", namespace, name })),
    ...(manifests && { ociManifests: manifests.split("\n").map(fromBase64) }),
  };
}

function requiredText(configMap: KubeObject, path: string[], hint = ""): string {
  const text = asText(getAt(configMap, path));
  if (!text) throw new InputError(`ConfigMap ${nameOf(configMap)} has no ${path.join(".")}${hint}`);
  return text;
}

function plainComponents(main: KubeObject): string {
  const hint = main.binaryData ? `; compressed components need the annotation ${COMPRESSED}: "true"` : "";
  return requiredText(main, ["data", "components"], hint);
}

async function unpack(
  main: KubeObject,
  fetch: (name: string) => Promise<KubeObject>,
  maxBytes: number,
): Promise<string> {
  const name = nameOf(main);
  const subject = `ConfigMap ${name}: binaryData.components`;
  const parts: Buffer[] = [];
  for (const part of configMapNames(main)) {
    const configMap = part === name ? main : await fetch(part);
    parts.push(Buffer.from(requiredText(configMap, ["binaryData", "components"]), "base64"));
    if (parts.reduce((bytes, { length }) => bytes + length, 0) > maxBytes)
      throw new InputError(`${subject} is ${tooLarge(maxBytes)}`);
  }
  const packed = Buffer.concat(parts);
  if (![digestOf(packed), ""].includes(annotationOf(main, DIGEST)))
    throw new InputError(`ConfigMap ${name} and its parts do not match their digest`);
  const unpacked = await promisify(gunzip)(packed, { maxOutputLength: maxBytes }).catch(
    (error: NodeJS.ErrnoException) => {
      const isTooLarge = error.code === "ERR_BUFFER_TOO_LARGE";
      const problem = isTooLarge ? `${tooLarge(maxBytes)} after decompression` : `not gzip data (${error.message})`;
      throw new InputError(`${subject} is ${problem}`);
    },
  );
  return within(subject, () => decodeText(unpacked));
}
