import { InputError } from "../../util/errors.js";
import { isMap, own, typeName, type Json } from "../../manifest/json.js";
import { printJson } from "../../manifest/json-text.js";
import { checkObjectSize, MAX_OPERATIONS, type Extents } from "../../manifest/limits.js";
import type { KubeObject } from "../../manifest/object.js";
import { getAt, setAt, startsWith, type IndexPath } from "../../manifest/path.js";
import { suggestOneOf } from "../../util/suggest.js";
import { containersOf } from "../../manifest/workload.js";
import { isSecretData } from "../../diff/mask.js";
import { describeContents } from "../describe.js";
import { noteOverwrite, noteReplacement, type Edit, type EditContext } from "./dialect.js";
import { withinKey } from "../fields.js";
import { Draft } from "./json-draft.js";
import { formatPointer, parsePointer, pathOfTokens } from "../pointer.js";

const OPS = ["add", "remove", "replace", "move", "copy", "test"] as const;

export interface Operation {
  op: (typeof OPS)[number];
  path: string[];
  from: string[];
  value: Json;
}

export function checkOperationCount(operations: readonly Json[]): void {
  if (operations.length > MAX_OPERATIONS) {
    throw new InputError(`${operations.length} operations are more than the limit of ${MAX_OPERATIONS} per entry`);
  }
}

export function parseOperations(patch: readonly Json[]): Operation[] {
  checkOperationCount(patch);
  return patch.map((raw, index) => withinKey(["patch", index], `operation ${index}`, () => parseOperation(raw)));
}

function parseOperation(raw: Json): Operation {
  if (!isMap(raw)) throw new InputError(`expected a map with op and path, found ${typeName(raw)}`);
  const op = OPS.find((name) => name === raw.op);
  if (!op) {
    if (typeof raw.op !== "string") throw new InputError(`needs "op", one of ${OPS.join(", ")}`);
    throw new InputError(`unknown op ${JSON.stringify(raw.op)}${suggestOneOf(raw.op, OPS)}`);
  }
  const pointer = (key: string): string[] => {
    const text = own(raw, key);
    if (typeof text !== "string") throw new InputError(`${op} needs "${key}", a pointer such as /spec/replicas`);
    return parsePointer(text);
  };
  const value = own(raw, "value");
  if (value === undefined && ["add", "replace", "test"].includes(op)) throw new InputError(`${op} needs "value"`);
  return {
    op,
    path: pointer("path"),
    from: op === "move" || op === "copy" ? pointer("from") : [],
    value: value ?? null,
  };
}

/** RFC 6902. */
export function jsonPatchEdit(operations: readonly Operation[]): Edit {
  return (object, context) => {
    const draft = new Draft(object);
    const run: Run = { draft, object, context, extents: new WeakMap(), invented: [] };
    operations.forEach((operation, index) => {
      const pointer = formatPointer(operation.path);
      const title = `operation ${index} (${operation.op} ${pointer})`;
      withinKey(["patch", index], title, () => perform(operation, run), pointer);
    });
    if (!isMap(draft.root)) throw new InputError(`the patch turns the object into ${typeName(draft.root)}`);
    const unused = run.invented.filter(({ path, map }) => getAt(draft.root, path) === map);
    return unused.reduce((result, { path }) => setAt(result, path, undefined), draft.root);
  };
}

interface Run {
  draft: Draft;
  object: KubeObject;
  context: EditContext;
  extents: Extents;
  invented: { path: IndexPath; map: Json }[];
}

/** `move` and `copy` are a `remove` and an `add`, as the RFC defines them. The library's `copy` fails on a 64-bit integer. */
function perform({ op, path, from, value }: Operation, run: Run): void {
  const { draft, context } = run;
  for (const tokens of [path, from]) inventImpliedMap(tokens, run);
  switch (op) {
    case "test":
      return test(path, value, run);
    case "move": {
      const moved = draft.get(from);
      if (path.length > from.length && startsWith(path, from)) throw new InputError("cannot move a value into itself");
      draft.write("remove", from);
      return add(path, moved, run);
    }
    case "copy":
      draft.freeze();
      add(path, draft.get(from), run);
      draft.freeze();
      return checkObjectSize(draft.root, run.extents);
    case "add":
      return add(path, value, run);
    case "replace":
      noteReplacement(context, pathOfTokens(draft.root, path), draft.find(path), value);
      return draft.write(op, path, value);
    case "remove":
      return draft.write(op, path);
  }
}

function add(path: string[], value: Json, { draft, context }: Run): void {
  const overwrites = typeof value === "object" && isMap(draft.find(path.slice(0, -1)));
  if (overwrites) noteOverwrite(context, pathOfTokens(draft.root, path), draft.find(path), value);
  draft.write("add", path, value);
}

function test(path: string[], expected: Json, { draft, object }: Run): void {
  if (draft.test(path, expected)) return;
  const actual = draft.get(path);
  if (isSecretData(object, path)) throw new InputError("test failed: the Secret holds another value");
  // A value is shown whole or not at all, because masking comes later, and must come before any cut.
  const isShort = (value: Json): boolean => printJson(value).length <= 200;
  const found = typeof actual !== "object" && isShort(actual) ? `is ${printJson(actual)}` : describeContents(actual);
  const wanted = isShort(expected) ? printJson(expected) : "another value";
  throw new InputError(`test failed: expected ${wanted}, but the value ${found}`);
}

/**
 * cluster-api-operator gives containers `resources: {}`, and Deployments `strategy: {}` and `status: {}`, and patches
 * that were written for it rely on that. Such a map is made when a pointer passes through it, and goes if it stays empty.
 */
function inventImpliedMap(tokens: string[], { draft, invented }: Run): void {
  const object = draft.root;
  if (!isMap(object) || !(tokens.includes("resources") || tokens[1] === "strategy" || tokens[0] === "status")) return;
  const implied = [
    ...(object.kind === "Deployment" && isMap(object.spec) ? [["spec", "strategy"], ["status"]] : []),
    ...containersOf(object).map((container) => [...container.path, "resources"]),
  ];
  const pointed = pathOfTokens(object, tokens);
  const path = implied.find((candidate) => startsWith(pointed, candidate));
  if (!path || (getAt(object, path) ?? null) !== null) return;
  const map = {};
  draft.write("add", path.map(String), map);
  invented.push({ path, map });
}
