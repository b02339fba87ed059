import type { FieldChange } from "../../diff/compare.js";
import type { KubeObject } from "../../manifest/object.js";

/** What happens to one object. It has no `before` when it is created, and no `after` when it is deleted. */
export interface Transition {
  /** The object as it last is: `after`, or else `before`. */
  object: KubeObject;
  before?: KubeObject;
  after?: KubeObject;
  /** What the planner says will differ. Unlike a comparison of the two, it leaves out what the server fills in. */
  fields: readonly FieldChange[];
  isRecreated?: boolean;
  /** For a CRD, the versions that it drops while objects may be stored in them. */
  migrateFrom?: string[];
}

/** The items of `list` that `others` lacks. */
export function notIn<T>(list: readonly T[], others: readonly T[]): T[] {
  return list.filter((item) => !others.includes(item));
}

/** Groups items by a key, in the order in which the keys first occur. */
export function groupBy<T>(items: readonly T[], keyOf: (item: T) => string): [T, ...T[]][] {
  const groups = new Map<string, [T, ...T[]]>();
  for (const item of items) {
    const group = groups.get(keyOf(item));
    if (group) group.push(item);
    else groups.set(keyOf(item), [item]);
  }
  return [...groups.values()];
}
