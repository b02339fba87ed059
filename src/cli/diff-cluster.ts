import { providerKey, providerTitle, type Provider } from "../api/provider.js";
import { planChanges } from "../apply/plan/plan.js";
import { decidePrune } from "../apply/prune.js";
import { ApplyError } from "../apply/problems.js";
import { mapSeveral } from "../util/concurrency.js";
import { ProviderIndex } from "../engine/provider-index.js";
import { prepare, type Desired } from "../engine/prepare.js";
import { explainRefused } from "../engine/explain-problems.js";
import { Renderer } from "../engine/renderer.js";
import { checkNoBlindUpgrade } from "../engine/safeguards.js";
import type { KubeClient } from "../kube/client.js";
import { InputError, messageOf } from "../util/errors.js";
import { sameVersion } from "../util/version.js";
import { clusterReader, objectsReader } from "../source/config-reader.js";
import { listProviders, withCluster } from "./cluster.js";
import { warnOfMovedIndexes } from "./diff-indexes.js";
import type { DiffFlags, Preview } from "./commands/diff.js";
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
  const renderer = new Renderer(flags);
  let desired: Desired | undefined;
  try {
    desired = await prepare(provider, {
      client,
      peers,
      renderer,
      isPreview: true,
      openReader: () => objectsReader(workspace.objects, clusterReader(client)),
      loadRelease: (inputs, version) => workspace.release(provider, inputs, version),
    });
    const { intent, rendered } = desired;
    warnAbout(provider, rendered, renderer.mask.redact);
    await checkIndexes(withVersion(provider, desired.version), workspace, { client, peers, flags });
    const { changes, tolerated, stale, inventoryAfter } = await planChanges(client, intent);
    checkNoBlindUpgrade(desired, changes);
    const verdicts = await mapSeveral(stale, (entry) => decidePrune(client, entry, intent, inventoryAfter));
    return {
      provider,
      changes,
      tolerated,
      removals: verdicts.filter(({ live, skipReason }) => live ?? skipReason),
      mask: renderer.mask,
    };
  } catch (error) {
    const explained =
      error instanceof ApplyError ? explainRefused(error, desired?.rendered.histories ?? [], renderer.mask) : error;
    throw new InputError(renderer.mask.redact(messageOf(explained)));
  }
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
