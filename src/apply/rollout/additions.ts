// For the kinds that old pods depend on: the live object plus what a new render adds to it, and nothing less.
import { asList, asMap, equal, isMap, mapsIn, own, put, type Json, type JsonMap } from "../../manifest/json.js";
import { annotationsOf, kindOf, labelsOf, metadataOf, type KubeObject } from "../../manifest/object.js";
import { getAt, setAt, type Path } from "../../manifest/path.js";
import { isCrd } from "../../manifest/schema/schema.js";

/** By these labels of a CRD, the core provider picks the API version that it reads. */
const CONTRACT_LABEL = /^cluster\.x-k8s\.io\/v\d/;
const CA_BUNDLE = ["webhook", "clientConfig", "caBundle"];

/** Whether the kind can be written in two parts, its additions first. */
export function isExpandable(object: KubeObject): boolean {
  return isCrd(object) || /^(?:Service|(?:Cluster)?Role(?:Binding)?)$/.test(kindOf(object));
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
  const [wanted, present] = [mapsIn(getAt(desired, ["spec", "versions"])), mapsIn(getAt(live, ["spec", "versions"]))];
  const widened = present.map((version) => {
    const next = wanted.find(({ name }) => name === version.name);
    const path = ["schema", "openAPIV3Schema"];
    const schema = widenSchema(asMap(getAt(version, path)), asMap(getAt(next, path)));
    return next
      ? { ...setAt(version, path, schema), served: version.served === true || next.served === true }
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
  if (old.type !== next.type || old["x-kubernetes-preserve-unknown-fields"]) return old;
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
