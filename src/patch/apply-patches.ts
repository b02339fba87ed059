import { InputError } from "../util/errors.js";
import { asList, clone, isMap, type Json } from "../manifest/json.js";
import { measure } from "../manifest/limits.js";
import type { KubeObject } from "../manifest/object.js";
import { getAt } from "../manifest/path.js";
import { nearest } from "../util/suggest.js";
import { finish } from "../util/work.js";
import type { PatchSpec } from "./entries.js";
import { unknownKey } from "./fields.js";
import { History, surviving } from "./history.js";
import { reportOf, type PatchReport } from "./report.js";
import { runPatches, type PatchOptions } from "./run.js";

export interface PatchResult {
  objects: KubeObject[];
  report: PatchReport;
}

const LISTS = ["manifestPatches", "patchesFrom", "patches"];

/** Refuses a shape that would patch nothing. Unrelated keys pass, so that a Provider's whole spec can be given. */
function checkSpec(spec: Json): void {
  if (!isMap(spec) || "kind" in spec)
    throw new InputError("expected a map such as {patches: [...]}, or a Provider's spec");
  const misspelt = Object.keys(spec).find((key) => !LISTS.includes(key) && nearest(key, LISTS));
  if (misspelt) throw unknownKey(misspelt, LISTS);
  if (asList(spec.patchesFrom).some((list) => !Array.isArray(getAt(list, ["patches"]))))
    throw new InputError("patchesFrom takes lists that are already read, as {name, patches}");
}

/** Applies `manifestPatches`, then `patchesFrom`, then `patches`. The result shares nothing with the inputs. */
export function applyPatches(objects: readonly KubeObject[], spec: PatchSpec, options: PatchOptions = {}): PatchResult {
  checkSpec(spec as Json);
  for (const object of objects) measure(object);
  const histories = objects.map((object) => new History(object, { type: "release", title: "the input" }));
  const run = finish(runPatches(histories, spec, options));
  if ("error" in run) throw run.error;
  const report = reportOf(run.outcomes, run.diagnostics);
  return { objects: surviving(histories).map(({ current }) => clone(current)), report };
}
