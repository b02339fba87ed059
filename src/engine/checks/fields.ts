import { asText } from "../../manifest/json.js";
import type { KubeObject } from "../../manifest/object.js";
import { getAt, type IndexPath, type Path } from "../../manifest/path.js";
import { checkSchema, type SchemaProblem } from "../../manifest/schema/check.js";
import { isCrd, schemaOf } from "../../manifest/schema/schema.js";
import { placeIn, type Diagnostic } from "../../patch/diagnostic.js";
import type { History } from "../../patch/history.js";
import { isUsers, type Origin } from "../../patch/origin.js";
import type { CheckInput } from "./check.js";

/** The unknown fields and wrong types that the user brought into the rendered objects. */
export function checkFields({ rendered }: CheckInput): Diagnostic[] {
  const crds = rendered?.objects.filter(isCrd) ?? [];
  return rendered?.histories.flatMap((history) => misfits(history, crds)) ?? [];
}

/** What is wrong in the release itself is not the user's to fix, and may only be newer than our schemas. */
const canMend = (origin: Origin): boolean => isUsers(origin) || origin.type === "additionalManifests";

function misfits({ revisions, current }: History, crds: readonly KubeObject[]): Diagnostic[] {
  if (!revisions.some(({ origin }) => canMend(origin))) return [];
  const schema = schemaOf(current, crds);
  // Positions in lists shift from one revision to the next, so a problem is known by its fields alone.
  const idOf = ({ path, message }: SchemaProblem): string =>
    `${path.filter((key) => typeof key === "string").join(".")}: ${message}`;
  return checkSchema(current, schema).flatMap((problem): Diagnostic[] => {
    const { path, message: detail } = problem;
    const origin = revisions.find(({ object }) =>
      checkSchema(object, schema).map(idOf).includes(idOf(problem)),
    )?.origin;
    if (!origin || !canMend(origin)) return [];
    const word = String(path.findLast((key) => typeof key === "string"));
    const place = placeIn(current, byNames(current, path));
    return [{ code: "invalid-field", severity: "error", origin, ...place, word, detail }];
  });
}

/** A patch lists only the elements that it changes, so their positions there are not those of the object. */
function byNames(object: KubeObject, path: IndexPath): Path {
  return path.map((segment, depth) => {
    const name = typeof segment === "number" && asText(getAt(object, [...path.slice(0, depth + 1), "name"]));
    return name ? { name } : segment;
  });
}
