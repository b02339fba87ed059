import type { FieldProblem } from "../../kube/server-wording.js";
import { asList, asText } from "../../manifest/json.js";
import type { KubeObject } from "../../manifest/object.js";
import { getAt } from "../../manifest/path.js";
import { crdStateOf } from "../observed.js";

/** The versions that `desired` drops although objects may still be stored in them. */
export function versionsToMigrate(desired: KubeObject, live: KubeObject): string[] {
  const { versions } = crdStateOf(desired);
  return asList(getAt(live, ["status", "storedVersions"]))
    .map(asText)
    .filter((version) => !versions.includes(version));
}

/** Changes to a CRD that would strand the objects stored under it. */
export function crdProblems(desired: KubeObject, live: KubeObject): FieldProblem[] {
  const problems: FieldProblem[] = [];
  const [wanted, actual] = [desired, live].map((crd) => asText(getAt(crd, ["spec", "scope"])));
  if (wanted !== actual) {
    const message = `cannot change from ${actual} to ${wanted}, and a CRD is never recreated`;
    problems.push({ path: ["spec", "scope"], message });
  }
  // A migration rewrites objects in the storage version, so it cannot get them out of that one.
  const { storage } = crdStateOf(live);
  if (versionsToMigrate(desired, live).includes(storage)) {
    const message = `drops the stored version ${storage}, in which objects are written now, so they would not open; choose a release that still has it`;
    problems.push({ path: ["spec", "versions"], message });
  }
  return problems;
}
