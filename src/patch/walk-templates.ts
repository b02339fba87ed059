import { messageOf } from "../util/errors.js";
import { clone, isMap, own, type Json, type JsonMap } from "../manifest/json.js";
import { parseJson, printJson } from "../manifest/json-text.js";
import { displayName, type KubeObject } from "../manifest/object.js";
import { createPatch } from "./create/create-patch.js";

interface Variable {
  name: string;
  value: Json;
}

export interface HolderReference {
  apiVersion: string;
  kind: string;
  namespace: string;
  name: string;
  fieldPath: string;
}

export interface GeneratePatchesRequest {
  variables?: Variable[];
  items?: { uid: string; holderReference: HolderReference; object: KubeObject; variables?: Variable[] }[];
}

type PatchFormat = "JSONPatch" | "JSONMergePatch";

export interface GeneratePatchesResponse {
  apiVersion: "hooks.runtime.cluster.x-k8s.io/v1alpha1";
  kind: "GeneratePatchesResponse";
  status: "Success" | "Failure";
  message: string;
  /** `patch` is base64. */
  items: { uid: string; patchType: PatchFormat; patch: string }[];
}

/** Changes `object` in place. Throwing fails the whole response. */
export type MutateTemplate = (object: KubeObject, holder: HolderReference, variables: JsonMap) => unknown;

/**
 * Answers a Cluster API GeneratePatches call with one item for each template. Each patch is computed against the
 * template as it was sent, so it never touches a path that the template lacks.
 */
export function walkTemplates(
  request: GeneratePatchesRequest,
  mutate: MutateTemplate,
  { format = "JSONPatch" }: { format?: PatchFormat } = {},
): GeneratePatchesResponse {
  const envelope = { apiVersion: "hooks.runtime.cluster.x-k8s.io/v1alpha1", kind: "GeneratePatchesResponse" } as const;
  let subject = "the request";
  try {
    if (format !== "JSONPatch" && format !== "JSONMergePatch")
      throw new Error("format must be JSONPatch or JSONMergePatch");
    const items = (request.items ?? []).map(({ uid, holderReference, object, variables }) => {
      subject = `item ${uid}`;
      if (!isMap(object)) throw new Error("has no object");
      subject += ` (${displayName(object)})`;
      const draft = clone(object);
      const outcome = mutate(draft, { ...holderReference }, overlay(request.variables, variables));
      if (outcome instanceof Promise) {
        outcome.catch(() => undefined);
        throw new Error("mutate must be synchronous; its later changes would be lost");
      }
      // The round trip through JSON drops a field that `mutate` set to undefined, as sending the object would.
      const edited = parseJson(printJson(draft)) as KubeObject;
      const patch = createPatch(object, edited, {
        type: format === "JSONPatch" ? "json" : "merge",
        guardIndexes: false,
      });
      return { uid, patchType: format, patch: Buffer.from(printJson(patch)).toString("base64") };
    });
    return { ...envelope, status: "Success", message: "", items };
  } catch (error) {
    return { ...envelope, status: "Failure", message: `${subject}: ${messageOf(error)}`, items: [] };
  }
}

function overlay(global: Variable[] | undefined, local: Variable[] | undefined): JsonMap {
  const byName = (list: Variable[] | undefined): JsonMap =>
    Object.fromEntries((list ?? []).map(({ name, value }) => [name, value]));
  const [base, top] = [byName(global), byName(local)];
  const builtin = mergeDeeply(base.builtin, top.builtin);
  return clone({ ...base, ...top, ...(builtin !== undefined && { builtin }) });
}

function mergeDeeply(base: Json | undefined, top: Json | undefined): Json | undefined {
  if (!isMap(base) || !isMap(top)) return top === undefined ? base : top;
  return Object.fromEntries(
    Object.keys({ ...base, ...top }).map((key) => [key, mergeDeeply(own(base, key), own(top, key)) ?? null]),
  );
}
