import { diffArrays } from "diff";
import { equal, isMap, own, type Json, type JsonMap } from "../../manifest/json.js";
import { printJson } from "../../manifest/json-text.js";
import type { IndexPath } from "../../manifest/path.js";
import { fieldSchema, itemSchema, type Schema } from "../../manifest/schema/schema.js";
import { identifyingFields, matchFor } from "../../diff/compare.js";
import { formatPointer } from "../pointer.js";

interface Place {
  path: IndexPath;
  schema: Schema | undefined;
  guarded: boolean;
}

/**
 * RFC 6902 operations between two values. fast-json-patch's `compare` goes by position, so one insertion rewrites the
 * rest of a list; this aligns elements first. With `guarded`, a `test` precedes each use of a list index.
 */
export function createJsonPatch(before: Json, after: Json, schema: Schema | undefined, guarded: boolean): JsonMap[] {
  return operationsAt(before, after, { path: [], schema, guarded });
}

function operation(op: string, path: IndexPath, value?: Json): JsonMap {
  return { op, path: formatPointer(path), ...(value !== undefined && { value }) };
}

function operationsAt(before: Json | undefined, after: Json | undefined, place: Place): JsonMap[] {
  const { path, schema } = place;
  if (equal(before, after)) return [];
  if (Array.isArray(before) && Array.isArray(after)) return listOperations(before, after, place);
  if (!isMap(before) || !isMap(after)) {
    return [operation(before === undefined ? "add" : after === undefined ? "remove" : "replace", path, after)];
  }
  return [...new Set([...Object.keys(before), ...Object.keys(after)])].flatMap((key) =>
    operationsAt(own(before, key), own(after, key), {
      ...place,
      path: [...path, key],
      schema: fieldSchema(schema, key),
    }),
  );
}

function listOperations(before: Json[], after: Json[], place: Place): JsonMap[] {
  const fields = identifyingFields([before, after], place.schema);
  const idOf = (element: Json): string => printJson(fields && isMap(element) ? matchFor(element, fields) : element);
  const guard = (index: number, element: Json | undefined): JsonMap[] => {
    if (!place.guarded) return [];
    const key = fields?.slice(0, 1) ?? [];
    return [
      operation("test", [...place.path, index, ...key], isMap(element) && key[0] ? own(element, key[0]) : element),
    ];
  };
  const operations: JsonMap[] = [];
  // `from` walks the original. `to` walks the result, and is also the index in the list as patched so far.
  let [from, to] = [0, 0];
  const update = (): void => {
    const inner = operationsAt(before[from], after[to], {
      ...place,
      path: [...place.path, to],
      schema: itemSchema(place.schema),
    });
    if (inner.length > 0) operations.push(...guard(to, before[from]), ...inner);
    [from, to] = [from + 1, to + 1];
  };
  const remove = (): void => {
    operations.push(...guard(to, before[from++]), operation("remove", [...place.path, to]));
  };
  const add = (): void => {
    const appends = from === before.length;
    operations.push(
      ...(appends ? [] : guard(to, before[from])),
      operation("add", [...place.path, appends ? "-" : to], after[to++]),
    );
  };
  const repeat = (times: number, action: () => void): void => Array.from({ length: times }).forEach(action);

  const runs = diffArrays(before.map(idOf), after.map(idOf));
  let paired = 0;
  runs.forEach((run, index) => {
    if (run.added) return repeat(run.count - paired, add);
    const next = runs[index + 1];
    // Without keys, an element that is removed and another added in its place is one element changed.
    paired = run.removed && next?.added && !fields ? Math.min(run.count, next.count) : 0;
    repeat(run.removed ? paired : run.count, update);
    repeat(run.removed ? run.count - paired : 0, remove);
  });
  return operations;
}
