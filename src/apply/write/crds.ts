// What the writing of a CRD needs beyond that of other objects.
import type { KubeClient } from "../../kube/client.js";
import { ON_CONFLICT } from "../../kube/errors.js";
import { printJson } from "../../manifest/json-text.js";
import { asMap, asText, mapsIn, without } from "../../manifest/json.js";
import { displayName, isTerminating, type KubeObject, type ObjectRef } from "../../manifest/object.js";
import { getAt } from "../../manifest/path.js";
import { holdsInTime, retry, waitUntil } from "../../util/retry.js";
import { healthOf } from "../health.js";
import { crdStateOf } from "../observed.js";
import { ApplyError } from "../problems.js";

/** In characters of JSON. Below this, a second write costs the server more than it saves. */
const LARGE_CRD = 10_000;
const DISCOVERY_LAG_MS = 3000;

/**
 * To establish a CRD, the server rewrites it twice, schemas and all, and takes one CRD at a time. So a large one is
 * established without its schemas. It serves no version until it has them, so nothing can be stored unchecked.
 */
export function placeholderOf(crd: KubeObject): KubeObject | undefined {
  if (printJson(crd).length < LARGE_CRD) return undefined;
  const schema = { openAPIV3Schema: { type: "object" } };
  const { versions, storage } = crdStateOf(crd);
  const unserved = versions.map((name) => ({ name, storage: name === storage, served: false, schema }));
  return { ...crd, spec: { ...without(asMap(crd.spec), "conversion"), versions: unserved } };
}

/** Resolves to the CRD as it is then. */
export async function untilEstablished(client: KubeClient, ref: ObjectRef): Promise<KubeObject> {
  let crd: KubeObject = {};
  async function isEstablished(): Promise<boolean> {
    crd = (await client.get(ref)) ?? {};
    const { status, message } = healthOf(crd);
    if (status === "Failed") throw new ApplyError([{ type: "denied", object: crd, message }], false);
    // A CRD that is being deleted may be waiting for the very workload that is about to be mended.
    return crd.spec !== undefined && (status === "Current" || isTerminating(crd));
  }
  await waitUntil(`${displayName(ref)} is established`, isEstablished, { signal: client.signal });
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
