import { InputError } from "../../util/errors.js";
import { parseGoBoolean } from "../../manifest/feature-gates.js";
import { copyOf, withKey, integer, isMap, own, typeName, type Json, type JsonMap } from "../../manifest/json.js";
import type { KubeObject } from "../../manifest/object.js";
import {
  beforeWildcard,
  childOf,
  expandPath,
  formatPath,
  getAt,
  indexIn,
  parsePath,
  scalarText,
  setAt,
  type Path,
} from "../../manifest/path.js";
import { didYouMean, suggestOneOf } from "../../util/suggest.js";
import { describeContents } from "../describe.js";
import { noteOverwrite, type Edit, type EditContext } from "./dialect.js";
import { checkOperationCount } from "./json-patch.js";
import { oneOf, readFields, textField, withinKey } from "../fields.js";

const OPERATIONS = ["add", "modify", "delete"] as const;

export interface PathEdit {
  operation: (typeof OPERATIONS)[number];
  path: Path;
  type: string | undefined;
  value: Json;
}

const READERS: Record<string, (text: string) => Json> = {
  string: (text) => text,
  int(text) {
    const value = /^[-+]?\d{1,40}$/.test(text) ? BigInt(text) : undefined;
    if (value === undefined || BigInt.asIntN(64, value) !== value)
      throw new InputError("value is not a 64-bit whole number");
    return integer(value);
  },
  bool(text) {
    const value = parseGoBoolean(text);
    if (value === undefined) throw new InputError("value is neither true nor false");
    return value;
  },
  slice: (text) => text.split(","),
  keypair(text) {
    const pairs = text.split(",").map((pair) => pair.split(":"));
    if (pairs.some((pair) => pair.length !== 2)) {
      throw new InputError(
        "value must be key:value pairs with one colon each; for other text, leave out type and give a map",
      );
    }
    return Object.fromEntries(pairs) as JsonMap;
  },
};

export function parsePathEdits(edits: Json): PathEdit[] {
  if (!Array.isArray(edits)) throw new InputError(`paths must be a list, not ${typeName(edits)}`);
  checkOperationCount(edits);
  return edits.map((raw, index) => withinKey(["paths", index], `paths[${index}]`, () => parsePathEdit(raw)));
}

function parsePathEdit(raw: Json): PathEdit {
  const fields = readFields(raw, ["operation", "path", "type", "value"]);
  const operation = oneOf(fields, "operation", OPERATIONS);
  const path = textField(fields, "path");
  if (!operation || path === undefined) throw new InputError('needs "operation" (add, modify or delete) and "path"');
  const type = textField(fields, "type") || undefined;
  if (type !== undefined && !own(READERS, type)) {
    throw new InputError(`unknown type ${JSON.stringify(type)}${suggestOneOf(type, Object.keys(READERS))}`);
  }
  const value = operation === "delete" ? null : readValue(own(fields, "value"), type);
  return { operation, path: parsePath(path), type, value };
}

function readValue(value: Json | undefined, type: string | undefined): Json {
  if (value === undefined) throw new InputError('needs "value"');
  const read = type === undefined ? undefined : READERS[type];
  if (!read || (type === "slice" && Array.isArray(value)) || (type === "keypair" && isMap(value))) return value;
  if (typeof value === "object") throw new InputError(`type ${type} takes text, not ${typeName(value)}`);
  // An unquoted value is refused, because YAML has already turned 1.10 into 1.1 and `on` into true.
  if (type === "string" && typeof value !== "string")
    throw new InputError(`value is ${typeName(value)}; put it in quotes`);
  return read(scalarText(value));
}

export function pathsEdit(edits: readonly PathEdit[]): Edit {
  return (object, context) =>
    edits.reduce(
      (current, edit, index) =>
        withinKey(["paths", index], `paths[${index}] (${edit.operation} ${formatPath(edit.path)})`, () =>
          applyEdit(current, edit, context),
        ),
      object,
    );
}

function applyEdit(object: KubeObject, edit: PathEdit, context: EditContext): KubeObject {
  // From the end of each list, so that deleting one element does not move those that are still to come.
  return pathsOf(object, edit).reduceRight((result, path) => editAt(result, path, edit, context), object);
}

/** With `containers[*].ports[name=metrics]`, a container without that port is skipped. If none has it, the edit fails. */
function pathsOf(object: KubeObject, { path, operation }: PathEdit): Path[] {
  const head = beforeWildcard(path);
  if (!head) return [path];
  const list = getAt(object, head) ?? [];
  if (!Array.isArray(list)) throw new InputError(`${formatPath(head)} is not a list: it ${describeContents(list)}`);
  const paths = expandPath(object, path);
  const picked = path.findLastIndex((segment) => typeof segment === "object") + 1;
  const present = paths.filter((one) => getAt(object, one.slice(0, picked)) !== undefined);
  return present.length > 0 || operation === "delete" ? present : paths;
}

function editAt(object: KubeObject, path: Path, edit: PathEdit, context: EditContext): KubeObject {
  if (edit.operation === "delete") return setAt(object, path, undefined);
  const current = getAt(object, path);
  const value = edit.operation === "modify" ? modified(current ?? undefined, edit) : edit.value;
  noteOverwrite(context, path, current, value);
  return write(object, path, 0, value) as KubeObject;
}

function modified(current: Json | undefined, { type, value }: PathEdit): Json {
  if (type === "slice" && current !== undefined) {
    if (!Array.isArray(current)) throw new InputError(`slice appends to a list, but the value is ${typeName(current)}`);
    return copyOf(current).concat(value);
  }
  if (type !== "keypair") return value;
  if (!isMap(current) || Object.keys(current).length === 0) {
    throw new InputError("modify with keypair needs a map that has keys; use add to set the whole map");
  }
  return { ...copyOf(current), ...copyOf(value as JsonMap) };
}

function write(parent: Json | undefined, path: Path, depth: number, value: Json): Json {
  const segment = path[depth];
  if (segment === undefined) return value;
  const place = (): string => formatPath(path.slice(0, depth)) || "the object";
  if (typeof segment === "string") {
    if (parent !== undefined && !isMap(parent)) {
      const hint = Array.isArray(parent) ? "; pick an element with [0] or [name=...]" : "";
      throw new InputError(`${place()} ${describeContents(parent)}, not a map${hint}`);
    }
    return withKey(parent ?? {}, segment, write(childOf(parent, segment), path, depth + 1, value));
  }
  if (parent === undefined) throw new InputError(`${place()} does not exist; add the whole list instead`);
  if (!Array.isArray(parent)) throw new InputError(`${place()} is not a list: it ${describeContents(parent)}`);
  const index = indexIn(parent, segment);
  if (index === -1 || index > parent.length) {
    const names = parent.map((element) => scalarText(childOf(element, "name") ?? ""));
    const hint = typeof segment === "number" ? "" : didYouMean(segment.name ?? "", names);
    throw new InputError(`there is no element ${formatPath([segment])}; ${place()} ${describeContents(parent)}${hint}`);
  }
  const list = copyOf(parent);
  list[index] = write(parent[index], path, depth + 1, value);
  return list;
}
