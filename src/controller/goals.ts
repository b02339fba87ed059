import { spreadsOf, type Spreads } from "../engine/policy/spread.js";
import type { ProviderIndex } from "../engine/provider-index.js";
import { soonest } from "../engine/result.js";
import { goalsOf, NO_GOAL, type Goal, type Goals } from "../engine/upgrade/goals.js";

/** Working the goals out costs time in proportion to the number of Providers, so many of them share one answer. */
const MS_PER_PROVIDER = 0.25;
const SHORTEST_AGE_MS = 10;

/** Keeps the goals of all Providers current, and says whose has changed. */
export class CurrentGoals {
  private goals: Goals = { byKey: new Map() };
  private lastSpreads: Spreads = { goals: new Map(), byName: new Map() };
  private madeAt = -Infinity;
  private isStale = true;
  private soon: NodeJS.Timeout | undefined;
  private due: NodeJS.Timeout | undefined;

  constructor(
    private readonly providers: ProviderIndex,
    private readonly onChanged: (key: string) => void,
    private readonly onRefreshed: () => void,
  ) {}

  get upgrade(): Goals["upgrade"] {
    return this.goals.upgrade;
  }

  of(key: string): Goal {
    const { isAlone } = this.goals.byKey.get(key) ?? NO_GOAL;
    if (this.isStale && (isAlone || this.lifeMs < SHORTEST_AGE_MS || performance.now() - this.madeAt > this.lifeMs))
      this.refresh();
    return { ...(this.goals.byKey.get(key) ?? NO_GOAL), policy: this.lastSpreads.goals.get(key) };
  }

  spreads(): Spreads {
    if (this.isStale) this.refresh();
    return this.lastSpreads;
  }

  /** Call when any Provider or policy changes. */
  invalidate(): void {
    this.isStale = true;
    this.soon ??= setTimeout(() => this.refresh(), this.lifeMs).unref();
  }

  private get lifeMs(): number {
    return this.providers.size * MS_PER_PROVIDER;
  }

  private refresh(): void {
    clearTimeout(this.soon);
    clearTimeout(this.due);
    const [before, earlier] = [this.goals.byKey, this.lastSpreads.goals];
    const [all, now] = [this.providers.all(), Date.now()];
    this.goals = goalsOf(all, now);
    this.lastSpreads = spreadsOf(all, this.providers.policies, now);
    const [{ byKey }, { goals }] = [this.goals, this.lastSpreads];
    const recheckMs = soonest([this.goals.recheckMs, this.lastSpreads.recheckMs]);
    Object.assign(this, { isStale: false, madeAt: performance.now(), soon: undefined });
    if (recheckMs !== undefined) this.due = setTimeout(() => this.refresh(), recheckMs + 1).unref();
    for (const key of this.goals.unresolved ?? []) this.onChanged(key);
    // A Provider that has left the upgrade knows that already, unless it gains or loses a warning.
    const textOf = (goal: Goal | undefined): string => JSON.stringify(goal && !goal.isAlone ? goal : NO_GOAL);
    for (const [key, goal] of byKey)
      if (textOf(goal) !== textOf(before.get(key)) || (goal.isAlone && before.has(key) && !before.get(key)?.isAlone))
        this.onChanged(key);
    for (const [key, goal] of before)
      if (!byKey.has(key) && (goal.warnings.length > 0 || goal.waitsFor || goal.refusal)) this.onChanged(key);
    for (const key of new Set([...goals.keys(), ...earlier.keys()]))
      if (JSON.stringify(goals.get(key)) !== JSON.stringify(earlier.get(key))) this.onChanged(key);
    this.onRefreshed();
  }
}
