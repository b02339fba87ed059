import { choice, flag, listOf, struct, text, whole, type Field } from "./schema-builder.js";

const conditionFields = {
  status: choice("Whether the condition holds.", ["True", "False", "Unknown"]),
  reason: text("The cause, as one stable word."),
  message: text("The cause, for people.", { maxLength: 32768 }),
  observedGeneration: whole("The generation of the spec that this describes.", { format: "int64", minimum: 0 }),
  lastTransitionTime: text("When status last changed.", { format: "date-time" }),
};

export interface Condition {
  type: string;
  status: "True" | "False" | "Unknown";
  reason: string;
  message: string;
  observedGeneration?: number;
  lastTransitionTime: string;
}

export function conditionsOf(types: string): Field<Condition[]> {
  const condition = struct(
    "",
    { type: text(types), ...conditionFields },
    { required: ["type", "status", "reason", "message", "lastTransitionTime"] },
  );
  return listOf("Ready, Reconciling and Stalled follow kstatus.", condition, {
    "x-kubernetes-list-type": "map",
    "x-kubernetes-list-map-keys": ["type"],
  });
}

const patchResult = struct(
  "",
  {
    name: text("The entry's name, or its place, such as patches[0]."),
    policy: text("The ProviderPolicy that it is from, if any."),
    skipped: flag("The entry's versions range leaves out this version."),
    matchedCount: whole("How many objects it selected."),
    changedCount: whole("How many of them it changed."),
    matched: listOf("The first objects that it selected.", text()),
    changed: listOf("The first objects that it changed.", text()),
    warnings: listOf("What looks wrong about it.", text()),
  },
  { required: ["name"] },
);

const inventoryEntry = struct(
  "",
  {
    apiVersion: text("The version that the object was applied with."),
    kind: text("Its kind."),
    namespace: text("Its namespace, unless it is cluster-scoped."),
    name: text("Its name."),
    digest: text("Identifies the render that was last applied, which tells a new render from drift."),
    configDigest: text("Identifies the rendered Secrets and ConfigMaps that this workload was last applied with."),
    externalConfigDigest: text("The same for those outside the release, under rollout.restartOnConfigChange."),
    appliedDigest: text(
      "Identifies what the server stored of that render, which tells admission's changes from drift.",
    ),
    sharedListsDigest: text("Identifies the rendered lists that a platform may append to."),
    addedVersions: listOf("The API versions that the rollout under way has added to this CRD.", text()),
    withdrawnVersions: listOf("The API versions that the way back has yet to drop from this CRD.", text()),
    converters: listOf("The workloads that must be able to start for the added versions to be served.", text()),
    hasFinalizer: flag("Whether it is a custom resource with a finalizer, which must go before its controller."),
    awaitsPrune: flag("Whether it is no longer rendered, and goes once the workloads are healthy."),
    ownerLabel: text("Its cluster.x-k8s.io/provider label, where a patch changed that."),
    secretFields: listOf("The fields that hold a value of the config Secret, so that diffs mask them.", text()),
  },
  { required: ["apiVersion", "kind", "name"] },
);

const time = (description: string): Field<string> => text(description, { format: "date-time" });

const historyEntry = struct(
  "",
  {
    revision: whole("Counts the Provider's renders."),
    version: text("The provider's version in this revision."),
    startedAt: time("When its rollout began."),
    outcome: text("Progressing, Stabilizing, Succeeded, Failed, Superseded, or RolledBack for a restored revision."),
    message: text("Why it failed."),
  },
  { required: ["revision", "version", "startedAt", "outcome"] },
);

export const PHASES = [
  "Pending",
  "Waiting",
  "Blocked",
  "Rolling",
  "Held",
  "Switching",
  "Stabilizing",
  "Committing",
  "Ready",
  "Degraded",
  "RollingBack",
  "RolledBack",
  "Suspended",
  "Deleting",
] as const;

const revisionRef = (
  description: string,
): Field<{ id: string; version: string; contract?: string; spec?: string; tags?: string[] }> =>
  struct(
    description,
    {
      id: text("Identifies its spec and its inputs, but not the config Secret's values."),
      version: text("Its version."),
      contract: text("Its Cluster API contract."),
      tags: listOf("The tags of its images, by which its pods are known.", text()),
      spec: text("Its spec as JSON, if that is small, in case the rollback Secret is lost."),
    },
    { required: ["id", "version"] },
  );

const check = struct(
  "The verdict on a version that is asked for and not yet begun. The other members of the upgrade read it.",
  {
    generation: whole("The generation of the spec that asks for it.", { format: "int64" }),
    since: time("When that was first seen."),
    from: text("The committed version."),
    version: text("The version that is asked for."),
    contract: text("Its Cluster API contract."),
    result: text("Pending, Refused, Passed, or Pulled once the trial pull has passed too."),
    needsCommit: flag("Whether it is a legal step only once the version that runs is committed."),
  },
  { required: ["since", "version", "result"] },
);

const range = struct("What the source holds in the range of spec.version. The other Providers' ranges read it.", {
  generation: whole("The generation of the spec that has the range.", { format: "int64" }),
  from: text("The committed version."),
  available: listOf(
    "The newer releases in the range, newest first.",
    struct("", { version: text("Its version."), contract: text("Its contract.") }, { required: ["version"] }),
  ),
  incomplete: text("Why the source may hold more."),
  failed: struct(
    "The release that was rolled back. Only newer ones are tried.",
    { version: text("Its version."), retry: text("The value that the retry annotation had.") },
    { required: ["version"] },
  ),
});

const trialPull = struct(
  "The trial pull of that version's new images.",
  {
    digest: text("Identifies the images and how they are pulled."),
    startedAt: time("When its Pods were asked for. It is set for as long as one may exist."),
    endedAt: time("When it last had a verdict."),
    failure: text("Why an image could not be pulled."),
  },
  { required: ["digest"] },
);

const rollout = struct("What the operator needs to go on with the newest revision after a restart.", {
  digest: text("Identifies its render."),
  current: revisionRef("The newest revision. It is looked after while the spec cannot be applied."),
  previous: revisionRef("The revision whose pods it replaces, until they are gone."),
  superseded: revisionRef("An unfinished revision before it, whose pods may yet turn ready."),
  good: revisionRef("The revision that a rollback restores."),
  replacesPods: flag("Whether it replaces pods that were ready."),
  changesVersion: flag("Whether it moves to another version, forward or back."),
  from: text("The stable version that it replaces."),
  waitingSince: time("Since when its objects have not been healthy. The timeout counts from here."),
  readySince: time("Since when its pods have been ready with no restart. The stabilization window counts from here."),
  wasReady: flag("Whether it has been healthy at all."),
  restarts: whole("How often its containers had restarted when they were last seen ready."),
  firstCrash: text("The first crash of its pods. Later ones may only follow from a version no longer being served."),
  committing: flag("Whether the commit has begun, after which there is no way back."),
  stableAt: time("When it was seen to be healthy after every member's window had passed."),
  committedAt: time("When the Provider last began a commit."),
  rolledBack: struct("The failed revision that this one undoes.", {
    id: text("Identifies it. It is absent when another member of the upgrade failed."),
    digest: text("Identifies its render, in format version 2."),
    version: text("Its version."),
    generation: whole("The generation of the spec that asks for it.", { format: "int64" }),
    retry: text("The value that the retry annotation had."),
    message: text("Why it failed."),
  }),
});

const applied = struct("What the last applied revision was made from.", {
  generation: whole("The generation of its spec.", { format: "int64" }),
  releaseDigest: text("Identifies the text of its release."),
  spec: text("Its spec as JSON, if that is small, so that it can be rendered again while a newer one fails."),
});

const appliedPolicy = struct(
  "",
  { name: text("The policy's name."), spec: text("Its spec as JSON, as it was when it reached this Provider.") },
  { required: ["name", "spec"] },
);

const policyCheck = struct("The verdict on policies that have yet to reach the Provider.", {
  digest: text("Identifies the policies."),
  generation: whole("The generation of the spec that they were checked with.", { format: "int64" }),
  since: time("When they were first checked."),
  result: text("Pending, Refused, Passed, or Unchanged if they would write nothing."),
  message: text("Why they did not."),
});

export const statusSchema = struct(
  "What the operator last did and saw.",
  {
    observedGeneration: whole("The generation of the spec that the conditions describe.", { format: "int64" }),
    observedInputs: listOf(
      "The Secrets and ConfigMaps that they describe, each as KIND/NAMESPACE/NAME@RESOURCEVERSION.",
      text(),
    ),
    phase: text(`The state of the rollout: ${PHASES.join(", ")}.`),
    installedVersion: text("The version whose workloads are applied. Ready says whether its pods are up."),
    stableVersion: text("The last version that was committed. Until a newer one is, going back to it is allowed."),
    resolvedVersion: text("The version chosen for a spec.version that is empty or a range."),
    contract: text("The Cluster API contract of the installed version."),
    conditions: conditionsOf(
      "Ready, Reconciling, Stalled, Drifted, Suspended, PreflightCheckPassed, ProviderInstalled or ProviderUpgraded.",
    ),
    history: listOf("The last ten revisions, newest first.", historyEntry),
    rollout,
    serial: whole(
      "Counts the steps of every change of version. A status from a backup has a lower count than its Secret.",
    ),
    check,
    range,
    trialPull,
    applied,
    policies: listOf("The ProviderPolicies that it has at present.", appliedPolicy),
    policyCheck,
    unprovenPolicies: listOf("The policies whose last change stops here, unless this Provider is Ready.", text()),
    rollbackDigest: text("Identifies the revision in a rollback Secret of format version 2."),
    withheldPrune: text("While a prune is withheld, the value of the allow-prune annotation that confirms it."),
    unusedSince: time("Under DeleteIfUnused, since when nothing has needed the deleted Provider."),
    patches: listOf("What each patch entry matched and changed in the last render.", patchResult),
    warnings: listOf("Settings that reach nothing or are overridden, and the API server's warnings.", text()),
    movedIndexes: listOf("Those warnings that are about list indexes which the last upgrade moved.", text()),
    inventory: listOf("Every object that the Provider may have written. Nothing else is ever deleted.", inventoryEntry),
    lastChange: struct("The last write to the provider's objects.", {
      time: text("When it was made.", { format: "date-time" }),
      summary: text("What was written, and why."),
      diff: text("The changed fields, with secret values masked."),
    }),
  },
  // kstatus takes an object without observedGeneration for current.
  { default: { observedGeneration: -1 } },
);
