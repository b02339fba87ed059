import { isMap, type Json } from "../../manifest/json.js";
import type { KubeObject } from "../../manifest/object.js";
import type { Path } from "../../manifest/path.js";
import type { Schema } from "../../manifest/schema/schema.js";

export const PATCH_TYPES = ["strategic", "merge", "json"] as const;
export type PatchType = (typeof PATCH_TYPES)[number];

/** A list or a map that a patch overwrites as a whole. */
export interface Replacement {
  path: Path;
  before: Json;
  after: Json;
}

export interface EditContext {
  schema: Schema;
  /** Called when something is overwritten as a whole, without the patch saying so. */
  onReplaced?: (replacement: Replacement) => void;
}

/** A patch, ready to apply. It returns a copy that shares what it left alone, or undefined to remove the object. */
export type Edit = (object: KubeObject, context: EditContext) => KubeObject | undefined;

export function noteReplacement(
  context: EditContext,
  path: Path,
  before: Json | undefined,
  after: Json | undefined,
): void {
  if (Array.isArray(before) && Array.isArray(after)) context.onReplaced?.({ path, before, after });
}

/** For an operation that sets a map whole although its name, such as `add`, suggests that nothing is lost. */
export function noteOverwrite(context: EditContext, path: Path, before: Json | undefined, after: Json): void {
  if (isMap(before) && isMap(after)) context.onReplaced?.({ path, before, after });
  else noteReplacement(context, path, before, after);
}
