const AT_ONCE = 4;

/**
 * Maps a few items at a time. After a failure it starts no more, and throws only once those under way have ended, so
 * that no write is still in flight when the caller reports what was written.
 */
export async function mapSeveral<T, U>(items: readonly T[], action: (item: T) => Promise<U>): Promise<U[]> {
  const waiting = items.entries();
  const results: U[] = [];
  const failures: unknown[] = [];
  async function work(): Promise<void> {
    for (const [index, item] of waiting) if (failures.length === 0) results[index] = await action(item);
  }
  await Promise.all(Array.from({ length: AT_ONCE }, () => work().catch((error: unknown) => failures.push(error))));
  if (failures.length > 0) throw failures[0];
  return results;
}
