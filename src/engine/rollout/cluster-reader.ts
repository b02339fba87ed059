// The reads of one reconcile, or of one preview, from a real cluster.
import { isExpectedError } from "../../api/errors.js";
import type { Provider, ProviderSpec, ProviderStatus, Variables } from "../../api/provider.js";
import type { ApplySpec, Plan } from "../../apply/change.js";
import type { InventoryEntry } from "../../apply/inventory.js";
import { otherWriters } from "../../apply/managed-fields/managed-fields.js";
import type { WorkloadState } from "../../apply/observed.js";
import { viewOfCluster } from "../../apply/plan/cluster-view.js";
import { planChanges } from "../../apply/plan/plan.js";
import { readPods, type Pods } from "../../apply/rollout/pods.js";
import { isTransient } from "../../kube/errors.js";
import { isMissingPermission } from "../../kube/server-wording.js";
import { parseJson } from "../../manifest/json-text.js";
import { asText, equal } from "../../manifest/json.js";
import { keyOf, objectKey, refOf, type KubeObject, type ObjectRef } from "../../manifest/object.js";
import { rollsOut } from "../../manifest/workload.js";
import { mapSeveral } from "../../util/concurrency.js";
import { sameVersion } from "../../util/version.js";
import { applySpecOf, externalConfigRefs, inventoryOf, readExternalConfigs } from "../apply-spec.js";
import { findInstalled } from "../clusterctl/adoption.js";
import { recordRefOf } from "../clusterctl/inventory.js";
import { readRecord } from "../clusterctl/keep-record.js";
import type { ReconcileContext } from "../context.js";
import { chooseRelease, renderChoice, resolvedEarlier, type ReleaseChoice } from "../desired.js";
import { inputRefsOf, namedInputs } from "../guards/inputs.js";
import { Renderer } from "../load/renderer.js";
import { storedSources } from "../load/stored-sources.js";
import { failure, progressing, type Failure } from "../result.js";
import { movedIndexWarnings, reportStatus } from "../status/patch-status.js";
import type { Goal } from "../upgrade/goals.js";
import { ALONE } from "../upgrade/goals.js";
import { standingOf } from "../upgrade/member.js";
import { readTrial, type TrialState } from "../upgrade/trial-pull.js";
import type { Evidence } from "./evidence.js";
import { withRevisions } from "./format-2.js";
import { stableVersionOf, type RevisionRef } from "./notes.js";
import type { Reader } from "./observe.js";
import { observeIntent } from "./observe.js";
import { failureOf, guardPlan } from "./refusals.js";
import {
  maskOf,
  renderAgain,
  renderedOf,
  withCurrentValues,
  type KeptRevision,
  type RenderedRevision,
} from "./revision.js";
import type { Desired, Intent, Planned, Run } from "./snapshot.js";

const UNWATCHED_RECHECK_MS = 5000;

export type ReadContext = Omit<ReconcileContext, "store" | "deletionTimeoutMs" | "listVersions"> & {
  /** A preview may be made with few rights, and does without what it may not read. */
  isPreview?: boolean;
};

export class ClusterReader implements Reader {
  /** The release that the spec asks for, and its render. */
  private asked: { choice: ReleaseChoice; revision: RenderedRevision } | undefined;
  private recorded: Promise<Evidence["recorded"]> | undefined;
  readonly now = Date.now;
  readonly goal: () => Goal;
  readonly swept: Run["swept"];

  constructor(private readonly context: ReadContext) {
    this.goal = context.goal;
    this.swept = context.cache.swept;
  }

  failure(error: unknown): Failure {
    return failure(error, "InstallFailed", this.context.cache.redactor());
  }

  async evidence(provider: Provider): Promise<Evidence> {
    const { client, cache } = this.context;
    const recorded = await (this.recorded ??= this.record(provider).then(
      (record) =>
        record && { version: asText(record.version), isOurs: otherWriters(record, [["version"]]).length === 0 },
    ));
    if (recorded ?? provider.status?.history) await cache.kept.load(client, provider).catch(this.unlessForbidden);
    return { recorded, kept: cache.kept.copy, revisions: cache.kept.refs };
  }

  labelled(provider: Provider): Promise<InventoryEntry[]> {
    return findInstalled(this.context.client, provider);
  }

  async render(provider: Provider): Promise<Desired> {
    const { cache } = this.context;
    const loading = { ...this.context, renderer: cache.renderer };
    const { spec = {}, status = {} } = provider;
    let resolvedVersion = resolvedEarlier(provider);
    const report = (more?: ProviderStatus): ProviderStatus => ({
      resolvedVersion,
      observedInputs: this.inputsRead(provider),
      ...more,
    });
    this.asked = undefined;
    try {
      const choice = await chooseRelease(provider, loading);
      const { release, running, inputs, wanted = "the latest release" } = choice;
      if (!release) return { running, report: report(), obstacle: progressing("Downloading", `downloading ${wanted}`) };
      if (!spec.version) resolvedVersion = release.version;
      const source = await renderChoice(provider, inputs, release, loading);
      this.asked = { choice, revision: renderedOf(source) };
      const { current, previous } = status.rollout ?? {};
      const isUpgrade = source.applications.length > 0 && !sameVersion(running ?? source.version, source.version);
      const ref = isUpgrade ? [current, previous].find((one) => one?.version === running) : undefined;
      const moved = movedIndexWarnings(provider, source, ref && (await this.renderKept(provider, ref))?.source);
      return { running, revision: this.asked.revision, report: report(reportStatus(source, moved)) };
    } catch (error) {
      return {
        running: (await this.recorded)?.version,
        report: isTransient(error) ? {} : report(),
        obstacle: this.failure(error),
      };
    }
  }

  completed(provider: Provider, desired: RenderedRevision | undefined): Promise<ProviderStatus> {
    return withRevisions(provider, desired, {
      kept: this.context.cache.kept,
      render: (spec, version) => this.renderFromInputs(provider, spec, version),
      values: () => this.values(provider),
    });
  }

  isKept({ id, spec }: RevisionRef): boolean {
    return this.context.cache.kept.get(id) !== undefined || spec !== undefined;
  }

  async renderKept(provider: Provider, ref: RevisionRef): Promise<RenderedRevision | undefined> {
    const { cache, sources } = this.context;
    if (this.asked?.revision.ref.id === ref.id && !cache.kept.get(ref.id)) return this.asked.revision;
    const last = cache.kept.get(ref.id) ?? (await this.recover(provider, ref));
    if (!last) return undefined;
    const render = async (kept: KeptRevision): Promise<RenderedRevision> => {
      const asked = this.asked?.revision;
      const isAsked = asked?.ref.id === kept.id && equal(asked.kept.variables, kept.variables);
      const rendered = isAsked
        ? asked
        : (cache.kept.renderOf(kept) ?? (await renderAgain(kept, provider, cache.settings, sources)));
      cache.kept.remember(rendered);
      return rendered;
    };
    const values =
      (await this.values(provider)) ?? (await cache.renderer.secretValues({ ...provider, spec: last.spec }, sources));
    // A value that does not render is reported for the spec. What runs is looked after with the values that it has.
    return render(withCurrentValues(last, values ?? new Map())).catch((error: unknown) => {
      if (!isExpectedError(error)) throw error;
      return render(last);
    });
  }

  /** Watches the objects and then plans, so that no change falls in between. */
  async plan(provider: Provider, revision: RenderedRevision, committedFirst?: RenderedRevision): Promise<Planned> {
    const { client, providers, cache, isPreview } = this.context;
    const { status = {} } = provider;
    const asked = this.asked?.revision === revision ? this.asked.choice : undefined;
    const inventory = await inventoryOf(provider, client, asked?.running ?? status.stableVersion);
    const external = externalConfigRefs(provider, revision.objects);
    const optional = [...inventory, ...(external ?? []), recordRefOf(provider), ...cache.kept.refsOf(provider)];
    const watched = await this.context.watch(revision.objects.map(refOf), optional);
    cache.liveState.retainWatched(watched);

    const base = applySpecOf(provider, revision, inventory, providers, asked?.records);
    const contested = cache.driftBackoff.contested();
    const spec: ApplySpec = {
      ...{ ...base, isPreview, committedFirst: committedFirst?.objects },
      // A rival's object is left as it is until its next repair is due.
      driftMode: (object) =>
        base.driftMode(object) === "Repair" && contested.get(objectKey(object))?.holdMs
          ? "Report"
          : base.driftMode(object),
      externalConfigs: external && (await readExternalConfigs(client, external)),
      // A newer spec may name an object of an earlier revision as an input, and it is then the user's.
      leavesAlone: namedInputs(provider),
      // Siblings that are upgraded together differ until both are.
      mayShareUnlike: (ref) => {
        const holder = providers.otherHolder(provider, ref);
        return status.rollout?.current?.id === revision.ref.id || (holder !== undefined && standingOf(holder).isMember);
      },
      isFirstInstall: !stableVersionOf(status) && (status.history !== undefined || !asked?.running),
    };
    const [whole, record] = await Promise.all([
      planChanges(viewOfCluster(client), spec, cache.liveState),
      this.record(provider),
    ]);
    const observed = new Map(whole.observed);
    await mapSeveral(
      whole.stale.filter(({ kind }) => rollsOut({ kind })),
      async (entry) => {
        const state = await cache.liveState.read(client, entry).catch(this.unlessForbidden);
        if (state) observed.set(keyOf(entry), state);
      },
    );
    const isWatched = (object: KubeObject): boolean =>
      watched.has(objectKey(object)) || spec.driftMode(object) === "Off";
    const planned = {
      ...{ revision, spec, record, plan: { ...whole, observed } },
      mask: maskOf(revision, inventory, [...cache.renderer.knownSecrets, ...cache.kept.values]),
      recheckMs: isPreview || spec.objects.every(isWatched) ? undefined : UNWATCHED_RECHECK_MS,
    };
    return guardPlan(this.context, provider, planned, asked).then(
      (withheldPrune) => ({ ...planned, ...withheldPrune }),
      (error: unknown) => ({ ...planned, refusal: failureOf(error, status, planned) }),
    );
  }

  pods(ref: ObjectRef, workload: WorkloadState): Promise<Pods> {
    return readPods(this.context.client, ref, workload);
  }

  trial(provider: Provider, plan: Plan | undefined): Promise<TrialState> {
    return this.context.isPreview ? Promise.resolve({ live: [] }) : readTrial(this.context.client, provider, plan);
  }

  private record(provider: Provider): Promise<KubeObject | undefined> {
    return readRecord(this.context.client, provider, this.context.cache).catch(this.unlessForbidden);
  }

  private readonly unlessForbidden = (error: unknown): undefined => {
    if (!this.context.isPreview || !isMissingPermission(error)) throw error;
  };

  private async values(provider: Provider): Promise<Variables | undefined> {
    const { cache, sources } = this.context;
    const read = provider.spec?.configSecret && this.asked?.choice.inputs.references.variables;
    return read ?? cache.renderer.secretValues(provider, sources);
  }

  /** A revision that the rollback Secret has lost, from the spec that the status keeps. */
  private async recover(provider: Provider, ref: RevisionRef): Promise<KeptRevision | undefined> {
    const spec = ref.spec ?? provider.status?.applied?.spec;
    const revision = spec
      ? await this.renderFromInputs(provider, parseJson(spec) as ProviderSpec, ref.version)
      : undefined;
    if (revision?.ref.id !== ref.id) return undefined;
    this.context.cache.kept.remember(revision);
    return revision.kept;
  }

  private renderFromInputs(
    provider: Provider,
    spec: ProviderSpec,
    version: string,
  ): Promise<RenderedRevision | undefined> {
    const { client, cache, sources } = this.context;
    const loading = new Renderer(cache.settings, true).load(
      { ...provider, spec },
      storedSources(client, sources.limits),
      version,
    );
    // Its inputs may be the very ones that fail now. A server that does not answer says nothing about them, though.
    return loading.then(renderedOf, (error: unknown) => {
      if (isTransient(error)) throw error;
      return undefined;
    });
  }

  /** A resourceVersion says that an input has changed, and nothing about a value in it. */
  private inputsRead(provider: Provider): string[] | undefined {
    const release = provider.spec?.fetchConfig?.selector ? (this.asked?.revision.source?.sources ?? []) : [];
    const read = [...inputRefsOf(provider).map(([ref]) => ref), ...release].flatMap((ref) => {
      const version = this.context.cache.renderer.versionRead(ref);
      return version === undefined ? [] : [`${ref.kind}/${ref.namespace}/${ref.name}@${version}`];
    });
    return read.length > 0 ? [...new Set(read)] : undefined;
  }
}

/** What a Provider would ask for and be refused, were it alone. With a cache of its own, this leaves no trace. */
export function observeAside(context: Omit<ReadContext, "watch" | "goal">, provider: Provider): Promise<Intent> {
  const watch = (): Promise<Set<string>> => Promise.resolve(new Set());
  return observeIntent(new ClusterReader({ ...context, watch, goal: () => ALONE }), provider);
}
