// Changes that may touch no rendered object, and yet decide whether a provider stays.
import { GROUP, pluralOf } from "../api/kinds.js";
import type { Provider } from "../api/provider.js";
import type { Revision } from "../engine/load/renderer.js";
import { CRD_KIND, kindOf, nameOf, namespaceOf, objectKey, type KubeObject } from "../manifest/object.js";
import type { Diagnostic } from "../patch/diagnostic.js";
import { atField } from "./provider-set.js";

/** What deleting a Provider does under each policy, from the safest to the least safe. */
const POLICIES = {
  Orphan: "leaves its objects running, with nothing to manage them",
  DeleteIfUnused: "is refused while the provider is in use, and otherwise deletes its objects",
  Delete: "deletes its objects even while clusters use them",
};
const CODES = ["deletion-policy", "provider-removed", "namespace-removed", "crd-removed"];

const policyOf = ({ spec }: Provider): keyof typeof POLICIES => spec?.deletionPolicy ?? "DeleteIfUnused";

export function isAboutDeletion({ code }: Diagnostic): boolean {
  return CODES.includes(code);
}

export function checkDeletionPolicy(earlier: Provider, later: Provider): Diagnostic[] {
  const [from, to] = [policyOf(earlier), policyOf(later)];
  if (from === to) return [];
  const isWeakened = Object.keys(POLICIES).indexOf(to) > Object.keys(POLICIES).indexOf(from);
  const detail = `deletionPolicy goes from ${from} to ${to}, so from now on deleting the Provider ${POLICIES[to]}`;
  return [atField(["spec", "deletionPolicy"], isWeakened ? "warning" : "note", "deletion-policy", detail)];
}

export function providerRemoved(provider: Provider): Diagnostic {
  const policy = policyOf(provider);
  const detail = `the Provider is removed; under deletionPolicy ${policy}, that ${POLICIES[policy]}`;
  return atField(["metadata", "name"], "warning", "provider-removed", detail);
}

/** The Namespaces and CRDs that the earlier files hold and the later ones do not. */
export function removedContainers(earlier: readonly KubeObject[], later: readonly KubeObject[]): KubeObject[] {
  const kept = new Set(later.map(objectKey));
  return earlier.filter((object) => ["Namespace", CRD_KIND].includes(kindOf(object)) && !kept.has(objectKey(object)));
}

/** Warns where a tool that prunes the `removed` objects would take the Provider or its objects with them. */
export function checkContainers({ provider, objects }: Revision, removed: readonly KubeObject[]): Diagnostic[] {
  const namespaces = new Set([provider.metadata.namespace, ...objects.map(namespaceOf)]);
  return removed.flatMap((object) => {
    const name = nameOf(object);
    if (kindOf(object) === "Namespace" && namespaces.has(name)) {
      const detail = `Namespace ${name} is removed from the files; unless the cluster refuses it, pruning a Namespace deletes all that the provider has there, whatever its deletionPolicy`;
      return [atField(["metadata", "namespace"], "warning", "namespace-removed", detail)];
    }
    if (kindOf(object) !== CRD_KIND || name !== `${pluralOf(provider.kind)}.${GROUP}`) return [];
    const detail = `the CRD ${name} is removed from the files; unless the cluster refuses it, pruning it deletes the Provider, and leaves its objects with nothing to manage them`;
    return [atField(["kind"], "warning", "crd-removed", detail)];
  });
}
