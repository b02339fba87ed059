// A cluster finds a change to an immutable field in its dry run. This table stands in where there is none.
import { parsePolicies } from "../api/policies.js";
import type { Change } from "../apply/change.js";
import { alwaysKeptReason } from "../apply/prune.js";
import type { FieldChange } from "../diff/compare.js";
import { equal, own, type Json } from "../manifest/json.js";
import { displayName, groupKindOf, refOf, resourceVersionOf, type KubeObject } from "../manifest/object.js";
import { getAt } from "../manifest/path.js";
import type { Diagnostic } from "../patch/diagnostic.js";
import type { Preview } from "./preview.js";
import { atField } from "./provider-set.js";

const RBAC = "rbac.authorization.k8s.io";
const SELECTOR = { "spec.selector": null };
const ROLE_REF = { "roleRef.kind": null, "roleRef.name": null };

/** By group and kind, the fields that Kubernetes lets nobody change, each with its default if it has one. */
const IMMUTABLE: Record<string, Record<string, Json>> = {
  "apps/Deployment": SELECTOR,
  "apps/DaemonSet": SELECTOR,
  "apps/ReplicaSet": SELECTOR,
  "apps/StatefulSet": {
    ...SELECTOR,
    "spec.serviceName": "",
    "spec.volumeClaimTemplates": null,
    "spec.podManagementPolicy": "OrderedReady",
  },
  "batch/Job": {
    ...SELECTOR,
    "spec.template": null,
    "spec.completionMode": "NonIndexed",
    "spec.podFailurePolicy": null,
    "spec.successPolicy": null,
    "spec.backoffLimitPerIndex": null,
  },
  [`${RBAC}/RoleBinding`]: ROLE_REF,
  [`${RBAC}/ClusterRoleBinding`]: ROLE_REF,
  "/Secret": { type: "Opaque" },
  "/PersistentVolumeClaim": {
    ...SELECTOR,
    "spec.accessModes": null,
    "spec.storageClassName": null,
    "spec.volumeMode": "Filesystem",
  },
  "scheduling.k8s.io/PriorityClass": { value: 0, preemptionPolicy: "PreemptLowerPriority" },
  "apiextensions.k8s.io/CustomResourceDefinition": { "spec.scope": null, "spec.names.kind": null },
};

function immutableFieldsOf(live: KubeObject, wanted: KubeObject): Record<string, Json> {
  const groupKind = groupKindOf(refOf(live));
  const always = own(IMMUTABLE, groupKind) ?? {};
  if (["/Secret", "/ConfigMap"].includes(groupKind) && live.immutable === true)
    return { ...always, data: null, binaryData: null, immutable: null };
  // A Service keeps its address when the field is left out. Only one of the type ExternalName has none to keep.
  if (groupKind === "/Service" && getAt(wanted, ["spec", "clusterIP"]))
    return getAt(live, ["spec", "type"]) === "ExternalName" ? {} : { "spec.clusterIP": null };
  // A Job that deletes itself is gone by the time of the change.
  return groupKind === "batch/Job" && getAt(live, ["spec", "ttlSecondsAfterFinished"]) !== undefined ? {} : always;
}

/** The immutable fields among those that a change writes. */
function refusedFields({ live, object, fields }: Change): string[] {
  if (!live) return [];
  const overlaps = (keys: string[], { path }: FieldChange): boolean =>
    keys.slice(0, path.length).every((key, depth) => key === path[depth]);
  return Object.entries(immutableFieldsOf(live, object)).flatMap(([field, byDefault]) => {
    const keys = field.split(".");
    const differs = !equal(getAt(live, keys) ?? byDefault, getAt(object, keys) ?? byDefault);
    return differs && fields.some((changed) => overlaps(keys, changed)) ? [field] : [];
  });
}

/** Does what the operator will with each such change: recreates the object where the Provider allows it, or refuses. */
export function judgeImmutableFields(preview: Preview): { changes: Change[]; refusals: Diagnostic[] } {
  const refusals: Diagnostic[] = [];
  const changes = preview.changes.map((change): Change => {
    const { action, live, object, entry, unverified } = change;
    const hadDryRun = live && resourceVersionOf(live) !== "" && !unverified;
    const fields = action === "update" && !hadDryRun ? refusedFields(change) : [];
    if (fields.length === 0) return change;
    const neverDeleted = alwaysKeptReason(entry);
    if (!neverDeleted && parsePolicies(preview.provider.spec ?? {}).mayRecreate(object))
      return { ...change, action: "recreate" };
    const remedy =
      neverDeleted ??
      `add {kind: ${entry.kind}, name: ${entry.name}} to spec.recreate to have it deleted and created again`;
    const detail = `${displayName(entry)} changes ${fields.join(", ")}, which is immutable; ${remedy}`;
    refusals.push(atField(["spec"], "error", "immutable-field", detail));
    return change;
  });
  return { changes, refusals };
}
