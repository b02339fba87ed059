import type { KubeObject, ObjectRef } from "../manifest/object.js";
import type { OwnerMark } from "./inventory.js";

/** What may be deleted, and what must not be touched. */
export interface Ownership {
  mark: OwnerMark;
  /** Names whoever else has the object. */
  otherOwner: (ref: ObjectRef, live?: KubeObject) => string | undefined;
  /** Names the field by which the owner reads the object. Such an object is never deleted. */
  inputField?: (ref: ObjectRef) => string | undefined;
}
