// Random installs, upgrades, rollbacks and deletions of three Providers, through a proxy that fails at random. They take
// turns of two kinds: each by itself at one version, and all together from one version to another.
//
// CHAOS_FAULTS=1000 makes a long run, and CHAOS_SEED another one. A seed fixes each Provider's steps and the sequence of
// faults. Which request meets which fault depends on timing too. CHAOS_LOG names a file for the logs.
import { writeFileSync } from "node:fs";
import { Informer } from "../../src/kube/informer.js";
import {
  condition,
  configMap,
  crd,
  deployment,
  eventually,
  labelPatch,
  manager,
  namespace,
  releaseConfigMap,
  sampleObjects,
  sampleProvider,
  secret,
  sleep,
  useCluster,
  widget,
} from "../support/cluster.js";
import { injectFaults } from "../support/faults.js";
import { seeded } from "../support/seeded.js";
import { startProxy } from "../support/proxy.js";

const SEED = Number(process.env.CHAOS_SEED ?? 1);
const FAULTS = Number(process.env.CHAOS_FAULTS ?? 100);
const NAMES = ["a", "b", "c"].map((letter) => `chaos-${letter}`);
const FLAGS = ["--min-retry-delay=20ms", "--max-retry-delay=200ms", "--watch-timeout=2s", "--v=4"];
const PASSWORD = "hunter2&<tail77>";
const BROKEN = "example.com/manager:broken";

// No garbage collector runs here, so whatever the operator forgets stays and is seen.
const bed = useCluster({ kubelet: false, core: false });

/** The releases v1.0.0 to v1.0.2. Each has objects that the others lack. */
function release(name, number) {
  const [account, role] = sampleObjects(name);
  const env = [{ name: "PASSWORD", value: "${PASSWORD}" }];
  const rules = [{ apiGroups: [""], resources: [`r${number}`], verbs: ["get"] }];
  return [
    account,
    { ...role, rules },
    { ...role, metadata: { name: `${name}-${number}` } },
    configMap(`only-${number}`, {}),
    secret("credentials", { password: "${PASSWORD}", turn: "${TURN}", [`only-${number}`]: "" }),
    crd(`${name}.example.com`, number === 0 ? ["v1"] : ["v2", "v1"]),
    ...(number === 1 ? [] : [widget(`${name}.example.com`, { number })]),
    deployment(name, { image: `example.com/manager:v${number}`, env }),
  ];
}

const idOf = ({ kind, name, metadata }) => `${kind}/${name ?? metadata.name}`;
const isDeletable = ({ kind }) => kind !== "CustomResourceDefinition";
const idsIn = (objects) => objects.filter(isDeletable).map(idOf).sort();

function providerOf(name, { number, label, isBroken, window = "0s" }) {
  const image = { op: "replace", path: "/spec/template/spec/containers/0/image", value: BROKEN };
  return sampleProvider(name, {
    version: `v1.0.${number}`,
    configSecret: { name: "vars" },
    rollout: { onFailure: "Rollback", stabilizationWindow: window },
    patches: [labelPatch(".*", { label }), ...(isBroken ? [{ target: { kind: "Deployment" }, patch: [image] }] : [])],
  });
}

/** One Provider's random life, which checks the invariants after each step. */
class Life {
  steps = [];
  /** The revision that the cluster had when it last came to rest. Undefined while there is no Provider. */
  settled;
  /** The uid of each object at that time. */
  uids = new Map();

  /** Counts the changes of its credential. */
  turn = 1000;

  constructor(name, random, fleet) {
    Object.assign(this, { name, random, fleet, provider: sampleProvider(name) });
  }

  async step() {
    const kinds = ["change", "interrupt", "rollBack", "rotate", "drift", "remove"];
    const kind = this.settled ? this.random.pick(kinds) : "change";
    await this.take(kind, () => this[kind]());
  }

  async take(kind, action) {
    this.steps.push(kind);
    await action().catch(async (error) => {
      const { conditions, history, rollout, warnings } = (await bed.read(this.provider))?.status ?? {};
      const status = JSON.stringify({ conditions, history, rollout, warnings });
      throw new Error(`seed ${SEED}, ${this.name}, after ${this.steps.join(", ")}: ${status}`, { cause: error });
    });
  }

  /** An install or a changed patch. `passed` are revisions that were asked for meanwhile. */
  async change(passed = []) {
    const revision = await this.ask();
    await this.until("True");
    await this.expectAt(revision, passed);
  }

  async interrupt() {
    const first = await this.ask();
    await sleep(this.random() * 700);
    await this.change([first]);
  }

  async rollBack() {
    await this.ask({ isBroken: true });
    await this.until("False", "RolledBack");
    await this.expectAt(this.settled);
    await this.rotate();
    await this.until("False", "RolledBack");
  }

  async rotate() {
    const turn = `turn-${++this.turn}`;
    await bed.put(secret("vars", { PASSWORD, TURN: turn }, this.name));
    await eventually(async () => atob((await bed.get("Secret", "credentials", this.name)).data.turn) === turn);
  }

  async drift() {
    const victim = this.random.pick(await this.installed());
    await bed.cluster.client.delete(victim);
    this.uids.delete(idOf(victim));
    await eventually(async () => Boolean(await bed.read(victim)));
    await this.expectAt(this.settled);
  }

  async remove() {
    if (this.random() < 0.5) await this.ask().then(() => sleep(this.random() * 700));
    await bed.cluster.client.delete(await bed.read(this.provider));
    await eventually(async () => !(await bed.read(this.provider)));
    expect(await this.installed()).toEqual([]);
    this.settled = undefined;
    this.uids.clear();
  }

  async ask(more) {
    const revision = { number: this.fleet.number, label: `l${Math.floor(this.random() * 1e9)}`, ...more };
    await bed.put(providerOf(this.name, revision));
    return revision;
  }

  until(status, reason) {
    return eventually(async () => {
      const provider = await bed.read(this.provider);
      const observedGeneration = provider.metadata.generation;
      expect(condition(provider, "Ready")).toMatchObject({ status, observedGeneration, ...(reason && { reason }) });
    });
  }

  async installed() {
    const labelSelector = `cluster.x-k8s.io/provider=infrastructure-${this.name}`;
    const kinds = release(this.name, 0).filter(isDeletable);
    const lists = kinds
      .filter(({ kind }, index) => kinds.findIndex((one) => one.kind === kind) === index)
      .map(({ apiVersion, kind }) => bed.cluster.client.list({ apiVersion, kind }, { labelSelector }));
    return (await Promise.all(lists)).flatMap(({ items }) => items);
  }

  /** Does not wait: what the status has said must be so already. */
  async expectAt(revision, passed = []) {
    const wanted = idsIn(release(this.name, revision.number));
    const [live, { status }] = [await this.installed(), await bed.read(this.provider)];
    // No false Ready, and no orphan.
    expect([idsIn(live), idsIn(status.inventory)]).toEqual([wanted, wanted]);
    expect(live.filter(({ metadata }) => metadata.labels.label !== revision.label).map(idOf)).toEqual([]);
    const running = live.find(({ kind }) => kind === "Deployment");
    expect(manager(running).image).toBe(`example.com/manager:v${revision.number}`);
    // No wanted object was deleted, unless a revision in between did not want it.
    const wasUnwanted = (id) => passed.some(({ number }) => !idsIn(release(this.name, number)).includes(id));
    const isReplaced = (object) => (this.uids.get(idOf(object)) ?? object.metadata.uid) !== object.metadata.uid;
    expect(idsIn(live.filter(isReplaced)).filter((id) => !wasUnwanted(id))).toEqual([]);
    this.settled = revision;
    this.uids = new Map(live.map((object) => [idOf(object), object.metadata.uid]));
  }
}

/** One commit that changes the version of every Provider, and goes through, is reverted or is rolled back. */
async function upgradeAll(lives, fleet, random) {
  const each = (kind, action) => Promise.all(lives.map((life) => life.take(kind, () => action(life))));
  const isStable = async (life) => (await bed.read(life.provider)).status.phase === "Ready";
  await each("settle", (life) => life.change());
  const [from, kind] = [fleet.number, random.pick(["commit", "revert", "fail"])];
  const number = random.pick([0, 1, 2].filter((one) => one !== from));
  const [first, , last] = lives;
  // The first has a long window unless the upgrade is to be committed, so that it holds the others' commit back.
  const asked = new Map();
  for (const life of lives) {
    const window = life === first && kind !== "commit" ? "1h" : "0s";
    asked.set(life, await life.ask({ number, window, isBroken: life === last && kind === "fail" }));
  }
  if (kind === "fail") {
    await last.take(kind, () => last.until("False", "RolledBack"));
  } else {
    await each(kind, (life) => life.until("True"));
    if (kind === "commit") await each(kind, (life) => eventually(() => isStable(life)));
    else await last.rotate();
  }
  fleet.number = kind === "commit" ? number : from;
  for (const life of lives) expect((await bed.read(life.provider)).status.stableVersion).toBe(`v1.0.${fleet.number}`);
  await each(`after ${kind}`, (life) => life.change([asked.get(life), life.settled]));
}

/** Reads the API server's own account of each object, in which the rules must hold after every single write. */
async function watchRules(signal, broken) {
  const latest = new Map();
  const numberOf = (name) => /v(\d)$/.exec(manager(latest.get(`Deployment/${name}`)).image)?.[1];
  const check = (object) => {
    const { kind, metadata, data } = object;
    const key = `${kind}/${metadata.namespace ?? metadata.name}`;
    if (kind === "Secret" && metadata.name !== "credentials") return;
    const before = latest.get(key);
    latest.set(key, object);
    if (before?.metadata.uid !== metadata.uid) return;
    if (kind === "Secret" && atob(data.turn) < atob(before.data.turn)) broken.push(`${key} got an earlier credential`);
    const lostRules =
      kind === "ClusterRole"
        ? before.rules.filter((rule) => !JSON.stringify(object.rules).includes(JSON.stringify(rule)))
        : [];
    const lostKeys = kind === "Secret" ? Object.keys(before.data).filter((name) => !(name in data)) : [];
    // The watch of Deployments may be behind, so the two are compared at the end, by resourceVersion.
    for (const lost of [...lostRules.map(({ resources }) => resources[0]), ...lostKeys])
      losses.push({
        name: metadata.namespace ?? metadata.name,
        number: lost.at(-1),
        at: BigInt(metadata.resourceVersion),
      });
  };
  const losses = [];
  const served = [];
  await follow(secret("", {}), signal, check);
  await follow(sampleObjects("")[1], signal, (role) => NAMES.includes(role.metadata.name) && check(role));
  await follow(deployment(""), signal, (live) => {
    const { namespace: name, generation, resourceVersion } = live.metadata;
    latest.set(`Deployment/${name}`, live);
    if (live.status.observedGeneration === generation && live.status.availableReplicas && numberOf(name))
      served.push({ name, number: numberOf(name), at: BigInt(resourceVersion) });
  });
  /** What was taken away while the pods that had last turned ready needed it. */
  return () =>
    losses.filter(
      ({ name, number, at }) => served.findLast((one) => one.name === name && one.at < at)?.number === number,
    );
}

/** Calls `listener` with each state of each object of a kind. */
function follow({ apiVersion, kind }, signal, listener) {
  const informer = new Informer({ apiVersion, kind }, (_, object) => object && listener(object));
  return informer.start(bed.cluster.client.until(signal), { timeoutMs: 60_000, onError: () => undefined });
}

/** Plays the Deployment controller. Pods of the broken image never start. */
function reportRollout(live) {
  const { generation } = live.metadata;
  if (live.status.observedGeneration === generation) return;
  if (manager(live).image !== BROKEN) return void bed.cluster.rollOut(live);
  const conditions = [{ type: "Progressing", status: "False", reason: "ProgressDeadlineExceeded" }];
  const status = { observedGeneration: generation, replicas: 2, updatedReplicas: 1, conditions };
  bed.patch(live, { status }, "kubelet", "status").catch(() => undefined);
}

test(
  `the invariants hold through ${FAULTS} faults (seed ${SEED})`,
  async () => {
    const ended = new AbortController();
    const outputs = [];
    await follow(deployment(""), ended.signal, reportRollout);
    await follow(sampleProvider(""), ended.signal, ({ status }) => outputs.push(JSON.stringify(status)));
    const broken = [];
    const takenFromPods = await watchRules(ended.signal, broken);
    await bed.install("cluster-api");
    for (const name of NAMES) {
      const releases = [0, 1, 2].map((number) => releaseConfigMap(name, release(name, number), `v1.0.${number}`));
      await bed.put(
        namespace(name),
        secret("vars", { PASSWORD, TURN: "turn-1000" }, name),
        release(name, 0)[5],
        ...releases,
      );
    }

    const proxy = await startProxy(bed.cluster.plane);
    const operators = [];
    let restarting;
    async function restart() {
      await bed.operator.stop();
      operators.push((bed.operator = bed.cluster.spawnOperator(FLAGS, proxy.kubeconfig)));
    }
    const kill = () => (restarting ??= restart().finally(() => (restarting = undefined)));
    await restart();
    const { counts, stop } = injectFaults(proxy, { random: seeded(SEED), share: 0.04, kill });
    const [fleet, random] = [{ number: 0 }, seeded(SEED * 100 + NAMES.length)];
    const lives = NAMES.map((name, index) => new Life(name, seeded(SEED * 100 + index), fleet));
    const total = () => Object.values(counts).reduce((sum, count) => sum + count, 0);
    try {
      while (total() < FAULTS) {
        for (let turn = 0; turn < 2; turn++) await Promise.all(lives.map((life) => life.step()));
        await upgradeAll(lives, fleet, random);
      }
      await stop();

      // Quiet at the end, with nothing undone by a write that arrived late.
      await bed.operator.logged();
      const providers = [sampleProvider("cluster-api"), ...lives.map(({ provider }) => provider)];
      const statuses = () => Promise.all(providers.map(async (provider) => (await bed.read(provider))?.status));
      // What the last faults have left as a warning is tried again some seconds later.
      await eventually(async () => expect((await statuses()).flatMap((status) => status?.warnings ?? [])).toEqual([]));
      await bed.quiet(1000);
      for (const life of lives) {
        if (life.settled) await life.expectAt(life.settled);
        else expect(await life.installed()).toEqual([]);
      }
      const before = await statuses();
      const writes = await bed.writesDuring(() => restart().then(() => bed.operator.logged()));
      expect([writes, await statuses()]).toEqual([[], before]);
    } finally {
      ended.abort();
      await stop();
      await restarting;
      await bed.operator.stop();
      proxy.close();
      if (process.env.CHAOS_LOG) writeFileSync(process.env.CHAOS_LOG, operators.map(({ output }) => output).join("\n"));
    }

    expect([...broken, ...takenFromPods().map(({ name, number }) => `${name} lost what v${number} needs`)]).toEqual([]);
    expect(operators.filter(({ child }) => child.signalCode !== "SIGKILL").map(({ output }) => output)).toEqual([]);
    outputs.push(...operators.map(({ output }) => output), JSON.stringify(await bed.list("Event")));
    const lines = outputs.flatMap((text) => text?.split("\n") ?? []);
    // The start of the password in each of the three alignments of base64.
    const encoded = ["", "-", "--"].map((shift) => btoa(shift + PASSWORD).slice(4, 12));
    const traces = ["hunter2", "tail77", ...encoded, "the operator has a fault"];
    expect(lines.filter((line) => traces.some((trace) => line.includes(trace)))).toEqual([]);

    const steps = lives.flatMap((life) => life.steps);
    const stepCounts = Object.fromEntries(steps.map((kind) => [kind, steps.filter((one) => one === kind).length]));
    if (process.env.CHAOS_FAULTS) process.stderr.write(`${JSON.stringify({ faults: counts, steps: stepCounts })}\n`);
  },
  180_000 + FAULTS * 2000,
);
