import { asList, asText } from "../../manifest/json.js";
import { annotationsOf, type KubeObject } from "../../manifest/object.js";
import { getAt, setAt, updateAt, type Path } from "../../manifest/path.js";
import { FIELD_MANAGER } from "../../kube/client.js";
import type { InventoryEntry } from "../inventory.js";
import { holdersOf } from "../managed-fields/managed-fields.js";
import { caBundlePaths } from "./normalize.js";

const REPLICAS = ["spec", "replicas"];
const AUTOSCALER_NAME = /autoscal|\bhpa\b|keda|^kube-controller-manager$/i;

export function keepLiveValue(object: KubeObject, live: KubeObject, path: Path): KubeObject {
  const value = getAt(live, path);
  const isNewElement = typeof path.at(-1) !== "string" && value !== undefined && getAt(object, path) === undefined;
  return isNewElement
    ? updateAt(object, path.slice(0, -1), (list) => [...asList(list), value])
    : setAt(object, path, value);
}

export function differsInReplicas(desired: KubeObject, live: KubeObject): boolean {
  const actual = getAt(live, REPLICAS);
  return actual !== undefined && actual !== (getAt(desired, REPLICAS) ?? 1);
}

/** Where autoscalers cannot be listed, `isAutoscaled` is undefined, and the name of the field's manager decides. */
export function leaveAutoscaledReplicas(
  desired: KubeObject,
  live: KubeObject,
  isAutoscaled: boolean | undefined,
): KubeObject {
  if (!differsInReplicas(desired, live)) return desired;
  const others = holdersOf(live, REPLICAS)
    .map(({ manager }) => asText(manager))
    .filter((name) => name !== FIELD_MANAGER && !name.startsWith("kubectl"));
  if (!(isAutoscaled ?? others.some((name) => AUTOSCALER_NAME.test(name)))) return desired;
  // If we were its only owner, leaving the field out would reset it to 1.
  return setAt(desired, REPLICAS, others.length > 0 ? undefined : getAt(live, REPLICAS));
}

export function leaveInjectedBundles(desired: KubeObject, live: KubeObject): KubeObject {
  if (!Object.keys(annotationsOf(desired)).some((key) => /\/inject-(?:ca|apiserver-ca)/.test(key))) return desired;
  return caBundlePaths(desired).reduce((result, path) => {
    return getAt(desired, path) && getAt(live, path) ? setAt(result, path, getAt(live, path)) : result;
  }, desired);
}

/** While a rollout is under way, it decides whether the versions that it adds or withdraws are served. */
export function keepServedFlags(crd: KubeObject, live: KubeObject, entry: InventoryEntry): KubeObject {
  const { addedVersions = [], withdrawnVersions = [] } = entry;
  const paths = [...addedVersions, ...withdrawnVersions].map((name) => ["spec", "versions", { name }, "served"]);
  return paths
    .filter((path) => getAt(crd, path) !== undefined && getAt(live, path) !== undefined)
    .reduce((result, path) => setAt(result, path, getAt(live, path)), crd);
}
