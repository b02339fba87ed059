import type { FieldProblem } from "../../kube/server-wording.js";
import { asList, asMap, asText, without } from "../../manifest/json.js";
import type { KubeObject } from "../../manifest/object.js";
import { objectKey } from "../../manifest/object.js";
import { getAt } from "../../manifest/path.js";
import type { ApplySpec, Change } from "../change.js";
import { crdStateOf } from "../observed.js";
import { ApplyError } from "../problems.js";
import type { ClusterView } from "./cluster-view.js";
import { differsOnlyByDefaults } from "./predict.js";

/** The versions that `desired` drops although objects may still be stored in them. */
export function versionsToMigrate(desired: KubeObject, live: KubeObject): string[] {
  const { versions } = crdStateOf(desired);
  return asList(getAt(live, ["status", "storedVersions"]))
    .map(asText)
    .filter((version) => !versions.includes(version));
}

export function scopeProblems(desired: KubeObject, live: KubeObject): FieldProblem[] {
  const [wanted, actual] = [desired, live].map((crd) => asText(getAt(crd, ["spec", "scope"])));
  const message = `cannot change from ${actual} to ${wanted}, and a CRD is never recreated`;
  return wanted === actual ? [] : [{ path: ["spec", "scope"], message }];
}

/** Whether a change drops the version in which its CRD writes objects now. */
export function dropsStorageVersion({ live, migrateFrom = [] }: Change): boolean {
  return live !== undefined && migrateFrom.length > 0 && migrateFrom.includes(crdStateOf(live).storage);
}

/** A migration rewrites objects in the storage version, so it cannot get them out of that one. */
export async function checkStorageVersion(change: Change, view: ClusterView, spec: ApplySpec): Promise<void> {
  const { object, live, migrateFrom = [] } = change;
  if (!live || !dropsStorageVersion(change)) return;
  const crd = crdStateOf(live);
  const committed = spec.committedFirst?.find((one) => objectKey(one) === objectKey(object));
  const storage = committed ? crdStateOf(committed).storage : crd.storage;
  if (crdStateOf(object).versions.includes(storage)) return;
  // With no object to lose, the storage version may move at once, as long as the pods that run know the new one.
  const isKnown = spec.isFirstInstall || crd.served.includes(crdStateOf(object).storage);
  if (isKnown && !(await view.hasObjects(crd))) return;
  const message = `drops the stored version ${migrateFrom.join(" and ")}, in which objects are written now, so they would not open; choose a release that still has ${storage}`;
  throw new ApplyError([{ type: "invalid", object, fields: [{ path: ["spec", "versions"], message }] }]);
}

/** Whether two CRDs define one API. Where each is converted does not count, since that follows its provider's namespace. */
export function definesSameApi(rendered: KubeObject, other: KubeObject): boolean {
  return differsOnlyByDefaults(without(asMap(rendered.spec), "conversion"), other.spec);
}
