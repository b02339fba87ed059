// Random histories against the state machine. MODEL_SEED names the first, and MODEL_HISTORIES how many there are.
import { seeded } from "../support/faults.js";
import { EVENTS, World } from "./model/world.js";

const FIRST = Number(process.env.MODEL_SEED ?? 1);
const HISTORIES = Number(process.env.MODEL_HISTORIES ?? 300);
const EVENTS_IN_ONE = 8;

const CHANGES = [
  "upgrade",
  "upgrade",
  "upgrade",
  "revert",
  "patch",
  "rotate",
  "breakNext",
  "breakNext",
  "heal",
  "wait",
];
const MISHAPS = ["drift", "kill", "wait"];
const RECORDS = ["backUp", "restore", "loseStatus"];

async function play(seed, size, events) {
  const random = seeded(seed);
  const world = new World(size);
  for (const site of world.sites) site.edit({ rollout: { onFailure: random.pick([undefined, "Hold", "Rollback"]) } });
  world.log.push(`seed ${seed}: ${world.sites.map(({ provider }) => provider.spec.rollout.onFailure)}`);
  await world.run();
  for (let step = 0; step < EVENTS_IN_ONE; step++) {
    const [name, site] = [random.pick(events), random.pick(world.sites)];
    world.log.push(`${name} ${site.provider.metadata.name} ${EVENTS[name](world, site, random) ?? ""}`);
    // The next event often comes in the middle of a rollout.
    await world.run(random.pick([1, 2, 3, 60, 60]));
  }
  // A variable that the Secret no longer has keeps its live value.
  await world.run();
  random.pick(world.sites).key = undefined;
  await world.run();
  await world.mend();
  return world.log;
}

async function playAll(amount, size, events) {
  const seen = new Set();
  for (let seed = FIRST; seed < FIRST + amount; seed++)
    for (const line of await play(seed, size, events)) seen.add(line.split(": ")[1]?.split(" ")[0] ?? line.trim());
  return [...seen];
}

const EVERY_WRITE = expect.arrayContaining(["apply", "serve", "migrate", "delete", "commit", "record", "killed"]);

test("one Provider keeps the five rules after every write", async () => {
  expect(await playAll(HISTORIES, 1, [...CHANGES, ...MISHAPS, ...RECORDS])).toEqual(EVERY_WRITE);
}, 900_000);

test("three Providers keep them too, with contracts that fit, one commit and no deadlock", async () => {
  expect(await playAll(HISTORIES / 10, 3, [...CHANGES, ...MISHAPS])).toEqual(EVERY_WRITE);
}, 900_000);
