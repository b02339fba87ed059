import { FIELD_MANAGER } from "../../kube/client.js";
import { asMap, asText, equal, mapsIn, type JsonMap } from "../../manifest/json.js";
import { metadataOf, type KubeObject } from "../../manifest/object.js";
import { getAt, type Path } from "../../manifest/path.js";
import { isCrd } from "../../manifest/schema/schema.js";
import { containersOf, repeatedEnvNames } from "../../manifest/workload.js";
import { hasChildren } from "../../manifest/yaml/write.js";
import { hashOf } from "../hash.js";
import { PRUNE_ANNOTATION } from "../inventory.js";
import { covers, names, partition, setOf, union, valuesIn, withoutFields, type FieldSet } from "./field-sets.js";

/** Whose fields become ours, so that the next apply removes those that it does not send. */
export interface Takeover {
  managers: string[];
  /** Fields that stand in the way of the new spec. They are taken from whoever holds them, if anyone does. */
  inTheWay?: string[][];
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

/** Splits a manager's fields into those that always stay with it, and those that a takeover may have. */
function divide(fields: FieldSet, live: KubeObject): [left: FieldSet, taken: FieldSet] {
  const staying = [
    "f:status",
    "f:caBundle",
    "f:finalizers",
    // Undoing `kubectl rollout restart` would restart the pods once more.
    "f:kubectl.kubernetes.io/restartedAt",
    `f:${PRUNE_ANNOTATION}`,
    ...(live.aggregationRule ? ["f:rules"] : []),
  ];
  const staysByName = (members: string[]): boolean =>
    staying.includes(members.at(-1) ?? "") && !members.includes("f:data") && !members.includes("f:labels");
  return partition(fields, (members) => staysByName(members) || isRepeatedVariable(members, live));
}

/** Server-side apply cannot send a variable twice, so one that is there twice stays with the manager that wrote it. */
function isRepeatedVariable(members: readonly string[], live: KubeObject): boolean {
  const [container, list, variable = ""] = members.slice(-3);
  const member = (name: string): string => `k:${JSON.stringify({ name })}`;
  const found = list === "f:env" && containersOf(live).find(({ name }) => member(name) === container);
  return found ? repeatedEnvNames(found.container).map(member).includes(variable) : false;
}

function managersWithFields(live: KubeObject, test: (name: string) => boolean): string[] {
  const entries = entriesOf(live).filter((entry) => !entry.subresource && test(asText(entry.manager)));
  return entries.filter((entry) => hasChildren(divide(fieldsOf(entry), live)[1])).map(({ manager }) => asText(manager));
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
  { managers, inTheWay = [] }: Takeover,
): { taken: FieldSet; remaining: JsonMap[] } {
  const taken = inTheWay.map((keys) => setOf(keys, getAt(live, keys) ?? null));
  const isInTheWay = (members: string[]): boolean =>
    inTheWay.some((keys) =>
      equal(
        keys.map((key) => `f:${key}`),
        members,
      ),
    );
  const remaining = entriesOf(live).flatMap((entry) => {
    if (entry.subresource) return [entry];
    const [seized, rest] = partition(fieldsOf(entry), isInTheWay);
    const [left, gone] = managers.includes(asText(entry.manager)) ? divide(rest, live) : [rest, {}];
    if (!hasChildren(seized) && !hasChildren(gone)) return [entry];
    taken.push(seized, gone);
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

/** Whether our last apply set the field, and nobody has changed it since: a change would have taken it from us. */
export function isOurField(live: KubeObject, path: Path): boolean {
  return entriesOf(live).some((entry) => isOurs(entry) && covers(fieldsOf(entry), live, path));
}

/** As `isOurField`, but not for a field that admission may have put into an indivisible list or map of ours. */
export function wasSentByUs(live: KubeObject, path: Path): boolean {
  return entriesOf(live).some((entry) => isOurs(entry) && names(fieldsOf(entry), live, path));
}

/**
 * Identifies the values of our fields. A CRD's are too large to read back after each write, so its generation stands
 * for its spec.
 */
export function appliedHashOf(live: KubeObject): string {
  const fields = union(entriesOf(live).filter(isOurs).map(fieldsOf));
  if (!isCrd(live)) return hashOf([valuesIn(fields, live)]);
  return hashOf([metadataOf(live).generation ?? 0, valuesIn(asMap(fields["f:metadata"]), metadataOf(live))]);
}

/** Who else last wrote any of these fields. Nobody is on record for a field that was removed. */
export function otherWriters(live: KubeObject, paths: readonly Path[]): string[] {
  const names = paths.flatMap((path) => holdersOf(live, path)).map(({ manager }) => asText(manager));
  return [...new Set(names)].filter((name) => name !== FIELD_MANAGER);
}

/** Whether the field is as an installer wrote it, and so neither a person's edit nor another controller's data. */
export function isInstalledField(live: KubeObject, path: Path): boolean {
  const installers = [FIELD_MANAGER, ...formerInstallers(live)];
  const holders = holdersOf(live, path).map(({ manager }) => asText(manager));
  return entriesOf(live).length === 0 || holders.some((name) => installers.includes(name));
}

/** Whether anyone else has written more to the object than its metadata and status. */
export function holdsOthersData(live: KubeObject): boolean {
  const isData = (field: string): boolean => field !== "f:metadata" && field !== "f:status";
  return entriesOf(live).some((entry) => entry.manager !== FIELD_MANAGER && Object.keys(fieldsOf(entry)).some(isData));
}
