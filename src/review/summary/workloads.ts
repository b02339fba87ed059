import { causesRollout } from "../../apply/describe.js";
import { configsUsedBy } from "../../apply/plan/config-rollout.js";
import type { FieldChange } from "../../diff/compare.js";
import { imagesIn } from "../../manifest/images.js";
import { isMap } from "../../manifest/json.js";
import { displayName, objectKey, type KubeObject } from "../../manifest/object.js";
import { formatPath, type Path } from "../../manifest/path.js";
import { rollsOut } from "../../manifest/workload.js";
import type { Transition } from "./transition.js";

/** A workload whose running pods are replaced. */
export interface Restart {
  workload: string;
  /** The fields of its pod template that change. */
  fields: string[];
  /** The Secrets and ConfigMaps that its pods read, and whose change restarts them. */
  configs: string[];
  isRecreated: boolean;
}

export interface ImageChange {
  object: string;
  container: string;
  before?: string;
  after?: string;
}

const CONFIG_DIGEST = "operator.cluster.x-k8s.io/config-digest";

export function restartsOf(transitions: readonly Transition[]): Restart[] {
  const changed = new Map(transitions.map(({ object }) => [objectKey(object), object]));
  return transitions.flatMap(({ before, after, fields, isRecreated = false }) => {
    if (!before || !after || !rollsOut(after)) return [];
    const inTemplate = fields.filter((field) => causesRollout({ object: after, fields: [field] })).flatMap(pathsOf);
    if (inTemplate.length === 0 && !isRecreated) return [];
    // The digest annotation is only how the operator makes a changed Secret or ConfigMap restart the pods.
    const isDigest = (path: Path): boolean => path.at(-1) === CONFIG_DIGEST;
    const configs = inTemplate.some(isDigest) ? configsUsedBy(after, changed).map(displayName) : [];
    const paths = inTemplate.filter((path) => configs.length === 0 || !isDigest(path)).map(shortPath);
    return [{ workload: displayName(after), fields: [...new Set(paths)], configs, isRecreated }];
  });
}

/** Whether the change is only that of the annotation with which the operator restarts pods for new configuration. */
export function isConfigDigest(field: FieldChange): boolean {
  return pathsOf(field).every((path) => path.at(-1) === CONFIG_DIGEST);
}

/** A map of annotations that is added or removed whole counts key by key. */
function pathsOf({ path, before, after }: FieldChange): Path[] {
  const whole = after ?? before;
  return path.at(-1) === "annotations" && isMap(whole) ? Object.keys(whole).map((key) => [...path, key]) : [path];
}

/** `spec.template.spec.containers[name=manager].env[name=A]` becomes `containers[name=manager].env`. */
function shortPath(path: Path): string {
  const [part, field] = path.slice(2);
  if (part !== "spec") return formatPath(path.slice(2, 5));
  return formatPath(path.slice(3, field === "containers" || field === "initContainers" ? 6 : 4));
}

export function imageChangesOf(transitions: readonly Transition[]): ImageChange[] {
  return transitions.flatMap(({ object, before, after, fields }) => {
    const [old, current] = [imagesOf(before), imagesOf(after)];
    // A container that another field manager added to the live object is not in the render, and stays.
    const isRemoved = (name: string): boolean =>
      !after || fields.some((field) => field.after === undefined && removesContainer(field.path, name));
    return [...new Set([...current.keys(), ...old.keys()])]
      .filter((name) => old.get(name) !== current.get(name) && (current.has(name) || isRemoved(name)))
      .map((name) => ({
        object: displayName(object),
        container: name,
        before: old.get(name),
        after: current.get(name),
      }));
  });
}

/** By the name of the container. */
function imagesOf(object: KubeObject | undefined): Map<string, string> {
  return new Map(imagesIn(object ?? {}).map(({ name, image }) => [name, image]));
}

function removesContainer(path: Path, name: string): boolean {
  const last = path.at(-1);
  return last === "initContainers" || last === "volumes" || (typeof last === "object" && last.name === name);
}
