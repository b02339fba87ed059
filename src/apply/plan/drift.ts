import type { FieldChange } from "../../diff/compare.js";
import { asText } from "../../manifest/json.js";
import type { KubeObject } from "../../manifest/object.js";
import { getAt } from "../../manifest/path.js";
import type { Change } from "../change.js";
import type { InventoryEntry } from "../inventory.js";
import { appliedHashOf, holdersOf, isOurField, otherWriters, wasSentByUs } from "../managed-fields/managed-fields.js";

/**
 * Classifies a difference between a live object and the render that was last applied to it. Returns the change as
 * drift, or undefined when it only shows what admission does to our own write.
 */
export function asDrift(change: Change, recorded: InventoryEntry | undefined): Change | undefined {
  const { live, fields } = change;
  if (change.action === "adopt") return change;
  if (!live) return { ...change, driftedBy: [] };
  const edits = fields.filter((field) => !isAdmissionsDoing(field, change, live));
  // Our own fields may also differ because a write of another render landed and was never recorded.
  const isAsRecorded = (): boolean =>
    !fields.some(({ path }) => isOurField(live, path)) || recorded?.appliedDigest === appliedHashOf(live);
  if (edits.length === 0 && fields.length > 0 && isAsRecorded()) return undefined;
  const paths = edits.map(({ path }) => path);
  return { ...change, driftedBy: otherWriters(live, paths) };
}

/** Whoever changes or removes a field takes it from us. Admission changes our request, and so takes nothing. */
function isAdmissionsDoing({ path, reordered }: FieldChange, { object, takeover }: Change, live: KubeObject): boolean {
  if (reordered) return false;
  const isTakenOver = holdersOf(live, path).some(({ manager }) => takeover?.managers.includes(asText(manager)));
  if (isTakenOver) return false;
  return getAt(object, path) === undefined ? !wasSentByUs(live, path) : isOurField(live, path);
}
