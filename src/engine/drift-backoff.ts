import { backoffMs } from "../util/retry.js";

const FREE_REPAIRS = 5;
/** Edits of different fields are most likely a person's, so more of them pass before they count as one rival's. */
const FREE_VARIED_REPAIRS = 20;
const SHORTEST_HOLD_MS = 500;
const LONGEST_HOLD_MS = 300_000;
/** A rival that has not written for this long, nor for three of its own periods, has stopped. */
const SHORTEST_PEACE_MS = 10_000;
/** Repairs that are further apart than this are not counted together. It is longer than the usual GitOps interval. */
const MEMORY_MS = 900_000;

interface Contest {
  /** The fields of each of the latest repairs. */
  repaired: string[];
  /** How many repairs have been made against a rival. Zero until there is reason to think that there is one. */
  rounds: number;
  repairedAt: number;
  /** How long the last repair but one lasted. */
  periodMs: number;
  /** When the last repair was seen undone. */
  undoneAt?: number;
  description: string;
}

export interface Contested {
  /** What happened to the object, and who did it. */
  description: string;
  /** How long it must still be left alone. */
  holdMs: number;
  /** When to look again: at the end of the hold, or when the rival will count as gone. */
  recheckMs: number;
}

/** Slows the repair of an object that another writer keeps changing back, however fast or slow that writer is. */
export class DriftBackoff {
  private readonly contests = new Map<string, Contest>();

  constructor(private readonly now: () => number = () => performance.now()) {}

  /** Call when drift is left in place. */
  noteHeld(key: string): void {
    const contest = this.contests.get(key);
    if (contest) contest.undoneAt ??= this.now();
  }

  /** `fields` is any text that is the same whenever the same fields are repaired. */
  noteRepair(key: string, fields: string, description: string): void {
    const [earlier, repairedAt] = [this.contests.get(key), this.now()];
    const periodMs = earlier ? (earlier.undoneAt ?? repairedAt) - earlier.repairedAt : 0;
    const repaired = [...(earlier?.repaired ?? []), fields].slice(-FREE_VARIED_REPAIRS);
    const isRival =
      repaired.length === FREE_VARIED_REPAIRS || repaired.filter((one) => one === fields).length >= FREE_REPAIRS;
    const rounds = earlier?.rounds ? earlier.rounds + 1 : Number(isRival);
    this.contests.set(key, { repaired, rounds, repairedAt, periodMs, description });
  }

  /** Call when a new render of the object is written. */
  forget(key: string): void {
    this.contests.delete(key);
  }

  hasRival(key: string): boolean {
    return Boolean(this.contests.get(key)?.rounds);
  }

  /** By key, the objects that have a rival now. */
  contested(): Map<string, Contested> {
    const contested = new Map<string, Contested>();
    for (const [key, { rounds, repairedAt, periodMs, undoneAt, description }] of this.contests) {
      const sinceMs = this.now() - repairedAt;
      const peaceMs = rounds === 0 ? MEMORY_MS : Math.max(SHORTEST_PEACE_MS, 3 * periodMs);
      const isOver = undoneAt === undefined ? sinceMs > peaceMs : sinceMs > LONGEST_HOLD_MS + SHORTEST_PEACE_MS;
      if (isOver) this.contests.delete(key);
      if (isOver || rounds === 0) continue;
      const firstMs = Math.max(SHORTEST_HOLD_MS, 2 * periodMs);
      const holdMs = Math.max(0, backoffMs(rounds, { firstMs, longestMs: LONGEST_HOLD_MS }) - sinceMs);
      const recheckMs = undoneAt === undefined ? peaceMs - sinceMs : holdMs || SHORTEST_PEACE_MS;
      contested.set(key, { description, holdMs, recheckMs });
    }
    return contested;
  }
}
