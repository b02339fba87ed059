// Server-side apply removes a field only when its last owner drops it. If `init` stayed an owner of what it applies, a
// field that is later removed from Git would never go. So it gives its fields up, and notes them in an annotation, from
// which its own next run takes them back for the length of one apply.
import { API_VERSION, GROUP, PROVIDER_KINDS } from "../api/kinds.js";
import { asProvider, type Provider } from "../api/provider.js";
import { normalizeForApply, withoutServerFields } from "../apply/plan/normalize.js";
import { editMetadata } from "../apply/write/metadata.js";
import { FIELD_MANAGER, type KubeClient } from "../kube/client.js";
import { parseJson, printJson } from "../manifest/json-text.js";
import { asMap, equal, mapsIn, without, type JsonMap } from "../manifest/json.js";
import { annotationOf, metadataOf, refOf, type KubeObject, type ObjectRef } from "../manifest/object.js";
import { setAt } from "../manifest/path.js";
import { mapSeveral } from "../util/concurrency.js";

const INIT_FIELDS = `${GROUP}/init-fields`;
/** An object's annotations may take 256 KiB together. Past this size, a later `init` only adds and changes fields. */
const LONGEST_NOTE = 64 * 1024;

const entriesOf = (live: KubeObject): JsonMap[] => mapsIn(metadataOf(live).managedFields);
const isInits = ({ manager, operation }: JsonMap): boolean => manager === FIELD_MANAGER && operation === "Apply";

export function wasAppliedByInit(live: KubeObject): boolean {
  return annotationOf(live, INIT_FIELDS) !== "" || entriesOf(live).some(isInits);
}

function notedFields(live: KubeObject): JsonMap | undefined {
  try {
    return asMap(parseJson(annotationOf(live, INIT_FIELDS)));
  } catch {
    return undefined;
  }
}

async function giveUpFields(client: KubeClient, ref: ObjectRef): Promise<void> {
  await editMetadata(client, ref, (live) => {
    const ours = entriesOf(live).find(isInits);
    if (!ours) return undefined;
    const note = printJson(asMap(ours.fieldsV1));
    // On an object without any entry, the next apply would give every field to the manager "before-first-apply".
    const fieldsV1 = { "f:metadata": { "f:annotations": { [`f:${INIT_FIELDS}`]: {} } } };
    const others = entriesOf(live).filter((entry) => !isInits(entry));
    const managedFields = others.length > 0 ? others : [{ ...ours, operation: "Update", fieldsV1 }];
    return { managedFields, annotations: { [INIT_FIELDS]: note.length > LONGEST_NOTE ? "{}" : note } };
  });
}

async function takeFieldsBack(client: KubeClient, object: KubeObject): Promise<void> {
  await editMetadata(client, refOf(object), (live) => {
    const fieldsV1 = notedFields(live);
    if (!fieldsV1 || entriesOf(live).some(isInits)) return undefined;
    const entry = { manager: FIELD_MANAGER, operation: "Apply", fieldsType: "FieldsV1", fieldsV1 };
    return { managedFields: [...entriesOf(live), { ...entry, apiVersion: refOf(object).apiVersion }] };
  });
}

/** The file may be one that `kubectl get` printed. */
function bodyOf(object: KubeObject): KubeObject {
  const annotations = without(asMap(metadataOf(object).annotations), INIT_FIELDS);
  const isEmpty = Object.keys(annotations).length === 0;
  return normalizeForApply(setAt(object, ["metadata", "annotations"], isEmpty ? undefined : annotations));
}

/** Whether `init` last applied exactly these fields, and they still have these values. */
export async function isStillApplied(client: KubeClient, object: KubeObject): Promise<boolean> {
  const live = await client.get(refOf(object));
  if (!live || entriesOf(live).some(isInits) || !notedFields(live)) return false;
  // Whatever the server objects to, the real apply reports, with secret values masked.
  const tried = await client.apply(bodyOf(object), { dryRun: true }).catch(() => undefined);
  if (!tried) return false;
  const hasSameValues = equal(withoutServerFields(tried), withoutServerFields(live));
  return hasSameValues && equal(entriesOf(tried).find(isInits)?.fieldsV1, notedFields(live));
}

/** Has `apply` write the objects that differ from the last run, and leaves `init` the owner of none of their fields. */
export async function applyUnowned(
  client: KubeClient,
  objects: readonly KubeObject[],
  apply: (due: KubeObject[]) => Promise<unknown>,
): Promise<void> {
  const isApplied = await mapSeveral(objects, (object) => isStillApplied(client, object));
  const due = objects.filter((_, index) => !isApplied[index]).map(bodyOf);
  if (due.length === 0) return;
  try {
    await mapSeveral(due, (object) => takeFieldsBack(client, object));
    await apply(due);
  } finally {
    await mapSeveral(due, (object) => giveUpFields(client, refOf(object)));
  }
}

/** For Providers whose fields `init` still owns, because it was interrupted, or is of an earlier release. */
export async function giveUpProviders(client: KubeClient, isOurs: (provider: Provider) => boolean): Promise<void> {
  for (const kind of PROVIDER_KINDS) {
    const { items } = await client.list({ apiVersion: API_VERSION, kind }, { metadataOnly: true });
    const owned = items.filter((item) => entriesOf(item).some(isInits) && isOurs(asProvider(item)));
    await mapSeveral(owned, (item) => giveUpFields(client, refOf(item)));
  }
}
