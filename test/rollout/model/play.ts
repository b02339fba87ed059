// A program that plays random histories, and prints the kinds of write that it saw: play SIZE FIRST_SEED HISTORIES
import { seeded } from "../../support/seeded.js";
import { EVENTS, World } from "./world.js";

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

async function play(seed, size) {
  const random = seeded(seed);
  const world = new World(size);
  for (const site of world.sites) site.edit({ rollout: { onFailure: random.pick([undefined, "Hold", "Rollback"]) } });
  world.log.push(`seed ${seed}: ${world.sites.map(({ provider }) => provider.spec.rollout.onFailure)}`);
  await world.run();
  for (let step = 0; step < EVENTS_IN_ONE; step++) {
    const [name, site] = [random.pick([...CHANGES, ...MISHAPS, ...RECORDS]), random.pick(world.sites)];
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

const [size, first, histories] = process.argv.slice(2).map(Number);
const seen = new Set();
for (let seed = first; seed < first + histories; seed++) {
  const log = await play(seed, size).catch((error) => {
    console.error(`seed ${seed}: ${error.stack}`);
    process.exit(1);
  });
  for (const line of log) seen.add(line.split(": ")[1]?.split(" ")[0] ?? line.trim());
}
console.log(JSON.stringify([...seen]));
