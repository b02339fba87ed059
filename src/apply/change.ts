import type { FieldChange } from "../diff/compare.js";
import type { KubeObject, ObjectRef } from "../manifest/object.js";
import type { Path } from "../manifest/path.js";
import type { InventoryEntry, OwnerMark } from "./inventory.js";
import type { Takeover } from "./managed-fields/managed-fields.js";

/** What may be deleted, and what must not be touched. */
export interface Ownership {
  mark: OwnerMark;
  /** Names whoever else has the object. */
  otherOwner: (ref: ObjectRef, live?: KubeObject) => string | undefined;
}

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
  /** A preview does not count a missing namespace or kind as a fault: it may come with the same commit. */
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
  /** What LiveStateCache remember it by. */
  signature: string;
  live?: KubeObject;
  fields: FieldChange[];
  takeover?: Takeover;
  /** Set when the cluster changed and the render did not: the field managers that did it, where on record. */
  driftedBy?: string[];
  /** Why the server could not check it in advance. */
  unverified?: string;
}

export interface Plan {
  changes: Change[];
  /** Drift that the policy says to report and leave. */
  tolerated: Change[];
  /** Must be on record before the first write. */
  inventoryBefore: InventoryEntry[];
  /** The rendered objects, once every change is written. */
  inventoryAfter: InventoryEntry[];
  /** No longer rendered. */
  stale: InventoryEntry[];
}
