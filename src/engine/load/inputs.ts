import type { Provider } from "../../api/provider.js";
import type { MapPatchType } from "../../patch/entries.js";
import { expandFromEnvironment } from "../../render/variables/substitution.js";
import { readClusterctlConfig, type ClusterctlConfig } from "../../source/clusterctl-config.js";
import type { ConfigReader } from "../../source/config-reader.js";
import { loadReferences } from "../../source/references.js";
import type { ReleaseInputs } from "../../source/resolve.js";

/** What decides how a Provider is rendered, in the operator and in the commands alike. */
export interface RenderSettings {
  clusterctlConfig: string;
  defaultPatchType?: MapPatchType;
  /** Whether a Provider may name Secrets and ConfigMaps in other namespaces. */
  crossNamespaceRefs?: boolean;
}

/** All that a render reads, apart from the Provider and its release. */
export type Inputs = ReleaseInputs;

export function clusterctlConfigOf(settings: RenderSettings): ClusterctlConfig {
  return readClusterctlConfig(settings.clusterctlConfig, expandFromEnvironment);
}

export async function loadInputs(provider: Provider, reader: ConfigReader, settings: RenderSettings): Promise<Inputs> {
  const clusterctl = clusterctlConfigOf(settings);
  const references = await loadReferences(provider, reader, {
    noCrossNamespace: settings.crossNamespaceRefs === false,
  });
  return { reader, references, clusterctl };
}
