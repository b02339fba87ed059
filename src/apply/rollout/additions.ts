// The interim forms of an object: a new render, with all that old pods or a revert still need of the old one.
import {
  asList,
  asMap,
  asText,
  equal,
  isMap,
  mapsIn,
  own,
  put,
  without,
  type Json,
  type JsonMap,
} from "../../manifest/json.js";
import { annotationsOf, kindOf, labelsOf, metadataOf, type KubeObject } from "../../manifest/object.js";
import { getAt, setAt, updateAt, type Path } from "../../manifest/path.js";
import { isCrd } from "../../manifest/schema/schema.js";
import { isInstalledField } from "../managed-fields/managed-fields.js";
import { crdStateOf } from "../observed.js";

/** By these labels of a CRD, the core provider picks the API version that it reads. */
const CONTRACT_LABEL = /^cluster\.x-k8s\.io\/v\d/;
const VERSIONS = ["spec", "versions"];
const SCHEMA = ["schema", "openAPIV3Schema"];
const OPEN = "x-kubernetes-preserve-unknown-fields";
const CA_BUNDLE = ["webhook", "clientConfig", "caBundle"];

/** Whether the kind can be written in two parts, its additions first. */
export function isExpandable(object: KubeObject): boolean {
  return isCrd(object) || /^(?:Service|(?:Cluster)?Role(?:Binding)?)$/.test(kindOf(object));
}

/** The list that an expandable kind's additions go into. */
export function listOfAdditions(object: KubeObject): Path {
  if (isCrd(object)) return VERSIONS;
  if (object.kind === "Service") return ["spec", "ports"];
  return kindOf(object).endsWith("Binding") ? ["subjects"] : ["rules"];
}

/** Undefined when `desired` adds nothing that the live object lacks. */
export function withAdditionsOnly(desired: KubeObject, live: KubeObject): KubeObject | undefined {
  if (isCrd(desired)) return expandCrd(desired, live);
  if (desired.kind === "Service") return expandService(desired, live);
  if (kindOf(desired).endsWith("Binding"))
    return appendTo(["subjects"], desired, live, ({ kind, name, namespace }) => [
      kind ?? "",
      name ?? "",
      namespace ?? "",
    ]);
  // The server does not store an empty list.
  const withoutEmpty = (rule: JsonMap): Json =>
    Object.fromEntries(Object.entries(rule).filter(([, list]) => asList(list).length > 0));
  return appendTo(["rules"], desired, live, withoutEmpty);
}

function appendTo(
  list: Path,
  desired: KubeObject,
  live: KubeObject,
  identityOf: (element: JsonMap) => Json,
): KubeObject | undefined {
  const present = mapsIn(getAt(live, list));
  const isNew = (element: JsonMap): boolean => !present.some((other) => equal(identityOf(other), identityOf(element)));
  const added = mapsIn(getAt(desired, list)).filter(isNew);
  return added.length > 0 ? setAt(desired, list, [...present, ...added]) : undefined;
}

function expandService(desired: KubeObject, live: KubeObject): KubeObject | undefined {
  const [ports, selector] = [
    ["spec", "ports"],
    ["spec", "selector"],
  ];
  const expanded = appendTo(ports, desired, live, ({ port = 0, protocol = "TCP" }) => [port, protocol]);
  // Each port of a Service with several needs a name of its own.
  const names = mapsIn(getAt(expanded, ports)).map(({ name }) => name);
  const isValid = names.every(Boolean) && new Set(names).size === names.length;
  return expanded && isValid ? setAt(expanded, selector, getAt(live, selector)) : undefined;
}

function expandCrd(desired: KubeObject, live: KubeObject): KubeObject | undefined {
  const [wanted, present] = [mapsIn(getAt(desired, VERSIONS)), mapsIn(getAt(live, VERSIONS))];
  const widened = present.map((version) => {
    const next = wanted.find(({ name }) => name === version.name);
    const schema = widenSchema(asMap(getAt(version, SCHEMA)), asMap(getAt(next, SCHEMA)));
    return next
      ? { ...setAt(version, SCHEMA, schema), served: version.served === true || next.served === true }
      : version;
  });
  const added = wanted.filter(({ name }) => !present.some((version) => version.name === name));
  const versions = [...widened, ...added.map((version) => ({ ...version, storage: false }))];
  if (equal(versions, present)) return undefined;

  const hasWebhook = getAt(live, ["spec", "conversion", "strategy"]) === "Webhook";
  const ownBundle = getAt(desired, ["spec", "conversion", ...CA_BUNDLE]);
  const liveConversion = setAt(asMap(getAt(live, ["spec", "conversion"])), CA_BUNDLE, ownBundle);
  const conversion = hasWebhook ? liveConversion : getAt(desired, ["spec", "conversion"]);
  const pick = (map: JsonMap, test: (key: string) => boolean): JsonMap =>
    Object.fromEntries(Object.entries(map).filter(([key]) => test(key)));
  const labels = {
    ...pick(labelsOf(desired), (key) => !CONTRACT_LABEL.test(key)),
    ...pick(labelsOf(live), (key) => CONTRACT_LABEL.test(key)),
  };
  // The webhook that stays still needs its certificate injected.
  const annotations = { ...annotationsOf(desired), ...pick(annotationsOf(live), (key) => key.includes("/inject-ca")) };
  const spec = setAt({ ...asMap(desired.spec), versions }, ["conversion"], conversion);
  return { ...desired, metadata: { ...metadataOf(desired), labels, annotations }, spec };
}

/** `old`, with the fields and enum values that only `next` has. It accepts and keeps all that `old` did. */
export function widenSchema(old: JsonMap, next: JsonMap): JsonMap {
  if (old.type !== next.type || old[OPEN]) return old;
  const widened = { ...old };
  for (const key of ["items", "additionalProperties"]) {
    const [before, after] = [old[key], next[key]];
    if (isMap(before) && isMap(after)) widened[key] = widenSchema(before, after);
  }
  if (Array.isArray(old.enum) && Array.isArray(next.enum)) widened.enum = [...new Set([...old.enum, ...next.enum])];
  if (isMap(next.properties) && !old.additionalProperties) {
    const properties = { ...asMap(old.properties) };
    for (const [name, field] of Object.entries(next.properties)) {
      const known = own(properties, name);
      put(properties, name, isMap(known) ? widenSchema(known, asMap(field)) : field);
    }
    if (Object.keys(properties).length > 0) widened.properties = properties;
  }
  return widened;
}

/**
 * A CRD as it may be before its commit. Objects stay in the live storage version, since those in a new one bar the old
 * CRD for good. Dropped fields stay too, since the server would prune them from each object that is written.
 */
export function withoutLoss(desired: KubeObject, live: KubeObject): KubeObject {
  const present = mapsIn(getAt(live, VERSIONS));
  const { storage } = crdStateOf(live);
  const staysStored = crdStateOf(desired).versions.includes(storage);
  return mapsIn(getAt(desired, VERSIONS)).reduce((result, version, index) => {
    const old = present.find(({ name }) => name === version.name);
    const schema = withDroppedFields(asMap(getAt(version, SCHEMA)), asMap(getAt(old, SCHEMA)));
    const kept = getAt(version, SCHEMA) ? setAt(version, SCHEMA, schema) : version;
    const isMoved = staysStored && (version.storage === true) !== (version.name === storage);
    return setAt(result, [...VERSIONS, index], isMoved ? { ...kept, storage: version.name === storage } : kept);
  }, desired);
}

/** `next`, with each field that `old` keeps and it would prune. What is unchanged stays the same object. */
function withDroppedFields(next: JsonMap, old: JsonMap): JsonMap {
  if (next.type !== old.type) return next;
  if (old.additionalProperties && !next.additionalProperties && !next[OPEN]) return old;
  let result = old[OPEN] && !next[OPEN] ? { ...next, [OPEN]: true } : next;
  const fields = next.additionalProperties || next[OPEN] ? [] : Object.keys(asMap(old.properties));
  for (const path of [["items"], ["additionalProperties"], ...fields.map((name) => ["properties", name])]) {
    const [before, after] = [getAt(old, path), getAt(next, path)];
    const merged = isMap(before) && isMap(after) ? withDroppedFields(after, before) : (after ?? before);
    if (merged !== after) result = setAt(result, path, merged);
  }
  return result;
}

/** `crd`, with some versions of the live one that it lacks. */
export function withVersionsOf(live: KubeObject, names: readonly string[], crd: KubeObject): KubeObject {
  const kept = mapsIn(getAt(live, VERSIONS)).filter(({ name }) => names.includes(asText(name)));
  return updateAt(crd, VERSIONS, (own) => [...mapsIn(own), ...kept.map((one) => ({ ...one, storage: false }))]);
}

/**
 * A Secret or ConfigMap with the keys of both revisions. The old keys are those of `earlier`, which is the old pods'
 * render, and those that were installed in `live`. `winner` says whose value a key of both gets.
 */
export function withOldKeys(
  desired: KubeObject,
  { live = {}, earlier = {} }: { live?: KubeObject; earlier?: KubeObject },
  winner: "old" | "new",
): KubeObject {
  return ["data", "binaryData"].reduce((result, field, index, fields) => {
    const installed = Object.entries(asMap(live[field])).filter(([key]) => isInstalledField(live, [field, key]));
    const moved = Object.keys(asMap(desired[fields[1 - index] ?? ""]));
    const old = without({ ...Object.fromEntries(installed), ...asMap(earlier[field]) }, ...moved);
    const wanted = asMap(desired[field]);
    const merged = winner === "new" ? { ...old, ...wanted } : { ...wanted, ...old };
    return equal(merged, wanted) ? result : { ...result, [field]: merged };
  }, desired);
}
