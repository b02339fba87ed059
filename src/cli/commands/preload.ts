import type { Provider } from "../../api/provider.js";
import { about } from "../../engine/review/provider-set.js";
import { InputError } from "../../util/errors.js";
import { labelsOf, type KubeObject } from "../../manifest/object.js";
import { setAt } from "../../manifest/path.js";
import { parseSelector } from "../../manifest/selector.js";
import { KUBECTL_LIMITS, toConfigMaps } from "../../source/store/release-configmap.js";
import { selectorText } from "../../source/store/stored.js";
import type { ObjectFormat, ProviderFlags } from "../flags/common.js";
import { printObjects } from "../output/terminal.js";
import { releaseToCopy } from "../input/release-to-copy.js";
import { Workspace } from "../input/workspace.js";

export default async function preload(flags: ProviderFlags & { output: ObjectFormat }): Promise<number> {
  const workspace = await Workspace.open(flags);
  const configMaps: KubeObject[] = [];
  // One Provider may be there at several versions.
  for (const provider of workspace.everyProvider())
    configMaps.push(...(await about(provider, () => configMapsFor(provider, workspace, flags))));
  printObjects(configMaps, flags.output);
  return 0;
}

async function configMapsFor(provider: Provider, workspace: Workspace, flags: ProviderFlags): Promise<KubeObject[]> {
  const selector = provider.spec?.fetchConfig?.selector;
  const release = await releaseToCopy(provider, workspace, flags);
  const configMaps = await toConfigMaps(provider, release, KUBECTL_LIMITS);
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
