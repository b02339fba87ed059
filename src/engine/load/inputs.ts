import type { Provider } from "../../api/provider.js";
import { blame } from "../../patch/blame.js";
import type { MapPatchType } from "../../patch/entries.js";
import { settingOrigin } from "../../patch/origin.js";
import { expandFromEnvironment } from "../../render/variables/substitution.js";
import { readClusterctlConfig, type ClusterctlConfig } from "../../source/clusterctl-config.js";
import type { ConfigReader } from "../../source/config-reader.js";
import { BadReferenceError, loadReferences } from "../../source/references.js";
import type { ReleaseInputs } from "../../source/resolve.js";

/** What decides how a Provider is rendered, in the operator and in the commands alike. */
export interface RenderSettings {
  clusterctlConfig: string;
  defaultPatchType?: MapPatchType;
  /** Whether a Provider may name Secrets and ConfigMaps in other namespaces. */
  crossNamespaceRefs?: boolean;
  /** False goes on without a Secret that cannot be read. The variables that it should set become placeholders. */
  secrets?: boolean;
  /** False makes a placeholder of every variable that has no value, even where no Secret could give it one. */
  requireVariables?: boolean;
}

/** All that a render reads, apart from the Provider and its release. */
export type Inputs = ReleaseInputs;

export function clusterctlConfigOf(settings: RenderSettings): ClusterctlConfig {
  return readClusterctlConfig(settings.clusterctlConfig, expandFromEnvironment);
}

export async function loadInputs(provider: Provider, reader: ConfigReader, settings: RenderSettings): Promise<Inputs> {
  const clusterctl = clusterctlConfigOf(settings);
  const options = {
    noCrossNamespace: settings.crossNamespaceRefs === false,
    withoutSecrets: settings.secrets === false,
  };
  try {
    const references = await loadReferences(provider, reader, options);
    if (settings.requireVariables === false) references.placeholdersForMissing = true;
    return { reader, references, clusterctl };
  } catch (error) {
    throw error instanceof BadReferenceError ? blame(error, { origin: settingOrigin(error.reference.path) }) : error;
  }
}
