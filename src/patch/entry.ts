import type * as Semver from "semver";
import { InputError, within } from "../util/errors.js";
import { isMap, own, typeName, without, type Json, type JsonMap } from "../manifest/json.js";
import { lazyModule } from "../util/lazy.js";
import { measure } from "../manifest/limits.js";
import { nearest } from "../util/suggest.js";
import { readDocuments } from "../manifest/yaml/read.js";
import { PATCH_TYPES, type Edit, type PatchType } from "./dialects/dialect.js";
import { flagField, KeyError, oneOf, readFields, textField, unknownKey, withinKey } from "./fields.js";
import { jsonPatchEdit, parseOperations, type Operation } from "./dialects/json-patch.js";
import { mergePatchEdit } from "./dialects/merge-patch.js";
import { parsePathEdits, pathsEdit, type PathEdit } from "./dialects/path-edits.js";
import { strategicEdit } from "./dialects/strategic.js";
import { labelsTarget, parseTarget, resourceTarget, selfTarget, type Target } from "./target.js";
import { spend } from "../util/work.js";
import { metadataOf, type KubeObject } from "../manifest/object.js";

/** One document of an entry. */
export interface PatchStep {
  target: Target;
  edit: Edit;
  /** The parsed patch behind `edit`, for the checks that read it. */
  body:
    | { type: "strategic" | "merge"; patch: JsonMap; inferred: boolean; identity: JsonMap }
    | { type: "json"; operations: Operation[] }
    | { type: "paths"; edits: PathEdit[] };
}

interface ParsedEntry {
  steps: PatchStep[];
  required: boolean;
  /** Whether matching or changing nothing is fine. */
  optional: boolean;
  /** The codes of the warnings that are meant. */
  allow: string[];
  /** Whether the entry is for this provider version. */
  appliesTo: (version: string | undefined) => boolean;
}

/** Where an entry is written. */
export interface EntryPlace {
  list: "manifestPatches" | "patchesFrom" | "patches";
  /** Which of the `patchesFrom` lists. */
  source?: number;
  /** The ProviderPolicy whose `patches` hold it. */
  policy?: string;
  index: number;
}

export interface RawEntry {
  /** The entry's own name, or its place, such as `patches[0]`. */
  name: string;
  /** How a message refers to it. */
  title: string;
  place: EntryPlace;
  raw: Json;
}

export type Entry = RawEntry & ParsedEntry;

const OPTIONS = ["name", "target", "versions", "required", "optional", "allow"];
const ENTRY_KEYS = [...OPTIONS, "patch", "type", "paths", "resource", "selectors"];
const IDENTITY = ["apiVersion", "kind", "metadata"];

const Range = lazyModule<typeof Semver.Range>("semver/classes/range.js");

export function parseManifestPatch(raw: Json): ParsedEntry {
  const steps = documentsIn(raw).map((patch): PatchStep => {
    if (!isMap(patch)) throw new InputError(`expected a map, found ${typeName(patch)}; RFC 6902 lists go in patches`);
    const step = mapStep(patch, undefined, "merge", false);
    return patch.kind ? step : { ...step, target: [{ field: "kind", wanted: "", matches: () => false }] };
  });
  return { steps, required: false, optional: false, allow: [], appliesTo: () => true };
}

export function parseEntry(raw: Json, defaultType: "strategic" | "merge"): ParsedEntry {
  if (!isMap(raw)) throw new InputError(`expected a map such as {target: ..., patch: ...}, found ${typeName(raw)}`);
  const fields = isBareObject(raw) ? wrapBareObject(raw) : readFields(raw, ENTRY_KEYS);
  const [required, optional] = [flagField(fields, "required"), flagField(fields, "optional")];
  if (required && optional) throw new KeyError("optional", "an entry cannot be both required and optional");
  const allow = fields.allow ?? [];
  if (!Array.isArray(allow) || !allow.every((code) => typeof code === "string"))
    throw new KeyError("allow", "allow must be a list of warning codes, such as [overridden]");
  textField(fields, "name");
  const steps = stepsOf(fields, defaultType);
  return { steps, required, optional, allow, appliesTo: versionFilter(textField(fields, "versions")) };
}

function isBareObject(entry: JsonMap): boolean {
  return !("patch" in entry || "paths" in entry) && IDENTITY.some((key) => key in entry);
}

function wrapBareObject(object: JsonMap): JsonMap {
  // `type` is the entry's option only if it names a patch type, because a Secret has a `type` field too.
  const options = PATCH_TYPES.includes(object.type as PatchType) ? [...OPTIONS, "type"] : OPTIONS;
  const patch = without(object, ...options);
  for (const key of Object.keys(patch)) {
    const meant = key.startsWith("$") ? undefined : nearest(key, ["target", "patch", "paths", "versions", "required"]);
    if (meant !== undefined) throw unknownKey(key, [meant]);
  }
  return { type: "strategic", ...without(object, ...Object.keys(patch)), patch };
}

function versionFilter(versions: string | undefined): ParsedEntry["appliesTo"] {
  if (!versions) return () => true;
  let range: Semver.Range;
  spend(100 * versions.length);
  try {
    range = new (Range())(versions.replaceAll(",", " "), { includePrerelease: true });
  } catch {
    throw new KeyError("versions", `versions ${JSON.stringify(versions)} is not a semver range such as ">=1.12.0 <2"`);
  }
  return (version) => {
    if (version) return range.test(version);
    throw new KeyError("versions", "versions needs the provider's version; give it as version, beside patches");
  };
}

function targetOf(fields: JsonMap): Target | undefined {
  const { target = null, selectors = null } = fields;
  const resource = textField(fields, "resource");
  if (target === null && selectors === null && resource === undefined) return undefined;
  return [
    ...(target === null ? [] : withinKey(["target"], "target", () => parseTarget(target))),
    ...(resource === undefined ? [] : resourceTarget(resource)),
    ...(selectors === null ? [] : labelsTarget(selectors)),
  ];
}

function stepsOf(fields: JsonMap, defaultType: "strategic" | "merge"): PatchStep[] {
  const target = targetOf(fields);
  const type = oneOf(fields, "type", PATCH_TYPES);
  const { patch = null, paths = null } = fields;
  if ((patch === null) === (paths === null)) throw new InputError('needs either "patch" or "paths"');
  if (paths !== null) {
    if (type) throw new KeyError("type", 'type is for "patch"; each edit in paths has a type of its own');
    if (!target) throw new InputError('paths needs "target" or "resource"; write "target: {}" to edit every object');
    const edits = parsePathEdits(paths);
    return [{ target, edit: pathsEdit(edits), body: { type: "paths", edits } }];
  }
  return within("patch", () => documentsOfEntry(fields, patch)).map((document): PatchStep => {
    if (Array.isArray(document)) {
      if (type && type !== "json")
        throw new KeyError("type", `type ${type} takes a map, but the patch is a list; use type json`);
      const operations = parseOperations(document);
      return { target: target ?? [], edit: jsonPatchEdit(operations), body: { type: "json", operations } };
    }
    if (!isMap(document))
      throw new InputError(`patch must be a map, or a list of RFC 6902 operations, not ${typeName(document)}`);
    if (type === "json" || (typeof document.op === "string" && "path" in document)) {
      throw new InputError('an RFC 6902 patch is a list, but this is a map; put "- " before each operation');
    }
    return mapStep(document, target, type ?? defaultType, type === undefined);
  });
}

const parsed = new WeakMap<JsonMap, { patch: Json; documents: Json[] }>();

/** Remembers the parsed text, because a command reads each entry twice: to check the spec, and then to render. */
function documentsOfEntry(entry: JsonMap, patch: Json): Json[] {
  const known = parsed.get(entry);
  if (typeof patch === "string" && known?.patch === patch) return known.documents;
  const documents = documentsIn(patch);
  parsed.set(entry, { patch, documents });
  return documents;
}

function documentsIn(patch: Json): Json[] {
  if (typeof patch === "string") return readDocuments(patch);
  measure(patch);
  return [patch];
}

function mapStep(
  document: JsonMap,
  given: Target | undefined,
  type: "strategic" | "merge",
  inferred: boolean,
): PatchStep {
  const target = given ?? selfTarget(document);
  const patch = withoutIdentity(document);
  const body = { type, patch, inferred, identity: identityOf(document) };
  if (type === "merge") return { target, edit: mergePatchEdit(patch), body };
  if (own(patch, "$patch") === "delete" && target.length === 0) {
    throw new InputError('"$patch: delete" would remove every object; select some with a target, or a kind and name');
  }
  const edit = strategicEdit(patch);
  return { target, edit: (object, context) => keepingIdentity(object, edit(object, context)), body };
}

const pick = (map: JsonMap, keys: string[]): JsonMap =>
  Object.fromEntries(Object.entries(map).filter(([key]) => keys.includes(key)));

/** Only the `apiVersion`, `kind`, name and namespace. In a map patch these select objects, and change nothing. */
function identityOf(document: JsonMap): JsonMap {
  return { ...pick(document, ["apiVersion", "kind"]), metadata: pick(metadataOf(document), ["name", "namespace"]) };
}

function withoutIdentity(document: JsonMap): JsonMap {
  const patch = without(document, "apiVersion", "kind");
  if (!isMap(patch.metadata)) return patch;
  const metadata = without(patch.metadata, "name", "namespace");
  return Object.keys(metadata).length > 0 ? { ...patch, metadata } : without(patch, "metadata");
}

/** Puts back the identity that `$patch: replace` or `$retainKeys` took away, since the patch's own was left out. */
function keepingIdentity(before: KubeObject, after: KubeObject | undefined): KubeObject | undefined {
  if (!after || (after.kind === before.kind && metadataOf(after).name === metadataOf(before).name)) return after;
  const metadata = { ...metadataOf(identityOf(before)), ...metadataOf(after) };
  return { ...pick(before, ["apiVersion", "kind"]), ...after, metadata };
}
