// What users may rely on in a status. The source takes its types from these tables, and docs/api.md is made from them.
import type { ProviderStatus } from "./provider.js";
import type { PHASES } from "./schema-status.js";

/** Whether a field is public, or which of its own fields are. The others are the operator's notes. */
export const PUBLIC_FIELDS: Record<keyof ProviderStatus, boolean | string[]> = {
  observedGeneration: true,
  phase: true,
  installedVersion: true,
  stableVersion: true,
  resolvedVersion: true,
  contract: true,
  conditions: true,
  history: true,
  withheldPrune: true,
  patches: true,
  warnings: true,
  inventory: ["apiVersion", "kind", "namespace", "name"],
  lastChange: true,
  observedInputs: false,
  rollout: false,
  serial: false,
  check: false,
  range: false,
  trialPull: false,
  applied: false,
  policies: false,
  policyCheck: false,
  unprovenPolicies: false,
  rollbackDigest: false,
  unusedSince: false,
  movedIndexes: false,
};

export const PHASE_MEANINGS: Record<(typeof PHASES)[number], string> = {
  Pending: "Nothing is installed yet. The reason of Ready says why.",
  Waiting: "The spec waits for something expected, such as a download or its turn. What runs is looked after.",
  Blocked: "The spec is refused, or cannot be rendered. What runs is looked after.",
  Rolling: "A revision is being written, or its pods are starting.",
  Held: "The rollout has failed, and stays in place. It goes on if its pods recover.",
  Switching: "The new pods are ready, and what only the old ones needed is taken away.",
  Stabilizing: "The new version serves, and a revert can still take it back.",
  Committing: "The way back is being closed.",
  Ready: "The spec is applied, and its workloads are healthy.",
  Degraded: "A workload has turned unhealthy outside a rollout.",
  RollingBack: "The last good revision is being restored.",
  RolledBack: "The last good revision runs in place of the one that the spec asks for.",
  Suspended: "`spec.suspend` is set, so nothing is checked or written.",
  Deleting: "The Provider is deleted. It waits until it is unused, or its objects are being removed.",
};

/** Reasons of Ready that need nothing but time. */
export const PROGRESS_REASONS = {
  Downloading: "A release is being downloaded, or the releases of a range are being listed.",
  WaitingForUpgrade: "Another member of the [upgrade](upgrades.md) comes first. The message says which, and why.",
  WaitingForPolicy: "A change of a [policy](policies.md) has yet to reach the Provider.",
  Applying: "Objects are being written.",
  Progressing: "A workload is not ready yet. The message says what its pods lack.",
  Pruning: "Objects that are no longer rendered are being deleted.",
  RollingBack: "The last good revision is being restored.",
  Deleting: "The objects of a deleted Provider are being removed.",
  InUse:
    "A deleted Provider waits for what is named. You can [cancel the deletion, or insist](operations.md#deleting).",
};

/** Reasons of Ready that need someone, each with what to do. */
export const FAILURE_REASONS = {
  IncorrectVersionFormat: "Give `spec.version` a version such as v1.12.0, or a [range](planning.md#follow-a-range).",
  NoVersionInRange: "No release in the [range](planning.md#follow-a-range) is a legal step. Change the range.",
  UnsupportedProviderDowngradeReason:
    "The version is of an earlier minor series than the committed one. Choose another, or see [Upgrades](upgrades.md).",
  ComponentsUpgradeError: "The step is not supported. Take the [steps of a plan](planning.md) in turn.",
  CAPIVersionIncompatibility:
    "Choose a version that [fits the others](planning.md#the-rules), or [preload](sources.md#closed-networks) the one that is missing.",
  IncorrectCoreProviderNameReason: "Name the CoreProvider `cluster-api`.",
  MoreThanOneExists: "A provider can be installed once. Delete the duplicate, which removes nothing.",
  WaitingForCoreProviderReady: "Look at the CoreProvider. Only an install or a change of version waits for it.",
  WaitingForCertManager: "Install cert-manager, or [drop its objects](patching.md#run-without-cert-manager).",
  WaitingForKinds: "Install the CRDs that are named, or drop those objects with a patch.",
  FetchConfigValidationError: "Fix `fetchConfig` or clusterctl.yaml.",
  UnknownProvider: "Fix the Provider's name, or give it a [source](sources.md).",
  InvalidGithubTokenError: "Renew `github-token` in the config Secret.",
  CrossNamespaceReference: "Move the Secret or ConfigMap to the Provider's namespace.",
  ComponentsFetchError: "Check the [source](sources.md), or add the missing Secret, ConfigMap or variable.",
  ComponentsCustomizationError: "Fix the field of the spec that is named.",
  ComponentsPatchError: "Fix the patch entry that is named; see [Errors](patching.md#errors).",
  ComponentsImageOverrideError: "Fix the images of clusterctl.yaml.",
  InvalidObject: "The API server refuses a rendered object. Fix the field or patch entry that is named.",
  ImmutableField: "Undo the change, or list the object in `spec.recreate` to have it deleted and created again.",
  OwnedByAnotherProvider: "Drop the object from one of the two Providers.",
  InputIsRendered: "Rename the Secret or ConfigMap, or drop the rendered object of that name with a patch.",
  MissingPermission: "[Grant it](installation.md#permissions).",
  PruneWithheld:
    "Mend the release. If the loss is meant, set the annotation `operator.cluster.x-k8s.io/allow-prune` to `status.withheldPrune`.",
  UpgradedByClusterctl:
    "Someone ran `clusterctl upgrade`, so nothing is repaired. Set `spec.version` to the version that now runs.",
  StatusTooLarge:
    "The spec and the inventory do not fit in one object. Move patches to `patchesFrom`, or render fewer objects.",
  ImagePullFailed:
    "A new image could not be pulled on trial, so the upgrade wrote nothing. Mend the image, mirror or pull secret. The pull is tried again.",
  WorkloadFailed:
    "A rollout has failed, or the cluster refuses a CRD's names. Fix the spec, or [revert it](runbooks.md#providerupgradeheld).",
  RolledBack:
    "The last good revision runs again. Change the spec, or give the annotation `operator.cluster.x-k8s.io/retry` a new value.",
  InstallFailed: "The API server failed or refused. The operator tries again, with backoff.",
  OldComponentsDeletionError: "An object could not be deleted. The operator tries again, with backoff.",
};

/** The reasons that a condition has while it is True, each with that condition. */
export const HOLDING_REASONS = {
  DeploymentAvailable: ["Ready", "The current spec is applied, every workload has rolled out, and pruning is done."],
  PreflightChecksPassed: ["PreflightCheckPassed", "The spec has passed the first checks."],
  ProviderInstalled: ["ProviderInstalled", "Its workloads are applied, although their pods may not be ready."],
  ProviderUpgraded: ["ProviderUpgraded", "The new pods have rolled out. The message says how long a revert is open."],
  DriftReported: ["Drifted", "Drift is left in place, as `spec.drift` asks."],
  Contested: ["Drifted", "Another writer keeps changing an object back, so its repairs are slowed."],
  Suspended: ["Suspended", "`spec.suspend` is set. Ready has this reason too, if nothing was ever reconciled."],
};

export const POLICY_REASONS = {
  Ready: "It has reached every Provider that it selects.",
  Checking: "It is being checked against the Providers.",
  Progressing: "It is reaching one Provider after another.",
  InvalidSpec: "Fix the field that is named.",
  PolicyRefused: "A Provider does not pass its check with it, so it reaches none. Fix the policy or that Provider.",
  RolloutFailed: "It stopped at the Provider that is named. Fix the policy, or revert it.",
};

export type ProgressReason = keyof typeof PROGRESS_REASONS;
export type ConditionReason = ProgressReason | keyof typeof FAILURE_REASONS | keyof typeof HOLDING_REASONS;
