import { promisify } from "node:util";
import { gunzip, gzip } from "node:zlib";
import { KINDS } from "../../api/kinds.js";
import type { Provider, Release } from "../../api/provider.js";
import { InputError, within } from "../../util/errors.js";
import { asText, type JsonMap } from "../../manifest/json.js";
import { fileTooLarge, MAX_FILE_BYTES } from "../../manifest/limits.js";
import { annotationOf, labelOf, nameOf, refOf, type KubeObject } from "../../manifest/object.js";
import { getAt } from "../../manifest/path.js";
import { isLabelValue } from "../../manifest/selector.js";
import { sha256 } from "../../util/hash.js";
import { decodeText } from "../../util/text.js";
import type { ConfigReader } from "../config-reader.js";
import type { LoadedRelease } from "../release.js";

const PREFIX = "provider.cluster.x-k8s.io";
const VERSION = `${PREFIX}/version`;
const COMPRESSED = `${PREFIX}/compressed`;
const PARTS = `${PREFIX}/parts`;
const DIGEST = `${PREFIX}/digest`;
/** As an annotation, where a download came from. As a label, `oci`. */
export const SOURCE = `${PREFIX}/source`;

export interface SizeLimits {
  /** Above this, the components are compressed. */
  plain: number;
  /** Above this, the compressed components are split over several ConfigMaps. */
  part: number;
}

export const STORED_LIMITS: SizeLimits = { plain: 1_048_576, part: 1_000_000 };
/** Client-side `kubectl apply` copies an object into an annotation, which holds 256 KiB. */
export const KUBECTL_LIMITS: SizeLimits = { plain: 120_000, part: 180_000 };

/** More than a release of the largest size needs. */
const MOST_PARTS = 1000;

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

/** A release in upstream's ConfigMap form. The one that the labels find comes last, so that it is written last. */
export async function toConfigMaps(
  provider: Provider,
  release: Release,
  limits: SizeLimits,
  { source, isNameTaken }: { source?: string; isNameTaken?: boolean } = {},
): Promise<KubeObject[]> {
  const { version, metadata, components } = release;
  const usualName = `${KINDS[provider.kind].type}-${provider.metadata.name}-${version}`;
  const name = fitted(isNameTaken ? `${usualName}-download` : usualName, 240);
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
  const annotations = { ...(source && { [SOURCE]: source }), ...(!isLabelValue(version) && { [VERSION]: version }) };
  if (Buffer.byteLength(metadata) + Buffer.byteLength(components) <= limits.plain) {
    return [
      configMap(
        { labels, ...(Object.keys(annotations).length > 0 && { annotations }) },
        { data: { metadata, components } },
      ),
    ];
  }
  const packed = await promisify(gzip)(components, { level: 9 });
  const parts = Array.from({ length: Math.ceil(packed.length / limits.part) }, (_, index) => ({
    binaryData: { components: packed.subarray(index * limits.part, (index + 1) * limits.part).toString("base64") },
  }));
  const split = parts.length > 1 && { [PARTS]: String(parts.length), [DIGEST]: `sha256:${sha256(packed)}` };
  return [
    ...parts.slice(1).map((part, index) => configMap({ name: partName(name, index + 1) }, part)),
    configMap(
      { labels, annotations: { ...annotations, [COMPRESSED]: "true", ...split } },
      { data: { metadata }, ...parts[0] },
    ),
  ];
}

export async function readRelease(listed: KubeObject, namespace: string, reader: ConfigReader): Promise<LoadedRelease> {
  const name = nameOf(listed);
  const fetch = async (wanted: string): Promise<KubeObject> => {
    const object = await reader.get("ConfigMap", namespace, wanted);
    if (!object) throw new InputError(`ConfigMap ${wanted} not found`);
    return object;
  };
  const field = (object: KubeObject, path: string[], hint = ""): string => {
    const text = asText(getAt(object, path));
    if (!text) throw new InputError(`ConfigMap ${nameOf(object)} has no ${path.join(".")}${hint}`);
    return text;
  };
  const main = await fetch(name);
  const sources = configMapNames(main).map((part) => ({ ...refOf(main), namespace, name: part }));
  const release = { version: versionOf(main), metadata: field(main, ["data", "metadata"]), sources };
  if (annotationOf(main, COMPRESSED) !== "true") {
    const hint = main.binaryData ? `; compressed components need the annotation ${COMPRESSED}: "true"` : "";
    return { ...release, components: field(main, ["data", "components"], hint) };
  }
  const parts = [main];
  for (const part of sources.slice(1)) parts.push(await fetch(part.name));
  const packed = Buffer.concat(parts.map((part) => Buffer.from(field(part, ["binaryData", "components"]), "base64")));
  if (![`sha256:${sha256(packed)}`, ""].includes(annotationOf(main, DIGEST))) {
    throw new InputError(`ConfigMap ${name} and its parts do not match their digest`);
  }
  const unpacked = await promisify(gunzip)(packed, { maxOutputLength: MAX_FILE_BYTES }).catch(
    (error: NodeJS.ErrnoException) => {
      const problem =
        error.code === "ERR_BUFFER_TOO_LARGE"
          ? fileTooLarge("after decompression").message
          : `not gzip data (${error.message})`;
      throw new InputError(`ConfigMap ${name}: binaryData.components is ${problem}`);
    },
  );
  return { ...release, components: within(`ConfigMap ${name}: binaryData.components`, () => decodeText(unpacked)) };
}
