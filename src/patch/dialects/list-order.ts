/**
 * kubectl's order for a merged list. Elements that `wanted` names follow that order. The others keep their original
 * order, and each goes before a named element only if it stood before that element in the original.
 */
export function orderMerged<T>(
  merged: readonly T[],
  idOf: (item: T) => string,
  wanted: string[],
  original: string[],
): T[] {
  const [wantedRank, originalRank] = [ranks(wanted), ranks(original)];
  const sorted = (items: T[], rank: Map<string, number>): T[] =>
    items.sort((a, b) => (rank.get(idOf(a)) ?? rank.size) - (rank.get(idOf(b)) ?? rank.size));
  const named = sorted(
    merged.filter((item) => wantedRank.has(idOf(item))),
    wantedRank,
  );
  const others = sorted(
    merged.filter((item) => !wantedRank.has(idOf(item))),
    originalRank,
  );
  const result: T[] = [];
  let next = 0;
  for (const item of named) {
    const position = originalRank.get(idOf(item)) ?? -1;
    while (next < others.length && (originalRank.get(idOf(others[next] as T)) ?? Infinity) < position) {
      result.push(others[next++] as T);
    }
    result.push(item);
  }
  return [...result, ...others.slice(next)];
}

function ranks(ids: readonly string[]): Map<string, number> {
  return new Map([...new Set(ids)].map((id, rank) => [id, rank]));
}

export function isSubsequence(part: readonly string[], whole: readonly string[]): boolean {
  return whole.reduce((found, id) => (part[found] === id ? found + 1 : found), 0) === part.length;
}
