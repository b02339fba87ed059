import { equal, isMap, type Json } from "../manifest/json.js";
import type { KubeObject } from "../manifest/object.js";
import { getAt, setAt, type IndexPath, type Path } from "../manifest/path.js";
import { keyProblem } from "../manifest/schema/check.js";
import { builtin, fieldSchema, itemSchema, schemaOf, type Schema } from "../manifest/schema/schema.js";
import { placeIn, type Diagnostic } from "../patch/diagnostic.js";
import type { History } from "../patch/history.js";
import { spend } from "../util/work.js";

// cluster-api-operator reads a release into Go types, which drops unknown fields, so some releases ship with one. Our
// schemas may be older than the cluster, so a render keeps such a field. It is dropped once the API server refuses it.

/** Whether the field at `path` of the rendered object is there as the release wrote it, and not through a patch. */
export function isReleasedField({ source, revisions, current }: History, path: Path): boolean {
  const value = getAt(current, path);
  if (source.type !== "release" || value === undefined) return false;
  // Patches may have moved or renamed the list elements on the way, so any element will do.
  let candidates: (Json | undefined)[] = [revisions[0]?.object];
  for (const step of path) {
    spend(5 * candidates.length);
    candidates = candidates.flatMap((parent) => {
      if (typeof step === "string") return [getAt(parent, [step])];
      return Array.isArray(parent) ? parent : [];
    });
  }
  return candidates.some((candidate) => equal(candidate, value));
}

export function withoutFields(object: KubeObject, paths: readonly Path[]): KubeObject {
  return paths.reduce((result, path) => setAt(result, path, undefined), object);
}

function droppedFieldWarning({ source, current }: History, path: Path): Diagnostic {
  const kubernetes = builtin().kubernetesVersion.replace(/\.\d+$/, "");
  const detail = `unknown field in Kubernetes ${kubernetes}; it is dropped unless the cluster knows it`;
  return { code: "unknown-field", severity: "warning", origin: source, ...placeIn(current, path), detail };
}

/** A parsed release is rendered again at each edit of the Provider, and nearly always has no unknown field. */
const withNoUnknownField = new WeakSet<KubeObject>();

/** A warning for each field of the release that the built-in schemas lack. */
export function unknownFieldWarnings(history: History): Diagnostic[] {
  const released = history.revisions[0]?.object ?? {};
  if (history.source.type !== "release" || withNoUnknownField.has(released)) return [];
  if (unknownFields(released).length === 0) {
    withNoUnknownField.add(released);
    return [];
  }
  return unknownFields(history.current)
    .filter((path) => isReleasedField(history, path))
    .map((path) => droppedFieldWarning(history, path));
}

function unknownFields(object: KubeObject): IndexPath[] {
  const found: IndexPath[] = [];
  const path: (string | number)[] = [];

  function visit(step: string | number, value: Json, schema: Schema | undefined): void {
    if (!schema) return;
    path.push(step);
    visitChildren(value, schema);
    path.pop();
  }

  function visitChildren(value: Json, schema: Schema): void {
    if (Array.isArray(value)) value.forEach((item, index) => visit(index, item, itemSchema(schema)));
    if (!isMap(value)) return;
    for (const key of Object.keys(value)) {
      const child = value[key];
      if (keyProblem(key, schema)) found.push([...path, key]);
      else if (typeof child === "object") visit(key, child, fieldSchema(schema, key));
    }
  }

  visitChildren(object, schemaOf(object));
  return found;
}
