import type { KubeClient } from "../../kube/client.js";
import { absentIfNotFound, ON_CONFLICT } from "../../kube/errors.js";
import { mapsIn, type JsonMap } from "../../manifest/json.js";
import { metadataOf, refOf, resourceVersionOf, type KubeObject, type ObjectRef } from "../../manifest/object.js";
import { retry } from "../../util/retry.js";
import { findLive } from "../prune.js";

/** Sets fields of `live`'s metadata unless it has changed, since a list would erase what another writer has added. */
export function patchMetadata(client: KubeClient, live: KubeObject, fields: JsonMap): Promise<KubeObject | undefined> {
  const patch = { metadata: { ...fields, resourceVersion: resourceVersionOf(live) } };
  return client.mergePatch(refOf(live), patch, { metadataOnly: true }).catch(absentIfNotFound);
}

/** Resolves to the object's metadata after the edit. `edit` returns undefined when there is nothing to change. */
export function editMetadata(
  client: KubeClient,
  ref: ObjectRef,
  edit: (live: KubeObject) => JsonMap | undefined,
): Promise<KubeObject | undefined> {
  return retry(async () => {
    const live = await findLive(client, ref);
    const fields = live && edit(live);
    return fields ? patchMetadata(client, live, fields) : live;
  }, ON_CONFLICT);
}

/** Takes an owner off an object, so that the garbage collector leaves it be. */
export async function disown(client: KubeClient, ref: ObjectRef, ownerUid: string | undefined): Promise<void> {
  if (!ref.namespace) return;
  await editMetadata(client, ref, (live) => {
    const owners = mapsIn(metadataOf(live).ownerReferences);
    const others = owners.filter(({ uid }) => uid !== ownerUid);
    return others.length < owners.length ? { ownerReferences: others } : undefined;
  });
}
