import type { Json } from "../../manifest/json.js";
import type { KubeObject } from "../../manifest/object.js";
import type { Path } from "../../manifest/path.js";
import type { Schema } from "../../manifest/schema/schema.js";

export const PATCH_TYPES = ["strategic", "merge", "json"] as const;
export type PatchType = (typeof PATCH_TYPES)[number];

export interface EditContext {
  schema: Schema;
  /** Called when a list is overwritten as a whole, without the patch saying so. */
  onListReplaced?: (path: Path, before: Json[], after: Json[]) => void;
}

/** A patch, ready to apply. It returns a copy that shares what it left alone, or undefined to remove the object. */
export type Edit = (object: KubeObject, context: EditContext) => KubeObject | undefined;

export function noteReplacement(
  context: EditContext,
  path: Path,
  before: Json | undefined,
  after: Json | undefined,
): void {
  if (Array.isArray(before) && Array.isArray(after)) context.onListReplaced?.(path, before, after);
}
