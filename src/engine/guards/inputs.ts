import { ProviderError } from "../../api/errors.js";
import { asJson, providerTitle, type Provider } from "../../api/provider.js";
import type { Plan } from "../../apply/change.js";
import type { InventoryEntry } from "../../apply/inventory.js";
import {
  displayName,
  keyOf,
  labelsOf,
  namespaceOf,
  objectKey,
  type KubeObject,
  type ObjectRef,
} from "../../manifest/object.js";
import { formatSelector, parseSelector, type LabelSelector } from "../../manifest/selector.js";
import { downloadLabels, versionOf } from "../../source/store/release-configmap.js";
import { parseVersion } from "../../util/version.js";
import type { ProviderIndex } from "../provider-index.js";

/** The Secrets and ConfigMaps that a Provider names, each with the field that names it. */
export function inputRefsOf({ metadata, spec = {} }: Provider): [ObjectRef, string][] {
  const named = (field: string, kind: string, ref?: { name: string; namespace?: string }): [ObjectRef, string][] =>
    ref ? [[{ apiVersion: "v1", kind, name: ref.name, namespace: ref.namespace || metadata.namespace }, field]] : [];
  return [
    ...named("spec.configSecret", "Secret", spec.configSecret),
    ...named("spec.fetchConfig.caSecret", "Secret", spec.fetchConfig?.caSecret),
    ...named("spec.additionalManifests", "ConfigMap", spec.additionalManifests),
    ...(spec.patchesFrom ?? []).flatMap(({ configMap }, i) => named(`spec.patchesFrom[${i}]`, "ConfigMap", configMap)),
  ];
}

/** The same, by key. */
export function namedInputs(provider: Provider): Map<string, string> {
  return new Map(inputRefsOf(provider).map(([ref, field]) => [keyOf(ref), field]));
}

/** Refuses to take over an object that another Provider reads. To create one for it to read is fine. */
export function checkOthersInputs(
  { changes }: Plan,
  inventory: readonly InventoryEntry[],
  providers: ProviderIndex,
): void {
  const ours = new Set(inventory.map(keyOf));
  for (const { entry, live } of changes) {
    const reader = live && !ours.has(keyOf(entry)) ? providers.readerOf(live) : undefined;
    if (reader) throw inputIsRendered(entry, providerTitle(reader));
  }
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

/** Whether the object is a ConfigMap from which the Provider reads a release, now or at another version. */
export function holdsReleaseOf(provider: Provider, object: KubeObject): boolean {
  if (object.kind !== "ConfigMap" || namespaceOf(object) !== provider.metadata.namespace) return false;
  const selector = provider.spec?.fetchConfig?.selector ?? { matchLabels: downloadLabels(provider) };
  return parseVersion(versionOf(object)) !== undefined && selects(selector, object);
}

/** A selector that does not parse fails its own Provider, and no other. */
function selects(selector: LabelSelector, object: KubeObject): boolean {
  try {
    return parseSelector(formatSelector(selector))(labelsOf(object));
  } catch {
    return false;
  }
}

/** Applying an object that the Provider reads would erase the user's data, and deleting the Provider would delete it. */
export function checkNoInputRendered(
  provider: Provider,
  sources: readonly ObjectRef[],
  objects: readonly KubeObject[],
): void {
  const inputs = allInputs(provider, sources).set(objectKey(asJson(provider)), "the operator");
  for (const object of objects) {
    const reader = inputs.get(objectKey(object)) ?? (holdsReleaseOf(provider, object) ? "spec.fetchConfig" : undefined);
    if (reader) throw inputIsRendered(object, reader);
  }
}
