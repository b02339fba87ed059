import { ApiError } from "../../kube/errors.js";
import { isConversionFailure, missingObject, refusesDryRun, unreachableWebhook } from "../../kube/server-wording.js";
import { asText, mapsIn } from "../../manifest/json.js";
import { nameOf, splitApiVersion, type KubeObject } from "../../manifest/object.js";
import { checkSchema } from "../../manifest/schema/check.js";
import { schemaOf } from "../../manifest/schema/schema.js";
import type { ApplySpec } from "../change.js";
import { crdStateOf } from "../observed.js";
import { ApplyError, problemOf } from "../problems.js";

/** The rendered CRD of a custom resource. */
export interface OwnCrd {
  object: KubeObject;
  /** Whether the cluster has it in another form, or not at all. */
  isChanging: boolean;
}

/**
 * Some objects cannot be checked until others of the same release are written. For those, this returns why they are
 * unverified. For any other it throws: an ApplyError if the object is at fault, or else the error as it came.
 */
export function classifyDryRunError(error: unknown, object: KubeObject, spec: ApplySpec, crd?: OwnCrd): string {
  const problem = problemOf(error, object);
  if (!problem) throw error;
  const { version } = splitApiVersion(asText(object.apiVersion));
  const needsItsCrd = problem.type === "unknown-kind" || (crd?.isChanging && problem.type === "invalid");
  if (crd && needsItsCrd && crdStateOf(crd.object).served.includes(version)) {
    const fields = checkSchema(object, schemaOf(object, [crd.object]));
    if (fields.length > 0) throw new ApplyError([{ type: "invalid", object, fields }]);
    return "its CRD is not applied yet";
  }
  if (spec.isPreview && problem.type === "unknown-kind") return "the cluster does not serve its kind yet";
  if (spec.isPreview && problem.type === "no-permission")
    return "the caller may not read it, or may not patch it as a dry run needs";
  const reason = error instanceof ApiError ? dependencyBehind(error, spec, crd) : undefined;
  if (!reason) throw new ApplyError([problem]);
  return reason;
}

function dependencyBehind(error: ApiError, { objects, isPreview }: ApplySpec, crd?: OwnCrd): string | undefined {
  const webhook = unreachableWebhook(error);
  const isOwnWebhook = webhook && objects.some((one) => mapsIn(one.webhooks).some(({ name }) => name === webhook));
  if (isOwnWebhook || (crd && isConversionFailure(error))) return "the provider's own webhook does not answer yet";
  if (refusesDryRun(error)) return "an admission webhook does not support dry runs";
  const missing = missingObject(error);
  if (missing?.isNamespace) return isPreview ? `namespace ${missing.name} does not exist yet` : undefined;
  const isRendered = missing && objects.some((one) => nameOf(one) === missing.name);
  return isRendered ? `it needs ${missing.name}, which is not applied yet` : undefined;
}
