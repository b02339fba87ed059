// A changed Secret or ConfigMap leaves a Provider's generation as it is, so its Ready condition still looks current.
import { isExpectedError } from "../../api/errors.js";
import type { Provider } from "../../api/provider.js";
import { Renderer } from "../../engine/load/renderer.js";
import { storedSources } from "../../engine/load/stored-sources.js";
import { targetOf } from "../../engine/rollout/target.js";
import { isReady } from "../../engine/status/conditions.js";
import type { KubeClient } from "../../kube/client.js";
import { mapSeveral } from "../../util/concurrency.js";
import type { InitFlags } from "./flags.js";
import { operatorSettings, type Prepared } from "./prepare.js";

/** The digest of a render from what the cluster holds now, unless that does not render with the new spec. */
async function formerDigest(client: KubeClient, { revision }: Prepared, flags: InitFlags): Promise<string | undefined> {
  const { provider, version } = revision;
  try {
    return targetOf(await new Renderer(operatorSettings(flags)).load(provider, storedSources(client), version)).digest;
  } catch (error) {
    if (isExpectedError(error)) return undefined;
    throw error;
  }
}

async function isChangedByInputs(client: KubeClient, prepared: Prepared, flags: InitFlags): Promise<boolean> {
  const { provider } = prepared.revision;
  const { digest } = targetOf(prepared.revision);
  const isOther = (other: string | undefined): boolean => other !== undefined && other !== digest;
  if (!isReady(provider) || provider.spec?.suspend || !isOther(provider.status?.rollout?.digest)) return false;
  // An operator may render with other settings than this command, so only a second render of our own can tell.
  return isOther(await formerDigest(client, prepared, flags));
}

function isSameRevision(a: Provider, b: Provider): boolean {
  return (
    a.metadata.uid === b.metadata.uid &&
    a.metadata.generation === b.metadata.generation &&
    a.status?.rollout?.digest === b.status?.rollout?.digest
  );
}

/** Call it before the inputs are written. The result tells whether a Provider's status still describes the old ones. */
export async function findOutdated(
  client: KubeClient,
  all: readonly Prepared[],
  flags: InitFlags,
): Promise<(live: Provider) => boolean> {
  const isChanged = await mapSeveral(all, (prepared) => isChangedByInputs(client, prepared, flags));
  const changed = all.filter((_, index) => isChanged[index]);
  return (live) => changed.some(({ revision }) => isSameRevision(revision.provider, live));
}
