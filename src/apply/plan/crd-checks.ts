import { asList, asText, mapsIn } from "../../manifest/json.js";
import type { KubeObject } from "../../manifest/object.js";
import { getAt } from "../../manifest/path.js";
import type { FieldProblem } from "../problems.js";

/** Changes to a CRD that would strand the objects stored under it. */
export function crdProblems(desired: KubeObject, live: KubeObject): FieldProblem[] {
  const problems: FieldProblem[] = [];
  const [wanted, actual] = [desired, live].map((crd) => asText(getAt(crd, ["spec", "scope"])));
  if (wanted !== actual)
    problems.push({
      path: ["spec", "scope"],
      message: `cannot change from ${actual} to ${wanted}, and a CRD is never recreated`,
    });
  const versions = mapsIn(getAt(desired, ["spec", "versions"])).map(({ name }) => name);
  const dropped = asList(getAt(live, ["status", "storedVersions"])).filter((version) => !versions.includes(version));
  if (dropped.length > 0) {
    const remedy = "rewrite every object of the kind, then take the version out of the CRD's status.storedVersions";
    problems.push({
      path: ["spec", "versions"],
      message: `drops the stored version ${dropped.map(asText).join(", ")}; ${remedy}`,
    });
  }
  return problems;
}
