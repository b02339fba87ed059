import { contractFor } from "../../api/metadata.js";
import type { Provider } from "../../api/provider.js";
import type { LoadedRelease } from "../../source/release.js";
import type { Workspace } from "./workspace.js";

/**
 * The release that `preload` or `publish` copies. Nothing is rendered, so only what the download needs is read, and the
 * `configSecret` only if the files hold Secrets. A selector is ignored, because it names the copy and not the original.
 */
export async function releaseToCopy(
  provider: Provider,
  workspace: Workspace,
  { releases, fromCatalog }: { releases?: string; fromCatalog?: boolean },
): Promise<LoadedRelease> {
  const { version, configSecret, fetchConfig: { selector, ...own } = {} } = provider.spec ?? {};
  const fetchConfig = releases || fromCatalog ? { digest: own.digest } : own;
  const hasSecret = !releases && workspace.objects.some(({ kind }) => kind === "Secret");
  const original = { ...provider, spec: { fetchConfig, ...(hasSecret && { configSecret }) } };
  const release = await workspace.release(original, await workspace.inputs(original), version || undefined);
  contractFor(provider, release);
  return release;
}
