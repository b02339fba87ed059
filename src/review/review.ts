import type { Revision } from "../engine/load/renderer.js";
import { compareIndexUses, indexUses } from "../engine/status/index-uses.js";
import type { Diagnostic } from "../patch/diagnostic.js";
import { sameVersion } from "../util/version.js";
import { checkUpstreamDifferences } from "./checks/upstream-differences.js";
import { judgeImmutableFields } from "./immutable-fields.js";
import type { Preview } from "./preview.js";
import { atField } from "./provider-set.js";
import { placeholderNotes } from "./variable-notes.js";

/** A preview, with all that a reviewer is told beside the changes. */
export interface Review extends Preview {
  /** The earlier render. Against a cluster there is one only for a change of version, if its release can be had. */
  before?: Revision;
  /** An error is something that the operator would refuse. */
  diagnostics: Diagnostic[];
}

export function reviewOf(preview: Preview, before: Revision | undefined, more: readonly Diagnostic[]): Review {
  const { revision, warnings, mask } = preview;
  if (before) mask.addSecretsOf(before.mask);
  const ofPlan = warnings.map((text) => atField(["spec"], "warning", "plan", text));
  const { changes, refusals } = judgeImmutableFields(preview);
  const diagnostics = [...(revision ? ofRender(revision, before) : []), ...ofPlan, ...refusals, ...more];
  return { ...preview, changes, before, diagnostics };
}

function ofRender(after: Revision, before: Revision | undefined): Diagnostic[] {
  const { provider, version, applications } = after;
  // Once a file names the new version, only a diff still knows the old one, and so which list indexes have moved.
  const movedIndexes =
    before && !sameVersion(before.version, version)
      ? compareIndexUses(indexUses(before.applications), indexUses(applications), version)
      : [];
  const suspended = atField(
    ["spec", "suspend"],
    "warning",
    "suspended",
    "it is suspended; this is what resuming it would do",
  );
  return [
    ...(provider.spec?.suspend ? [suspended] : []),
    ...after.diagnostics.filter(({ severity }) => severity === "warning"),
    ...movedIndexes,
    ...checkUpstreamDifferences({ provider, version, rendered: after, applications }),
    ...placeholderNotes(after),
  ];
}
