import { keyOf, objectKey } from "../../manifest/object.js";
import { isCrd } from "../../manifest/schema/schema.js";
import type { Plan } from "../change.js";
import type { InventoryEntry } from "../inventory.js";
import { crdStateOf, type CrdState } from "../observed.js";
import { backendsOf } from "./pods.js";

/** The fields of a CRD's inventory entry that last until the rollout ends. */
export type VersionNotes = Pick<InventoryEntry, "addedVersions" | "withdrawnVersions" | "converters">;

export function withVersionNotes(entry: InventoryEntry, notes: VersionNotes): InventoryEntry {
  const { addedVersions, withdrawnVersions, converters, ...rest } = entry;
  const fields = {
    addedVersions: notes.addedVersions,
    withdrawnVersions: notes.withdrawnVersions,
    converters: notes.converters,
  };
  return { ...rest, ...Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined)) };
}

/**
 * By key, which API versions of each CRD the running pods may not know. They are recorded before the CRD is written,
 * since afterwards nothing in the cluster tells them from the others.
 */
export function versionNotesOf(plan: Plan, isDowngrade: boolean): Map<string, VersionNotes> {
  const entries = new Map(plan.inventoryAfter.map((entry) => [keyOf(entry), entry]));
  const notes = plan.objects.filter(isCrd).flatMap((crd): [string, VersionNotes][] => {
    const key = objectKey(crd);
    const [live, wanted] = [plan.observed.get(key)?.crd, crdStateOf(crd)];
    if (!live) return [];
    const { addedVersions = [], withdrawnVersions = [] } = entries.get(key) ?? {};
    const isRecent = (version: string): boolean => [...addedVersions, ...withdrawnVersions].includes(version);
    const rendered = addedVersions.filter((version) => wanted.versions.includes(version));
    const added = wanted.served.filter((version) => isRecent(version) || !live.served.includes(version));
    const withdrawn = live.versions.filter((one) => !wanted.versions.includes(one) && (isDowngrade || isRecent(one)));
    const all = [...new Set([...rendered, ...added])];
    return [
      [
        key,
        {
          ...(all.length > 0 && { addedVersions: all, converters: backendsOf(crd, plan.objects) }),
          ...(withdrawn.length > 0 && { withdrawnVersions: withdrawn }),
        },
      ],
    ];
  });
  return new Map(notes);
}

/** Some API versions of one CRD. */
export interface CrdVersions {
  entry: InventoryEntry;
  crd: CrdState;
  versions: string[];
}

/** What a workload's pods need of the API versions that a rollout adds or withdraws. */
export interface Converter {
  /** Whether a pod of the new revision is ready or may soon be. */
  canStart: boolean;
  hasOldReadyPod: boolean;
}

/**
 * The versions whose `served` must change, with the new value. Discovery prefers the newest version, so one that no pod
 * converts to would break `kubectl get` and garbage collection. It is served only while a pod works at it or is about to.
 */
export function servedFlagChanges(
  { addedVersions = [], withdrawnVersions = [] }: VersionNotes,
  crd: CrdState,
  converters: readonly Converter[],
  isKnownToOldPods: (version: string) => boolean,
): Map<string, boolean> {
  const hasOldPod = converters.some(({ hasOldReadyPod }) => hasOldReadyPod);
  const isUsed = (version: string): boolean => hasOldPod && isKnownToOldPods(version);
  const mayStart = !crd.hasConversionWebhook || converters.length === 0 || converters.some(({ canStart }) => canStart);
  const wanted = [
    ...addedVersions.map((version) => [version, mayStart || isUsed(version)] as const),
    ...withdrawnVersions.map((version) => [version, isUsed(version)] as const),
  ];
  const canChange = (version: string): boolean => crd.versions.includes(version) && version !== crd.storage;
  return new Map(wanted.filter(([version, served]) => canChange(version) && crd.served.includes(version) !== served));
}
