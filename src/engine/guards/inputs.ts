import { ProviderError } from "../../api/errors.js";
import type { Provider } from "../../api/provider.js";
import {
  displayName,
  keyOf,
  labelsOf,
  namespaceOf,
  objectKey,
  type KubeObject,
  type ObjectRef,
} from "../../manifest/object.js";
import { parseSelector } from "../../manifest/selector.js";
import { versionOf } from "../../source/store/release-configmap.js";
import { selectorText } from "../../source/store/stored.js";
import { parseVersion } from "../../util/version.js";

/** By key, the Secrets and ConfigMaps that a Provider names, each with the field that names it. */
export function namedInputs({ metadata, spec = {} }: Provider): Map<string, string> {
  const named = (field: string, kind: string, ref?: { name: string; namespace?: string }): [string, string][] =>
    ref
      ? [[keyOf({ apiVersion: "v1", kind, name: ref.name, namespace: ref.namespace || metadata.namespace }), field]]
      : [];
  return new Map([
    ...named("spec.configSecret", "Secret", spec.configSecret),
    ...named("spec.fetchConfig.caSecret", "Secret", spec.fetchConfig?.caSecret),
    ...named("spec.additionalManifests", "ConfigMap", spec.additionalManifests),
    ...(spec.patchesFrom ?? []).flatMap(({ configMap }, i) => named(`spec.patchesFrom[${i}]`, "ConfigMap", configMap)),
  ]);
}

/** As `namedInputs`, with the ConfigMaps that hold the release. */
export function allInputs(provider: Provider, sources: readonly ObjectRef[]): Map<string, string> {
  return new Map([
    ...sources.map((ref): [string, string] => [keyOf(ref), "the source of the release"]),
    ...namedInputs(provider),
  ]);
}

export function inputIsRendered(object: KubeObject | ObjectRef, reader: string): ProviderError {
  const message = `${displayName(object)} is rendered, but ${reader} reads it, and applying it would overwrite it; rename one of the two, or drop the rendered one with a "$patch: delete" patch`;
  return new ProviderError("InputIsRendered", message);
}

/** Applying an object that the Provider reads would erase the user's data, and deleting the Provider would delete it. */
export function checkNoInputRendered(
  provider: Provider,
  sources: readonly ObjectRef[],
  objects: readonly KubeObject[],
): void {
  const inputs = allInputs(provider, sources);
  const selector = provider.spec?.fetchConfig?.selector;

  const text = selector && selectorText(selector);
  const isSelected = (object: KubeObject): boolean =>
    object.kind === "ConfigMap" &&
    namespaceOf(object) === provider.metadata.namespace &&
    parseVersion(versionOf(object)) !== undefined &&
    parseSelector(text ?? "")(labelsOf(object));
  for (const object of objects) {
    const reader =
      inputs.get(objectKey(object)) ?? (selector && isSelected(object) ? "spec.fetchConfig.selector" : undefined);
    if (reader) throw inputIsRendered(object, reader);
  }
}
