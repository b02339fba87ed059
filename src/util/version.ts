import type { Range, SemVer } from "semver";
import { lazyModule } from "./lazy.js";

const parse = lazyModule<(text: string) => SemVer | null>("semver/functions/parse.js");
const RangeClass = lazyModule<typeof Range>("semver/classes/range.js");

const LONGEST_RANGE = 256;

/** Three numbers, with an optional `v`, pre-release and build. */
export function parseVersion(text: string): SemVer | undefined {
  return (text === text.trim() && parse()(text)) || undefined;
}

/** A range in npm's syntax. It needs an operator or a wildcard, since a bare `v1.12` is more likely a slip. */
export function isRange(text: string): boolean {
  if (text.length > LONGEST_RANGE || !/[~^<>=*|]|\.x|^x| - /i.test(text) || parseVersion(text)) return false;
  try {
    return Boolean(new (RangeClass())(text));
  } catch {
    return false;
  }
}

export function inRange(version: string | undefined, range: string): boolean {
  return new (RangeClass())(range).test(version ?? "");
}

/** Sorts ascending; text that is no version comes first. */
export function compareVersions(a: string, b: string): number {
  const [left, right] = [parseVersion(a), parseVersion(b)];
  return left && right ? left.compare(right) : Number(Boolean(left)) - Number(Boolean(right));
}

/** `1.2.0` and `v1.2.0` are one version; builds differ. */
export function sameVersion(a: string, b: string): boolean {
  return a.replace(/^v/, "") === b.replace(/^v/, "");
}

export function isStable(version: string): boolean {
  return parseVersion(version)?.prerelease.length === 0;
}

/**
 * Orders the items that have a version from newest to oldest; equal versions keep their order. With `stableFirst`, every
 * pre-release comes after every stable version.
 */
export function newestFirst<T>(
  items: readonly T[],
  versionOf: (item: T) => string,
  { stableFirst }: { stableFirst: boolean },
): T[] {
  const rank = (item: T): number => Number(stableFirst && isStable(versionOf(item)));
  return items
    .filter((item) => parseVersion(versionOf(item)))
    .sort((a, b) => rank(b) - rank(a) || compareVersions(versionOf(b), versionOf(a)));
}

/** Whether both are versions, and differ by more than a pre-release or build suffix. */
export function areOtherReleases(a: string, b: string): boolean {
  const [one, other] = [a, b].map(parseVersion);
  return one !== undefined && other !== undefined && one.compareMain(other) !== 0;
}
