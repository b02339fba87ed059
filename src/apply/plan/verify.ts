import { compare } from "../../diff/compare.js";
import type { KubeClient } from "../../kube/client.js";
import { ConflictError } from "../../kube/errors.js";
import { displayName, resourceVersionOf, type KubeObject } from "../../manifest/object.js";
import { schemaOf } from "../../manifest/schema/schema.js";
import type { Change } from "../change.js";
import { formerInstallers, isAppliedByUs, managerNames } from "../managed-fields/managed-fields.js";
import { ApplyError, pathsRefusedAs, problemOf } from "../problems.js";
import { alwaysKeptReason } from "../prune.js";
import type { Draft } from "./decide.js";
import { withoutServerFields } from "./normalize.js";
import { changesUnder, checkReplacement, estimateChanges, predictUpdate } from "./predict.js";

/** What a draft would do. */
export interface Verdict {
  /** Absent when it would change nothing. */
  change?: Change;
  warnings: string[];
}

export interface VerifyOptions {
  /** The body, if the object may be recreated. */
  replacement?: KubeObject;
  /** Compares with the live object even if that has changed again, so that the fields may include another's edits. */
  keepsChanging?: boolean;
}

/** Has the server check a write, and say what it changes. */
export async function verify(
  client: KubeClient,
  draft: Draft,
  { replacement, keepsChanging }: VerifyOptions = {},
): Promise<Verdict> {
  const { object, live } = draft;
  const warnings: string[] = [];
  const onWarning = (text: string): unknown => warnings.push(text);
  if (!live) {
    await client.apply(object, { dryRun: true, metadataOnly: true, onWarning });
    return { change: { ...draft, action: "create", fields: [], warnings }, warnings };
  }
  try {
    const { result, takeover } = await predictUpdate(client, draft, live, { onWarning });
    if (!keepsChanging && resourceVersionOf(result) !== resourceVersionOf(live))
      throw new ConflictError(`${displayName(live)} keeps changing while it is being compared`);
    const fields = compare(withoutServerFields(live), withoutServerFields(result), schemaOf(live));
    return { change: asUpdate({ ...draft, takeover, warnings }, live, fields), warnings };
  } catch (error) {
    const paths = pathsRefusedAs("immutable", problemOf(error, object));
    if (!paths) throw error;
    const fields = changesUnder(paths, object, live);
    if (!replacement || alwaysKeptReason(draft.entry))
      throw new ApplyError([{ type: "immutable", object, changes: fields, paths }]);
    await checkReplacement(client, replacement);
    return { change: { ...draft, object: replacement, takeover: undefined, action: "recreate", fields }, warnings };
  }
}

/** The change as far as it shows without the server. */
export function estimate(draft: Draft, isSameRender: boolean): Change | undefined {
  const { live } = draft;
  if (!live) return { ...draft, action: "create", fields: [] };
  return asUpdate(draft, live, estimateChanges(draft, live, isSameRender));
}

function asUpdate(draft: Draft, live: KubeObject, fields: Change["fields"]): Change | undefined {
  if (fields.length > 0) return { ...draft, action: "update", fields };
  // An earlier render, which stands in for the cluster offline, has no managers to take over from.
  const isFromCluster = resourceVersionOf(live) !== "" || managerNames(live).length > 0;
  const needsAdopting = isFromCluster && (formerInstallers(live).length > 0 || !isAppliedByUs(live));
  return needsAdopting ? { ...draft, action: "adopt", fields } : undefined;
}
