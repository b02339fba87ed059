import type { KubeClient } from "../kube/client.js";
import { labelsOf, nameOf, namespaceOf, type KubeObject } from "../manifest/object.js";
import { parseSelector } from "../manifest/selector.js";
import { asOpaqueSecret, type OpaqueSecret } from "./opaque-secret.js";

export type ConfigKind = "Secret" | "ConfigMap";

/** Where Secrets and ConfigMaps come from: a cluster, or the files given to a command. */
export interface ConfigReader {
  get: (kind: ConfigKind, namespace: string, name: string) => Promise<KubeObject | undefined>;
  /** The ConfigMaps that match a label selector. Only their metadata is certain to be there. */
  select: (namespace: string, selector: string) => Promise<KubeObject[]>;
  /** Only files have these. `get` never returns one, so that ciphertext is never taken for a value. */
  findOpaque?: (namespace: string, name: string) => OpaqueSecret | undefined;
}

export function clusterReader(client: KubeClient): ConfigReader {
  return {
    get: (kind, namespace, name) => client.get({ apiVersion: "v1", kind, namespace, name }),
    async select(namespace, labelSelector) {
      return (
        await client.list({ apiVersion: "v1", kind: "ConfigMap" }, { namespace, labelSelector, metadataOnly: true })
      ).items;
    },
  };
}

/** An object without a namespace is found in any, as when the files are applied with `kubectl -n`. */
function isIn(object: KubeObject, namespace: string): boolean {
  return [namespace, ""].includes(namespaceOf(object));
}

export function isFoundIn(object: KubeObject, kind: ConfigKind, namespace: string): boolean {
  return object.kind === kind && isIn(object, namespace);
}

/** Reads from the objects of files, and asks `fallback` for what they do not hold. Of two with one name, the last counts. */
export function objectsReader(objects: readonly KubeObject[], fallback?: ConfigReader): ConfigReader {
  const inNamespace = (kind: ConfigKind, namespace: string): KubeObject[] =>
    objects.filter((object) => isFoundIn(object, kind, namespace));
  const findPlain = (kind: ConfigKind, namespace: string, name: string): KubeObject | undefined =>
    inNamespace(kind, namespace).findLast((object) => nameOf(object) === name && !asOpaqueSecret(object));
  return {
    async get(kind, namespace, name) {
      return findPlain(kind, namespace, name) ?? fallback?.get(kind, namespace, name);
    },
    async select(namespace, selector) {
      const matches = parseSelector(selector);
      const others = (await fallback?.select(namespace, selector)) ?? [];
      return [...others, ...inNamespace("ConfigMap", namespace).filter((object) => matches(labelsOf(object)))];
    },
    findOpaque(namespace, name) {
      // A decrypted copy that is given beside the encrypted one says more.
      if (findPlain("Secret", namespace, name)) return undefined;
      const candidates = objects.filter((object) => isIn(object, namespace)).map(asOpaqueSecret);
      return candidates.findLast((secret) => secret?.name === name);
    },
  };
}
