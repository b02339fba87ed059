// Every takeover changes some metadata that only the tools read. The rest is what a user must agree to.
import type { Change } from "../../apply/change.js";
import type { FieldChange } from "../../diff/compare.js";
import { LAST_APPLIED } from "../../diff/mask.js";
import { asMap } from "../../manifest/json.js";
import type { Review } from "../../review/review.js";

const TOOLS_ANNOTATIONS = [
  LAST_APPLIED,
  "deployment.kubernetes.io/revision",
  // Cluster API's own, which it writes again by itself.
  "crd-migration.cluster.x-k8s.io/observed-generation",
];

function isBookkeeping({ path: [top, field, key], before, after }: FieldChange): boolean {
  if (top !== "metadata") return false;
  if (field === "ownerReferences") return true;
  const keys = key === undefined ? Object.keys(asMap(before ?? after)) : [key];
  return field === "annotations" && keys.every((one) => TOOLS_ANNOTATIONS.some((name) => name === one));
}

export function realChanges(changes: readonly Change[]): Change[] {
  return changes
    .map((change) => ({ ...change, fields: change.fields.filter((field) => !isBookkeeping(field)) }))
    .filter(({ action, fields }) => fields.length > 0 || action === "create" || action === "recreate");
}

export function withRealChanges(review: Review): Review {
  const removals = review.removals.filter(({ skipReason }) => !skipReason);
  return { ...review, changes: realChanges(review.changes), removals, tolerated: [] };
}
