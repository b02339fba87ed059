import type { Provider, Release } from "../../api/provider.js";
import type { Inputs } from "../../engine/load/inputs.js";
import { localRelease } from "../../source/store/local-repository.js";
import type { ProviderFlags } from "../flags/common.js";
import { showProgress } from "../output/terminal.js";

/** How the commands get a release: from `--releases`, or else from the Provider's own source. */
export async function releaseFor(
  provider: Provider,
  inputs: Inputs,
  version: string | undefined,
  flags: ProviderFlags,
): Promise<Release> {
  if (flags.releases) return localRelease(flags.releases, provider, version);
  const { variables: credentials, ca } = inputs.references;
  const onProgress = (file: string, bytes: number): void =>
    showProgress(`downloading ${file}: ${Math.round(bytes / 1024)} KiB`);
  const { loadRelease } = await import("../../source/resolve.js");
  return loadRelease(provider, version, {
    ...inputs,
    async download(address) {
      const { cachedDownload } = await import("../../source/store/disk-cache.js");
      const request = { provider, address, credentials, ca, onProgress };
      return cachedDownload(request, version).finally(() => showProgress(""));
    },
  });
}
