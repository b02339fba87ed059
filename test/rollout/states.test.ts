// Every state of one Provider, and where each event leads from it.
import { World } from "./model/world.js";

const LATER = 700_000;

/** Runs until the operator is killed at the write that follows `last`. */
async function killedAfter(world, last) {
  const write = world.write.bind(world);
  world.write = (site, what, change) => {
    write(site, what, change);
    if (what === last) Object.assign(world, { write, writesLeft: 0, isOver: true });
  };
  while (!world.isOver) {
    await world.run(1);
    if (!world.isOver) world.sites[0].movePods();
  }
}

async function upgrade(world, site, fault) {
  if (fault) site.broken.set("v1.1.0/plain", fault);
  site.edit({ version: "v1.1.0" });
  await world.run();
}

const crash = (_, site) => site.broken.set(site.pods.findLast(({ ready }) => ready)?.id, "crash");

/** How each state is reached from Ready at v1.0.0. */
const STATES = {
  Ready: () => undefined,
  Blocked: (world, site) => (site.edit({ patch: "refused" }), world.run()),
  Degraded: (world, site) => (crash(world, site), world.run()),
  Rolling: (world, site) => upgrade(world, site, "pull"),
  Held: (world, site) => upgrade(world, site, "pull").then(() => ((world.now += LATER), world.run())),
  Switching: (world, site) => (
    site.edit({ version: "v1.1.0" }),
    killedAfter(world, "apply role").then(() => switching(world))
  ),
  Stabilizing: upgrade,
  Committing: (world, site) => upgrade(world, site).then(() => ((world.now += LATER), killedAfter(world, "commit"))),
  RollingBack: (world, site) =>
    upgrade(world, site).then(() => (crash(world, site), killedAfter(world, "apply manager"))),
  RolledBack: (world, site) => upgrade(world, site).then(() => (crash(world, site), world.run())),
};

function switching(world) {
  world.isOver = false;
  return killedAfter(world, "apply unread");
}

const EVENTS = {
  restart: () => undefined,
  time: (world) => (world.now += LATER),
  "next version": (_, site) => site.edit({ version: site.provider.spec.version === "v1.0.0" ? "v1.1.0" : "v1.2.0" }),
  revert: (_, site) => site.edit({ version: "v1.0.0", patch: "plain" }),
  "good patch": (_, site) => site.edit({ patch: "other" }),
  "refused patch": (_, site) => site.edit({ patch: "refused" }),
  "new credential": (_, site) => (site.key = site.newestKey = "k1"),
  "pods crash": crash,
  "pods recover": (_, site) => site.broken.clear(),
  drift: (_, site) => site.objects.delete("hook"),
  "status lost": (_, site) => site.setStatus(undefined),
};

// Each cell has the phase at rest, and the minor version of the pod that serves then. The columns follow EVENTS.
const TABLE = `
Ready       | Ready 0       | Ready 0       | Stabilizing 1 | Ready 0       | Ready 0       | Blocked 0 | Ready 0       | Degraded -   | Ready 0       | Ready 0       | Ready 0
Blocked     | Blocked 0     | Blocked 0     | Blocked 0     | Ready 0       | Ready 0       | Blocked 0 | Blocked 0     | Blocked -    | Blocked 0     | Blocked 0     | Blocked 0
Degraded    | Degraded -    | Degraded -    | Stabilizing 1 | Degraded -    | Ready 0       | Blocked - | Rolling -     | Degraded -   | Ready 0       | Degraded -    | Rolling -
Rolling     | Rolling 0     | Held 0        | Blocked 0     | Ready 0       | Stabilizing 1 | Blocked 0 | Rolling 0     | Rolling -    | Stabilizing 1 | Rolling 0     | Rolling 0
Held        | Held 0        | Held 0        | Blocked 0     | Ready 0       | Stabilizing 1 | Blocked 0 | Held 0        | Held -       | Stabilizing 1 | Held 0        | Held 0
Switching   | Stabilizing 1 | Stabilizing 1 | Stabilizing 2 | Ready 0       | Stabilizing 1 | Blocked 1 | Stabilizing 1 | RolledBack 0 | Stabilizing 1 | Stabilizing 1 | Stabilizing 1
Stabilizing | Stabilizing 1 | Ready 1       | Stabilizing 2 | Ready 0       | Stabilizing 1 | Blocked 1 | Stabilizing 1 | RolledBack 0 | Stabilizing 1 | Stabilizing 1 | Stabilizing 1
Committing  | Ready 1       | Ready 1       | Stabilizing 2 | Blocked 1     | Ready 1       | Blocked 1 | Ready 1       | Degraded -   | Ready 1       | Ready 1       | Stabilizing 1
RollingBack | RolledBack 0  | RolledBack 0  | Blocked 0     | Ready 0       | Stabilizing 1 | Blocked 0 | RolledBack 0  | RolledBack 0 | RolledBack 0  | RolledBack 0  | RolledBack 0
RolledBack  | RolledBack 0  | RolledBack 0  | Blocked 0     | Ready 0       | Stabilizing 1 | Blocked 0 | RolledBack 0  | RolledBack - | RolledBack 0  | RolledBack 0  | Rolling 0`;

const rows = TABLE.trim()
  .split("\n")
  .map((line) => line.split("|").map((cell) => cell.trim()));

test.each(rows.map(([state, ...cells]) => [state, cells]))("from %s", async (state, cells) => {
  const found = {};
  for (const [name, event] of Object.entries(EVENTS)) {
    const world = new World(1);
    const [site] = world.sites;
    await world.run();
    await STATES[state](world, site);
    // A commit is on record before the phase says so.
    expect(site.status.rollout.committing ? "Committing" : site.status.phase).toBe(state);
    event(world, site);
    await world.run();
    found[name] = `${site.status.phase} ${site.pods.find(({ ready }) => ready)?.version[3] ?? "-"}`;
  }
  expect(found).toEqual(Object.fromEntries(Object.keys(EVENTS).map((name, index) => [name, cells[index]])));
});
