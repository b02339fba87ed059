// The last third of a reconcile: it carries a decision out. Every write of a rollout, and every precondition, is here.
import { asJson, type Provider, type ProviderStatus } from "../../api/provider.js";
import type { Change } from "../../apply/change.js";
import { describeDrift } from "../../apply/describe.js";
import { mergeInventories, type InventoryEntry } from "../../apply/inventory.js";
import { crdStateOf } from "../../apply/observed.js";
import { viewOfCluster } from "../../apply/plan/cluster-view.js";
import { planChanges } from "../../apply/plan/plan.js";
import { ApplyError } from "../../apply/problems.js";
import { withVersionNotes, type CrdVersions } from "../../apply/rollout/crd-versions.js";
import { planInterim, type Write } from "../../apply/rollout/steps.js";
import { setServed } from "../../apply/write/crds.js";
import { prune } from "../../apply/write/delete.js";
import { withExemption } from "../../apply/write/exemption.js";
import {
  migrate,
  RememberedManagers,
  sweepManagedFields,
  type SweepOptions,
} from "../../apply/write/stored-objects.js";
import { Writer } from "../../apply/write/writer.js";
import type { KubeClient } from "../../kube/client.js";
import { ConflictError, isConflict, isTransient } from "../../kube/errors.js";
import { isMissingPermission } from "../../kube/server-wording.js";
import { printJson } from "../../manifest/json-text.js";
import { withSortedKeys } from "../../manifest/json.js";
import { keyOf } from "../../manifest/object.js";
import { formatPath } from "../../manifest/path.js";
import { isCrd } from "../../manifest/schema/schema.js";
import { mapSeveral } from "../../util/concurrency.js";
import { messageOf } from "../../util/errors.js";
import { shortHash } from "../../util/hash.js";
import { keepRecord } from "../clusterctl/keep-record.js";
import type { ReconcileContext } from "../context.js";
import type { ProviderIndex } from "../provider-index.js";
import { OLD_CRD, StaleProviderError } from "../provider-store.js";
import { failure, progressing, type Outcome, type Result } from "../result.js";
import { isReady } from "../status/conditions.js";
import { noteOfServed, noteOfWrite, notesOfPrune } from "../status/last-change.js";
import { recordResult } from "../status/next-status.js";
import { outcomeOfSurvivors } from "../survivors.js";
import { listTrialPods } from "../upgrade/trial-pull.js";
import { agreeingEntries, inventoryAsPlanned, withMarks, withoutDigests } from "./bookkeeping.js";
import { dropKept } from "./kept-revisions.js";
import { isUnderWay } from "./notes.js";
import { failureOf } from "./refusals.js";
import type { Action, Decision, Run, Snapshot } from "./snapshot.js";

const RETRY_MS = 10_000;

/** What came of a decision. */
export interface Done extends Required<Pick<Result, "status" | "writes" | "remarks" | "notices">> {
  /** Set when an action failed, or left objects that are still going. */
  outcome?: Outcome;
  warnings: string[];
  /** Whether the cluster or the inventory has moved on, so that the next decision may be another. */
  hasMoved: boolean;
  recheckMs?: number;
}

/** Never rejects: the result says how far it got. */
export async function execute(context: ReconcileContext, snapshot: Snapshot, decision: Decision): Promise<Done> {
  const executor = new Executor(context, snapshot, decision);
  for (const action of decision.actions) await executor.attempt(action);
  return executor.finish();
}

/** Leaves nothing of a Provider that is only the operator's own. */
export async function dropNotes(client: KubeClient, provider: Provider): Promise<void> {
  await Promise.all([dropKept(client, provider), endTrial(client, provider)]);
}

export async function endTrial(client: KubeClient, provider: Provider): Promise<void> {
  await mapSeveral(await listTrialPods(client, provider), (pod) => client.delete(pod));
}

class Executor {
  private readonly done: Done;
  /** Absent when no revision is run. */
  private inventory: InventoryEntry[] | undefined;
  /** Set once the plan no longer describes the cluster. */
  private isPlanStale = false;
  private isRecorded = false;

  constructor(
    private readonly context: ReconcileContext,
    private readonly snapshot: Snapshot,
    private readonly decision: Decision,
  ) {
    const status = { ...decision.status, phase: decision.phase };
    this.done = { status, writes: [], remarks: [], notices: [], warnings: [], hasMoved: false };
    const { run } = snapshot;
    this.inventory = run && (run.refusal ? [...run.spec.inventory] : inventoryAsPlanned(run.plan));
    if (run && !run.refusal) context.cache.kept.remember(run.revision, true);
    for (const key of context.cache.swept.keys())
      if (!decision.versionNotes.get(key)?.withdrawnVersions) context.cache.swept.delete(key);
  }

  async attempt(action: Action): Promise<void> {
    const { done, snapshot } = this;
    const hasFailed = done.outcome?.state === "failed";
    const isStale = done.outcome?.state === "failed" && isConflict(done.outcome.error.cause);
    // Whatever else has failed, an API version that no pod converts to must not stay served.
    if (this.isPlanStale || isStale || (hasFailed && action.type !== "serve" && action.type !== "repair")) return;
    try {
      await this.carryOut(action);
    } catch (error) {
      const { run } = snapshot;
      // The next attempt asks the server again, since its verdict may have changed.
      for (const { entry } of run?.plan.changes ?? []) this.context.cache.liveState.forget(entry);
      const status = this.context.store.provider.status ?? {};
      if (!hasFailed)
        done.outcome = run
          ? failureOf(error, status, run)
          : failure(error, "InstallFailed", this.context.cache.redactor());
    }
  }

  finish(): Done {
    const { run } = this.snapshot;
    if (run && !run.refusal && this.inventory && this.done.outcome?.state !== "failed") {
      const before = this.inventory;
      this.inventory = withMarks(before, run.plan);
      const hasMark = (entries: InventoryEntry[]): boolean => entries.some(({ hasFinalizer }) => hasFinalizer);
      this.done.hasMoved ||= hasMark(this.inventory) !== hasMark(before);
    }
    const { status } = this.done;
    if (this.done.outcome?.state !== "failed" || this.isRecorded || this.done.writes.length > 0)
      return { ...this.done, status: this.status() };
    // A failure before the first write leaves no trace, so that "Nothing was written" stays true.
    const { history, rollout, serial, stableVersion, inventory, installedVersion, contract, applied } =
      this.snapshot.provider.status ?? {};
    const phase = installedVersion ? "Blocked" : "Pending";
    const unopened = { history, rollout, serial, stableVersion, installedVersion, contract, applied, phase };
    return {
      ...this.done,
      status: { ...status, inventory, ...(rollout?.digest !== status.rollout?.digest && unopened) },
    };
  }

  private async carryOut(action: Action): Promise<unknown> {
    const { client, store, cache } = this.context;
    const { done } = this;
    switch (action.type) {
      case "keep":
        return this.keep();
      case "commit":
        // A revert that has arrived since the reconcile began still comes in time.
        await store.confirm({ again: true });
        return this.checkpoint();
      case "startTrial":
        await this.checkpoint();
        return mapSeveral(action.pods, (pod) =>
          client.create(pod, { metadataOnly: true }).catch((error: unknown) => {
            if (isTransient(error)) throw error;
          }),
        );
      case "endTrial":
        done.hasMoved = true;
        return mapSeveral(action.pods, (pod) => client.delete(pod));
      case "migrate":
        await this.checkpoint();
        for (const change of action.changes) {
          await migrate(client, change);
          cache.liveState.forget(change.entry);
        }
        return (this.isPlanStale = done.hasMoved = true);
      case "sweep":
        return this.sweep(action);
      case "apply":
        return this.apply(action.batches);
      case "repair":
        return this.tolerating("cannot look after the objects of the old pods", () =>
          this.apply([action.objects.map((interim) => ({ interim }))], true),
        );
      case "serve":
        return this.serve(action);
      case "prune":
        return this.prune(action.entries, action.sparesData);
      case "record":
        return this.tolerating("clusterctl cannot find this provider, since its record cannot be written", async () => {
          await store.confirm();
          await keepRecord(this.context, this.run.record, this.run.revision.version);
        });
    }
  }

  private get run(): Run {
    const { run } = this.snapshot;
    if (!run) throw new TypeError("this action needs a revision");
    return run;
  }

  private status(): ProviderStatus {
    const { versionNotes } = this.decision;
    const inventory = this.inventory?.map((entry) => withVersionNotes(entry, versionNotes.get(keyOf(entry)) ?? {}));
    return { ...this.done.status, ...(inventory && { inventory }) };
  }

  private keep(): Promise<void> {
    const { client, store, cache } = this.context;
    const { run, provider } = this.snapshot;
    const values = (!run?.refusal && run?.revision.source?.inputs.references.variables) || new Map<string, string>();
    const revisions = { next: this.done.status, recorded: store.provider.status, values };
    return this.tolerating("cannot keep the revision that a rollback would restore", () =>
      cache.kept.save(client, provider, revisions, () => store.confirm()),
    );
  }

  /** For work whose failure must not hold up a rollout. */
  private async tolerating(what: string, work: () => Promise<unknown>): Promise<void> {
    try {
      await work();
    } catch (error) {
      if (error instanceof StaleProviderError) throw error;
      const { message } = failureOf(error, this.done.status, this.run).error;
      if (!isConflict(error)) this.done.warnings.push(`${what}: ${message}`);
      this.done.recheckMs = isConflict(error) ? 100 : isMissingPermission(error) ? this.done.recheckMs : RETRY_MS;
    }
  }

  /**
   * Comes before every write that a crash could lose track of. It makes sure that the Provider is still the one that
   * was read, and records the inventory and the rollout unless the status has them already.
   */
  private async checkpoint(): Promise<void> {
    const { store } = this.context;
    await store.confirm();
    const status = this.status();
    const stored = store.provider.status ?? {};
    // A patch that replaces a settled revision can be begun again from the status as it is.
    const isRepeatable = stored.history && !isUnderWay(stored) && !status.rollout?.changesVersion;
    const essentials = ({ inventory, rollout = {}, trialPull, serial }: ProviderStatus): string =>
      printJson(withSortedKeys(asJson({ inventory, trialPull: trialPull?.startedAt ? trialPull : undefined }))) +
      printJson([!isRepeatable && rollout.digest, serial, rollout.committing, rollout.rolledBack?.version]);
    if (essentials(status) !== essentials(stored)) {
      const { outcome, isApplied, openUntil } = this.decision;
      const isEarly = outcome.state === "ready" && !isReady(store.provider);
      await recordResult(store, {
        outcome: isEarly ? progressing("Applying", "applying") : outcome,
        status,
        isApplied,
        openUntil,
      });
      if (store.isPruned) throw new Error(OLD_CRD);
      if (status.serial !== stored.serial) await this.keep();
    }
    this.isRecorded = true;
  }

  /** Has the server check every interim form before the first write. */
  private async apply(batches: readonly Write[][], isRepair = false): Promise<void> {
    const { client, cache, providers } = this.context;
    const { spec, plan, mask } = this.run;
    const interim = batches.flat().flatMap((write) => ("interim" in write ? [write.interim] : []));
    const seen = plan.changes.flatMap(({ live }) => (live && cache.liveState.isLatest(live) ? [live] : []));
    const parts = await planChanges(viewOfCluster(client, seen), spec, cache.liveState, interim);
    if (parts.problems.length > 0 && !isRepair) throw new ApplyError(parts.problems);
    const changeOf = (write: Write): Change[] =>
      "change" in write
        ? [write.change]
        : parts.changes.filter(({ entry }) => entry.digest === write.interim.entry.digest);
    const changes = batches.map((batch) => batch.flatMap(changeOf));
    const agreeing = agreeingEntries(parts);
    this.done.hasMoved ||= interim.some(
      ({ entry, recorded }) => agreeing.includes(entry) && recorded?.digest !== entry.digest,
    );
    this.note(agreeing);

    const writer = new Writer(client, spec, plan, cache.liveState, interim);
    try {
      if (changes.flat().length > 0) await this.prepare(changes.flat(), providers);
      for (const batch of changes) {
        await mapSeveral(batch, (change) => this.sweepDropped(change));
        await writer.apply(batch);
      }
    } finally {
      this.note([...writer.unchanged, ...writer.written.map(({ entry }) => entry)]);
      this.done.hasMoved ||= writer.written.length + writer.unchanged.length > 0;
      for (const change of writer.written) {
        const fields = shortHash(change.fields.map(({ path }) => formatPath(path)).join());
        if (change.driftedBy) cache.driftBackoff.noteRepair(keyOf(change.entry), fields, describeDrift(change));
        else cache.driftBackoff.forget(keyOf(change.entry));
        const isPart = !isRepair && interim.some(({ entry }) => entry.digest === change.entry.digest);
        this.done.writes.push(noteOfWrite(change, isPart, mask));
      }
    }
    if (parts.problems.length > 0) throw new ApplyError(parts.problems, false);
  }

  private async prepare(changes: readonly Change[], providers: ProviderIndex): Promise<void> {
    const { spec, plan } = this.run;
    // Another reconcile may have planned the same object. Nothing is awaited between this check and the claim.
    const taken = changes.flatMap(({ entry, object }) => {
      const owner = spec.otherOwner(entry);
      return owner ? [{ type: "foreign", object, owner } as const] : [];
    });
    if (taken.some(({ object }) => isCrd(object))) throw new ConflictError("another Provider has just claimed a CRD");
    if (taken.length > 0) throw new ApplyError(taken);
    providers.claim(this.context.store.provider, plan.inventoryBefore);
    this.inventory = withoutDigests(this.inventory ?? [], changes, spec, this.done.status);
    await this.checkpoint();
  }

  private note(entries: readonly InventoryEntry[]): void {
    this.inventory = mergeInventories(this.inventory ?? [], entries);
  }

  /** Objects must not name a version that their CRD no longer has, whether or not it was still served. */
  private async sweepDropped({ entry, object, live }: Change): Promise<void> {
    if (!live || !isCrd(live)) return;
    const crd = crdStateOf(live);
    const versions = crd.versions.filter((version) => !crdStateOf(object).versions.includes(version));
    const moves = !this.decision.versionNotes.get(keyOf(entry))?.withdrawnVersions;
    if (versions.length > 0) await this.sweepOne({ entry, crd, versions }, { moves, isPatient: true });
  }

  private async sweepOne(crd: CrdVersions, options: SweepOptions): Promise<void> {
    const { client, cache } = this.context;
    const warnings = await sweepManagedFields(client, crd, { managers: cache.swept.get(keyOf(crd.entry)), ...options });
    for (const text of warnings)
      this.done.notices.push({ type: "Warning", reason: "ManagedFieldsLeft", message: this.run.mask.redact(text) });
  }

  /**
   * The entries at the new pods' API version must go before an old pod converts again. While no pod answers the
   * provider's own webhooks, those refuse that write. So the restored configurations are then written early, with a
   * match condition that skips the operator's requests and nobody else's. The switch takes the condition off.
   */
  private async sweep({ crds, unanswered, abandoned }: Action & { type: "sweep" }): Promise<void> {
    const { client, cache } = this.context;
    const sweepAll = (isPatient: boolean): Promise<unknown> =>
      mapSeveral(
        crds.filter(({ entry }) => !cache.swept.has(keyOf(entry))),
        async (crd) => {
          const managers = new RememberedManagers();
          await this.sweepOne(crd, { managers, isPatient });
          cache.swept.set(keyOf(crd.entry), managers);
        },
      );
    await this.checkpoint();
    // Nothing here may keep the old pods from being rolled out. The sweep is repeated before the version is dropped.
    try {
      await sweepAll(false).catch(async (error: unknown) => {
        if (unanswered.length + abandoned.length === 0) throw error;
        const before = this.done.writes.length;
        const exempting = await withExemption(client, unanswered);
        await this.apply([exempting.map((object) => ({ interim: planInterim(object, this.run.spec) }))], true);
        await this.prune(abandoned, false);
        this.done.outcome = undefined;
        this.isPlanStale = this.done.writes.length > before;
        await sweepAll(true);
      });
    } catch (error) {
      if (error instanceof StaleProviderError) throw error;
      this.done.remarks.push(this.run.mask.redact(messageOf(error)));
    }
  }

  private async serve({ entry, crd, flags }: Action & { type: "serve" }): Promise<void> {
    const { client, cache } = this.context;
    await this.checkpoint();
    cache.liveState.forget(entry);
    await setServed(client, entry, flags);
    this.done.writes.push(noteOfServed(entry, flags));
    this.done.hasMoved = true;
    const versions = [...flags].filter(([, served]) => !served).map(([version]) => version);
    // With the provider's admission webhook down this fails, and the way back takes it up again.
    if (versions.length > 0) await this.sweepOne({ entry, crd, versions }, {}).catch(() => undefined);
  }

  private async prune(entries: readonly InventoryEntry[], sparesData: boolean): Promise<void> {
    const { client, store } = this.context;
    const { spec, plan, mask } = this.run;
    await store.confirm();
    const { decisions, survivors, spared } = await prune(client, entries, {
      ...spec,
      rendered: plan.inventoryAfter,
      sparesData,
    });
    const staying = new Set([...spared, ...survivors.map(({ entry }) => entry)].map(keyOf));
    const gone = new Set(entries.map(keyOf).filter((key) => !staying.has(key)));
    this.inventory = this.inventory?.filter((entry) => !gone.has(keyOf(entry)));
    const { writes = [], remarks = [] } = notesOfPrune(decisions, mask.redact);
    this.done.writes.push(...writes);
    this.done.remarks.push(...remarks);
    this.done.hasMoved ||= gone.size > 0;
    if (survivors.length === 0) return;
    this.done.outcome = outcomeOfSurvivors(survivors, "Pruning", mask.redact);
    // A kind that is no longer rendered may not be watched.
    this.done.recheckMs = RETRY_MS;
  }
}
