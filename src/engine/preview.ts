import type { Provider } from "../api/provider.js";
import type { Change, Plan } from "../apply/change.js";
import type { InventoryEntry } from "../apply/inventory.js";
import { crdStateOf } from "../apply/observed.js";
import { viewOfCluster, viewOfObjects } from "../apply/plan/cluster-view.js";
import { planChanges } from "../apply/plan/plan.js";
import { ApplyError } from "../apply/problems.js";
import { decidePrune, reasonToKeep, type PruneDecision } from "../apply/prune.js";
import { partsOfPlan, type Step } from "../apply/rollout/steps.js";
import { Mask } from "../diff/mask.js";
import { isMissingPermission } from "../kube/server-wording.js";
import { displayName, keyOf, objectKey, refOf, type KubeObject } from "../manifest/object.js";
import { isCrd } from "../manifest/schema/schema.js";
import { formatDiagnostic } from "../patch/diagnostic.js";
import { mapSeveral } from "../util/concurrency.js";
import { compareVersions } from "../util/version.js";
import { applySpecOf, inventoryOf, ownershipOf } from "./apply-spec.js";
import { checkUpstreamDifferences } from "./checks/upstream-differences.js";
import { chooseRelease, renderChoice, type LoadContext } from "./desired.js";
import { checkNoInputRendered } from "./guards/inputs.js";
import { checkManifestsKey, suspectPrune } from "./guards/prune.js";
import { checkNoBlindUpgrade } from "./guards/versions.js";
import type { Revision } from "./load/renderer.js";
import { ProviderIndex } from "./provider-index.js";
import { failure } from "./result.js";
import { externalConfigRefs, readExternalConfigs } from "./rollout/external-configs.js";
import { checkOthersInputs } from "./rollout/plan-target.js";
import { maskOf, targetOf } from "./rollout/target.js";
import { explainApplyError } from "./status/explain-problems.js";

/** What would happen to one Provider's objects. Text about it must go through `mask`. */
export interface Preview {
  provider: Provider;
  /** The version that runs now. Undefined for a first install. */
  running?: string;
  /** Absent when the Provider is being removed. */
  revision?: Revision;
  changes: Change[];
  /** The steps in which each change is written. Empty where all is written at once. */
  steps: ReadonlyMap<Change, Step[]>;
  tolerated: Change[];
  removals: PruneDecision[];
  /** The API server's warnings, and a prune that would be withheld. */
  warnings: string[];
  /** The objects that the server could not check, each with the reason. */
  unverified: { entry: InventoryEntry; reason: string }[];
  mask: Mask;
}

function summarize(
  provider: Provider,
  plan: Plan,
  running: string | undefined,
): Pick<Preview, "changes" | "steps" | "tolerated" | "warnings" | "unverified"> {
  const isStaged = running !== undefined && provider.spec?.rollout?.staged !== false;
  const parts = isStaged ? [...partsOfPlan(plan)] : [];
  const changed = new Map(plan.changes.map((change) => [keyOf(change.entry), change]));
  const about = (entry: InventoryEntry): { warnings?: string[]; unverified?: string } =>
    changed.get(keyOf(entry)) ?? plan.observed.get(keyOf(entry)) ?? {};
  return {
    changes: plan.changes,
    steps: new Map(parts.map(([change, list]) => [change, list.map(({ step }) => step)])),
    tolerated: plan.tolerated,
    warnings: plan.inventoryAfter.flatMap((entry) =>
      (about(entry).warnings ?? []).map((text) => `${displayName(entry)}: ${text}`),
    ),
    unverified: plan.inventoryAfter.flatMap((entry) => {
      const reason = about(entry).unverified;
      return reason ? [{ entry, reason }] : [];
    }),
  };
}

/** Gives an error the words and the masking that the operator's status would have. */
async function explaining<T>(revision: Revision, mask: Mask, step: () => Promise<T>): Promise<T> {
  try {
    return await step();
  } catch (error) {
    const explained = error instanceof ApplyError ? explainApplyError(error, revision.histories, mask, true) : error;
    const refusal = failure(explained, "InstallFailed", mask.redact).error;
    // An entry that is read differently from upstream may be why a Provider that worked there is refused here.
    for (const note of checkUpstreamDifferences({ ...revision, rendered: revision }))
      refusal.message += `\nnote: ${mask.redact(formatDiagnostic(note))}`;
    throw refusal;
  }
}

/**
 * The operator's own guards and plan, as if `provider` had been applied. It must carry the live Provider's uid and
 * status. This makes only reads and dry runs, and does without the dry runs where the caller may not patch.
 */
export async function previewOnCluster(provider: Provider, loading: Omit<LoadContext, "isPreview">): Promise<Preview> {
  const { client, providers, renderer } = loading;
  const context = { ...loading, isPreview: true };
  const hideSecrets = (error: unknown): never => {
    throw failure(error, "InstallFailed", new Mask().addSecrets(renderer.knownSecrets).redact).error;
  };
  const { inputs, release, running, records, isGuess } = await chooseRelease(provider, context).catch(hideSecrets);
  if (!release) throw new Error("the release is still being downloaded");
  const revision = await renderChoice(provider, inputs, release, context);
  const inventory = await inventoryOf(provider, client, running);
  const mask = maskOf(targetOf(revision), inventory);
  return explaining(revision, mask, async () => {
    checkManifestsKey(inputs.references, inventory, revision.objects);
    const external = externalConfigRefs(provider, revision.objects);
    const externalConfigs = external && (await readExternalConfigs(client, external));
    const spec = {
      ...applySpecOf(provider, targetOf(revision), inventory, providers, records),
      externalConfigs,
      isPreview: true,
    };
    const plan = await planChanges(viewOfCluster(client), spec);
    checkOthersInputs(plan, inventory, providers);
    if (isGuess) checkNoBlindUpgrade(revision.version, plan.changes);
    const decisions = await mapSeveral(plan.stale, (entry) =>
      decidePrune(client, entry, spec, plan.inventoryAfter).catch((error: unknown) => {
        if (!isMissingPermission(error)) throw error;
        return { entry, live: { ...entry } };
      }),
    );
    const removals = decisions.filter((decision: PruneDecision) => decision.live ?? decision.skipReason);
    const summary = summarize(provider, plan, running);
    const withheld = suspectPrune(provider, revision, plan.stale)?.error?.message;
    return {
      ...summary,
      provider,
      running,
      revision,
      removals,
      mask,
      warnings: [...summary.warnings, ...(withheld ? [withheld] : [])],
    };
  });
}

/** The same planner, with an earlier render in place of the cluster. Either side may be absent, but not both. */
export async function previewOffline(before: Revision | undefined, after: Revision | undefined): Promise<Preview> {
  const subject = after ?? before;
  if (!subject) throw new Error("a preview needs a revision");
  const { provider } = subject;
  const providers = new ProviderIndex();
  const install = (revision: Revision, inventory: InventoryEntry[], live: KubeObject[]): Promise<Plan> =>
    planChanges(viewOfObjects(live), applySpecOf(revision.provider, targetOf(revision), inventory, providers));
  const installed = before && (await install(before, [], []));
  const inventory = installed?.inventoryAfter ?? [];
  const mask = maskOf(targetOf(subject), inventory);
  if (before) mask.addSecretsOf(before.mask);

  // A revert must pass, and until the commit the storage version has not moved.
  const isDowngrade = before && after && compareVersions(after.version, before.version) < 0;
  const asStored = (object: KubeObject): KubeObject =>
    isCrd(object) && !isDowngrade
      ? { ...object, status: { storedVersions: [crdStateOf(object).storage].filter(Boolean) } }
      : object;
  const live = (installed?.objects ?? []).map(asStored);
  const plan =
    after &&
    (await explaining(after, mask, () => {
      checkNoInputRendered(provider, after.sources, after.objects);
      checkManifestsKey(after.inputs.references, inventory, after.objects);
      return install(after, inventory, live);
    }));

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
  const summary = plan
    ? summarize(provider, plan, before?.version)
    : { changes: [], steps: new Map(), tolerated: [], warnings: [], unverified: [] };
  return { ...summary, provider, running: before?.version, revision: after, removals, mask };
}
