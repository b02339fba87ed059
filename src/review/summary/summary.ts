import type { Change } from "../../apply/change.js";
import { displayName } from "../../manifest/object.js";
import { sameVersion } from "../../util/version.js";
import { isAboutDeletion } from "../deletions.js";
import type { Review } from "../review.js";
import { crdChangesOf, type CrdChange } from "./crds.js";
import { grantChangesOf, ruleChangesOf, type GrantChange, type RuleChange } from "./permissions.js";
import { revertOf, type Revert } from "./revert.js";
import type { Transition } from "./transition.js";
import { editedSecrets, newlyRequired, type EditedSecret, type RequiredVariable } from "./variables.js";
import { webhookChangesOf, type WebhookChange } from "./webhooks.js";
import { imageChangesOf, restartsOf, type ImageChange, type Restart } from "./workloads.js";

/** What a reviewer needs to know of one Provider's change. It may quote secret values, so redact it before it is shown. */
export interface Summary {
  /** A new Provider has no `from`, and a deleted one has no `to`. */
  version: { from?: string; to?: string };
  restarts: Restart[];
  images: ImageChange[];
  rules: RuleChange[];
  grants: GrantChange[];
  pruned: string[];
  crds: CrdChange[];
  webhooks: WebhookChange[];
  requiredVariables: RequiredVariable[];
  editedSecrets: EditedSecret[];
  revert: Revert;
  /** The objects that change, and that the rest says nothing of, since the caller may not read them. */
  unread: string[];
}

export interface Reviewed {
  review: Review;
  summary: Summary;
}

export function summarize(review: Review): Summary {
  const { provider, before, revision: after } = review;
  const version = { from: review.running, to: after?.version };
  const transitions = transitionsOf(review);
  const crds = crdChangesOf(transitions);
  // A running release that can no longer be read leaves nothing to compare the variables with.
  const knowsEarlier = before !== undefined || version.from === undefined;
  const losesNamespace = review.diagnostics.some(({ code }) => code === "namespace-removed");
  return {
    version,
    restarts: restartsOf(transitions),
    images: imageChangesOf(transitions),
    rules: ruleChangesOf(transitions),
    grants: grantChangesOf(transitions),
    pruned: transitions.filter((one) => !one.after).map(({ object }) => displayName(object)),
    crds,
    webhooks: webhookChangesOf(transitions),
    requiredVariables: after && knowsEarlier ? newlyRequired(before, after) : [],
    editedSecrets: before && after ? editedSecrets(before, after) : [],
    revert: revertOf(provider, version, transitions, crds, losesNamespace),
    unread: review.changes.filter(isUnread).map(({ entry }) => displayName(entry)),
  };
}

const isUnread = ({ action, live }: Change): boolean => action !== "create" && !live;

function transitionsOf({ changes, removals }: Review): Transition[] {
  const written = changes
    .filter((change) => !isUnread(change))
    .map(({ object, live, fields, action, migrateFrom }) => ({
      object,
      before: live,
      after: object,
      fields,
      migrateFrom,
      isRecreated: action === "recreate",
    }));
  const deleted = removals.flatMap(({ live, skipReason }) =>
    live && !skipReason ? [{ object: live, before: live, fields: [] }] : [],
  );
  return [...written, ...deleted];
}

/** Whether the operator would write or delete anything, may do so for a value that cannot be read, or a deletion comes closer. */
export function isDifferent({ review, summary }: Reviewed): boolean {
  if (review.diagnostics.some(isAboutDeletion)) return true;
  return review.changes.length + summary.pruned.length + summary.editedSecrets.length > 0;
}

/** Whether the change only edits fields, in a way that each field's own line of the diff tells in full. */
export function isRoutine(summary: Summary): boolean {
  const { from, to } = summary.version;
  const isSameVersion = from !== undefined && to !== undefined && sameVersion(from, to);
  const hasHiddenCause = summary.restarts.some(({ configs }) => configs.length > 0);
  const { rules, grants, crds, webhooks, requiredVariables, editedSecrets, revert } = summary;
  const findings = [rules, grants, crds, webhooks, requiredVariables, editedSecrets, revert.losesDataOf].flat();
  return isSameVersion && !hasHiddenCause && findings.length === 0;
}
