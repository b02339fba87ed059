import { ProviderError } from "../api/errors.js";
import { RETRY_ANNOTATION } from "../api/kinds.js";
import type { Provider } from "../api/provider.js";
import type { Change, Plan } from "../apply/change.js";
import type { InventoryEntry } from "../apply/inventory.js";
import { crdStateOf } from "../apply/observed.js";
import { viewOfObjects } from "../apply/plan/cluster-view.js";
import { planChanges } from "../apply/plan/plan.js";
import { ApplyError } from "../apply/problems.js";
import { decidePrune, holdsData, reasonToKeep, type PruneDecision } from "../apply/prune.js";
import { stepsOf, type Step } from "../apply/rollout/steps.js";
import type { Mask } from "../diff/mask.js";
import { applySpecOf, ownershipOf } from "../engine/apply-spec.js";
import { ProviderCache } from "../engine/context.js";
import type { LoadContext } from "../engine/desired.js";
import { checkNoInputRendered } from "../engine/guards/inputs.js";
import { checkManifestsKey } from "../engine/guards/prune.js";
import type { Revision } from "../engine/load/renderer.js";
import { ProviderIndex } from "../engine/provider-index.js";
import type { Failure } from "../engine/result.js";
import { observeAside } from "../engine/rollout/cluster-reader.js";
import { choose } from "../engine/rollout/decide.js";
import { failureOf } from "../engine/rollout/refusals.js";
import { maskOf, renderedOf } from "../engine/rollout/revision.js";
import { isMissingPermission } from "../kube/server-wording.js";
import { keyOf, objectKey, refOf, type KubeObject } from "../manifest/object.js";
import { isCrd } from "../manifest/schema/schema.js";
import { formatDiagnostic } from "../patch/diagnostic.js";
import { mapSeveral } from "../util/concurrency.js";
import { compareVersions, sameVersion } from "../util/version.js";
import { checkUpstreamDifferences } from "./checks/upstream-differences.js";

/** What would happen to one Provider's objects. Text about it must go through `mask`. */
export interface Preview {
  provider: Provider;
  /** The version that runs now. Undefined for a first install. */
  running?: string;
  /** Absent when the Provider is being removed. */
  revision?: Revision;
  changes: Change[];
  /** By key, the steps in which each change and removal is made. Empty where all is written at once. */
  steps: ReadonlyMap<string, Step[]>;
  tolerated: Change[];
  removals: PruneDecision[];
  /** The API server's warnings, and a prune that would be withheld. */
  warnings: string[];
  /** The objects that the server could not check, each with the reason. */
  unverified: { entry: InventoryEntry; reason: string }[];
  mask: Mask;
}

type Summary = Pick<Preview, "changes" | "steps" | "tolerated" | "warnings" | "unverified">;

const NOTHING: Summary = { changes: [], steps: new Map(), tolerated: [], warnings: [], unverified: [] };

function summarize(
  plan: Plan,
  { provider, running, revision, removals }: Pick<Preview, "provider" | "running" | "revision" | "removals">,
): Summary {
  const { changes, tolerated, warnings, unverified } = plan;
  if (running === undefined || provider.spec?.rollout?.staged === false)
    return { changes, tolerated, warnings, unverified, steps: new Map() };
  const steps = stepsOf(plan);
  for (const { entry, live } of removals)
    steps.set(keyOf(entry), [live && holdsData(entry, live) ? "commit" : "switch"]);
  // Without a change of version there is no window, and so no commit to wait for.
  if (sameVersion(running, revision?.version ?? running))
    for (const [key, all] of steps) steps.set(key, [...new Set(all.map((one) => (one === "commit" ? "switch" : one)))]);
  return { changes, tolerated, warnings, unverified, steps };
}

/** An entry that is read differently from upstream may be why a Provider that worked there is refused here. */
function withUpstreamNotes({ error }: Failure, revision: Revision): ProviderError {
  for (const note of checkUpstreamDifferences({ ...revision, rendered: revision }))
    error.message += `\nnote: ${revision.mask.redact(formatDiagnostic(note))}`;
  return error;
}

/**
 * What the operator would observe and choose if `provider` had been applied. It must carry the live Provider's uid and
 * status. This makes only reads and dry runs, and does without the dry runs where the caller may not patch.
 */
export async function previewOnCluster(provider: Provider, loading: Omit<LoadContext, "isPreview">): Promise<Preview> {
  const { client, renderer } = loading;
  const cache = new ProviderCache(renderer.settings, renderer);
  const intent = await observeAside({ ...loading, cache, isPreview: true }, provider);
  const { planned, obstacle, running } = intent.desired;
  const revision = intent.desired.revision?.source;
  if (obstacle?.state === "failed" && !planned?.withheldPrune)
    throw revision ? withUpstreamNotes(obstacle, revision) : obstacle.error;
  if (!revision) throw new Error("the release is still being downloaded");
  if (!planned) {
    const warning = `${revision.version} failed and was rolled back, and is not tried again until the spec changes or the annotation ${RETRY_ANNOTATION} gets a new value`;
    return { ...NOTHING, provider, running, revision, removals: [], mask: revision.mask, warnings: [warning] };
  }
  const { plan, spec, mask, refusal } = planned;
  const decisions = await mapSeveral(plan.stale, (entry) =>
    decidePrune(client, entry, spec, plan.inventoryAfter).catch((error: unknown) => {
      if (!isMissingPermission(error)) throw error;
      return { entry, live: { ...entry } };
    }),
  );
  const removals = decisions.filter((decision: PruneDecision) => decision.live ?? decision.skipReason);
  const { from } = intent.provider.status?.rollout ?? {};
  const warnings = [
    ...plan.warnings,
    ...(refusal ? [refusal.error.message] : []),
    ...(choose(intent).commits && from ? [`${running} is committed first, which closes the way back to ${from}`] : []),
  ];
  const subject = { provider, running, revision, removals };
  return { ...summarize(plan, subject), ...subject, mask, warnings };
}

/** The same planner, with an earlier render in place of the cluster. Either side may be absent, but not both. */
export async function previewOffline(before: Revision | undefined, after: Revision | undefined): Promise<Preview> {
  const subject = after ?? before;
  if (!subject) throw new Error("a preview needs a revision");
  const { provider } = subject;
  const providers = new ProviderIndex();
  const install = (revision: Revision, inventory: InventoryEntry[], live: KubeObject[]): Promise<Plan> =>
    planChanges(viewOfObjects(live), applySpecOf(revision.provider, renderedOf(revision), inventory, providers));
  const installed = before && (await install(before, [], []));
  const inventory = installed?.inventoryAfter ?? [];
  const mask = maskOf(renderedOf(subject), inventory);
  if (before) mask.addSecretsOf(before.mask);

  // A revert must pass, and until the commit the storage version has not moved.
  const isDowngrade = before && after && compareVersions(after.version, before.version) < 0;
  const asStored = (object: KubeObject): KubeObject =>
    isCrd(object) && !isDowngrade
      ? { ...object, status: { storedVersions: [crdStateOf(object).storage].filter(Boolean) } }
      : object;
  const live = (installed?.objects ?? []).map(asStored);
  async function check(revision: Revision): Promise<Plan> {
    try {
      checkNoInputRendered(provider, revision.sources, revision.objects);
      checkManifestsKey(revision.inputs.references, inventory, revision.objects);
      const plan = await install(revision, inventory, live);
      if (plan.problems.length > 0) throw new ApplyError(plan.problems);
      return plan;
    } catch (error) {
      throw withUpstreamNotes(failureOf(error, {}, { revision: renderedOf(revision), mask }), revision);
    }
  }
  const plan = after && (await check(after));

  const rendered = new Set(after?.objects.map(objectKey));
  const isOrphaned = !after && provider.spec?.deletionPolicy === "Orphan";
  const removals = live
    .filter((object) => !rendered.has(objectKey(object)))
    .map((object) => {
      const entry = inventory.find((one) => keyOf(one) === objectKey(object)) ?? refOf(object);
      const skipReason = isOrphaned
        ? "deletionPolicy is Orphan"
        : reasonToKeep(entry, object, ownershipOf(provider, providers));
      return { entry, live: object, skipReason };
    });
  const change = { provider, running: before?.version, revision: after, removals };
  return { ...(plan ? summarize(plan, change) : NOTHING), ...change, mask };
}
