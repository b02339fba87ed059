const FREE_REPAIRS = 5;
const FIRST_HOLD_MS = 500;
const LONGEST_HOLD_MS = 300_000;
/** An object that stays repaired this long has no rival. */
const PEACE_MS = 10_000;

/** Slows the repair of an object that something keeps changing back. */
export class DriftBackoff {
  private readonly contests = new Map<string, { repairs: number; repairedAt: number; wasHeld: boolean }>();

  noteRepair(key: string): void {
    const contest = this.contests.get(key);
    const goesOn = contest && (contest.wasHeld || performance.now() - contest.repairedAt < PEACE_MS);
    this.contests.set(key, {
      repairs: goesOn ? contest.repairs + 1 : 1,
      repairedAt: performance.now(),
      wasHeld: false,
    });
  }

  /** Call when drift is left in place. */
  noteHeld(key: string): void {
    const contest = this.contests.get(key);
    if (contest && performance.now() - contest.repairedAt < PEACE_MS) contest.wasHeld = true;
  }

  /** How long each contested object must be left alone. */
  holds(): Map<string, number> {
    const holds = new Map<string, number>();
    for (const [key, { repairs, repairedAt, wasHeld }] of this.contests) {
      const sinceMs = performance.now() - repairedAt;
      const holdMs =
        repairs < FREE_REPAIRS ? 0 : Math.min(FIRST_HOLD_MS * 2 ** (repairs - FREE_REPAIRS), LONGEST_HOLD_MS);
      if (sinceMs > PEACE_MS && !wasHeld) this.contests.delete(key);
      else if (sinceMs < holdMs) holds.set(key, holdMs - sinceMs);
    }
    return holds;
  }
}
