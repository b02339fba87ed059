import { spend } from "../util/work.js";
import { asText, mapsIn, own, type Json, type JsonMap } from "./json.js";
import { kindOf, type KubeObject } from "./object.js";
import { getAt, type IndexPath } from "./path.js";

const TEMPLATE = ["spec", "template"];
const TEMPLATE_PATHS: Record<string, IndexPath> = {
  Deployment: TEMPLATE,
  DaemonSet: TEMPLATE,
  StatefulSet: TEMPLATE,
  ReplicaSet: TEMPLATE,
  Job: TEMPLATE,
  CronJob: ["spec", "jobTemplate", ...TEMPLATE],
  Pod: [],
};

/** Whether a change to the object's pod template replaces its running pods. */
export function rollsOut(object: KubeObject): boolean {
  return ["Deployment", "DaemonSet", "StatefulSet"].includes(kindOf(object));
}

export interface ContainerAt {
  path: IndexPath;
  name: string;
  container: JsonMap;
}

/** Containers, then init containers. */
export function containersOf(object: KubeObject): ContainerAt[] {
  const template = own(TEMPLATE_PATHS, kindOf(object));
  if (!template) return [];
  return ["containers", "initContainers"].flatMap((field) => {
    const list = [...template, "spec", field];
    const containers = mapsIn(getAt(object, list));
    spend(5 * containers.length);
    return containers.map((container, i) => ({
      path: [...list, i],
      name: asText(container.name),
      container,
    }));
  });
}

/** Of two variables with one name, a pod gets the later. */
export function effectiveEnv(container: JsonMap): JsonMap[] {
  const env = mapsIn(container.env);
  spend(10 * env.length);
  const last = new Map(env.map(({ name }, index) => [name, index]));
  return env.filter(({ name }, index) => last.get(name) === index);
}

/** The variables that a container has more than once. */
export function repeatedEnvNames(container: JsonMap): string[] {
  const names = mapsIn(container.env).map(({ name }) => asText(name));
  const last = new Map(names.map((name, index) => [name, index]));
  return [...new Set(names.filter((name, index) => last.get(name) !== index))];
}

/** The name of the flag that a container's argument starts with: `--v` of `--v=4`. */
export function flagName(argument: Json | undefined): string | undefined {
  spend(4);
  return /^--?\w[\w.-]*/.exec(asText(argument))?.[0];
}

interface ImageParts {
  /** Everything before the last path segment; empty for a short name such as `nginx`. */
  repository: string;
  name: string;
  tag: string;
  digest: string;
}

export function splitImage(image: string): ImageParts {
  spend(15);
  const [reference = "", digest = ""] = image.split("@");
  const slash = reference.lastIndexOf("/");
  const [name = "", tag = ""] = reference.slice(slash + 1).split(":");
  return { repository: reference.slice(0, Math.max(slash, 0)), name, tag, digest };
}

export function joinImage({ repository, name, tag, digest }: ImageParts): string {
  return `${repository && `${repository}/`}${name}${tag && `:${tag}`}${digest && `@${digest}`}`;
}

/** Each image's tag or digest. Unlike its name, that survives a webhook that points images at a mirror. */
export function imageTagsOf(workload: KubeObject): string[] {
  return containersOf(workload).map(({ container }) => asText(container.image).split(":").at(-1) ?? "");
}
