import type { DeploymentSettings } from "../api/provider.js";
import { InputError } from "../util/errors.js";
import { asList, asText, mapsIn, type Json, type JsonMap } from "../manifest/json.js";
import type { KubeObject } from "../manifest/object.js";
import { getAt, setAt } from "../manifest/path.js";
import { didYouMean } from "../util/suggest.js";
import { hasChildren } from "../manifest/yaml/write.js";
import { spend } from "../util/work.js";

type ContainerSettings = NonNullable<DeploymentSettings["containers"]>[number];

const POD = ["spec", "template", "spec"];
export const CONTAINERS = [...POD, "containers"];

export function flagIndex(args: readonly Json[], key: string): number {
  spend(2 * args.length);
  return args.findIndex((arg) => asText(arg).startsWith(`${key}=`));
}

/** Replaces the first `key=...` in place, or appends. */
export function withFlag(container: JsonMap, key: string, value: string): JsonMap {
  const args = asList(container.args);
  const index = flagIndex(args, key);
  return { ...container, args: args.toSpliced(index === -1 ? args.length : index, 1, `${key}=${value}`) };
}

/** Sorts by key. If the order of flags changed from one render to the next, the pods would restart. */
export function sortedEntries<T>(map: Readonly<Record<string, T>> = {}): [string, T][] {
  return Object.entries(map).sort(([a], [b]) => (a < b ? -1 : 1));
}

export function applyDeploymentSettings(deployment: KubeObject, settings: DeploymentSettings): KubeObject {
  let result =
    settings.replicas === undefined ? deployment : setAt(deployment, ["spec", "replicas"], settings.replicas);
  for (const field of ["affinity", "nodeSelector", "tolerations", "imagePullSecrets"] as const) {
    const value = settings[field] as Json | undefined;
    if (value !== undefined) result = setAt(result, [...POD, field], hasChildren(value) ? value : undefined);
  }
  if (settings.serviceAccountName) result = setAt(result, [...POD, "serviceAccountName"], settings.serviceAccountName);
  for (const wanted of settings.containers ?? []) {
    const containers = mapsIn(getAt(result, CONTAINERS));
    const container = containers.find(({ name }) => name === wanted.name);
    if (!container) {
      const names = containers.map(({ name }) => asText(name));
      const hint = didYouMean(wanted.name, names) || `; its containers are ${names.join(", ")}`;
      throw new InputError(`there is no container ${JSON.stringify(wanted.name)}${hint}`);
    }
    result = setAt(result, [...CONTAINERS, { name: wanted.name }], customized(container, wanted));
  }
  return result;
}

function customized(container: JsonMap, { imageUrl, args, env = [], resources, command }: ContainerSettings): JsonMap {
  const flagged = sortedEntries(args).reduce((result, [key, value]) => withFlag(result, key, value), container);
  // An overridden variable moves to the end, as in cluster-api-operator. Another order would restart its pods.
  const variables = env.reduce((list, variable) => {
    spend(2 * list.length);
    const index = list.findIndex(({ name }) => name === variable.name);
    return [...list.filter((_, i) => i !== index), variable];
  }, mapsIn(container.env));
  return {
    ...flagged,
    ...(env.length > 0 && { env: variables }),
    ...(resources && { resources }),
    ...(imageUrl && { image: imageUrl }),
    ...(command && { command }),
  };
}
