import type { KubeClient } from "../../kube/client.js";
import { hasCode } from "../../kube/errors.js";
import { asList, asMap, asText, equal } from "../../manifest/json.js";
import { annotationsOf, nameOf, namespaceOf, type KubeObject } from "../../manifest/object.js";
import { getAt, setAt, updateAt, type Path } from "../../manifest/path.js";
import { containersOf } from "../../manifest/workload.js";
import { holdersOf } from "../managed-fields/managed-fields.js";
import { caBundlePaths } from "./normalize.js";

const REPLICAS = ["spec", "replicas"];
const AUTOSCALERS = { apiVersion: "autoscaling/v2", kind: "HorizontalPodAutoscaler" };
const AUTOSCALER_NAME = /autoscal|\bhpa\b|keda|^kube-controller-manager$/i;

/** `desired`, but giving way wherever the live object's value is someone else's to set. */
export async function preserveLiveFields(
  client: KubeClient,
  desired: KubeObject,
  live: KubeObject,
  ignored: readonly Path[],
): Promise<KubeObject> {
  const object = keepFlagOrder(leaveInjectedBundles(await leaveAutoscaledReplicas(client, desired, live), live), live);
  return ignored.reduce((result, path) => keepLiveValue(result, live, path), object);
}

function keepLiveValue(object: KubeObject, live: KubeObject, path: Path): KubeObject {
  const value = getAt(live, path);
  const isNewElement = typeof path.at(-1) !== "string" && value !== undefined && getAt(object, path) === undefined;
  return isNewElement
    ? updateAt(object, path.slice(0, -1), (list) => [...asList(list), value])
    : setAt(object, path, value);
}

async function leaveAutoscaledReplicas(client: KubeClient, desired: KubeObject, live: KubeObject): Promise<KubeObject> {
  const [wanted, actual] = [desired, live].map((object) => getAt(object, REPLICAS));
  if (actual === undefined || actual === (wanted ?? 1)) return desired;
  const isScaled = holdersOf(live, REPLICAS).some(({ manager, subresource }) => {
    return AUTOSCALER_NAME.test(asText(manager)) || (subresource === "scale" && !asText(manager).startsWith("kubectl"));
  });
  if (isScaled) return setAt(desired, REPLICAS, undefined);
  // Dropping the field as its only owner would reset it to 1.
  return (await hasAutoscaler(client, live)) ? setAt(desired, REPLICAS, actual) : desired;
}

async function hasAutoscaler(client: KubeClient, live: KubeObject): Promise<boolean> {
  try {
    const { items } = await client.list(AUTOSCALERS, { namespace: namespaceOf(live) });
    const targets = items.map((item) => asMap(getAt(item, ["spec", "scaleTargetRef"])));
    return targets.some(({ kind, name }) => kind === live.kind && name === nameOf(live));
  } catch (error) {
    if (hasCode(error, 403)) return false;
    throw error;
  }
}

function leaveInjectedBundles(desired: KubeObject, live: KubeObject): KubeObject {
  if (!Object.keys(annotationsOf(desired)).some((key) => /\/inject-(?:ca|apiserver-ca)/.test(key))) return desired;
  return caBundlePaths(desired).reduce((result, path) => {
    return getAt(desired, path) && getAt(live, path) ? setAt(result, path, getAt(live, path)) : result;
  }, desired);
}

/** Upstream appends flags in random order. Distinct flags mean the same in any, and reordering would restart the pods. */
function keepFlagOrder(desired: KubeObject, live: KubeObject): KubeObject {
  return containersOf(desired).reduce((result, { path, name, container }) => {
    const wanted = asList(container.args).map(asText);
    const actual = asList(containersOf(live).find((other) => other.name === name)?.container.args);
    const flags = new Set(wanted.map((arg) => /^--?[\w.-]+(?==|$)/.exec(arg)?.[0]));
    const isPermutation =
      flags.size === wanted.length &&
      !flags.has(undefined) &&
      !flags.has("--") &&
      equal(wanted.toSorted(), actual.toSorted());
    return isPermutation && wanted.length > 0 ? setAt(result, [...path, "args"], actual) : result;
  }, desired);
}
