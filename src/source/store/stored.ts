import { ProviderError } from "../../api/errors.js";
import type { Provider, Release } from "../../api/provider.js";
import { InputError, within } from "../../util/errors.js";
import { annotationOf, labelOf, metadataOf, type KubeObject } from "../../manifest/object.js";
import { formatSelector, type LabelSelector } from "../../manifest/selector.js";
import { listSome } from "../../util/text.js";
import { compareVersions, parseVersion, sameVersion } from "../../util/version.js";
import type { ConfigReader } from "../config-reader.js";
import { downloadLabels, readRelease, SOURCE, versionOf } from "./release-configmap.js";

/** The ConfigMap of a version or, without one, of the highest. Of two alike, the later wins. */
function choose(configMaps: readonly KubeObject[], version: string | undefined): KubeObject | undefined {
  const versioned = configMaps.filter((configMap) => parseVersion(versionOf(configMap)));
  if (version) return versioned.findLast((configMap) => sameVersion(versionOf(configMap), version));
  return versioned.sort((a, b) => compareVersions(versionOf(a), versionOf(b))).at(-1);
}

export function selectorText(selector: LabelSelector): string {
  return within("spec.fetchConfig.selector", () => formatSelector(selector));
}

/** The release in the user's own ConfigMaps. */
export async function selectedRelease(
  provider: Provider,
  selector: LabelSelector,
  version: string | undefined,
  reader: ConfigReader,
): Promise<Release> {
  const { namespace } = provider.metadata;
  const text = selectorText(selector);
  const configMaps = await reader.select(namespace, text);
  if (configMaps.length === 0)
    throw new InputError(`no ConfigMap in ${namespace} matches spec.fetchConfig.selector (${text})`);
  const chosen = choose(configMaps, version);
  if (chosen) return readRelease(chosen, namespace, reader);
  const message =
    `no selected ConfigMap holds ${version ?? "a version"}; found ${listSome(configMaps.map(versionOf))}. ` +
    "A ConfigMap's version is its provider.cluster.x-k8s.io/version label, or else its name";
  throw new ProviderError(version ? "CAPIVersionIncompatibility" : "ComponentsFetchError", message);
}

/** A download belongs to its Provider; `preload` writes ConfigMaps without an owner. */
export function isPreloaded(configMap: KubeObject): boolean {
  return !metadataOf(configMap).ownerReferences;
}

/** The ConfigMap of an earlier download or a preload, unless it came from another source. */
export async function findStored(
  provider: Provider,
  version: string | undefined,
  source: string,
  reader: ConfigReader,
): Promise<KubeObject | undefined> {
  const configMaps = await reader.select(
    provider.metadata.namespace,
    formatSelector({ matchLabels: downloadLabels(provider) }),
  );
  const isOci = Boolean(provider.spec?.fetchConfig?.oci);
  const fromThisSource = (configMap: KubeObject): boolean => {
    const recorded = annotationOf(configMap, SOURCE);
    return recorded ? recorded === source : isPreloaded(configMap) || (labelOf(configMap, SOURCE) === "oci") === isOci;
  };
  return choose(configMaps.filter(fromThisSource), version);
}
