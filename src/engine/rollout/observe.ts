// The first third of a reconcile: every read, in one place. Nothing here writes.
import type { Provider, ProviderStatus } from "../../api/provider.js";
import type { Plan } from "../../apply/change.js";
import { mergeInventories, type InventoryEntry } from "../../apply/inventory.js";
import type { WorkloadState } from "../../apply/observed.js";
import { plannedObjectsOf } from "../../apply/plan/planned-object.js";
import { countPods, type Pods } from "../../apply/rollout/pods.js";
import { aboutToRoll } from "../../apply/rollout/steps.js";
import { asText, type Json } from "../../manifest/json.js";
import { keyOf, type ObjectRef } from "../../manifest/object.js";
import { splitImage } from "../../manifest/workload.js";
import { mapSeveral } from "../../util/concurrency.js";
import { parseVersion, sameVersion } from "../../util/version.js";
import type { Failure } from "../result.js";
import { asksForVersion } from "../upgrade/check.js";
import type { Goal } from "../upgrade/goals.js";
import type { TrialState } from "../upgrade/trial-pull.js";
import { choose } from "./decide.js";
import {
  caughtUp,
  forgetting,
  knowsVersion,
  versionBehindStatus,
  withKeptRevisions,
  type Evidence,
} from "./evidence.js";
import { asksForFailed, awaitsCommit, isFurtherStep, isUnderWay, type RevisionRef } from "./notes.js";
import { opened } from "./old-pods.js";
import type { RenderedRevision } from "./revision.js";
import type { Desired, Intent, Planned, Run, Snapshot } from "./snapshot.js";

/** Where the reads go: a cluster or, in tests, a model of one. */
export interface Reader {
  now: () => number;
  goal: () => Goal;
  evidence: (provider: Provider) => Promise<Evidence>;
  /** The objects that carry the Provider's label. */
  labelled: (provider: Provider) => Promise<InventoryEntry[]>;
  /** Renders the spec. Never rejects. */
  render: (provider: Provider) => Promise<Desired>;
  /** The status, with the revisions that one of format version 2 does not name. */
  completed: (provider: Provider, desired: RenderedRevision | undefined) => Promise<ProviderStatus>;
  /** Renders an earlier revision again, with the config Secret's current values. */
  renderKept: (provider: Provider, ref: RevisionRef) => Promise<RenderedRevision | undefined>;
  isKept: (ref: RevisionRef) => boolean;
  /** `committedFirst` is the revision that a further step would commit. */
  plan: (provider: Provider, revision: RenderedRevision, committedFirst?: RenderedRevision) => Promise<Planned>;
  pods: (ref: ObjectRef, workload: WorkloadState) => Promise<Pods>;
  trial: (provider: Provider, plan: Plan | undefined) => Promise<TrialState>;
  swept: Run["swept"];
  /** The outcome for an error, without its secret values. */
  failure: (error: unknown) => Failure;
}

export async function observe(reader: Reader, given: Provider): Promise<Snapshot> {
  const intent = await observeIntent(reader, given);
  const { provider, desired } = intent;
  const { run } = choose(intent);
  if (run === "desired")
    return { ...intent, run: desired.planned && (await observeRun(reader, intent, desired.planned)) };
  try {
    const ref = run && provider.status?.rollout?.[run];
    const revision = ref && (await reader.renderKept(provider, ref));
    if (!revision) return intent;
    const isPlanned = desired.planned?.revision.digest === revision.digest && desired.planned;
    const planned = isPlanned || (await reader.plan(provider, revision));
    // To repair what clusterctl has upgraded would be a downgrade.
    if (planned.refusal?.error.reason === "UpgradedByClusterctl") return { ...intent, unobserved: planned.refusal };
    return { ...intent, run: await observeRun(reader, intent, planned) };
  } catch (error) {
    return { ...intent, unobserved: reader.failure(error) };
  }
}

/** What the spec asks for, and whether it could be written. `shown` is a version that the workloads turned out to run. */
export async function observeIntent(reader: Reader, given: Provider, shown?: string): Promise<Intent> {
  const evidence = await reader.evidence(given);
  let { status = {} } = given;
  // Until a revision is begun, what an earlier reconcile took from the cluster is taken anew.
  if (!status.history) status = { ...status, stableVersion: undefined, rollout: undefined };
  const { inventory } = status;
  status = caughtUp(status, evidence, reader.now());
  const running = shown ?? versionBehindStatus(status, evidence);
  if (running) status = forgetting(status, running);
  if (status.inventory && status.inventory !== inventory)
    status.inventory = mergeInventories(await reader.labelled(given), status.inventory);
  status = withKeptRevisions(status, evidence);
  const rendered = await reader.render({ ...given, status });
  const provider = { ...given, status: await reader.completed({ ...given, status }, rendered.revision) };

  const desired = await check(reader, provider, rendered);
  const other = !running && desired.planned && versionShownBy(desired.planned, provider.status, desired, evidence);
  if (other) return observeIntent(reader, given, other);
  const goal = reader.goal();
  const isPulled = goal.pullsFirst && !desired.obstacle && asksForVersion(provider, desired) === "another";
  const trial = await reader.trial(provider, isPulled ? desired.planned?.plan : undefined);
  return { now: reader.now(), provider, goal, desired, trial };
}

/** Has the server check the spec's revision, unless that is the one that was rolled back. */
async function check(reader: Reader, provider: Provider, desired: Desired): Promise<Desired> {
  const { revision, obstacle } = desired;
  const { status = {} } = provider;
  if (!revision || obstacle || asksForFailed(provider, revision)) return desired;
  try {
    const { current, committing } = status.rollout ?? {};
    const commitsFirst = current && (committing || isFurtherStep(status, revision.version));
    const planned = await reader.plan(
      provider,
      revision,
      commitsFirst ? await reader.renderKept(provider, current) : undefined,
    );
    const { refusal, withheldPrune } = planned;
    return {
      ...desired,
      planned,
      obstacle: refusal,
      report: { ...desired.report, ...(withheldPrune && { withheldPrune }) },
    };
  } catch (error) {
    return { ...desired, obstacle: reader.failure(error) };
  }
}

/**
 * The version that the workloads' images show, where no record explains them: the status says nothing, or it calls them
 * drift although nobody but the operator wrote them.
 */
function versionShownBy(
  { plan, revision }: Planned,
  status: ProviderStatus,
  { running }: Desired,
  { recorded }: Evidence,
): string | undefined {
  const tagOf = (image: Json | undefined): string => splitImage(asText(image)).tag.replace(/^v?(\d+\.\d+)$/, "v$1.0");
  const isUnknown = !running && !status.history;
  const tags = plan.changes
    .filter(({ entry, driftedBy }) => {
      const workload = plan.observed.get(keyOf(entry))?.workload;
      return workload && (isUnknown ? workload.ready > 0 || workload.progress === "complete" : driftedBy?.length === 0);
    })
    .flatMap(({ fields }) => fields.filter(({ path, before, after }) => path.at(-1) === "image" && before && after))
    .map(({ before, after }) => ({ live: tagOf(before), rendered: tagOf(after) }));
  if (tags.length === 0) return undefined;
  if (recorded?.isOurs && !sameVersion(recorded.version, revision.version) && !isUnderWay(status))
    return recorded.version;
  // A tag stands for a version only in an image that the release tags with its own.
  const seriesOf = (version: string): string | undefined => /^v?(\d+\.\d+)\./.exec(version)?.[1];
  const series = seriesOf(revision.version);
  const other = tags.find(({ live, rendered }) => seriesOf(rendered) === series && seriesOf(live) !== series);
  return other && parseVersion(other.live) && !knowsVersion(status, other.live) ? other.live : undefined;
}

async function observeRun(reader: Reader, { provider }: Intent, planned: Planned): Promise<Run> {
  const { plan, spec } = planned;
  const { status = {} } = provider;
  const rolling = aboutToRoll(plan);
  const pods = new Map<string, Pods>();
  await mapSeveral([...plan.inventoryAfter, ...plan.stale], async (entry) => {
    const { workload, health } = plan.observed.get(keyOf(entry)) ?? {};
    // Healthy pods are listed only to count their restarts.
    const isListed = health?.status !== "Current" || (awaitsCommit(status) && !rolling.has(keyOf(entry)));
    if (workload) pods.set(keyOf(entry), isListed ? await reader.pods(entry, workload) : countPods(workload));
  });
  const { previous, good } = opened(provider, planned, pods, { now: 0 }).rollout ?? {};
  const hasOldPods = [...pods.keys()].some((key) => {
    const { total = 0, updated = 0, isObserved = false } = plan.observed.get(key)?.workload ?? {};
    const isOutgoing = rolling.has(key) || !isObserved || plan.stale.some((entry) => keyOf(entry) === key);
    return total > (isOutgoing ? 0 : updated);
  });
  const earlier = previous && hasOldPods ? await reader.renderKept(provider, previous) : undefined;
  const objects = earlier ? plannedObjectsOf({ ...spec, ...earlier }) : [];
  const old = new Map(
    objects.map((one) => [keyOf(one.entry), one] as const).filter(([key]) => !spec.leavesAlone?.has(key)),
  );
  return { ...planned, pods, old, hasGood: good !== undefined && reader.isKept(good), swept: reader.swept };
}
