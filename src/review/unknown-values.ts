import type { Change } from "../apply/change.js";
import { configsUsedBy } from "../apply/plan/config-rollout.js";
import type { FieldChange } from "../diff/compare.js";
import { variableField } from "../diff/mask.js";
import type { Revision } from "../engine/load/renderer.js";
import { equal, isMap, type Json } from "../manifest/json.js";
import { displayName, objectKey } from "../manifest/object.js";
import { flagName } from "../manifest/workload.js";
import type { Diagnostic } from "../patch/diagnostic.js";
import { hasPlaceholder } from "../render/variables/placeholders.js";
import { listSome } from "../util/text.js";
import type { Preview } from "./preview.js";
import { atField } from "./provider-set.js";
import { isConfigDigest } from "./summary/workloads.js";

/**
 * A placeholder always differs from the value in the cluster, and that difference is no change. This takes such fields
 * out of a preview, and names the objects that could therefore not be compared in full.
 */
export function withoutUnknownValues(preview: Preview): { preview: Preview; notes: Diagnostic[] } {
  const { revision } = preview;
  if (!revision || revision.components.placeholders.length === 0) return { preview, notes: [] };
  const unknownFields = placeholderFields(revision);
  const holders = new Map(
    revision.objects.filter((one) => unknownFields.has(objectKey(one))).map((one) => [objectKey(one), one]),
  );

  function known(change: Change): Change[] {
    const readsUnknown = configsUsedBy(change.object, holders).length > 0;
    const unknown = unknownFields.get(objectKey(change.object));
    // Of an object that may not be read, the planner knows only that the render differs, as a placeholder always makes it.
    if (unknown && change.action === "update" && !change.live) return [];
    if (change.fields.length === 0) return [change];
    const fields = change.fields
      .filter((field) => !(readsUnknown && isConfigDigest(field)))
      .map((field) => (unknown ? assumeUnchanged(field, unknown) : field))
      .filter(({ before, after }) => !equal(before, after));
    return fields.length > 0 ? [{ ...change, fields }] : [];
  }
  const names = [...holders.values()].map(displayName);
  const detail = `the fields of ${listSome(names)} that hold placeholders were not compared with the cluster`;
  return {
    preview: { ...preview, changes: preview.changes.flatMap(known), tolerated: preview.tolerated.flatMap(known) },
    notes: names.length > 0 ? [atField(["spec", "configSecret"], "note", "unverified", detail)] : [],
  };
}

/** By object key, the fields that a placeholder fills. */
function placeholderFields({ histories, variables }: Revision): Map<string, string[]> {
  const fields = new Map<string, string[]>();
  for (const history of histories) {
    const uses = (variables.get(history) ?? []).filter(({ isPlaceholder }) => isPlaceholder);
    if (uses.length > 0)
      fields.set(
        objectKey(history.current),
        uses.map(({ path }) => variableField(path)),
      );
  }
  return fields;
}

/** Puts the live value in the place of each placeholder. A placeholder for a number or a boolean is known by its field. */
function assumeUnchanged(field: FieldChange, unknown: readonly string[]): FieldChange {
  const { path, before, after } = field;
  if (before === undefined || after === undefined) return field;
  if (typeof after === "string") return hasPlaceholder(after) ? { ...field, after: before } : field;
  if (!Array.isArray(before) || !Array.isArray(after))
    return !isMap(after) && unknown.includes(variableField(path)) ? { ...field, after: before } : field;
  const liveTwin = (item: Json, index: number): Json | undefined =>
    flagName(item) ? before.find((other) => flagName(other) === flagName(item)) : before[index];
  const items = after.map((item, index) =>
    typeof item === "string" && hasPlaceholder(item) ? (liveTwin(item, index) ?? item) : item,
  );
  return { ...field, after: items };
}
