const NONE: ReadonlySet<string> = new Set();

/** Which Providers hold which keys, to be asked from either side. */
export class MultiIndex {
  private readonly keysByHolder = new Map<string, ReadonlySet<string>>();
  private readonly holdersByKey = new Map<string, string[]>();

  set(holder: string, keys: Iterable<string>): void {
    const [before, after] = [this.keysOf(holder), new Set(keys)];
    for (const key of after) if (!before.has(key)) this.holdersByKey.set(key, [...this.holdersOf(key), holder]);
    for (const key of before) {
      if (after.has(key)) continue;
      const others = this.holdersOf(key).filter((other) => other !== holder);
      if (others.length > 0) this.holdersByKey.set(key, others);
      else this.holdersByKey.delete(key);
    }
    if (after.size > 0) this.keysByHolder.set(holder, after);
    else this.keysByHolder.delete(holder);
  }

  add(holder: string, keys: Iterable<string>): void {
    this.set(holder, [...this.keysOf(holder), ...keys]);
  }

  keysOf(holder: string): ReadonlySet<string> {
    return this.keysByHolder.get(holder) ?? NONE;
  }

  holdersOf(key: string): readonly string[] {
    return this.holdersByKey.get(key) ?? [];
  }
}
