import { keysOf, equal, isMap, own, type Json, type JsonMap, asList } from "../manifest/json.js";
import { scalarText, type ElementMatch, type Path } from "../manifest/path.js";
import { fieldSchema, itemSchema, listKeys, type Schema } from "../manifest/schema/schema.js";
import { spend } from "../util/work.js";

/** One differing value. `before` is absent when it was added, and `after` when it was removed. */
export interface FieldChange {
  path: Path;
  before?: Json;
  after?: Json;
  /** The list at `path` has its elements in another order; `before` and `after` list their keys. */
  reordered?: true;
}

/** Maps are compared field by field, and lists element by element where elements have a key; other lists as a whole. */
export function compare(
  before: Json | undefined,
  after: Json | undefined,
  schema?: Schema,
  path: Path = [],
): FieldChange[] {
  if (before === after) return [];
  spend(10 + path.length);
  if (isMap(before) && isMap(after)) {
    const keys = [...keysOf(before), ...keysOf(after).filter((key) => !Object.hasOwn(before, key))];
    return keys.flatMap((key) => {
      const [from, to] = [own(before, key), own(after, key)];
      return from === to ? [] : compare(from, to, fieldSchema(schema, key), [...path, key]);
    });
  }
  if (equal(before, after)) return [];
  const byKey = Array.isArray(before) && Array.isArray(after) ? compareByKey(before, after, schema, path) : undefined;
  return byKey ?? [{ path, ...(before !== undefined && { before }), ...(after !== undefined && { after }) }];
}

function compareByKey(
  before: Json[],
  after: Json[],
  schema: Schema | undefined,
  path: Path,
): FieldChange[] | undefined {
  const fields = identifyingFields([before, after], schema);
  if (!fields) return undefined;
  const index = (list: Json[]): Map<string, JsonMap> =>
    new Map(list.filter(isMap).map((item) => [idOf(item, fields), item]));
  const [old, current] = [index(before), index(after)];
  const differing = [...new Map([...old, ...current])].filter(([id]) => old.get(id) !== current.get(id));
  const changes = differing.flatMap(([id, element]) =>
    compare(old.get(id), current.get(id), itemSchema(schema), [...path, matchFor(element, fields)]),
  );
  const oldOrder = [...old.keys()].filter((id) => current.has(id));
  const newOrder = [...current.keys()].filter((id) => old.has(id));
  return equal(oldOrder, newOrder)
    ? changes
    : [...changes, { path, before: oldOrder, after: newOrder, reordered: true }];
}

/** The fewest fields that tell the elements of each list apart: the schema's keys, or else `name`. */
export function identifyingFields(lists: readonly Json[][], schema: Schema | undefined): string[] | undefined {
  const keys = listKeys(schema);
  return [keys.slice(0, 1), keys, ["name"]].find(
    (fields) =>
      fields.length > 0 &&
      lists.every((list) => {
        const keyed = list.filter(isMap).filter((item) => own(item, fields[0] ?? "") !== undefined);
        return new Set(keyed.map((item) => idOf(item, fields))).size === list.length;
      }),
  );
}

export function matchFor(element: JsonMap, fields: readonly string[]): ElementMatch {
  const present = fields.filter((field) => own(element, field) !== undefined);
  return Object.fromEntries(present.map((field) => [field, scalarText(own(element, field) ?? null)]));
}

function idOf(element: JsonMap, fields: readonly string[]): string {
  spend(15);
  const values = fields.map((field) => own(element, field));
  return values
    .filter((value) => value !== undefined)
    .map(scalarText)
    .join("/");
}

/** Whether `actual` still has all that `wanted` has. It may have more, since an addition overrides nothing. */
export function holds(actual: Json | undefined, wanted: Json | undefined): boolean {
  spend(1);
  if (actual === wanted) return true;
  if (isMap(wanted)) return isMap(actual) && keysOf(wanted).every((key) => holds(own(actual, key), wanted[key]));
  if (!Array.isArray(wanted) || !Array.isArray(actual)) return false;
  spend(wanted.length);
  let present: Set<Json> | undefined;
  function isPresent(item: Json): boolean {
    if (!present) spend(4 * asList(actual).length);
    return (present ??= new Set(asList(actual))).has(item);
  }
  return wanted.every(
    (item, i) =>
      actual[i] === item || isPresent(item) || holds(actual[i], item) || actual.some((other) => holds(other, item)),
  );
}
