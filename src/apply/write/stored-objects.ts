// Writes to users' custom resources, which a change of their CRD's versions makes necessary.
import { FIELD_MANAGER, type KubeClient } from "../../kube/client.js";
import { absentIfNotFound, ON_CONFLICT } from "../../kube/errors.js";
import { asList, asText, mapsIn, type JsonMap } from "../../manifest/json.js";
import { metadataOf, refOf, resourceVersionOf, uidOf, type KubeObject, type ObjectRef } from "../../manifest/object.js";
import { getAt } from "../../manifest/path.js";
import { mapSeveral } from "../../util/concurrency.js";
import { retry } from "../../util/retry.js";
import type { CrdState } from "../observed.js";
import { patchMetadata } from "./metadata.js";

const entriesOf = (object: KubeObject | undefined): JsonMap[] => mapsIn(metadataOf(object).managedFields);

/** The metadata of every object of a kind. Reading the storage version needs no conversion webhook. */
export async function listStored(client: KubeClient, crd: CrdState, avoided: readonly string[]): Promise<KubeObject[]> {
  const version = [crd.storage, ...crd.served].find((one) => crd.served.includes(one) && !avoided.includes(one));
  if (!version) return [];
  return (await client.list({ apiVersion: `${crd.group}/${version}`, kind: crd.kind }, { metadataOnly: true })).items;
}

/** The managedFields of an object without the entries at `versions`. Undefined when it needs no change. */
export function entriesWithout(
  versions: readonly string[],
  object: KubeObject,
  earlier?: KubeObject,
): JsonMap[] | undefined {
  // A write that cannot convert one entry drops them all, so they are put back from the earlier read.
  const wasWiped = entriesOf(object).length === 0 && entriesOf(earlier).length > 0;
  const entries = entriesOf(wasWiped ? earlier : object);
  const kept = entries.filter(({ apiVersion }) => !versions.includes(asText(apiVersion).replace(/.*\//, "")));
  if (kept.length === entries.length && !wasWiped) return undefined;
  // With no entry at all, the next apply would conflict with a manager called before-first-apply.
  const placeholder = {
    manager: FIELD_MANAGER,
    operation: "Update",
    apiVersion: asText(object.apiVersion),
    fieldsType: "FieldsV1",
    fieldsV1: { "f:metadata": { "f:name": {} } },
  };
  return kept.length > 0 ? kept : [placeholder];
}

/**
 * A server-side apply converts an object to each version that has a managedFields entry, and fails if it cannot. This
 * removes the entries at `versions`, and only those. `earlier` is a list from before the version stopped converting.
 */
export function removeEntriesAt(
  client: KubeClient,
  crd: CrdState,
  versions: readonly string[],
  earlier: readonly KubeObject[] = [],
): Promise<void> {
  const earlierByUid = new Map(earlier.map((object) => [uidOf(object), object]));
  return retry(async () => {
    await mapSeveral(await listStored(client, crd, versions), async (object) => {
      const managedFields = entriesWithout(versions, object, earlierByUid.get(uidOf(object)));
      if (managedFields) await patchMetadata(client, object, { managedFields });
    });
  }, ON_CONFLICT);
}

/** Has the server store every object anew, in the storage version, and then takes `versions` off the CRD's record. */
export async function migrateFrom(
  client: KubeClient,
  ref: ObjectRef,
  crd: CrdState,
  versions: readonly string[],
): Promise<void> {
  await removeEntriesAt(client, crd, versions);
  // Even an empty patch rewrites an object that is stored in another version.
  const rewrite = (object: KubeObject): Promise<unknown> =>
    client.mergePatch(refOf(object), {}, { metadataOnly: true }).catch(absentIfNotFound);
  await mapSeveral(await listStored(client, crd, versions), rewrite);
  await retry(() => forgetStoredVersions(client, ref, versions, false), ON_CONFLICT);
}

/** Fails as the migration would for want of a permission. Writes nothing. */
export async function checkMigration(
  client: KubeClient,
  ref: ObjectRef,
  crd: CrdState,
  versions: readonly string[],
): Promise<void> {
  await retry(() => forgetStoredVersions(client, ref, versions, true), ON_CONFLICT);
  const [first] = await listStored(client, crd, versions);
  if (first) await client.mergePatch(refOf(first), {}, { metadataOnly: true, dryRun: true }).catch(absentIfNotFound);
}

async function forgetStoredVersions(
  client: KubeClient,
  ref: ObjectRef,
  versions: readonly string[],
  dryRun: boolean,
): Promise<void> {
  const live = await client.get(ref);
  if (!live) return;
  const storedVersions = asList(getAt(live, ["status", "storedVersions"])).filter(
    (one) => !versions.includes(asText(one)),
  );
  const patch = { metadata: { resourceVersion: resourceVersionOf(live) }, status: { storedVersions } };
  await client.mergePatch(ref, patch, { subresource: "status", metadataOnly: true, dryRun });
}
