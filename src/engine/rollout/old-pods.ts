// Which revision the old pods are of. Where one rollout interrupts another, there are two that they may be of.
import type { Provider, ProviderStatus } from "../../api/provider.js";
import type { Plan } from "../../apply/change.js";
import type { WorkloadState } from "../../apply/observed.js";
import type { Pods } from "../../apply/rollout/pods.js";
import { aboutToRoll } from "../../apply/rollout/steps.js";
import { objectKey, type KubeObject } from "../../manifest/object.js";
import { imageTagsOf, rollsOut } from "../../manifest/workload.js";
import { open, withNotes, type Notes, type Opening, type RevisionRef } from "./notes.js";
import type { Planned } from "./snapshot.js";

const HOLDS_IMAGE = /(?:spec|template|ontainers|image)$/;

/** The status with the planned revision as its newest, and with the revision whose pods that replaces. */
export function opened(
  { status: before = {} }: Provider,
  { revision, spec, plan, refusal }: Planned,
  pods: ReadonlyMap<string, Pods>,
  more: Pick<Opening, "now"> & Partial<Opening>,
): ProviderStatus {
  if (refusal) return before;
  const workloadOf = (key: string): WorkloadState | undefined => plan.observed.get(key)?.workload;
  const rolling = [...aboutToRoll(plan)];
  const { current, superseded: earlier } = before.rollout ?? {};
  // The tags go into the status, so an image that a secret value went into gives none.
  const isPublic = (one: KubeObject): boolean =>
    !spec.secretFields.get(objectKey(one))?.some((field) => HOLDS_IMAGE.test(field));
  const tags = [...new Set(plan.objects.filter(rollsOut).filter(isPublic).flatMap(imageTagsOf))];
  const status = open(before, {
    ...{ digest: revision.digest, revision: { ...revision.ref, tags }, running: undefined, rolledBack: undefined },
    replacesPods: rolling.some((key) => workloadOf(key)?.ready),
    isUnwritten: rolling.some((key) => hasTagsOf(earlier, current, workloadOf(key)?.tags ?? [])),
    ...more,
  });
  const { later } = oldPodsOf(status.rollout ?? {}, plan, pods).find((one) => one.later && !one.hasPrevious) ?? {};
  return later ? withNotes(status, { previous: later, superseded: undefined }) : status;
}

/** For each workload, whether `previous` has a ready pod, and which later revision has one that is being replaced. */
export function oldPodsOf(
  { previous, superseded, current }: Notes,
  plan: Plan,
  pods: ReadonlyMap<string, Pods>,
): { hasPrevious: boolean; later?: RevisionRef }[] {
  const rolling = aboutToRoll(plan);
  const isAlike = superseded && !hasTagsOf(superseded, previous, superseded.tags ?? []);
  return [...pods].map(([key, { newReady, oldReady, oldTags = (oldReady > 0 && previous?.tags) || [] }]) => {
    const newTags = (newReady > 0 && plan.observed.get(key)?.workload?.tags) || [];
    const replaced = rolling.has(key) ? [...oldTags, ...newTags] : oldTags;
    // Pods with the same images cannot be told apart, so those of the template are taken for the later revision's.
    if (isAlike && rolling.has(key) && newReady > 0) return { hasPrevious: false, later: superseded };
    // A new credential replaces the pods of the current revision.
    const later = [superseded, previous?.tags && current].find((ref) => hasTagsOf(ref, previous, replaced));
    return { later, hasPrevious: hasTagsOf(previous, later, [...oldTags, ...newTags]) };
  });
}

/** Whether one of the tags is this revision's, and not the other's too. */
function hasTagsOf(
  revision: RevisionRef | undefined,
  other: RevisionRef | undefined,
  tags: readonly string[],
): boolean {
  return tags.some((tag) => revision?.tags?.includes(tag) && !other?.tags?.includes(tag));
}
