import { compare, type FieldChange } from "../../diff/compare.js";
import type { KubeClient } from "../../kube/client.js";
import { hasCode } from "../../kube/errors.js";
import { equal } from "../../manifest/json.js";
import { resourceVersionOf, type KubeObject } from "../../manifest/object.js";
import { getAt, setAt, type Path } from "../../manifest/path.js";
import { schemaOf } from "../../manifest/schema/schema.js";
import { hasChildren } from "../../manifest/yaml/write.js";
import { setOf, union } from "../managed-fields/field-sets.js";
import {
  holdersOf,
  wasAppliedAtAnotherVersion,
  withoutStrays,
  type Takeover,
} from "../managed-fields/managed-fields.js";
import { refusalFor } from "../problems.js";

export interface Prediction {
  /** The object as the server would store it. */
  result: KubeObject;
  /** Must come before the apply. */
  takeover?: Takeover;
}

/** What applying `desired` would do, after taking over the fields of `managers`. Writes nothing. */
export async function predictUpdate(
  client: KubeClient,
  desired: KubeObject,
  live: KubeObject,
  managers: string[],
): Promise<Prediction> {
  let applied: KubeObject;
  try {
    applied = await client.apply(desired, { dryRun: true });
  } catch (error) {
    return predictPastLeftovers(client, desired, live, managers, error);
  }
  if (managers.length === 0) return { result: applied };
  const takeover = { managers };
  const stripped = withoutStrays(applied, takeover);
  // Only the server knows which of the removed fields come back as defaults.
  return { takeover, result: equal(stripped, applied) ? applied : await client.update(stripped, { dryRun: true }) };
}

/**
 * A valid object can be refused for what the live one still holds, such as the defaulted `rollingUpdate` of a
 * Deployment that now asks for `Recreate`. If it passes without those leftovers, they are taken over and removed.
 */
async function predictPastLeftovers(
  client: KubeClient,
  desired: KubeObject,
  live: KubeObject,
  managers: string[],
  error: unknown,
): Promise<Prediction> {
  const refusal = refusalFor(error, desired);
  const paths = refusal?.type === "invalid" ? refusal.fields.map(({ path }) => path) : [];
  const leftovers = paths.flatMap((path) => {
    const value = getAt(live, path);
    const isUnowned = value !== undefined && getAt(desired, path) === undefined && holdersOf(live, path).length === 0;
    return isUnowned && path.every((key) => typeof key === "string") ? [setOf(path, value)] : [];
  });
  const unowned = union(leftovers);
  const mayPass =
    (paths.length > 0 && managers.length > 0) ||
    hasChildren(unowned) ||
    (hasCode(error, 500) && wasAppliedAtAnotherVersion(live));
  const replacement = setAt(desired, ["metadata", "resourceVersion"], resourceVersionOf(live));
  const result =
    mayPass &&
    (await client.update(replacement, { dryRun: true }).catch((second: unknown) => {
      if (hasCode(second, 409)) throw second;
    }));
  if (!result) throw error;
  return { result, takeover: { managers, unowned } };
}

/** Checks an object whose name is still taken. The server validates before it notices that. */
export async function checkReplacement(client: KubeClient, desired: KubeObject): Promise<void> {
  await client.create(desired, { dryRun: true }).catch((error: unknown) => {
    if (!hasCode(error, 409)) throw error;
  });
}

/** How `desired` differs under `paths`, leaving out the defaults that only the live object has. */
export function changesUnder(paths: readonly Path[], desired: KubeObject, live: KubeObject): FieldChange[] {
  const mapPaths = paths.map((path) =>
    path.filter((_, at) => path.slice(0, at + 1).every((key) => typeof key === "string")),
  );
  const only = (object: KubeObject): KubeObject =>
    mapPaths.reduce((part, keys) => setAt(part, keys, getAt(object, keys)), {});
  const changes = compare(only(live), only(desired), schemaOf(desired));
  return changes.filter(({ path, after }) => after !== undefined || holdersOf(live, path).length > 0);
}
