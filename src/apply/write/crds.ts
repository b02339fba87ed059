// What the writing of a CRD needs beyond that of other objects.
import type { KubeClient } from "../../kube/client.js";
import { ON_CONFLICT } from "../../kube/errors.js";
import { asText, mapsIn } from "../../manifest/json.js";
import { displayName, isTerminating, type KubeObject, type ObjectRef } from "../../manifest/object.js";
import { getAt } from "../../manifest/path.js";
import { holdsInTime, retry, waitUntil } from "../../util/retry.js";
import { healthOf } from "../health.js";
import { crdStateOf } from "../observed.js";
import { isPlaceholder } from "../placeholder.js";
import { ApplyError } from "../problems.js";

const DISCOVERY_LAG_MS = 3000;

/** Resolves to the CRD's placeholder once the server has judged its names, or to undefined if there is none. */
export async function settledPlaceholder(client: KubeClient, ref: ObjectRef): Promise<KubeObject | undefined> {
  const live = await readUntil(
    client,
    ref,
    (crd) => !crd || !isPlaceholder(crd) || healthOf(crd).status !== "InProgress",
  );
  return live && isPlaceholder(live) ? live : undefined;
}

/** Resolves to the CRD as it is then. */
export async function untilEstablished(client: KubeClient, ref: ObjectRef): Promise<KubeObject> {
  // A CRD that is being deleted may be waiting for the very workload that is about to be mended.
  const isSettled = (crd?: KubeObject): boolean =>
    !!crd && (healthOf(crd).status !== "InProgress" || isTerminating(crd));
  const crd = (await readUntil(client, ref, isSettled)) ?? {};
  const { status, message } = healthOf(crd);
  if (status === "Failed") throw new ApplyError([{ type: "denied", object: crd, message }], false);
  return crd;
}

async function readUntil(
  client: KubeClient,
  ref: ObjectRef,
  isSettled: (crd: KubeObject | undefined) => boolean,
): Promise<KubeObject | undefined> {
  let crd: KubeObject | undefined;
  const holds = async (): Promise<boolean> => isSettled((crd = await client.get(ref)));
  await waitUntil(`${displayName(ref)} is established`, holds, { signal: client.signal });
  return crd;
}

/** Discovery lags behind a new CRD, and never shows one whose group an aggregated API has taken. */
export async function untilDiscovered(client: KubeClient, crd: KubeObject): Promise<void> {
  const { group, kind, served } = crdStateOf(crd);
  const isFound = async (): Promise<boolean> =>
    Boolean(await client.waitFor(client.discovery.find({ apiVersion: `${group}/${served[0]}`, kind })));
  if (served.length > 0) await holdsInTime(isFound, { signal: client.signal, timeoutMs: DISCOVERY_LAG_MS });
}

/** Sets the `served` flag of some of a CRD's versions, and nothing else. */
export function setServed(client: KubeClient, ref: ObjectRef, flags: ReadonlyMap<string, boolean>): Promise<void> {
  return retry(async () => {
    const live = await client.get(ref);
    const operations = mapsIn(getAt(live, ["spec", "versions"])).flatMap(({ name }, index) => {
      const value = flags.get(asText(name));
      return value === undefined ? [] : [{ op: "replace", path: `/spec/versions/${index}/served`, value }];
    });
    if (live) await client.jsonPatch(live, operations, { metadataOnly: true });
  }, ON_CONFLICT);
}
