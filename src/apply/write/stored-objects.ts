// Writes to users' custom resources, which a change of their CRD's versions makes necessary.
import { FIELD_MANAGER, KubeClient, type Page } from "../../kube/client.js";
import type { KindRef } from "../../kube/discovery.js";
import { ConflictError, hasCode, isNotFound, ON_CONFLICT } from "../../kube/errors.js";
import { isMissingPermission } from "../../kube/server-wording.js";
import { parseJson, printJson } from "../../manifest/json-text.js";
import { asList, asMap, asText, equal, mapsIn, without, type JsonMap } from "../../manifest/json.js";
import {
  displayName,
  kindOf,
  metadataOf,
  nameOf,
  namespaceOf,
  refOf,
  resourceVersionOf,
  splitApiVersion,
  uidOf,
  type KubeObject,
  type ObjectRef,
} from "../../manifest/object.js";
import { getAt } from "../../manifest/path.js";
import { mapSeveral } from "../../util/concurrency.js";
import { messageOf } from "../../util/errors.js";
import { retry } from "../../util/retry.js";
import type { Change } from "../change.js";
import { union } from "../managed-fields/field-sets.js";
import { crdStateOf, type CrdState } from "../observed.js";
import { versionsToMigrate } from "../plan/crd-checks.js";
import { ApplyError } from "../problems.js";
import { withVersionsOf } from "../rollout/additions.js";
import type { CrdVersions } from "../rollout/crd-versions.js";
import { patchMetadata } from "./metadata.js";

/** An object's metadata may hold 256 KiB of annotations, so a page is kept small. */
const PAGE_SIZE = 100;
const MOST_REMEMBERED_BYTES = 16 * 2 ** 20;
/** Stands in for all managers of an object whose entries were erased, from its next apply on. */
const AFTER_ERASURE = "before-first-apply";
/** The API server takes a moment to act on a changed CRD or admission configuration. */
const SETTLING = { attempts: 8, delayMs: (error: unknown) => (isMissingPermission(error) ? undefined : 250) };

const entriesOf = (object: KubeObject): JsonMap[] => mapsIn(metadataOf(object).managedFields);
const isAt = (versions: readonly string[], { apiVersion }: JsonMap): boolean =>
  versions.includes(splitApiVersion(asText(apiVersion)).version);
const titleOf = (object: KubeObject): string =>
  `${kindOf(object)} ${[namespaceOf(object), nameOf(object)].filter(Boolean).join("/")}`;

/** Reading the storage version needs no conversion webhook. */
function kindToList(crd: CrdState, avoided: readonly string[]): KindRef | undefined {
  const version = [crd.storage, ...crd.served].find((one) => crd.served.includes(one) && !avoided.includes(one));
  return version ? { apiVersion: `${crd.group}/${version}`, kind: crd.kind } : undefined;
}

/** Holds only one page of metadata at a time. */
async function forEachStored(
  client: KubeClient,
  kind: KindRef | undefined,
  action: (object: KubeObject) => Promise<unknown>,
): Promise<void> {
  for (let after: string | undefined = ""; kind && after !== undefined;) {
    const { items, next }: Page = await client.page(kind, { metadataOnly: true }, PAGE_SIZE, after);
    await mapSeveral(items, action);
    after = next || undefined;
  }
}

/** True also where that cannot be found out. */
export async function mayHaveObjects(client: KubeClient, crd: CrdState): Promise<boolean> {
  const kind = kindToList(crd, []);
  try {
    return !kind || (await client.page(kind, { metadataOnly: true }, 1)).items.length > 0;
  } catch (error) {
    if (isMissingPermission(error)) return true;
    throw error;
  }
}

/**
 * Who managed which fields, before pods came back that cannot convert every entry. The first write that such a pod
 * fails to convert erases all managers' entries. Objects mostly have alike entries, so each text is held once.
 */
export class RememberedManagers {
  private readonly byUid = new Map<string, string>();
  private readonly texts = new Map<string, string>();
  private bytes = 0;

  remember(object: KubeObject, entries: readonly JsonMap[]): void {
    const text = printJson(entries.map((entry) => without(entry, "time")));
    if (!this.texts.has(text) && (this.bytes += text.length) < MOST_REMEMBERED_BYTES) this.texts.set(text, text);
    const shared = this.texts.get(text);
    if (shared && entries.length > 0) this.byUid.set(uidOf(object), shared);
  }

  /** The object's entries, with the remembered ones where they were erased. */
  entriesOf(object: KubeObject): JsonMap[] {
    const [entries, text] = [entriesOf(object), this.byUid.get(uidOf(object))];
    const since = entries.filter(({ manager }) => manager !== AFTER_ERASURE);
    const wasErased = entries.length === 0 || (since.length < entries.length && !text?.includes(AFTER_ERASURE));
    return text && wasErased ? joined([...mapsIn(parseJson(text)), ...since]) : entries;
  }
}

/** The server tells entries apart by these fields, and would keep only one of two that are alike. */
function joined(entries: readonly JsonMap[]): JsonMap[] {
  const byManager = new Map<string, JsonMap>();
  for (const entry of entries) {
    const { manager, operation, subresource, apiVersion } = entry;
    const key = printJson([manager, operation, subresource, operation === "Update" && apiVersion]);
    byManager.set(key, { ...entry, fieldsV1: union([asMap(byManager.get(key)?.fieldsV1), asMap(entry.fieldsV1)]) });
  }
  return [...byManager.values()];
}

/** With no entry at all, the next apply would conflict with a manager called before-first-apply. */
function placeholderFor({ apiVersion = "" }: KubeObject): JsonMap {
  const fieldsV1 = { "f:metadata": { "f:name": {} } };
  return { manager: FIELD_MANAGER, operation: "Update", apiVersion, fieldsType: "FieldsV1", fieldsV1 };
}

export interface SweepOptions {
  /** Moves the entries to a version that stays instead of removing them, so that their managers keep their fields. */
  moves?: boolean;
  managers?: RememberedManagers;
  /** Whether to try again for a moment, while the server catches up with a write. */
  isPatient?: boolean;
}

/**
 * A server-side apply converts an object to each version that has a managedFields entry, and fails if it cannot. This
 * takes away the entries at `versions`, and only those. Resolves to a warning for what it was not allowed to do, since
 * waiting for that would keep a provider down.
 */
export async function sweepManagedFields(
  client: KubeClient,
  { entry, crd, versions }: CrdVersions,
  { moves, managers, isPatient }: SweepOptions,
): Promise<string[]> {
  const failure = `cannot remove the managedFields entries at ${versions.join(" and ")} from the objects of ${displayName(entry)}`;
  let refusal: string | undefined;
  async function sweep(object: KubeObject | undefined): Promise<void> {
    if (!object) return;
    const entries = managers?.entriesOf(object) ?? entriesOf(object);
    const moved = entries.filter((one) => moves && isAt(versions, one));
    const others = entries.filter((one) => !isAt(versions, one));
    const kept = joined([...others, ...moved.map((one) => ({ ...one, apiVersion: asText(object.apiVersion) }))]);
    managers?.remember(object, kept);
    if (equal(kept, entriesOf(object))) return;
    await patchMetadata(client, object, { managedFields: kept.length > 0 ? kept : [placeholderFor(object)] }).catch(
      (error: unknown) => {
        const isRefused = hasCode(error, 400, 403, 422) && !isMissingPermission(error);
        if (!isRefused) throw error;
        refusal ??= `${titleOf(object)} is refused: ${messageOf(error)}`;
      },
    );
  }
  const sweepLatest = (object: KubeObject): Promise<void> =>
    retry(
      async (attempt) => sweep(attempt > 1 ? await client.get(refOf(object), { metadataOnly: true }) : object),
      ON_CONFLICT,
    );
  try {
    const options = { ...SETTLING, ...(!isPatient && { attempts: 1 }), signal: client.signal };
    await retry(() => forEachStored(client, kindToList(crd, versions), sweepLatest), options);
  } catch (error) {
    if (!isMissingPermission(error)) throw new Error(`${failure}: ${messageOf(error)}`, { cause: error });
    refusal = error.message;
  }
  return refusal ? [`${failure}, so a server-side apply fails on any that has one: ${refusal}`] : [];
}

/** Even an empty patch rewrites an object that is stored in another version. Webhooks seldom watch `status`. */
function rewrite(client: KubeClient, crd: CrdState, object: KubeObject, dryRun: boolean): Promise<unknown> {
  const hasStatus = crd.withStatus.includes(splitApiVersion(asText(object.apiVersion)).version);
  const options = { metadataOnly: true, dryRun, subresource: hasStatus ? ("status" as const) : undefined };
  return client.mergePatch(refOf(object), {}, options).catch((error: unknown) => {
    if (isMissingPermission(error)) throw error;
    if (!isNotFound(error)) throw new Error(`${titleOf(object)} cannot be migrated: ${messageOf(error)}`);
  });
}

/**
 * Has the server store every object anew, in the storage version, and then takes the dropped versions off the CRD's
 * record. It changes no object's fields or managers, so stopping half way loses nothing.
 */
export async function migrate(client: KubeClient, { entry, object, migrateFrom = [] }: Change): Promise<void> {
  let live = await client.get(entry);
  if (!live || versionsToMigrate(object, live).length === 0) return;
  if (migrateFrom.includes(crdStateOf(live).storage)) {
    if (await mayHaveObjects(client, crdStateOf(live)))
      throw new ConflictError(`${displayName(entry)} has objects now`);
    const value = mapsIn(getAt(withVersionsOf(live, migrateFrom, object), ["spec", "versions"]));
    live = await client.jsonPatch(live, [{ op: "replace", path: "/spec/versions", value }]);
  }
  const crd = crdStateOf(live);
  await forEachStored(client, kindToList(crd, migrateFrom), (one) => rewrite(client, crd, one, false));
  await retry(() => forgetStoredVersions(client, entry, migrateFrom, false), ON_CONFLICT);
}

/** Fails as the migration would for want of a permission. Writes nothing. */
export async function checkMigration(client: KubeClient, { entry, object, live, migrateFrom }: Change): Promise<void> {
  if (!live || !migrateFrom) return;
  const crd = crdStateOf(live);
  const kind = kindToList(crd, migrateFrom);
  try {
    await retry(() => forgetStoredVersions(client, entry, [], true), ON_CONFLICT);
    const [first] = kind ? (await client.page(kind, { metadataOnly: true }, 1)).items : [];
    if (first) await rewrite(client, crd, first, true);
  } catch (error) {
    // Any other refusal is left to the migration itself, which names the object.
    if (!isMissingPermission(error)) return;
    const message = `its objects must be migrated from the stored version ${migrateFrom.join(" and ")}, but ${error.message}`;
    throw new ApplyError([{ type: "no-permission", object, message }]);
  }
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
