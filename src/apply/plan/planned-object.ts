import { printJson } from "../../manifest/json-text.js";
import { mapsIn } from "../../manifest/json.js";
import { keyOf, labelOf, metadataOf, objectKey, refOf, type KubeObject } from "../../manifest/object.js";
import { setAt } from "../../manifest/path.js";
import { rollsOut } from "../../manifest/workload.js";
import { shortHash } from "../../util/hash.js";
import { memoized } from "../../util/lazy.js";
import type { ApplySpec } from "../change.js";
import { hashOf } from "../hash.js";
import type { InventoryEntry } from "../inventory.js";
import { configDigestOf, configsUsedBy } from "./config-rollout.js";
import { normalizeForApply } from "./normalize.js";
import { sharedListsDigestOf } from "./shared-lists.js";

/** One rendered object on its way through the plan. */
export interface PlannedObject {
  object: KubeObject;
  /** Its inventory entry once it is written. */
  entry: InventoryEntry;
  /** Its inventory entry so far. */
  recorded: InventoryEntry | undefined;
  /** Changes whenever an earlier comparison with the live object no longer holds. */
  planCacheKey: string;
  /** The rendered Secrets and ConfigMaps that its pods read. */
  configs: KubeObject[];
}

const digestsOf = memoized((object: KubeObject) => ({
  hash: hashOf(object),
  sharedListsDigest: sharedListsDigestOf(object),
}));

export function plannedObjectsOf(spec: ApplySpec): PlannedObject[] {
  const { inventory, secretFields, ownerUid, mark, externalConfigs } = spec;
  const rendered = new Map(spec.objects.map((object) => [objectKey(object), normalizeForApply(object)]));
  const entries = new Map(inventory.map((entry) => [keyOf(entry), entry]));
  return [...rendered].map(([key, normalized]) => {
    const object = spec.omitsOwner ? withoutOwner(normalized, ownerUid) : normalized;
    const recorded = entries.get(key);
    const configs = configsUsedBy(object, rendered);
    const configDigest = configDigestOf(configs);
    const externalConfigDigest =
      externalConfigs && rollsOut(object) && (configDigestOf(configsUsedBy(object, externalConfigs)) ?? "none");
    const { hash, sharedListsDigest } = digestsOf(object);
    // Stored inventories hold this hash. A part is added only for a Provider that asks for its feature.
    const parts = [hash, configDigest, ownerUid, ...(externalConfigDigest ? [externalConfigDigest] : [])];
    const ownerLabel = labelOf(object, mark.label);
    const { appliedDigest, addedVersions, withdrawnVersions, converters, hasFinalizer } = recorded ?? {};
    const entry = withoutUndefined({
      ...refOf(object),
      digest: shortHash(parts.join()),
      configDigest,
      externalConfigDigest: externalConfigDigest || undefined,
      sharedListsDigest,
      ownerLabel: ownerLabel === mark.value ? undefined : ownerLabel,
      secretFields: secretFields.get(key),
      ...{ appliedDigest, addedVersions, withdrawnVersions, converters, hasFinalizer },
    });
    const policies = [spec.driftMode(object), spec.ignoredPaths(object), spec.mayRecreate(object)];
    return { object, entry, recorded, planCacheKey: entry.digest + printJson(policies), configs };
  });
}

function withoutOwner(object: KubeObject, ownerUid: string | undefined): KubeObject {
  const others = mapsIn(metadataOf(object).ownerReferences).filter(({ uid }) => uid !== ownerUid);
  return setAt(object, ["metadata", "ownerReferences"], others.length > 0 ? others : undefined);
}

function withoutUndefined<T extends object>(fields: T): T {
  const defined: Partial<T> = {};
  for (const key in fields) if (fields[key] !== undefined) defined[key] = fields[key];
  return defined as T;
}
