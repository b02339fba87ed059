// A cluster of modelled Providers, the rules that must hold in it, and the events that can befall it.
import { providerKey } from "../../../src/api/provider.js";
import { goalsOf, NO_GOAL } from "../../../src/engine/upgrade/goals.js";
import { apiVersionsOf, contractOf, minorOf, VERSIONS } from "./releases.js";
import { Killed, Site } from "./site.js";

export const WINDOW_MS = 180_000;
const PEERS = [
  ["CoreProvider", "cluster-api"],
  ["InfrastructureProvider", "a"],
  ["InfrastructureProvider", "b"],
];

/** What a pod of this version cannot do without. */
function needsOf(site, version) {
  const [minor, get] = [minorOf(version), (name) => site.objects.get(name)];
  const isServed = (name) => get("crd")?.spec.versions.some((one) => one.name === name && one.served);
  return {
    "its API version": isServed(apiVersionsOf(version).at(-1)),
    "its key": get("read")?.data[`only${minor}`],
    "its rule": get("role")?.rules.some(({ resources }) => resources[0] === `r${minor}`),
    "its ConfigMap": get(`state${minor}`),
    "a webhook that a ready pod answers": site.pods.some(
      (pod) => pod.ready && get("hook")?.webhooks[0].clientConfig.url === `/${minorOf(pod.version)}`,
    ),
  };
}

/** What a revert to this version could not bring back. */
function dataOf(site, version) {
  const storage = site.objects.get("crd")?.spec.versions.find((one) => one.storage);
  return {
    "the storage version": storage?.name === apiVersionsOf(version).at(-1),
    "a schema field": storage?.schema.openAPIV3Schema.properties[`only${minorOf(version)}`],
    "an object's data": site.objects.get(`state${minorOf(version)}`),
  };
}

const lost = (before, after) => Object.keys(before).filter((name) => before[name] && !after[name]);
const keysOf = (site) => ["read", "unread"].map((name) => site.objects.get(name)?.data.key);

export class World {
  now = Date.parse("2030-01-01T00:00:00Z");
  log = [];
  /** How many more writes the operator makes before it is killed. */
  writesLeft = Infinity;

  constructor(size, spec = {}) {
    this.sites = PEERS.slice(0, size).map(([kind, name]) => {
      const site = new Site(this, kind, name, { version: VERSIONS[0], patch: "plain", ...spec });
      return Object.assign(site, { newestKey: site.key });
    });
  }

  goalOf(site) {
    const providers = this.sites.map(({ provider }) => provider);
    return goalsOf(providers, this.now).byKey.get(providerKey(site.provider)) ?? NO_GOAL;
  }

  violated(rule, site, what) {
    const conditions = this.sites.map(
      ({ status }) => `${status.phase}: ${status.conditions?.find(({ type }) => type === "Ready")?.message}`,
    );
    throw new Error(
      `${rule}: ${site.provider.metadata.name}: ${what}\n${[...this.log.slice(-70), ...conditions].join("\n")}`,
    );
  }

  /** Makes one write of the operator, and checks the rules across it. */
  write(site, what, change) {
    if (this.writesLeft-- <= 0) throw new Killed();
    const serving = site.pods.filter(({ ready }) => ready).map(({ version }) => [version, needsOf(site, version)]);
    const { committed } = site;
    const [data, keys, template] = [committed && dataOf(site, committed), keysOf(site), site.template];
    change();
    if (what !== "keep" && what !== "status") this.log.push(`  ${site.provider.metadata.name}: ${what}`);

    for (const [version, needs] of serving)
      for (const need of lost(needs, needsOf(site, version))) this.violated("rule 1", site, `${version} lost ${need}`);
    if (what === "commit") this.checkCommit(site);
    else if (committed)
      for (const name of lost(data, dataOf(site, committed))) this.violated("rule 2", site, `${name} is lost`);
    if (keysOf(site).some((key, index) => key !== keys[index] && key < keys[index]))
      this.violated("rule 3", site, "an earlier credential is written");
    const version = site.template?.version;
    if (version === template?.version || !template) return;
    if (committed && minorOf(version) < minorOf(committed)) this.violated("rule 4", site, `${committed} is lowered`);
    const [core, ...others] = this.sites.map((one) => [one.template, ...one.pods.filter(({ ready }) => ready)]);
    const has = (pods, contract) => pods.some((pod) => pod && contractOf(pod.version) === contract);
    if (has(core, "v1beta1") && has(others.flat(), "v1beta2")) this.violated("contracts", site, "they do not fit");
  }

  checkCommit(site) {
    const { version } = site.template;
    const { spec } = site.provider;
    const pod = site.pods.find((one) => one.version === version && one.ready);
    const isFurther = minorOf(spec.version) > minorOf(version);
    if (spec.patch === "refused" || !site.key) this.violated("rule 5", site, "a refused spec commits");
    if (!pod || minorOf(spec.version) < minorOf(version)) this.violated("rule 2", site, "it commits against the facts");
    // The first member to commit does so for all.
    const isFirst = !this.sites.some((one) => one.committedAt >= pod.readySince);
    const isFailing = ({ pods, template, committed }) =>
      template?.version !== committed && !pods.some((one) => one.ready && one.id === template?.id);
    if (isFirst && this.sites.some(isFailing)) this.violated("together", site, "it commits while a member is failing");
    if (isFirst && !isFurther && this.now - site.versionReadySince < WINDOW_MS)
      this.violated("rule 2", site, "it commits early");
    Object.assign(site, { committed: version, committedAt: this.now });
  }

  /** Lets the operator and the pods move `moves` times, or until nothing does. */
  async run(moves = 60) {
    for (let move = 0; move < moves; move++) {
      let hasMoved = false;
      for (const site of this.sites) {
        hasMoved = (await this.reconcile(site)) || hasMoved;
        if (site.pods.some(({ ready }) => ready)) site.committed ??= site.template?.version;
      }
      if (moves === 1) return;
      for (const site of this.sites) {
        const versions = site.pods.filter(({ ready }) => ready).map(({ version }) => version);
        hasMoved = site.movePods() || hasMoved;
        if (site.pods.some(({ ready, version }) => ready && !versions.includes(version)))
          site.versionReadySince = this.now;
      }
      const { recheckMs } = goalsOf(
        this.sites.map(({ provider }) => provider),
        this.now,
      );
      this.now += recheckMs ?? 1;
      if (!hasMoved && !recheckMs) return this.sites.forEach((site) => this.checkAtRest(site));
    }
    if (moves === 60) this.violated("rest", this.sites[0], "it never comes to rest");
  }

  async reconcile(site) {
    try {
      return await site.reconcile();
    } catch (error) {
      if (!(error instanceof Killed))
        throw error.message === "the decisions never end" ? this.violated("rest", site, error.message) : error;
      this.log.push("  killed");
      this.writesLeft = Infinity;
      for (const one of this.sites) one.swept.clear();
      return true;
    }
  }

  checkAtRest(site) {
    for (const { version } of site.pods.filter(({ ready }) => ready))
      for (const [need, has] of Object.entries(needsOf(site, version)))
        if (!has) this.violated("rule 1", site, `at rest, ${version} lacks ${need}`);
    if (site.committed && keysOf(site).some((key) => key !== site.newestKey))
      this.violated("rule 3", site, `at rest, the credential is ${keysOf(site)} and not ${site.newestKey}`);
  }

  /** With every fault mended and a set of versions that fits, everything must end Ready and committed. */
  async mend() {
    const versionOf = (site) => site.committed ?? VERSIONS[0];
    for (const site of this.sites) {
      site.broken.clear();
      site.key = site.newestKey;
      site.edit({ version: versionOf(site), patch: "mended" });
    }
    this.log.push("mend");
    await this.run();
    for (const site of this.sites)
      if (site.status.phase !== "Ready") this.violated("deadlock", site, `it ends ${site.status.phase}`);
  }
}

/** Each takes the world, a Provider in it and the random source, and returns what it did. */
export const EVENTS = {
  upgrade(world, site, random) {
    const sites = random() < 0.8 ? world.sites : [site];
    for (const one of sites) one.edit({ version: VERSIONS[Math.min(2, minorOf(one.provider.spec.version) + 1)] });
    return sites.map(({ provider }) => provider.spec.version).join();
  },
  revert(world, site, random) {
    const sites = random() < 0.8 ? world.sites : [site];
    for (const one of sites) one.edit({ version: VERSIONS[Math.max(0, minorOf(one.provider.spec.version) - 1)] });
    return sites.map(({ provider }) => provider.spec.version).join();
  },
  patch(_, site, random) {
    site.edit({ patch: random.pick(["plain", "other", "refused"]) });
    return site.provider.spec.patch;
  },
  rotate(_, site) {
    site.key = site.newestKey = `k${Number(site.newestKey.slice(1)) + 1}`;
  },
  breakNext(_, site, random) {
    const { version, patch } = site.provider.spec;
    const id = random.pick([
      `${VERSIONS[Math.min(2, minorOf(version) + 1)]}/${patch}`,
      `${version}/other`,
      `${version}/${patch}`,
    ]);
    site.broken.set(id, random.pick(["pull", "crash"]));
    site.movePods();
    return `${id} ${site.broken.get(id)}`;
  },
  heal: (_, site) => void site.broken.clear(),
  drift(_, site, random) {
    const name = random.pick(["role", "hook", "read", "unread"]);
    site.objects.delete(name);
    return name;
  },
  wait(world, _, random) {
    const ms = random.pick([WINDOW_MS + 1000, 700_000]);
    world.now += ms;
    return ms;
  },
  kill(world, _, random) {
    return (world.writesLeft = Math.floor(random() * 12));
  },
  backUp: (_, site) => void (site.backup = site.provider),
  restore(_, site) {
    const { spec, status } = site.backup ?? site.provider;
    site.edit(spec);
    site.setStatus(status);
  },
  loseStatus: (_, site) => site.setStatus(undefined),
};
