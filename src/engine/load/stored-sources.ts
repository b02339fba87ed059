import type { KubeClient } from "../../kube/client.js";
import type { Limits } from "../../manifest/limits.js";
import { clusterReader } from "../../source/config-reader.js";
import { loadRelease } from "../../source/resolve.js";
import { InputError } from "../../util/errors.js";
import type { Sources } from "./renderer.js";

/** Reads only what the cluster holds. A release that would have to be downloaded is an error. */
export function storedSources(client: KubeClient, limits?: Limits): Sources {
  const download = (): Promise<never> => Promise.reject(new InputError("the cluster does not hold the release"));
  return {
    client,
    limits,
    openReader: () => clusterReader(client),
    loadRelease: (provider, inputs, version) => loadRelease(provider, version, { ...inputs, limits, download }),
  };
}
