import type { KubeClient } from "../../kube/client.js";
import { isMissingPermission } from "../../kube/server-wording.js";
import { displayName, keyOf, type KubeObject } from "../../manifest/object.js";
import { mapSeveral } from "../../util/concurrency.js";
import { messageOf } from "../../util/errors.js";
import { retry } from "../../util/retry.js";
import type { InventoryEntry } from "../inventory.js";
import type { CrdState, Observed } from "../observed.js";
import { listStored, removeEntriesAt } from "../write/stored-objects.js";
import { setServed } from "../write/writer.js";
import { servedFlagChanges } from "./crd-versions.js";

/** The API server takes a moment to act on a changed CRD or admission configuration. */
const SETTLING = { attempts: 8, delayMs: (error: unknown) => (isMissingPermission(error) ? undefined : 250) };

/** Versions of one CRD that are about to stop converting, with the objects' metadata from before they do. */
export interface Withdrawal {
  entry: InventoryEntry;
  crd: CrdState;
  versions: string[];
  earlier: KubeObject[];
}

export async function beginWithdrawal(
  client: KubeClient,
  entry: InventoryEntry,
  crd: CrdState,
  versions: string[],
): Promise<Withdrawal> {
  // The list only allows a repair. Whatever stops it stops `finishWithdrawal` too, which reports it.
  return { entry, crd, versions, earlier: await listStored(client, crd, versions).catch(() => []) };
}

/** Returns a warning if the permission is missing, since waiting for it would keep a provider down. */
export async function finishWithdrawal(client: KubeClient, withdrawal: Withdrawal): Promise<string[]> {
  const { entry, crd, versions, earlier } = withdrawal;
  try {
    await retry(() => removeEntriesAt(client, crd, versions, earlier), { ...SETTLING, signal: client.signal });
    return [];
  } catch (error) {
    const failure = `cannot remove the managedFields entries at ${versions.join(" and ")} from the objects of ${displayName(entry)}`;
    if (!isMissingPermission(error)) throw new Error(`${failure}: ${messageOf(error)}`, { cause: error });
    return [`${failure}, so a server-side apply fails on any that has one: ${error.message}`];
  }
}

/** Serves or stops serving the versions that a rollout added or takes back. Returns the CRDs that it changed. */
export async function serveVersions(
  client: KubeClient,
  entries: readonly InventoryEntry[],
  observed: ReadonlyMap<string, Observed>,
  canStart: (workloadKey: string) => boolean,
): Promise<ServedChange[]> {
  const due = entries.flatMap((entry) => {
    const crd = observed.get(keyOf(entry))?.crd;
    const flags = crd && servedFlagChanges(entry, crd, canStart);
    return flags && flags.size > 0 ? [{ entry, crd, flags }] : [];
  });
  await mapSeveral(due, async ({ entry, crd, flags }) => {
    const hidden = [...flags].filter(([, served]) => !served).map(([version]) => version);
    const earlier = hidden.length > 0 ? (await beginWithdrawal(client, entry, crd, hidden)).earlier : [];
    await setServed(client, entry, flags);
    // With the provider's admission webhook down this fails, and the way back takes it up again.
    if (hidden.length > 0) await removeEntriesAt(client, crd, hidden, earlier).catch(() => undefined);
  });
  return due.map(({ entry, flags }) => ({ entry, flags }));
}

export interface ServedChange {
  entry: InventoryEntry;
  flags: ReadonlyMap<string, boolean>;
}
