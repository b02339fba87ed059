import { DriftBackoff } from "../../src/engine/drift-backoff.js";

const HOUR = 3_600_000;

function clocked() {
  const clock = { now: 0 };
  return { clock, backoff: new DriftBackoff(() => clock.now) };
}

/** Plays a rival that writes every `periodMs`, and an operator that repairs whenever it may. Returns when it did. */
function contest({ clock, backoff }, periodMs, durationMs) {
  const repairs = [];
  let isDrifted = false;
  for (const end = clock.now + durationMs; clock.now < end; clock.now += 100) {
    isDrifted ||= clock.now % periodMs === 0;
    const isHeld = backoff.contested().get("a")?.holdMs > 0;
    if (isDrifted && isHeld) backoff.noteHeld("a");
    if (!isDrifted || isHeld) continue;
    backoff.noteRepair("a", "data.key", "changed by a rival");
    repairs.push(clock.now);
    isDrifted = false;
  }
  return repairs;
}

test.each([100, 1000, 12_000, 60_000, 180_000])(
  "against a rival that writes every %i ms, repairs slow down to one in five minutes",
  (periodMs) => {
    const scene = clocked();
    const repairs = contest(scene, periodMs, HOUR);
    expect(repairs.slice(0, 5)).toEqual([0, 1, 2, 3, 4].map((round) => round * periodMs));
    expect(repairs.at(-1) - repairs.at(-2)).toBe(300_000);
    expect(scene.backoff.contested().get("a").description).toBe("changed by a rival");
  },
);

test("a rival that is slower still is named", () => {
  const scene = clocked();
  contest(scene, 600_000, HOUR);
  expect([...scene.backoff.contested().keys()]).toEqual(["a"]);
});

test.each([
  ["four edits of one field", Array(4).fill("a"), 1000, false],
  ["five edits of one field", Array(5).fill("a"), 1000, true],
  ["an edit of one field each hour", Array(30).fill("a"), HOUR, false],
  ["ten edits of different fields", [..."abcdefghij"], 1000, false],
  ["twenty edits of different fields", [..."abcdefghijklmnopqrst"], 1000, true],
])("whether %s make a contest", (_, edits, periodMs, isContested) => {
  const { clock, backoff } = clocked();
  for (const fields of edits) {
    clock.now += periodMs;
    backoff.contested();
    backoff.noteRepair("a", fields, "changed");
  }
  expect(backoff.contested().has("a")).toBe(isContested);
});

test("a contest ends when a repair has lasted until the time that it names, or with a new render", () => {
  const [quiet, rendered] = [clocked(), clocked()];
  for (const scene of [quiet, rendered]) contest(scene, 12_000, 50_000);
  quiet.clock.now += quiet.backoff.contested().get("a").recheckMs;
  expect(quiet.backoff.contested().size).toBe(1);
  quiet.clock.now++;
  rendered.backoff.forget("a");
  expect([quiet.backoff.contested().size, rendered.backoff.contested().size]).toEqual([0, 0]);
});
