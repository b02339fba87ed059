import { ProviderError } from "../../api/errors.js";
import type { Provider } from "../../api/provider.js";
import { InputError, within } from "../../util/errors.js";
import { mapsIn } from "../../manifest/json.js";
import { annotationOf, labelOf, metadataOf, type KubeObject } from "../../manifest/object.js";
import { formatSelector, type LabelSelector } from "../../manifest/selector.js";
import { listSome } from "../../util/text.js";
import { newestFirst, sameVersion } from "../../util/version.js";
import type { ConfigReader } from "../config-reader.js";
import { downloadLabels, SOURCE, versionOf } from "./release-configmap.js";

/** The ConfigMap of a version or, without one, of the highest, pre-releases included. Of two alike, the later wins. */
function choose(configMaps: readonly KubeObject[], version: string | undefined): KubeObject | undefined {
  const ranked = newestFirst(configMaps.toReversed(), versionOf, { stableFirst: false });
  return ranked.find((configMap) => !version || sameVersion(versionOf(configMap), version));
}

export function selectorText(selector: LabelSelector): string {
  return within("spec.fetchConfig.selector", () => formatSelector(selector));
}

/** The one of the user's own ConfigMaps that holds the release. */
export async function selectConfigMap(
  provider: Provider,
  selector: LabelSelector,
  version: string | undefined,
  reader: ConfigReader,
): Promise<KubeObject> {
  const { namespace } = provider.metadata;
  const text = selectorText(selector);
  const configMaps = await reader.select(namespace, text);
  if (configMaps.length === 0)
    throw new InputError(`no ConfigMap in ${namespace} matches spec.fetchConfig.selector (${text})`);
  const chosen = choose(configMaps, version);
  if (chosen) return chosen;
  const message =
    `no selected ConfigMap holds ${version ?? "a version"}; found ${listSome(configMaps.map(versionOf))}. ` +
    "A ConfigMap's version is its provider.cluster.x-k8s.io/version label, or else its name";
  throw new ProviderError(version ? "CAPIVersionIncompatibility" : "ComponentsFetchError", message);
}

/** A download belongs to its Provider; `preload` writes ConfigMaps without an owner. */
export function isPreloaded(configMap: KubeObject): boolean {
  return !metadataOf(configMap).ownerReferences;
}

/** Also true of a download that has lost its owner, as happens when a backup is restored. */
export function wasDownloaded(configMap: KubeObject): boolean {
  return !isPreloaded(configMap) || annotationOf(configMap, SOURCE) !== "";
}

/** Whether the Provider owns this ConfigMap. The UID is not compared, because restoring a backup changes it. */
export function isDownloadOf(configMap: KubeObject, { kind, metadata }: Provider): boolean {
  const owners = mapsIn(metadataOf(configMap).ownerReferences);
  return owners.some((owner) => owner.kind === kind && owner.name === metadata.name);
}

/** The provider's downloads and preloads, of every version and source. */
export function listStored(provider: Provider, reader: ConfigReader): Promise<KubeObject[]> {
  return reader.select(provider.metadata.namespace, formatSelector({ matchLabels: downloadLabels(provider) }));
}

/** The ConfigMap of an earlier download or a preload, unless it came from another source. */
export async function findStored(
  provider: Provider,
  version: string | undefined,
  source: string,
  reader: ConfigReader,
): Promise<KubeObject | undefined> {
  const configMaps = await listStored(provider, reader);
  const isOci = Boolean(provider.spec?.fetchConfig?.oci);
  const fromThisSource = (configMap: KubeObject): boolean => {
    const recorded = annotationOf(configMap, SOURCE);
    return recorded ? recorded === source : isPreloaded(configMap) || (labelOf(configMap, SOURCE) === "oci") === isOci;
  };
  return choose(configMaps.filter(fromThisSource), version);
}
