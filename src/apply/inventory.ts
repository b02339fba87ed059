import { keyOf, type KubeObject, type ObjectRef } from "../manifest/object.js";

/** An object that may have been written. Only what an inventory lists is ever deleted. */
export interface InventoryEntry extends ObjectRef {
  /** The hash of the render that was last applied. A difference is drift only while the render still has this hash. */
  digest?: string;
  /** The rendered Secrets and ConfigMaps that a workload's pods were started with. */
  configDigest?: string;
  /** The same for those that the release does not contain, where `restartOnConfigChange` asks for it. */
  externalConfigDigest?: string;
  /** The values of our fields as the server stored them. While it matches, no other render has been written since. */
  appliedDigest?: string;
  /** The rendered lists that a platform may append to. While it matches, what they have gained is the platform's. */
  sharedListsDigest?: string;
  /** For a CRD, the API versions that the rollout under way has added. */
  addedVersions?: string[];
  /** For a CRD, the API versions that the way back has stopped serving, and has yet to drop. */
  withdrawnVersions?: string[];
  /** For a CRD with added versions, the keys of the workloads that convert its objects. */
  converters?: string[];
  /** Set on a custom resource that was seen with a finalizer, and so must be deleted before its controller. */
  hasFinalizer?: boolean;
  /** Set once a render without the object has been applied. It is pruned when that render is healthy. */
  awaitsPrune?: boolean;
  /** The value of the owner's label, where it is not the usual one. */
  ownerLabel?: string;
  /** The fields that were given secret values. A later render may no longer know them, and must still mask them. */
  secretFields?: string[];
}

/** The label that says an object is still ours. */
export interface OwnerMark {
  label: string;
  value: string;
}

/** What may be deleted, and what must not be touched. */
export interface Ownership {
  mark: OwnerMark;
  /** Names whoever else has the object. */
  otherOwner: (ref: ObjectRef, live?: KubeObject) => string | undefined;
  /** Names the field by which the owner reads the object. Such an object is never deleted. */
  inputField?: (ref: ObjectRef) => string | undefined;
}

/** A later entry for the same object replaces an earlier one, in its place. */
export function mergeInventories(...inventories: (readonly InventoryEntry[])[]): InventoryEntry[] {
  return [...new Map(inventories.flat().map((entry) => [keyOf(entry), entry])).values()];
}

/** Whether we have written any of the objects, and not only found them. */
export function hasApplied(inventory: readonly InventoryEntry[] = []): boolean {
  return inventory.some(({ digest }) => digest !== undefined);
}

/** With the value `disabled`, an object leaves the inventory without being deleted. */
export const PRUNE_ANNOTATION = "operator.cluster.x-k8s.io/prune";
