import { compare, type FieldChange } from "../../diff/compare.js";
import type { KubeClient, WriteOptions } from "../../kube/client.js";
import { hasCode } from "../../kube/errors.js";
import { asText, equal, isMap, mapsIn, own, type Json } from "../../manifest/json.js";
import { resourceVersionOf, type KubeObject } from "../../manifest/object.js";
import { getAt, setAt, updateAt, type Path } from "../../manifest/path.js";
import { schemaOf } from "../../manifest/schema/schema.js";
import {
  holdersOf,
  isOurField,
  managerNames,
  wasAppliedAtAnotherVersion,
  wasSentByUs,
  withoutStrays,
  type Takeover,
} from "../managed-fields/managed-fields.js";
import { problemOf } from "../problems.js";
import { withVersionsOf } from "../rollout/additions.js";
import type { Draft } from "./decide.js";
import { withoutServerFields } from "./normalize.js";

const CONVERSION = ["spec", "conversion"];
const VERSIONS = ["spec", "versions"];

export interface Prediction {
  /** The object as the server would store it. */
  result: KubeObject;
  /** Must come before the apply. */
  takeover?: Takeover;
}

/** Asks the server what a write would do. Writes nothing. */
export async function predictUpdate(
  client: KubeClient,
  draft: Draft,
  live: KubeObject,
  options: WriteOptions,
): Promise<Prediction> {
  const { object, takeover, migrateFrom = [] } = draft;
  // A takeover or a migration will clear the way for these parts. Until then the server refuses a CRD without them.
  const isMigrated = ({ name }: KubeObject): boolean => migrateFrom.includes(asText(name));
  let body = takeover?.inTheWay ? setAt(object, CONVERSION, getAt(live, CONVERSION)) : object;
  if (migrateFrom.length > 0) body = withVersionsOf(live, migrateFrom, body);

  const prediction = await predictApply(client, body, live, takeover?.managers ?? [], { ...options, dryRun: true });
  let { result } = prediction;
  if (migrateFrom.length > 0)
    result = updateAt(result, VERSIONS, (all) => mapsIn(all).filter((one) => !isMigrated(one)));
  if (!takeover?.inTheWay) return { ...prediction, result };
  return { takeover, result: setAt(result, CONVERSION, getAt(object, CONVERSION) ?? { strategy: "None" }) };
}

async function predictApply(
  client: KubeClient,
  body: KubeObject,
  live: KubeObject,
  managers: string[],
  dryRun: WriteOptions,
): Promise<Prediction> {
  let applied: KubeObject;
  try {
    applied = await client.apply(body, dryRun);
  } catch (error) {
    return predictPastLeftovers(client, body, live, managers, error);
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
  body: KubeObject,
  live: KubeObject,
  managers: string[],
  error: unknown,
): Promise<Prediction> {
  const problem = problemOf(error, body);
  const paths = problem?.type === "invalid" ? problem.fields.map(({ path }) => path) : [];
  const inTheWay = paths
    .filter((path): path is string[] => path.every((key) => typeof key === "string"))
    .filter((path) => getAt(live, path) !== undefined && getAt(body, path) === undefined)
    .filter((path) => holdersOf(live, path).length === 0);
  const mayPass =
    (paths.length > 0 && managers.length > 0) ||
    inTheWay.length > 0 ||
    (hasCode(error, 500) && wasAppliedAtAnotherVersion(live));
  const replacement = setAt(body, ["metadata", "resourceVersion"], resourceVersionOf(live));
  const result =
    mayPass &&
    (await client.update(replacement, { dryRun: true }).catch((second: unknown) => {
      if (hasCode(second, 409)) throw second;
    }));
  if (!result) throw error;
  return { result, takeover: { managers, inTheWay } };
}

/** Checks an object whose name is still taken. The server validates it before it notices that. */
export async function checkReplacement(client: KubeClient, body: KubeObject): Promise<void> {
  await client.create(body, { dryRun: true }).catch((error: unknown) => {
    if (!hasCode(error, 409)) throw error;
  });
}

/** How `body` differs under `paths`, leaving out the defaults that only the live object has. */
export function changesUnder(paths: readonly Path[], body: KubeObject, live: KubeObject): FieldChange[] {
  const mapPaths = paths.map((path) =>
    path.filter((_, at) => path.slice(0, at + 1).every((key) => typeof key === "string")),
  );
  const only = (object: KubeObject): KubeObject =>
    mapPaths.reduce((part, keys) => setAt(part, keys, getAt(object, keys)), {});
  const changes = compare(only(live), only(body), schemaOf(body));
  return changes.filter(({ path, after }) => after !== undefined || holdersOf(live, path).length > 0);
}

/**
 * What a write would change, as far as that shows without a dry run. What only the live object has is taken for a
 * default or for someone else's, unless we sent it. An earlier render, which has no managers, is all ours.
 */
export function estimateChanges({ object, takeover }: Draft, live: KubeObject, isSameRender: boolean): FieldChange[] {
  const changes = compare(withoutServerFields(live), object, schemaOf(object));
  if (managerNames(live).length === 0) return changes;
  const isKubectls = (path: Path): boolean =>
    holdersOf(live, path).some(({ manager }) => asText(manager).startsWith("kubectl"));
  return changes.filter(({ path, before, after }) => {
    if (after === undefined) return wasSentByUs(live, path) || (takeover !== undefined && isKubectls(path));
    // The server only spells the value differently, as with 1.5Gi and 1536Mi.
    if (isSameRender && isOurField(live, path)) return false;
    return !differsOnlyByDefaults(after, before);
  });
}

export function differsOnlyByDefaults(sent: Json, stored: Json | undefined): boolean {
  if (isMap(sent)) {
    const map = stored ?? {};
    return isMap(map) && Object.entries(sent).every(([key, value]) => differsOnlyByDefaults(value, own(map, key)));
  }
  if (!Array.isArray(sent)) return sent === stored || (stored === undefined && !sent && sent !== 0 && sent !== false);
  const list = stored ?? [];
  return (
    Array.isArray(list) && list.length === sent.length && sent.every((one, i) => differsOnlyByDefaults(one, list[i]))
  );
}
