import { withReason } from "../api/errors.js";
import type { Provider, Release } from "../api/provider.js";
import type { KubeObject } from "../manifest/object.js";
import { addressOf, type Address } from "./address.js";
import type { ClusterctlConfig } from "./clusterctl-config.js";
import type { ConfigReader } from "./config-reader.js";
import type { LoadedReferences } from "./references.js";
import { readRelease } from "./store/release-configmap.js";
import { findStored, isPreloaded, selectedRelease } from "./store/stored.js";

export interface ReleaseContext {
  reader: ConfigReader;
  references: LoadedReferences;
  clusterctl: ClusterctlConfig;
  download: (address: Address, version: string | undefined) => Promise<Release>;
  /** Told when a stored download is used in place of the network. */
  onStored?: (configMap: KubeObject, address: Address) => Promise<void>;
}

/** The user's ConfigMaps; or else a stored download; or else the network. */
export async function loadRelease(
  provider: Provider,
  version: string | undefined,
  context: ReleaseContext,
): Promise<Release> {
  const { reader, references, clusterctl } = context;
  const selector = provider.spec?.fetchConfig?.selector;
  try {
    let release: Release;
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
    return { ...release, version: version ?? release.version };
  } catch (error) {
    throw withReason("ComponentsFetchError", error);
  }
}
