import { asMap, equal, isMap, mapValues, own, type Json, type JsonMap } from "../../manifest/json.js";
import { parseJson } from "../../manifest/json-text.js";
import { childOf, indexIn, scalarText, setAt, type Path } from "../../manifest/path.js";
import { hasChildren } from "../../manifest/yaml/write.js";

/** The `fieldsV1` of a managedFields entry: `f:` names a field, `k:` and `v:` a list element, and `.` the parent. */
export type FieldSet = JsonMap;

const childrenOf = (set: FieldSet): [string, FieldSet][] =>
  Object.entries(set).flatMap(([key, child]) => (key === "." ? [] : [[key, asMap(child)]]));

/** The key or index in `parent` that a member of a set stands for. */
function positionOf(member: string, parent: Json | undefined): string | number {
  const [type, text] = [member.slice(0, 2), member.slice(2)];
  if (type === "f:") return text;
  if (!Array.isArray(parent)) return -1;
  const value = parseJson(text);
  if (type === "k:") return indexIn(parent, mapValues(asMap(value), scalarText));
  return type === "i:" ? Number(value) : parent.findIndex((item) => equal(item, value));
}

export function union(sets: readonly FieldSet[]): FieldSet {
  const members = new Set(sets.flatMap(Object.keys));
  return Object.fromEntries(
    [...members].map((member) => {
      const children = sets.filter((set) => member in set).map((set) => asMap(set[member]));
      const merged = union(children);
      return [member, hasChildren(merged) && !children.every(hasChildren) ? { ".": {}, ...merged } : merged];
    }),
  );
}

/** Parts a set into the members that `test` picks, each with all below it, and the rest. */
export function partition(
  set: FieldSet,
  test: (members: string[]) => boolean,
  above: string[] = [],
): [FieldSet, FieldSet] {
  const [picked, rest]: [FieldSet, FieldSet] = [{}, {}];
  for (const [member, child] of childrenOf(set)) {
    if (test([...above, member])) picked[member] = child;
    else if (childrenOf(child).length === 0) rest[member] = child;
    else {
      const [inner, others] = partition(child, test, [...above, member]);
      if (hasChildren(inner)) picked[member] = inner;
      if (hasChildren(others)) rest[member] = "." in child ? { ".": {}, ...others } : others;
    }
  }
  return [picked, rest];
}

/** Whether the set holds the field at `path` of `value`, part of it, or an indivisible whole that it is in. */
export function covers(set: FieldSet, value: Json | undefined, path: Path): boolean {
  return depthHeld(set, value, path) !== undefined;
}

/** As `covers`, but an indivisible whole around the field does not count. */
export function names(set: FieldSet, value: Json | undefined, path: Path): boolean {
  return depthHeld(set, value, path) === path.length;
}

/** How many segments of `path` the set follows before it holds all that is below. */
function depthHeld(set: FieldSet, value: Json | undefined, [segment, ...rest]: Path): number | undefined {
  if (segment === undefined) return 0;
  const position = typeof segment === "object" ? indexIn(Array.isArray(value) ? value : [], segment) : segment;
  const child = childrenOf(set).find(([member]) => positionOf(member, value) === position)?.[1];
  if (child === undefined || position === -1) return undefined;
  const below = hasChildren(child) ? depthHeld(child, childOf(value, position), rest) : 0;
  return below === undefined ? undefined : below + 1;
}

/** The set's members, with the value of each. */
export function valuesIn(set: FieldSet, value: Json | undefined): Json {
  const children = childrenOf(set);
  if (children.length === 0) return value ?? null;
  return Object.fromEntries(
    children.map(([member, child]) => [member, valuesIn(child, childOf(value, positionOf(member, value)))]),
  );
}

/** `value` without the fields of `doomed` that are not also in `kept`. */
export function withoutFields<T extends Json>(value: T, doomed: FieldSet, kept: FieldSet): T {
  return childrenOf(doomed).reduce((result, [member, child]) => {
    const position = positionOf(member, result);
    const [present, keeper] = [childOf(result, position), own(kept, member)];
    if (present === undefined) return result;
    return setAt(result, [position], keeper === undefined ? undefined : withoutFields(present, child, asMap(keeper)));
  }, value);
}

/** The set of the map or scalar `value`, found under `keys`. */
export function setOf(keys: readonly string[], value: Json): FieldSet {
  const below = isMap(value) ? union(Object.entries(value).map(([key, child]) => setOf([key], child))) : {};
  return keys.reduceRight((inner, key) => ({ [`f:${key}`]: inner }), below);
}
