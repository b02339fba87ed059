import type { KubeClient } from "../kube/client.js";
import { annotationOf, CRD_KIND, labelOf, uidOf, type KubeObject, type ObjectRef } from "../manifest/object.js";
import { setAt } from "../manifest/path.js";
import { PRUNE_ANNOTATION, type InventoryEntry, type Ownership } from "./inventory.js";
import { holdsOthersData } from "./managed-fields/managed-fields.js";
import { isCustomResource } from "./stages.js";

/** What becomes of an object that is no longer wanted. */
export interface PruneDecision {
  entry: InventoryEntry;
  /** Its metadata; absent when it is gone already, or needs no look. */
  live?: KubeObject;
  /** Why it stays. */
  skipReason?: string;
}

/** Deleting either would take users' objects with it. */
export function alwaysKeptReason({ kind }: ObjectRef): string | undefined {
  return kind === CRD_KIND || kind === "Namespace" ? `a ${kind} is never deleted` : undefined;
}

/** The object's metadata, read through a version that is still served. */
export async function findLive(client: KubeClient, ref: ObjectRef): Promise<KubeObject | undefined> {
  const resource = await client.waitFor(client.discovery.findAtAnyVersion(ref));
  return resource && client.get({ ...ref, apiVersion: resource.apiVersion }, { metadataOnly: true });
}

/** `rendered` is what must stay: one object can be served under two groups. */
export async function decidePrune(
  client: KubeClient,
  entry: InventoryEntry,
  ownership: Ownership,
  rendered: readonly ObjectRef[] = [],
): Promise<PruneDecision> {
  if (alwaysKeptReason(entry)) return { entry, skipReason: alwaysKeptReason(entry) };
  const live = await findLive(client, entry);
  if (!live) return { entry };
  const twins = await Promise.all(
    rendered.filter(({ kind, name }) => kind === entry.kind && name === entry.name).map((ref) => findLive(client, ref)),
  );
  const isStillRendered = twins.some((twin) => twin && uidOf(twin) === uidOf(live));
  if (isStillRendered) return { entry, skipReason: "it is still rendered, in another API group" };
  return { entry, live, skipReason: reasonToKeep(entry, live, ownership) };
}

/** Whether applying the object again would not bring back all that it holds. Needs only its metadata. */
export function holdsData(entry: ObjectRef, live: KubeObject): boolean {
  if (entry.kind === "PersistentVolumeClaim" || entry.kind === "PersistentVolume") return true;
  return (entry.kind === "Secret" || entry.kind === "ConfigMap" || isCustomResource(entry)) && holdsOthersData(live);
}

function optedOutReason(object: KubeObject): string | undefined {
  const isDisabled = annotationOf(object, PRUNE_ANNOTATION) === "disabled";
  return isDisabled ? `it has the annotation ${PRUNE_ANNOTATION}: disabled` : undefined;
}

/** In a foreground deletion the garbage collector would get to an owned object before the finalizer could spare it. */
export function ownerlessIfOptedOut(object: KubeObject, annotated = object): KubeObject {
  return optedOutReason(annotated) ? setAt(object, ["metadata", "ownerReferences"], undefined) : object;
}

export function reasonToKeep(entry: InventoryEntry, live: KubeObject, ownership: Ownership): string | undefined {
  const { mark, otherOwner, inputField } = ownership;
  const byKindOrAnnotation = alwaysKeptReason(entry) ?? optedOutReason(live);
  if (byKindOrAnnotation) return byKindOrAnnotation;
  const field = inputField?.(entry);
  if (field) return `${field} reads it`;
  const owner = otherOwner(entry, live);
  if (owner) return `it now belongs to ${owner}`;
  return [mark.value, entry.ownerLabel].includes(labelOf(live, mark.label))
    ? undefined
    : `its label ${mark.label} has changed`;
}
