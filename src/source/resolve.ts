import { withReason } from "../api/errors.js";
import type { Provider } from "../api/provider.js";
import type { KubeObject } from "../manifest/object.js";
import { addressOf, type Address } from "./address.js";
import type { ClusterctlConfig } from "./clusterctl-config.js";
import type { ConfigReader } from "./config-reader.js";
import type { LoadedReferences } from "./references.js";
import type { LoadedRelease } from "./release.js";
import { readRelease } from "./store/release-configmap.js";
import { findStored, isPreloaded, selectedRelease } from "./store/stored.js";

export interface ReleaseInputs {
  reader: ConfigReader;
  references: LoadedReferences;
  clusterctl: ClusterctlConfig;
}

/** `Pending` is `undefined` for a caller whose downloads run in the background, and may not have finished. */
export interface ReleaseContext<Pending extends undefined = never> extends ReleaseInputs {
  download: (address: Address, version: string | undefined) => Promise<LoadedRelease | Pending>;
  /** Told when a stored download is used in place of the network. */
  onStored?: (configMap: KubeObject, address: Address) => Promise<void>;
}

/** Reads the release from the user's ConfigMaps; or else from a stored download; or else from the network. */
export function loadRelease(
  provider: Provider,
  version: string | undefined,
  context: ReleaseContext,
): Promise<LoadedRelease>;
export function loadRelease(
  provider: Provider,
  version: string | undefined,
  context: ReleaseContext<undefined>,
): Promise<LoadedRelease | undefined>;
export async function loadRelease<Pending extends undefined = never>(
  provider: Provider,
  version: string | undefined,
  context: ReleaseContext<Pending>,
): Promise<LoadedRelease | Pending> {
  const { reader, references, clusterctl } = context;
  const selector = provider.spec?.fetchConfig?.selector;
  try {
    let release: LoadedRelease | Pending;
    if (selector) {
      release = await selectedRelease(provider, selector, version, reader);
    } else {
      const address = addressOf(provider, clusterctl, references.variables);
      const stored = await findStored(provider, version, address.location, reader);
      // Without a version, a preload stands for the latest: a closed network has no other way to tell.
      const usable = stored && (version || isPreloaded(stored)) ? stored : undefined;
      if (usable) await context.onStored?.(usable, address);
      release = await (usable
        ? readRelease(usable, provider.metadata.namespace, reader)
        : context.download(address, version));
    }
    return release && { ...release, version: version ?? release.version };
  } catch (error) {
    throw withReason("ComponentsFetchError", error);
  }
}
