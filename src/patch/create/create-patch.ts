import { InputError } from "../../util/errors.js";
import { clone, equal, type Json, type JsonMap } from "../../manifest/json.js";
import { measure } from "../../manifest/limits.js";
import type { KubeObject } from "../../manifest/object.js";
import { formatPath } from "../../manifest/path.js";
import { schemaOf } from "../../manifest/schema/schema.js";
import { compare } from "../../diff/compare.js";
import { createJsonPatch } from "./json.js";
import { createStrategicPatch } from "./strategic.js";
import type { Edit, PatchType } from "../dialects/dialect.js";
import { jsonPatchEdit, parseOperations } from "../dialects/json-patch.js";
import { createMergePatch, mergePatchEdit } from "../dialects/merge-patch.js";
import { strategicEdit } from "../dialects/strategic.js";

export interface CreatePatchOptions {
  /** By default, strategic. */
  type?: PatchType;
  /** CRDs that give custom kinds their list keys. */
  crds?: readonly KubeObject[];
  /** Whether RFC 6902 puts a `test` before each use of a list index. By default it does. */
  guardIndexes?: boolean;
}

/**
 * The patch that turns `original` into `edited`, verified by applying it. Throws when the dialect cannot express the
 * change, as with a value that is itself null.
 */
export function createPatch(
  original: KubeObject,
  edited: KubeObject,
  options: CreatePatchOptions = {},
): JsonMap | JsonMap[] {
  const { type = "strategic", crds, guardIndexes = true } = options;
  for (const object of [original, edited]) measure(object);
  const schema = schemaOf(original, crds);
  const verified = <T extends Json>(patch: T, edit: (patch: T) => Edit): T => {
    const result = edit(patch)(original, { schema });
    if (equal(result, edited)) return clone(patch);
    const place = formatPath(compare(result, edited)[0]?.path ?? []);
    throw new InputError(`a ${type} patch cannot express the change at ${place}; use type json`);
  };
  if (type === "merge") return verified(createMergePatch(original, edited), mergePatchEdit);
  if (type === "strategic") return verified(createStrategicPatch(original, edited, schema), strategicEdit);
  return verified(createJsonPatch(original, edited, schema, guardIndexes), (patch) =>
    jsonPatchEdit(parseOperations(patch)),
  );
}
