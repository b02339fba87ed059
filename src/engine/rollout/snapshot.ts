// The data that passes from observe to decide, and from decide to execute.
import type { Provider, ProviderStatus } from "../../api/provider.js";
import { PHASES } from "../../api/schema-status.js";
import type { ApplySpec, Change, Plan } from "../../apply/change.js";
import type { InventoryEntry } from "../../apply/inventory.js";
import type { CrdState } from "../../apply/observed.js";
import type { PlannedObject } from "../../apply/plan/planned-object.js";
import type { CrdVersions, VersionNotes } from "../../apply/rollout/crd-versions.js";
import type { Pods } from "../../apply/rollout/pods.js";
import type { OldRender, Write } from "../../apply/rollout/steps.js";
import type { Mask } from "../../diff/mask.js";
import type { KubeObject } from "../../manifest/object.js";
import type { Failure, Notice, Outcome } from "../result.js";
import type { Goal } from "../upgrade/goals.js";
import type { TrialState } from "../upgrade/trial-pull.js";
import type { RenderedRevision } from "./revision.js";

export type Phase = (typeof PHASES)[number];

/** What the spec asks for. */
export interface Desired {
  /** Absent when it cannot be rendered. */
  revision?: RenderedRevision;
  /** Absent when it was not planned. */
  planned?: Planned;
  /** Why it cannot be applied, or not yet. */
  obstacle?: Outcome;
  /** The version that runs, by the status or else by clusterctl's inventory. */
  running?: string;
  /** What the status says of the render. */
  report: ProviderStatus;
}

/** A revision, compared with the cluster. */
export interface Planned {
  revision: RenderedRevision;
  spec: ApplySpec;
  /** Its `observed` also has the workloads that are no longer rendered. */
  plan: Plan;
  mask: Mask;
  /** Why it must not be written. Its drift is still repaired. */
  refusal?: Failure;
  /** The value of the annotation that confirms a prune which is the refusal. */
  withheldPrune?: string;
  /** The Provider's record in clusterctl's inventory. */
  record?: KubeObject;
  /** Set when some of its objects cannot be watched. */
  recheckMs?: number;
}

/** All that decides which revision is run. */
export interface Intent {
  now: number;
  /** Its status is what the cluster bears out. */
  provider: Provider;
  /** What the other Providers allow. */
  goal: Goal;
  desired: Desired;
  trial: TrialState;
}

/** The revision that is run, and all that decides its next step. */
export interface Run extends Planned {
  /** By key, the pods of each workload, those that are no longer rendered included. */
  pods: ReadonlyMap<string, Pods>;
  /** Empty when no old pod is left, or their revision is not known. */
  old: OldRender;
  /** Whether the revision that a rollback would restore can be rendered. */
  hasGood: boolean;
  /** By key, the CRDs whose objects have been swept since the way back began. */
  swept: Pick<ReadonlySet<string>, "has">;
}

export interface Snapshot extends Intent {
  /** Absent when there is no revision to run. */
  run?: Run;
  /** Why a revision other than the spec's could not be observed. */
  unobserved?: Failure;
}

export type Action =
  /** Writes the rollback Secret, unless it is up to date. */
  | { type: "keep" }
  /** Puts on record that the way back is closed. */
  | { type: "commit" }
  | { type: "startTrial" | "endTrial"; pods: KubeObject[] }
  /** Rewrites the objects that are stored in a version which these changes drop. */
  | { type: "migrate"; changes: Change[] }
  /** Takes managedFields entries off objects. `unanswered` are the webhook configurations that may be in the way. */
  | { type: "sweep"; crds: CrdVersions[]; unanswered: KubeObject[]; abandoned: InventoryEntry[] }
  | { type: "apply"; batches: Write[][] }
  | { type: "repair"; objects: PlannedObject[] }
  | { type: "serve"; entry: InventoryEntry; crd: CrdState; flags: Map<string, boolean> }
  | { type: "prune"; entries: InventoryEntry[]; sparesData: boolean }
  /** Writes the version into clusterctl's inventory. */
  | { type: "record" };

export interface Decision {
  phase: Phase;
  outcome: Outcome;
  /** True whether or not the actions succeed. The executor adds the inventory. */
  status: ProviderStatus;
  actions: Action[];
  /** By key, what the inventory notes of each CRD's versions. */
  versionNotes: ReadonlyMap<string, VersionNotes>;
  /** Whether the workloads of the current spec are written. */
  isApplied?: boolean;
  /** Until when the way back is open, in words. */
  openUntil?: string;
  warnings: string[];
  notices?: Notice[];
  /** Zero asks for the next decision at once. */
  recheckMs?: number;
}
