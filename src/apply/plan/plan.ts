import type { KubeClient } from "../../kube/client.js";
import { ApiError, UnknownKindError } from "../../kube/errors.js";
import { asText, mapsIn } from "../../manifest/json.js";
import { printJson } from "../../manifest/json-text.js";
import {
  groupKindOf,
  keyOf,
  labelOf,
  objectKey,
  refOf,
  splitApiVersion,
  type KubeObject,
} from "../../manifest/object.js";
import { getAt } from "../../manifest/path.js";
import { definedKind, isCrd, schemaOf } from "../../manifest/schema/schema.js";
import { checkSchema } from "../../manifest/schema/check.js";
import type { Change, ApplySpec, Plan } from "../change.js";
import { configDigestOf, configsUsedBy } from "./config-rollout.js";
import { hashOf } from "../hash.js";
import { shortHash } from "../../util/hash.js";
import { mergeInventories, type InventoryEntry } from "../inventory.js";
import { LiveStateCache } from "../live-state.js";
import { baseChange, planObject, type Planning, type PlannedObject } from "./plan-object.js";
import { refusalFor, ApplyError, type ApplyProblem } from "../problems.js";
import { normalizeForApply } from "./normalize.js";
import { mapSeveral } from "../../util/concurrency.js";

/** Works out every write, and has the server check each, without making any. Throws ApplyError with all that is wrong. */
export async function planChanges(
  client: KubeClient,
  intent: ApplySpec,
  liveState = new LiveStateCache(),
): Promise<Plan> {
  const planning = { client, intent, liveState };
  const subjects = subjectsOf(intent);
  const crds = new Map(
    subjects.filter(({ object }) => isCrd(object)).map(({ object }) => [definedKind(object), object]),
  );
  const crdOf = ({ entry }: PlannedObject): KubeObject | undefined => crds.get(groupKindOf(entry));
  const differing = new Map<string, Change>();
  const refusals: ApplyProblem[] = [];

  async function plan(subject: PlannedObject): Promise<void> {
    const crd = crdOf(subject);
    const newCrd = crd && differing.has(objectKey(crd)) ? crd : undefined;
    const outcome = await planObject(subject, planning).catch((error: unknown) =>
      excuseOrRefuse(error, subject, planning, crd, newCrd),
    );
    if (outcome instanceof ApplyError) refusals.push(...outcome.refusals);
    else if (outcome) differing.set(keyOf(subject.entry), outcome);
  }

  // The server judges a custom resource by the CRD that it has now, so its verdict depends on whether that changes.
  await mapSeveral(
    subjects.filter((subject) => !crdOf(subject)),
    plan,
  );
  await mapSeveral(subjects.filter(crdOf), plan);
  if (refusals.length > 0)
    throw new ApplyError(refusals.sort((a, b) => objectKey(a.object).localeCompare(objectKey(b.object))));

  const all = subjects.flatMap(({ entry }) => differing.get(keyOf(entry)) ?? []);
  const isTolerated = ({ driftedBy, object }: Change): boolean =>
    driftedBy !== undefined && intent.driftMode(object) !== "Repair";
  const changes = all.filter((change) => !isTolerated(change));
  const inventoryAfter = subjects.map(({ entry }) => entry);
  const rendered = new Set(inventoryAfter.map(keyOf));
  return {
    changes,
    tolerated: all.filter(isTolerated),
    inventoryBefore: mergeInventories(
      intent.inventory,
      subjects.map((subject) => entryBeforeWriting(subject, intent)),
    ),
    inventoryAfter,
    stale: intent.inventory.filter((entry) => !rendered.has(keyOf(entry))),
  };
}

function subjectsOf(intent: ApplySpec): PlannedObject[] {
  const { objects, inventory, secretFields, ownerUid, mark, ignoredPaths, driftMode } = intent;
  const rendered = new Map(objects.map((object) => [objectKey(object), normalizeForApply(object)]));
  const recorded = new Map(inventory.map((entry) => [keyOf(entry), entry]));
  return [...rendered].map(([key, object]) => {
    const configs = configsUsedBy(object, rendered);
    const configDigest = configDigestOf(configs);
    const ownerLabel = labelOf(object, mark.label);
    const digest = shortHash([hashOf(object), configDigest, ownerUid].join());
    const entry = {
      ...refOf(object),
      digest,
      ...(configDigest && { configDigest }),
      ...(ownerLabel !== mark.value && { ownerLabel }),
      ...(secretFields.has(key) && { secretFields: secretFields.get(key) }),
    };
    const signature = digest + driftMode(object) + printJson(ignoredPaths(object));
    return { object, entry, recorded: recorded.get(key), signature, configs };
  });
}

/** Where drift is left alone, a half-written render must not pass for drift after a crash, so its digest goes first. */
function entryBeforeWriting({ object, entry, recorded }: PlannedObject, intent: ApplySpec): InventoryEntry {
  if (recorded && (recorded.digest === entry.digest || intent.driftMode(object) === "Repair")) return recorded;
  const { digest, ...rest } = recorded ?? entry;
  return rest;
}

/** Some objects cannot be checked until others of the same release are written. Those are unverified, not refused. */
function excuseOrRefuse(
  error: unknown,
  subject: PlannedObject,
  { intent }: Planning,
  crd?: KubeObject,
  newCrd?: KubeObject,
): Change | ApplyError {
  const { object, recorded } = subject;
  if (error instanceof ApplyError) return error;
  const refusal: ApplyProblem | undefined =
    error instanceof UnknownKindError ? { type: "unknown-kind", object } : refusalFor(error, object);
  if (!refusal) throw error;
  const unverified = (why: string): Change => ({
    ...baseChange(subject),
    action: recorded?.digest ? "update" : "create",
    unverified: why,
  });
  if (crd && serves(crd, object) && (refusal.type === "unknown-kind" || (newCrd && refusal.type === "invalid"))) {
    const fields = checkSchema(object, schemaOf(object, [crd]));
    return fields.length > 0
      ? new ApplyError([{ type: "invalid", object, fields }])
      : unverified("its CRD is not applied yet");
  }
  if (intent.isPreview && refusal.type === "unknown-kind") return unverified("the cluster does not serve its kind yet");
  const excuse = error instanceof ApiError ? excuseFor(error, intent, crd) : undefined;
  return excuse ? unverified(excuse) : new ApplyError([refusal]);
}

function serves(crd: KubeObject, object: KubeObject): boolean {
  const { version } = splitApiVersion(asText(object.apiVersion));
  return mapsIn(getAt(crd, ["spec", "versions"])).some(({ name, served }) => name === version && served === true);
}

function excuseFor(
  { code, message }: ApiError,
  { objects, isPreview }: ApplySpec,
  crd: KubeObject | undefined,
): string | undefined {
  const webhook = /failed calling webhook "([^"]+)"/.exec(message)?.[1];
  const isOwnWebhook =
    webhook && objects.some((object) => mapsIn(object.webhooks).some(({ name }) => name === webhook));
  if (isOwnWebhook || (crd && message.includes("conversion webhook")))
    return "the provider's own webhook does not answer yet";
  if (message.includes("does not support dry run")) return "an admission webhook does not support dry runs";
  const missing = code < 500 ? /"([^"]+)" not found/.exec(message)?.[1] : undefined;
  if (missing && message.startsWith("namespaces"))
    return isPreview ? `namespace ${missing} does not exist yet` : undefined;
  const isRendered = objects.some((object) => refOf(object).name === missing);
  return isRendered ? `it needs ${missing}, which is not applied yet` : undefined;
}
