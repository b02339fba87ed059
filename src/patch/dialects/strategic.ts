import {
  copyOf,
  keysOf,
  asList,
  equal,
  isMap,
  own,
  put,
  typeName,
  type Json,
  type JsonMap,
} from "../../manifest/json.js";
import type { Path } from "../../manifest/path.js";
import { fieldSchema, itemSchema, type Schema } from "../../manifest/schema/schema.js";
import { didYouMean } from "../../util/suggest.js";
import { noteReplacement, type Edit, type EditContext } from "./dialect.js";
import { directiveOf, mergeList, mergesElements, patchError } from "./strategic-list.js";
import { spend } from "../../util/work.js";

const RETAIN_KEYS = "$retainKeys";
export const SET_ORDER = "$setElementOrder/";
export const DELETE_FROM = "$deleteFromPrimitiveList/";

/** A position in the object being patched. */
interface Place {
  path: Path;
  schema: Schema | undefined;
  context: EditContext;
}

/** Strategic merge as `kubectl patch` does it. A top-level `$patch: delete` removes the object. */
export function strategicEdit(patch: JsonMap): Edit {
  if (directiveOf(patch, []) === "delete") return () => undefined;
  return (object, context) => mergeMap(object, patch, { path: [], schema: context.schema, context });
}

function isDirective(key: string): boolean {
  return key === "$patch" || key === RETAIN_KEYS || key.startsWith(SET_ORDER) || key.startsWith(DELETE_FROM);
}

function mergeMap(original: JsonMap, patch: JsonMap, place: Place): JsonMap {
  const directive = directiveOf(patch, place.path);
  if (directive === "delete") return {};
  const replaces = directive === "replace" || place.schema?.["x-kubernetes-patch-strategy"] === "replace";
  const result = replaces ? {} : retained(original, patch, place.path);
  const listNamedBy = (key: string): string | undefined =>
    key.startsWith(SET_ORDER) ? key.slice(SET_ORDER.length) : undefined;
  const fields = Object.keys(patch).map((key) => listNamedBy(key) ?? key);
  for (const key of new Set(fields.filter((field) => !isDirective(field)))) {
    spend(20 + place.path.length);
    const child = { ...place, path: [...place.path, key], schema: fieldSchema(place.schema, key) };
    refuseMisspeltDirective(key, place.path);
    const order = directiveList(patch, SET_ORDER + key, place.path);
    const value = mergeField(own(result, key), own(patch, key), order, child);
    if (value === undefined) delete result[key];
    else put(result, key, value);
  }
  for (const key of Object.keys(patch).filter((field) => field.startsWith(DELETE_FROM))) {
    const field = key.slice(DELETE_FROM.length);
    const [list, unwanted = []] = [own(result, field), directiveList(patch, key, place.path)];
    if (Array.isArray(list))
      put(
        result,
        field,
        list.filter((item) => !unwanted.some((other) => equal(item, other))),
      );
  }
  return result;
}

function mergeField(
  original: Json | undefined,
  patch: Json | undefined,
  order: Json[] | undefined,
  place: Place,
): Json | undefined {
  if (patch === null) return undefined;
  if (isMap(patch)) {
    if (!isMap(original) && directiveOf(patch, place.path) === "delete") return undefined;
    return mergeMap(isMap(original) ? original : {}, patch, place);
  }
  if (patch === undefined ? !Array.isArray(original) : !Array.isArray(patch)) return patch ?? original;
  const mergeElement = (element: Json | undefined, edit: Json, path: Path): Json =>
    mergeField(element, edit, undefined, { ...place, path, schema: itemSchema(place.schema) }) ?? null;
  const { schema, path } = place;
  const edits = asList(patch);
  if (mergesElements(schema))
    return mergeList({ original: asList(original), patch: edits, order, schema, path, mergeElement });
  if (patch === undefined) {
    // Without a merge key, whole values are all that $setElementOrder can name.
    return mergeList({ original: asList(original), patch: [], order, schema: undefined, path, mergeElement });
  }
  const directives = edits.map((edit) => directiveOf(edit, path));
  if (directives.includes("delete") && Array.isArray(original)) {
    throw patchError(
      path,
      "this list has no merge key, so $patch: delete cannot pick an element; use paths or RFC 6902",
    );
  }
  const list = edits
    .filter((_, index) => !directives[index])
    .map((edit, i) => mergeElement(undefined, edit, [...path, i]));
  if (!directives.includes("replace")) noteReplacement(place.context, path, original, list);
  return list;
}

function directiveList(patch: JsonMap, key: string, path: Path): Json[] | undefined {
  const value = own(patch, key);
  if (value === undefined || Array.isArray(value)) return value;
  throw patchError(path, `${key} must be a list, not ${typeName(value)}`);
}

function retained(original: JsonMap, patch: JsonMap, path: Path): JsonMap {
  const keep = directiveList(patch, RETAIN_KEYS, path);
  if (!keep) return copyOf(original);
  const kept = new Set(keep);
  const unlisted = Object.keys(patch).find((key) => !isDirective(key) && own(patch, key) !== null && !kept.has(key));
  if (unlisted !== undefined) throw patchError(path, `the patch sets "${unlisted}", so ${RETAIN_KEYS} must list it`);
  return Object.fromEntries(keysOf(original).flatMap((key) => (kept.has(key) ? [[key, original[key] ?? null]] : [])));
}

/** Other keys that start with `$`, such as `$ref` in a schema, are data. */
function refuseMisspeltDirective(key: string, path: Path): void {
  const known = ["$patch", RETAIN_KEYS, SET_ORDER, DELETE_FROM];
  const suggestion = key.startsWith("$") && didYouMean(key.replace(/\/.*/s, "/"), known);
  if (suggestion) throw patchError(path, `unknown directive ${key}${suggestion}`);
}
