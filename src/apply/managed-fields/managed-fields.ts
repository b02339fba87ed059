import { FIELD_MANAGER } from "../../kube/client.js";
import { asMap, asText, mapsIn, type JsonMap } from "../../manifest/json.js";
import { metadataOf, type KubeObject } from "../../manifest/object.js";
import type { Path } from "../../manifest/path.js";
import { hasChildren } from "../../manifest/yaml/write.js";
import { covers, partition, union, withoutFields, type FieldSet } from "./field-sets.js";
import { PRUNE_ANNOTATION } from "../prune.js";

/** Whose fields become ours, so that the next apply removes those that it does not send. */
export interface Takeover {
  managers: string[];
  /** Defaults that nobody owns, and that stand in the way of the new spec. */
  unowned?: FieldSet;
}

const FORMER_INSTALLERS = ["capi-operator", "clusterctl", "before-first-apply"];

const entriesOf = (live: KubeObject): JsonMap[] => mapsIn(metadataOf(live).managedFields);
const fieldsOf = (entry: JsonMap): FieldSet => asMap(entry.fieldsV1);
const isOurs = (entry: JsonMap): boolean =>
  entry.manager === FIELD_MANAGER && entry.operation === "Apply" && !entry.subresource;

export function isAppliedByUs(live: KubeObject): boolean {
  return entriesOf(live).some(isOurs);
}

export function managerNames(live: KubeObject): string[] {
  return entriesOf(live).map(({ manager }) => asText(manager));
}

/** An entry's fields that stay with their manager whoever it is, and those that may be taken. */
function divide(entry: JsonMap, live: KubeObject): [left: FieldSet, taken: FieldSet] {
  const staying = [
    "f:status",
    "f:caBundle",
    "f:finalizers",
    // Undoing `kubectl rollout restart` would restart the pods once more.
    "f:kubectl.kubernetes.io/restartedAt",
    `f:${PRUNE_ANNOTATION}`,
    ...(live.aggregationRule ? ["f:rules"] : []),
  ];
  return partition(
    fieldsOf(entry),
    (members) => staying.includes(members.at(-1) ?? "") && !members.includes("f:data") && !members.includes("f:labels"),
  );
}

function managersWithFields(live: KubeObject, test: (name: string) => boolean): string[] {
  const entries = entriesOf(live).filter((entry) => !entry.subresource && test(asText(entry.manager)));
  return entries.filter((entry) => hasChildren(divide(entry, live)[1])).map(({ manager }) => asText(manager));
}

/** Upstream also writes as `manager`, but so do other controllers: that name is taken only while adopting. */
export function formerInstallers(live: KubeObject): string[] {
  const isAdopting = !isAppliedByUs(live) || managerNames(live).includes("capi-operator");
  return managersWithFields(live, (name) => FORMER_INSTALLERS.includes(name) || (name === "manager" && isAdopting));
}

export function kubectlManagers(live: KubeObject): string[] {
  return managersWithFields(live, (name) => name.startsWith("kubectl"));
}

function redistribute(
  live: KubeObject,
  { managers, unowned = {} }: Takeover,
): { taken: FieldSet; remaining: JsonMap[] } {
  const taken = [unowned];
  const remaining = entriesOf(live).flatMap((entry) => {
    if (entry.subresource || !managers.includes(asText(entry.manager))) return [entry];
    const [left, gone] = divide(entry, live);
    taken.push(gone);
    return hasChildren(left) ? [{ ...entry, fieldsV1: left }] : [];
  });
  return { taken: union(taken), remaining };
}

/** The result of a dry-run apply, less the fields that the same apply would remove after the takeover. */
export function withoutStrays(applied: KubeObject, takeover: Takeover): KubeObject {
  const { taken, remaining } = redistribute(applied, takeover);
  return withoutFields(applied, taken, union(remaining.map(fieldsOf)));
}

/** Our entry also moves to `apiVersion`: one left at a version that the CRD has dropped makes every apply fail. */
export function managedFieldsAfter(live: KubeObject, takeover: Takeover): JsonMap[] {
  const { taken, remaining } = redistribute(live, takeover);
  const fieldsV1 = union([taken, ...remaining.filter(isOurs).map(fieldsOf)]);
  const ours = {
    manager: FIELD_MANAGER,
    operation: "Apply",
    apiVersion: asText(live.apiVersion),
    fieldsType: "FieldsV1",
    fieldsV1,
  };
  return [ours, ...remaining.filter((entry) => !isOurs(entry))];
}

export function wasAppliedAtAnotherVersion(live: KubeObject): boolean {
  return entriesOf(live).some((entry) => isOurs(entry) && entry.apiVersion !== live.apiVersion);
}

/** The managedFields entries, ours included, that hold the field at `path`. */
export function holdersOf(live: KubeObject, path: Path): JsonMap[] {
  return entriesOf(live).filter((entry) => covers(fieldsOf(entry), live, path));
}

/** Who else last wrote any of these fields. Nobody is on record for a field that was removed. */
export function otherWriters(live: KubeObject, paths: readonly Path[]): string[] {
  const names = paths.flatMap((path) => holdersOf(live, path)).map(({ manager }) => asText(manager));
  return [...new Set(names)].filter((name) => name !== FIELD_MANAGER);
}
