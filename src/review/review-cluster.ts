import { providerKey, type Provider } from "../api/provider.js";
import type { PruneDecision } from "../apply/prune.js";
import { asRunning, type Versioned } from "../engine/guards/version-set.js";
import { resolveAll, type RangeSources } from "../engine/load/follow-range.js";
import type { RenderSettings } from "../engine/load/inputs.js";
import { Renderer, type Revision, type Sources } from "../engine/load/renderer.js";
import { ProviderIndex } from "../engine/provider-index.js";
import type { KubeClient } from "../kube/client.js";
import { hasCode } from "../kube/errors.js";
import { displayName } from "../manifest/object.js";
import type { Diagnostic } from "../patch/diagnostic.js";
import { mapSeveral } from "../util/concurrency.js";
import { messageOf } from "../util/errors.js";
import { listSome } from "../util/text.js";
import { sameVersion } from "../util/version.js";
import { checkDeletionPolicy, providerRemoved } from "./deletions.js";
import { checkRights, type OperatorRoles } from "./operator-rights.js";
import { previewOffline, previewOnCluster, type Preview } from "./preview.js";
import { about, afterApply, atField, atImpliedVersion, withVersion } from "./provider-set.js";
import { checkAcrossProviders } from "./refusals.js";
import { reviewOf, type Review } from "./review.js";
import { groupBy } from "./summary/transition.js";
import { withoutUnknownValues } from "./unknown-values.js";

export interface ClusterContext {
  client: KubeClient;
  /** The Providers that the cluster has. */
  installed: readonly Provider[];
  settings: RenderSettings;
  /** The files, with the cluster behind them. */
  sources: Sources;
  ranges: RangeSources;
  /** Renders from the cluster alone. */
  renderInstalled: (provider: Provider) => Promise<Revision>;
  roles: OperatorRoles;
  /** Whether the Providers that the files lack will be deleted. */
  prune?: boolean;
}

/** What the operator would do if `wanted` were applied to the cluster. It makes only reads and dry runs. */
export async function reviewCluster(wanted: readonly Provider[], context: ClusterContext): Promise<Review[]> {
  const { client, settings, sources } = context;
  const providers = new ProviderIndex();
  for (const provider of context.installed) providers.set(providerKey(provider), provider);
  // The operator holds the others back until the core is upgraded, so they are checked against its new contract.
  const isCore = ({ kind }: Provider): number => Number(kind === "CoreProvider");
  const reviews: Review[] = [];
  const reviewed = new Set(wanted.map(providerKey));
  const others = context.installed.filter((provider) => !reviewed.has(providerKey(provider)));
  const applied = wanted.map((written) => afterApply(written, providers.get(providerKey(written))));
  const resolved = await resolveAll([...applied, ...(context.prune ? [] : others)], { ...context.ranges, client });
  for (const provider of resolved.slice(0, wanted.length).sort((a, b) => isCore(b) - isCore(a))) {
    const live = providers.get(providerKey(provider));
    const loading = { client, providers, sources, renderer: new Renderer(settings) };
    const preview = await about(provider, () => previewOnCluster(provider, loading));
    reviews.push(await complete(preview, live, context));
    if (live && isCore(live))
      providers.set(providerKey(live), { ...live, status: { ...live.status, contract: preview.revision?.contract } });
  }
  const bystanders = others.flatMap(asRunning);
  const clashes = checkAcrossProviders(
    reviews.map(({ provider, revision }) => ({ ...revision, provider })),
    [...reviews.flatMap(runningBefore), ...bystanders],
    context.prune ? [] : bystanders,
  );
  for (const provider of context.prune ? others : []) reviews.push(await reviewRemoval(provider, context));
  return reviews.map((review) => ({
    ...review,
    diagnostics: [...review.diagnostics, ...clashes.filter(({ provider }) => provider === review.provider)],
  }));
}

/** Also knows a provider that clusterctl installed, and so has no status yet. */
function runningBefore({ provider, running, before, revision }: Review): Versioned[] {
  const contract = provider.status?.contract ?? (before ?? revision)?.contract;
  return running ? [{ provider, version: running, contract }] : [];
}

async function reviewRemoval(live: Provider, { renderInstalled }: ClusterContext): Promise<Review> {
  const before = await about(live, () => renderInstalled(atImpliedVersion(live, [], live.status?.installedVersion)));
  return reviewOf(await previewOffline(before, undefined), before, [providerRemoved(live)]);
}

async function complete(whole: Preview, live: Provider | undefined, context: ClusterContext): Promise<Review> {
  const { preview, notes } = withoutUnknownValues(whole);
  const removals = await mapSeveral(preview.removals, (removal) => withWholeObject(removal, context.client));
  const { before, warnings } = await renderRunning(preview, live, context);
  return reviewOf({ ...preview, removals }, before, [
    ...(live ? checkDeletionPolicy(live, preview.provider) : []),
    ...checkRights(preview, context.roles),
    ...warnings,
    ...notes,
    ...unverifiedNotes(preview),
  ]);
}

/** The prune reads only metadata, and the summary needs the rules and webhooks that go with an object. */
async function withWholeObject(removal: PruneDecision, client: KubeClient): Promise<PruneDecision> {
  const { entry, skipReason } = removal;
  const resource = skipReason || entry.kind === "Secret" ? undefined : await client.discovery.findAtAnyVersion(entry);
  const { apiVersion, kind, name } = entry;
  try {
    const whole = resource && (await client.get({ ...entry, apiVersion: resource.apiVersion }));
    if (whole) return { ...removal, live: whole };
  } catch (error) {
    if (!hasCode(error, 403)) throw error;
  }
  return { ...removal, live: { apiVersion, kind, metadata: { name } } };
}

/** For an upgrade, renders what runs now. The plan stands even if that release can no longer be had. */
async function renderRunning(
  { running, revision }: Preview,
  live: Provider | undefined,
  { renderInstalled }: ClusterContext,
): Promise<{ before?: Revision; warnings: Diagnostic[] }> {
  if (!live || !running || sameVersion(running, revision?.version ?? "")) return { warnings: [] };
  try {
    return { before: await renderInstalled(withVersion(live, running)), warnings: [] };
  } catch (error) {
    const detail = `cannot check whether list indexes have moved or variables are new since ${running}: ${messageOf(error)}`;
    return { warnings: [atField(["spec", "version"], "warning", "unverified", detail)] };
  }
}

/** Says each reason once, since an object that seems unchanged has no line in the diff that could carry it. */
function unverifiedNotes({ unverified }: Preview): Diagnostic[] {
  return groupBy(unverified, ({ reason }) => reason).map((group) => {
    const names = group.map(({ entry }) => displayName(entry));
    return atField(
      ["spec"],
      "note",
      "unverified",
      `the API server did not verify ${listSome(names, 3)}: ${group[0].reason}`,
    );
  });
}
