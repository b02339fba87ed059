import type { Provider } from "../api/provider.js";
import { labelsOf, type KubeObject } from "../manifest/object.js";
import { setAt } from "../manifest/path.js";
import { parseSelector } from "../manifest/selector.js";
import type { LoadedRelease } from "../source/release.js";
import { toConfigMaps, type SizeLimits } from "../source/store/release-configmap.js";
import { selectorText } from "../source/store/stored.js";
import { InputError } from "../util/errors.js";

/**
 * Keeps these ConfigMaps apart from a stored download. An apply would merge the two: the release could be there both
 * plain and compressed, which the server refuses, and the Provider would own what is in Git.
 */
const SUFFIX = "-preload";

/** A release as the ConfigMaps in which the Provider will find it, with no network. */
export async function preloadOf(provider: Provider, release: LoadedRelease, limits: SizeLimits): Promise<KubeObject[]> {
  const selector = provider.spec?.fetchConfig?.selector;
  const configMaps = await toConfigMaps(provider, release, limits, { suffix: SUFFIX });
  const main = configMaps.at(-1);
  if (!selector || !main) return configMaps;
  // The Provider is to find the ConfigMap by its selector, so the ConfigMap gets labels that match.
  const labels = { ...labelsOf(main), ...selector.matchLabels };
  for (const { key, operator, values } of selector.matchExpressions ?? [])
    if (["In", "Exists"].includes(operator)) labels[key] ??= values?.[0] ?? "";
  if (!parseSelector(selectorText(selector))(labels))
    throw new InputError("spec.fetchConfig.selector would not select the release's ConfigMap");
  return configMaps.with(-1, setAt(main, ["metadata", "labels"], labels));
}
