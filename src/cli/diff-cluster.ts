import { providerKey, providerTitle, type Provider } from "../api/provider.js";
import { Renderer } from "../engine/load/renderer.js";
import { previewOnCluster, type Preview } from "../engine/preview.js";
import { ProviderIndex } from "../engine/provider-index.js";
import type { KubeClient } from "../kube/client.js";
import { messageOf } from "../util/errors.js";
import { sameVersion } from "../util/version.js";
import { clusterReader, objectsReader } from "../source/config-reader.js";
import { listProviders, withCluster } from "./cluster.js";
import { warnOfMovedIndexes } from "./diff-indexes.js";
import type { DiffFlags } from "./commands/diff.js";
import { warn } from "./output.js";
import { about, warnAbout, withVersion, Workspace } from "./workspace.js";

interface Context {
  client: KubeClient;
  peers: ProviderIndex;
  flags: DiffFlags;
}

/** The operator's own plan, as if the files had been applied. It makes only reads and dry runs. */
export async function preview(flags: DiffFlags): Promise<Preview[]> {
  const workspace = await Workspace.open(flags);
  return withCluster(flags, async (client) => {
    const providers = workspace.providers(flags.namespace ?? client.transport.connection.namespace);
    const peers = new ProviderIndex();
    for (const provider of (await listProviders(client)) ?? []) peers.set(providerKey(provider), provider);
    const previews: Preview[] = [];
    for (const provider of providers) {
      const { metadata = provider.metadata, status } = peers.get(providerKey(provider)) ?? {};
      if (provider.spec?.suspend) warn([`${providerTitle(provider)} is suspended; this is what resuming it would do`]);
      previews.push(
        await about(provider, () => plan({ ...provider, metadata, status }, workspace, { client, peers, flags })),
      );
    }
    return previews;
  });
}

async function plan(provider: Provider, workspace: Workspace, { client, peers, flags }: Context): Promise<Preview> {
  const sources = {
    ...workspace.sources,
    client,
    isLocal: Boolean(flags.releases),
    openReader: () => objectsReader(workspace.objects, clusterReader(client)),
  };
  const preview = await previewOnCluster(provider, {
    client,
    providers: peers,
    renderer: new Renderer(flags),
    sources,
  });
  if (!preview.revision) return preview;
  warnAbout(provider, preview.revision);
  await checkIndexes(withVersion(provider, preview.revision.version), workspace, { client, peers, flags });
  return preview;
}

/** For an upgrade, renders the live Provider too. The plan stands even if its release can no longer be had. */
async function checkIndexes(
  provider: Provider,
  { objects }: Workspace,
  { client, peers, flags }: Context,
): Promise<void> {
  const { version = "", patches, patchesFrom } = provider.spec ?? {};
  const live = peers.get(providerKey(provider));
  const running = live?.status?.installedVersion;
  if (!running || !(patches ?? patchesFrom) || sameVersion(version, running)) return;
  try {
    const before = await new Workspace([], flags, clusterReader(client)).render(withVersion(live, running));
    warnOfMovedIndexes(before, await new Workspace(objects, flags, clusterReader(client)).render(provider));
  } catch (error) {
    warn([
      `${providerTitle(provider)}: cannot check whether list indexes have moved since ${running}: ${messageOf(error)}`,
    ]);
  }
}
