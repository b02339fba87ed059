import type { FieldChange } from "../diff/compare.js";
import { formatChanges, type FormatOptions } from "../diff/format.js";
import { displayName } from "../manifest/object.js";
import { rollsOut } from "../manifest/workload.js";
import type { Change } from "./change.js";
import { isAppliedByUs, managerNames } from "./managed-fields/managed-fields.js";
import { withoutServerFields } from "./plan/normalize.js";

const isInTemplate = ({ path }: FieldChange): boolean => path[0] === "spec" && path[1] === "template";

export function causesRollout({ object, fields }: Pick<Change, "object" | "fields">): boolean {
  return rollsOut(object) && fields.some(isInTemplate);
}

export function describeDrift({ action, driftedBy = [], entry }: Change): string {
  const what = action === "create" ? "deleted" : "changed";
  return `${displayName(entry)} was ${what}${driftedBy.length > 0 ? ` by ${driftedBy.join(" and ")}` : ""}`;
}

/** One line for a change, such as `update Deployment/manager (it will roll out)`. */
export function headline(change: Change): string {
  const { action, entry, driftedBy, unverified } = change;
  const remarks = [
    ...(driftedBy ? [`drift: ${describeDrift(change).replace(displayName(entry), "it")}`] : []),
    ...(causesRollout(change) ? ["its pod template changes, so it will roll out"] : []),
    ...(change.migrateFrom ? [`its objects are first migrated from ${change.migrateFrom.join(" and ")}`] : []),
    ...(unverified ? [`not verified in advance: ${unverified}`] : []),
  ];
  return `${action} ${displayName(entry)}${remarks.length > 0 ? ` (${remarks.join("; ")})` : ""}`;
}

/** The changed fields, masked. Those that cause a rollout come first, so that a limit on lines does not hide them. */
export function diffLines({ fields, object, live }: Change, options: FormatOptions): string[] {
  const ordered = fields.toSorted((a, b) => Number(isInTemplate(b)) - Number(isInTemplate(a)));
  const isAdoption = live !== undefined && managerNames(live).length > 0 && !isAppliedByUs(live);
  return formatChanges(ordered, withoutServerFields(live ?? object), { ...options, isAdoption });
}
