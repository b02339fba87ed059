import type { FieldChange } from "../diff/compare.js";
import type { KubeObject, ObjectRef } from "../manifest/object.js";
import type { Path } from "../manifest/path.js";
import type { InventoryEntry, Ownership } from "./inventory.js";
import type { Takeover } from "./managed-fields/managed-fields.js";
import type { Observed } from "./observed.js";
import type { ApplyProblem } from "./problems.js";

/** What the cluster should hold, and how firmly. */
export interface ApplySpec extends Ownership {
  objects: readonly KubeObject[];
  inventory: readonly InventoryEntry[];
  /** By object key, to be recorded in the inventory. */
  secretFields: ReadonlyMap<string, string[]>;
  /** Under a new owner, such as one restored from a backup, every object is a new render and none is drift. */
  ownerUid: string | undefined;
  ignoredPaths: (object: KubeObject) => Path[];
  driftMode: (object: KubeObject) => "Repair" | "Report" | "Off";
  mayRecreate: (object: KubeObject) => boolean;
  /** Whether a field that the server does not know may be left out, rather than stop the plan. */
  mayDropUnknown?: (object: KubeObject, path: Path) => boolean;
  /** By key, the Secrets and ConfigMaps outside `objects` whose changes restart the pods that read them. */
  externalConfigs?: ReadonlyMap<string, KubeObject>;
  /** Sends the objects without their owner reference, which leaves the order of their deletion to the owner. */
  omitsOwner?: boolean;
  /** By key, rendered objects that are neither written nor pruned. */
  leavesAlone?: Pick<ReadonlySet<string>, "has">;
  /** Whether a CRD that another owner has may be used although it differs from the render. */
  mayShareUnlike?: (ref: ObjectRef) => boolean;
  /** The objects of a revision that is committed before this one is written. */
  committedFirst?: readonly KubeObject[];
  /** Whether no pod of any revision has run. */
  isFirstInstall?: boolean;
  /** A preview does not count a missing namespace, kind or permission as a fault. It says what it could not check. */
  isPreview?: boolean;
}

/** One object that is not as it should be. */
export interface Change {
  /** `adopt` changes no field, only who manages them. */
  action: "create" | "update" | "adopt" | "recreate";
  /** The body to apply. */
  object: KubeObject;
  /** Its inventory entry once it is written. */
  entry: InventoryEntry;
  /** The render and the policies that it was planned for. */
  planCacheKey: string;
  live?: KubeObject;
  fields: FieldChange[];
  takeover?: Takeover;
  /** Set when the cluster changed and the render did not: the field managers that did it, where on record. */
  driftedBy?: string[];
  /** Why the server could not check it in advance. */
  unverified?: string;
  /** For a CRD, the versions that it drops while objects may be stored in them. Those are migrated first. */
  migrateFrom?: string[];
  /** The server's warnings about the body. */
  warnings?: string[];
}

export interface Plan {
  /** Every rendered object, in the form in which it is applied. */
  objects: KubeObject[];
  changes: Change[];
  /** Drift that the policy says to report and leave. */
  tolerated: Change[];
  /** Every object that was or may be written, as it stands before the first write. */
  inventoryBefore: InventoryEntry[];
  /** The rendered objects, once every change is written. */
  inventoryAfter: InventoryEntry[];
  /** No longer rendered. */
  stale: InventoryEntry[];
  /** By key, the state of each rendered object before the first write. */
  observed: ReadonlyMap<string, Observed>;
  /** The API server's warnings, each with its object's name. */
  warnings: string[];
  /** The objects that the server could not check. */
  unverified: { entry: InventoryEntry; reason: string }[];
  /** Why the revision cannot be written. The objects that these are about have no change. */
  problems: ApplyProblem[];
}
