// A status of format version 2 names no revisions, and its rollback Secret holds rendered objects instead of inputs.
import type { Provider, ProviderSpec, ProviderStatus, Variables } from "../../api/provider.js";
import { parseJson } from "../../manifest/json-text.js";
import type { KeptRevisions } from "./kept-revisions.js";
import { begunVersionOf, isUnderWay, withNotes, type RevisionRef } from "./notes.js";
import { withVariableNames, type RenderedRevision } from "./revision.js";

export interface Recovery {
  kept: KeptRevisions;
  /** Renders a spec from the Provider's inputs as they are now. */
  render: (spec: ProviderSpec, version: string) => Promise<RenderedRevision | undefined>;
  values: () => Promise<Variables | undefined>;
}

/** The status with its revisions, which are rendered again where their inputs have not changed. */
export async function withRevisions(
  provider: Provider,
  desired: RenderedRevision | undefined,
  { kept, render, values }: Recovery,
): Promise<ProviderStatus> {
  const { status = {} } = provider;
  const { history, rollout, applied, installedVersion = "" } = status;
  if (!history || rollout?.current) return status;
  const { good: stored } = kept.copy;
  const frozen = stored && kept.get(stored.id);
  const recover = async (
    spec: ProviderSpec,
    version: string,
    digest = "",
    releaseHash = "",
  ): Promise<RevisionRef | undefined> => {
    const revision = desired?.digest === digest ? desired : await render(spec, version);
    // With other objects it is still the same revision, as long as only the config Secret can have changed them.
    const isSame = revision?.releaseHash === releaseHash && !spec.patchesFrom && !spec.additionalManifests;
    if (!revision || !(isSame || revision.digest === digest)) return undefined;
    kept.remember(revision);
    return revision.ref;
  };
  const good =
    (frozen && !frozen.inputs && (await recover(frozen.spec, frozen.version, frozen.id, frozen.releaseHash))) || stored;
  if (frozen && !frozen.inputs) kept.set(await withVariableNames(frozen, (await values()) ?? new Map()));
  const spec = applied?.spec ? (parseJson(applied.spec) as ProviderSpec) : (provider.spec ?? {});
  const version = begunVersionOf(status) ?? installedVersion;
  const isKept = stored !== undefined && stored.id === rollout?.digest;
  const current =
    kept.copy.current ?? (isKept ? good : await recover(spec, version, rollout?.digest, applied?.releaseDigest));
  const previous = isUnderWay(status) && !rollout?.wasReady && !isKept ? good : undefined;
  return withNotes(
    { ...status, rollbackDigest: undefined },
    { current, good: isUnderWay(status) ? good : undefined, previous },
  );
}
