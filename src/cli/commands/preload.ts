import type { Provider } from "../../api/provider.js";
import { preloadOf } from "../../install/preload.js";
import type { KubeObject } from "../../manifest/object.js";
import { about } from "../../review/provider-set.js";
import { KUBECTL_LIMITS } from "../../source/store/release-configmap.js";
import type { ObjectFormat, ProviderFlags } from "../flags/common.js";
import { releaseToCopy } from "../input/release-to-copy.js";
import { Workspace } from "../input/workspace.js";
import { printObjects } from "../output/terminal.js";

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
  return preloadOf(provider, await releaseToCopy(provider, workspace, flags), KUBECTL_LIMITS);
}
