import { compare } from "../../diff/compare.js";
import { displayName } from "../../manifest/object.js";
import { formatPath } from "../../manifest/path.js";
import { warning, type Diagnostic } from "../../patch/diagnostic.js";
import { applyMergePatch } from "../../patch/dialects/merge-patch.js";
import type { Entry } from "../../patch/entries.js";
import { patchOrigin } from "../../patch/origin.js";
import type { PatchTrace } from "../../patch/run.js";
import { listSome } from "../../util/text.js";
import type { CheckInput } from "./check.js";

/** The entries that give another result here than in cluster-api-operator. `diff` shows these as well as `lint`. */
export function checkUpstreamDifferences({ rendered }: CheckInput): Diagnostic[] {
  const notes = new Map<Entry, Diagnostic>();
  for (const application of rendered?.applications ?? []) {
    const { entry } = application;
    const detail = notes.has(entry) ? undefined : upstreamDifference(application);
    if (detail) notes.set(entry, { ...warning("differs-from-upstream", patchOrigin(entry), detail), severity: "note" });
  }
  return [...notes.values()];
}

function upstreamDifference({ step, object, context }: PatchTrace): string | undefined {
  const { body } = step;
  if (body.type !== "strategic" || !body.inferred) return undefined;
  const ours = step.edit(object, context);
  if (!ours) return `removes ${displayName(object)}, which upstream's patches cannot do`;
  const lists = compare(applyMergePatch(object, body.patch), ours).map(({ path }) => {
    const end = path.findIndex((segment) => typeof segment !== "string");
    return formatPath(end === -1 ? path : path.slice(0, end));
  });
  if (lists.length === 0) return undefined;
  return `differs from upstream: ${listSome([...new Set(lists)], 3)} of ${displayName(object)} is merged here, and replaced there; add "type: strategic" if that is meant, or "type: merge" for upstream's reading`;
}
