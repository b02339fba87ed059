// One Provider with its objects and pods, in memory. The engine's own observe, planner and decide run against it.
import { ProviderError } from "../../../src/api/errors.js";
import { viewOfObjects } from "../../../src/apply/plan/cluster-view.js";
import { planChanges } from "../../../src/apply/plan/plan.js";
import { mergeInventories } from "../../../src/apply/inventory.js";
import { withVersionNotes } from "../../../src/apply/rollout/crd-versions.js";
import { withVersionsOf } from "../../../src/apply/rollout/additions.js";
import { checkAskedVersion } from "../../../src/engine/desired.js";
import { failure } from "../../../src/engine/result.js";
import { agreeingEntries, inventoryAsPlanned, withoutDigests } from "../../../src/engine/rollout/bookkeeping.js";
import { notesCopyOf } from "../../../src/engine/rollout/evidence.js";
import { decide } from "../../../src/engine/rollout/decide.js";
import { observe } from "../../../src/engine/rollout/observe.js";
import { withCurrentValues } from "../../../src/engine/rollout/revision.js";
import { conditionsAfter } from "../../../src/engine/status/conditions.js";
import { keyOf, refOf } from "../../../src/manifest/object.js";
import { memoized } from "../../../src/util/lazy.js";
import { render } from "./releases.js";

const same = (text) => text;
const DEADLINE_MS = 600_000;
const CONTROLLED = { annotations: { "deployment.kubernetes.io/revision": "1" } };

const templateOf = memoized(({ spec: { template } }) => {
  const [{ image, args }] = template.spec.containers;
  const version = image.slice(2);
  return { version, id: `${version}/${args[0]}`, hash: JSON.stringify(template) };
});

/** Thrown in place of a write, when the operator is killed there. */
export class Killed extends Error {}

export class Site {
  /** By name. */
  objects = new Map();
  pods = [];
  replicaSets = new Set();
  /** How the pods of a revision fail: "pull" or "crash". */
  broken = new Map();
  /** The config Secret's value, which may be absent. */
  key = "k0";
  /** The rollback Secret, and the version in clusterctl's record. */
  kept = { copy: {}, revisions: new Map() };
  recorded;
  swept = new Set();
  planned = [];
  plans = new Map();

  constructor(world, kind, name, spec) {
    this.world = world;
    this.provider = { kind, metadata: { name, namespace: name, uid: name, generation: 1 }, spec };
  }

  get status() {
    return this.provider.status ?? {};
  }

  edit(spec) {
    const { metadata } = this.provider;
    const next = { ...this.provider.spec, ...spec };
    if (JSON.stringify(next) === JSON.stringify(this.provider.spec)) return;
    this.provider = { ...this.provider, metadata: { ...metadata, generation: metadata.generation + 1 }, spec: next };
  }

  setStatus(status) {
    const text = JSON.stringify(status);
    if (text !== this.statusText) this.provider = { ...this.provider, status: text && JSON.parse(text) };
    this.statusText = text;
  }

  get template() {
    const manager = this.objects.get("manager");
    return manager && templateOf(manager);
  }

  /** One move of the Deployment controller and the kubelet. Returns whether anything changed. */
  movePods() {
    const { template, pods, world } = this;
    const before = JSON.stringify(pods);
    const newest = pods.find(({ hash }) => hash === template?.hash);
    if (!template) this.pods = [];
    else if (!newest) this.pods = [...pods.filter(({ ready }) => ready), { ...template, since: world.now }];
    else if (newest.ready) this.pods = [newest];
    else if (pods.filter(({ ready }) => ready).length > 1) this.pods = pods.filter((pod) => pod !== this.oldestReady());
    if (template) this.replicaSets.add(template.hash);
    for (const pod of this.pods.filter((one) => pods.includes(one))) {
      pod.fault = this.broken.get(pod.id) === "pull" && pod.ready ? undefined : this.broken.get(pod.id);
      if (pod.ready && pod.fault) pod.since = world.now;
      if (!pod.ready && !pod.fault) pod.readySince = world.now;
      pod.ready = !pod.fault;
    }
    return JSON.stringify(this.pods) !== before;
  }

  /** Of two ready pods, Kubernetes ends the one whose ReplicaSet was made first. */
  oldestReady() {
    return [...this.replicaSets].flatMap((hash) => this.pods.filter((pod) => pod.ready && pod.hash === hash))[0];
  }

  /** The objects as the API server would show them. */
  live() {
    const { pods, template, world } = this;
    const newest = pods.find(({ hash }) => hash === template?.hash);
    const ready = pods.filter((pod) => pod.ready).length;
    const isLate = newest && !newest.ready && world.now - newest.since > DEADLINE_MS;
    const statuses = {
      manager: {
        ...{ observedGeneration: newest ? 1 : 0, replicas: pods.length, updatedReplicas: newest ? 1 : 0 },
        ...{ readyReplicas: ready, availableReplicas: ready },
        conditions: isLate ? [{ type: "Progressing", status: "False", reason: "ProgressDeadlineExceeded" }] : [],
      },
      crd: { conditions: [{ type: "Established", status: "True" }], storedVersions: this.storedVersions },
    };
    return [...this.objects].map(([name, one]) =>
      statuses[name]
        ? {
            ...one,
            metadata: { ...one.metadata, ...(name === "manager" && CONTROLLED), generation: 1 },
            status: statuses[name],
          }
        : one,
    );
  }

  podReport() {
    const isNew = ({ hash }) => hash === this.template.hash;
    const at = new Date(this.world.now).toISOString();
    const states = {
      pull: { state: { waiting: { reason: "ImagePullBackOff" } } },
      crash: { restartCount: 3, state: { waiting: { reason: "CrashLoopBackOff" } }, lastState: { terminated: {} } },
    };
    const items = this.pods.filter(isNew).map(({ fault }) => ({
      metadata: { name: "pod", creationTimestamp: at },
      status: { containerStatuses: fault ? [states[fault]] : [] },
    }));
    const ready = this.pods.filter((pod) => pod.ready);
    const oldTags = ready.filter((pod) => !isNew(pod)).map(({ version }) => version);
    return { items, oldTags, newReady: ready.filter(isNew).length, oldReady: oldTags.length };
  }

  values() {
    return new Map(this.key ? [["KEY", this.key]] : []);
  }

  reader() {
    const fail = (error) => {
      if (!(error instanceof ProviderError)) throw error;
      return failure(error, "InstallFailed", same);
    };
    return {
      now: () => this.world.now,
      goal: () => this.world.goalOf(this),
      evidence: async () => ({
        kept: this.kept.copy,
        revisions: [...this.kept.revisions.values()].map(({ spec }) => render(spec, "").ref),
        recorded: this.recorded && { version: this.recorded, isOurs: true },
      }),
      labelled: async () => [...this.objects.values()].map(refOf),
      completed: async ({ status }) => status,
      isKept: ({ id }) => this.kept.revisions.has(id),
      pods: async () => this.podReport(),
      trial: async () => ({ live: [] }),
      swept: this.swept,
      failure: fail,
      render: async (provider) => {
        try {
          const { running } = checkAskedVersion(provider, this.recorded);
          if (!this.key) throw new ProviderError("ComponentsFetchError", "no value for variable KEY");
          return { running, report: {}, revision: render(provider.spec, this.key) };
        } catch (error) {
          return { running: this.recorded, report: {}, obstacle: fail(error) };
        }
      },
      renderKept: async (_, { id }) => {
        const kept = this.kept.revisions.get(id);
        return kept && render(kept.spec, withCurrentValues(kept, this.values()).variables.KEY);
      },
      plan: async ({ status }, revision, committedFirst) => {
        const spec = {
          ...{ objects: revision.objects, secretFields: revision.secretFields, mark: { label: "l", value: "" } },
          ...{
            otherOwner: () => undefined,
            ignoredPaths: () => [],
            driftMode: () => "Repair",
            mayRecreate: () => false,
          },
          inventory: status.inventory ?? (this.recorded ? [...this.objects.values()].map(refOf) : []),
          committedFirst: committedFirst?.objects,
        };
        const plan = await this.plan(spec, [revision.digest, committedFirst?.digest]);
        const isRefused = revision.spec.patch === "refused" || plan.problems.length > 0;
        const refusal = isRefused ? fail(new ProviderError("InvalidObject", "refused")) : undefined;
        return {
          revision,
          spec,
          plan,
          refusal,
          mask: { redact: same },
          record: this.recorded && { version: this.recorded },
        };
      },
    };
  }

  /** Most plans are the last one again, and planning is most of the work. */
  async plan(spec, digests) {
    const [objects, live] = [[...this.objects.values()], this.live()];
    const key = JSON.stringify([digests, spec.inventory, live.map(({ status }) => status)]);
    const isSame = objects.length === this.planned.length && objects.every((one, at) => one === this.planned[at]);
    if (!isSame) Object.assign(this, { planned: objects, plans: new Map() });
    if (!this.plans.has(key)) this.plans.set(key, await planChanges(viewOfObjects(live), spec));
    return this.plans.get(key);
  }

  /** As the operator's reconcile does it. Resolves to whether the status or the cluster has changed. */
  async reconcile() {
    const before = this.statusText;
    let { status } = this.provider;
    this.hasWritten = false;
    for (let round = 0; round < 12; round++) {
      const snapshot = await observe(this.reader(), { ...this.provider, status });
      if (snapshot.unobserved) throw snapshot.unobserved.error;
      const decision = decide(snapshot);
      const execution = new Execution(this, snapshot, decision);
      for (const action of decision.actions) if (!execution.isPlanStale) await execution.carryOut(action);
      status = execution.status();
      if (execution.hasMoved || decision.recheckMs === 0) continue;
      this.record(status, decision);
      return this.hasWritten || this.statusText !== before;
    }
    throw new Error("the decisions never end");
  }

  record(status, result) {
    const next = { ...status, observedGeneration: this.provider.metadata.generation };
    const conditions = conditionsAfter(this.provider, result, next).map((one) => ({ ...one, lastTransitionTime: "" }));
    this.setStatus({ ...next, conditions });
  }

  put(object) {
    const { name } = object.metadata;
    this.objects.set(name, object);
    const storage = name === "crd" && object.spec.versions.find((one) => one.storage).name;
    if (storage) this.storedVersions = [...new Set([...(this.storedVersions ?? []), storage])];
  }
}

/** What each action does to the model. The world checks the rules around every single write. */
class Execution {
  constructor(site, { run }, decision) {
    Object.assign(this, { site, run, decision });
    this.inventory = run && (run.refusal ? run.spec.inventory : inventoryAsPlanned(run.plan));
  }

  status() {
    const { status, phase, versionNotes } = this.decision;
    const inventory = this.inventory?.map((entry) => withVersionNotes(entry, versionNotes.get(keyOf(entry)) ?? {}));
    return { ...status, phase, ...(inventory && { inventory }) };
  }

  write(what, change) {
    this.site.world.write(this.site, what, change);
    this.site.hasWritten = true;
  }

  keep() {
    const { site, run, decision } = this;
    const named = JSON.stringify([decision.status.rollout, site.status.rollout]);
    const revisions = new Map([...site.kept.revisions].filter(([id]) => named.includes(id)));
    if (!run.refusal) revisions.set(run.revision.ref.id, run.revision.kept);
    for (const [id, kept] of revisions) revisions.set(id, withCurrentValues(kept, site.values()));
    const copy = {
      ...notesCopyOf(decision.status),
      serial: Math.max(site.status.serial ?? 0, site.kept.copy.serial ?? 0),
    };
    site.world.write(site, "keep", () => (site.kept = { copy, revisions }));
  }

  checkpoint() {
    const { site } = this;
    const { serial } = site.status;
    site.world.write(site, "status", () => site.record(this.status(), this.decision));
    if (site.status.serial !== serial) this.keep();
  }

  async carryOut(action) {
    const { site, run } = this;
    const editCrd = (edit) => site.put({ ...site.objects.get("crd"), spec: edit(site.objects.get("crd")).spec });
    switch (action.type) {
      case "keep":
        return this.keep();
      case "commit":
        return this.write("commit", () => site.record(this.status(), this.decision));
      case "record":
        return this.write("record", () => (site.recorded = run.revision.version));
      case "sweep":
        return void action.crds.forEach(({ entry }) => site.swept.add(keyOf(entry)));
      case "migrate": {
        const [{ object, live, migrateFrom }] = action.changes;
        this.checkpoint();
        this.isPlanStale = this.hasMoved = true;
        return this.write("migrate", () => {
          if (live.spec.versions.some(({ name, storage }) => storage && migrateFrom.includes(name)))
            site.put(withVersionsOf(live, migrateFrom, object));
          site.storedVersions = site.storedVersions.filter((one) => !migrateFrom.includes(one));
        });
      }
      case "serve": {
        const served = (one) => ({ ...one, served: action.flags.get(one.name) ?? one.served });
        this.checkpoint();
        this.hasMoved = true;
        return this.write("serve", () =>
          editCrd(({ spec }) => ({ spec: { ...spec, versions: spec.versions.map(served) } })),
        );
      }
      case "prune":
        for (const entry of action.entries.filter(({ name }) => !(action.sparesData && name.startsWith("state")))) {
          this.write(`delete ${entry.name}`, () => site.objects.delete(entry.name));
          this.inventory = this.inventory.filter((one) => keyOf(one) !== keyOf(entry));
          this.hasMoved = true;
        }
        return;
      case "repair":
        return this.apply(action.objects.map((interim) => ({ interim })));
      case "apply":
        return this.apply(action.batches.flat());
    }
  }

  async apply(writes) {
    const { site, run } = this;
    const interim = writes.flatMap((write) => write.interim ?? []);
    const parts = await planChanges(viewOfObjects(site.live()), run.spec, undefined, interim);
    const agreeing = agreeingEntries(parts);
    this.hasMoved ||= interim.some(
      ({ entry, recorded }) => agreeing.includes(entry) && recorded?.digest !== entry.digest,
    );
    const isOf = (write) => (change) => change.entry.name === write.interim.entry.name;
    const changes = writes.flatMap((write) => write.change ?? parts.changes.filter(isOf(write)));
    this.inventory = withoutDigests(
      mergeInventories(this.inventory, agreeing),
      changes,
      run.spec,
      this.decision.status,
    );
    if (changes.length > 0) this.checkpoint();
    for (const { object, entry } of changes) {
      this.write(`apply ${entry.name}`, () => site.put(object));
      this.inventory = mergeInventories(this.inventory, [entry]);
      this.hasMoved = true;
    }
  }
}
