import { isCertManager } from "../api/kinds.js";
import type { Provider } from "../api/provider.js";
import { displayName, groupOf, namespaceOf, objectKey, type KubeObject } from "../manifest/object.js";
import { setAt } from "../manifest/path.js";
import { placeIn, type Diagnostic } from "../patch/diagnostic.js";
import { applyMergePatch } from "../patch/dialects/merge-patch.js";
import { History } from "../patch/history.js";
import type { Origin } from "../patch/origin.js";
import { InputError } from "../util/errors.js";
import { originOfFile, type Components } from "./components.js";
import { moveToNamespace } from "./namespace.js";
import { withLabels, withOwner, withoutOwner } from "./ownership.js";
import type { VariableUse } from "./variables/uses.js";

export const OWNERSHIP: Origin = { type: "ownership", title: "the Provider's ownership" };

/** The objects of a release in upstream's order and without the Namespace, each with the variables that fill it. */
export function startHistories({ items }: Components): Map<History, VariableUse[]> {
  const kept = items.filter(({ object }) => object.kind !== "Namespace");
  if (items.length - kept.length > 1)
    throw new InputError("the release and additionalManifests hold more than one Namespace");
  const isCertManagers = ({ object }: { object: KubeObject }): boolean => groupOf(object) === "cert-manager.io";
  const ordered = [...kept.filter(isCertManagers).reverse(), ...kept.filter((item) => !isCertManagers(item))];
  return new Map(ordered.map((item) => [new History(item.object, originOfFile(item)), item.variables]));
}

/** Gives an object its namespace, labels and owner. */
export function place(history: History, provider: Provider, isClusterScoped: boolean, oldNamespace: string): void {
  const moved = isCertManager(provider)
    ? history.current
    : moveToNamespace(history.current, provider.metadata.namespace, isClusterScoped, oldNamespace);
  history.revise({ type: "operator", title: "the Provider's namespace" }, moved);
  history.revise({ type: "operator", title: "the Provider's labels" }, withLabels(moved, provider));
  if (!isClusterScoped) history.revise(OWNERSHIP, withOwner(history.current, provider));
}

/**
 * Takes the owner reference, which patches could see, off an object where it is not safe. The garbage collector at once
 * deletes an object whose owner is in another namespace. And with `deletionPolicy: Orphan`, a foreground deletion
 * would delete the object before our finalizer could release it.
 */
export function settleScope(
  object: KubeObject,
  provider: Provider,
  isClusterScoped: (object: KubeObject) => boolean,
): KubeObject {
  const { metadata, spec } = provider;
  const namespace = isClusterScoped(object) ? undefined : namespaceOf(object) || metadata.namespace;
  const scoped = setAt(object, ["metadata", "namespace"], namespace);
  const staysOwned = metadata.uid && namespace === metadata.namespace && spec?.deletionPolicy !== "Orphan";
  return staysOwned ? scoped : withoutOwner(scoped, provider);
}

/** Upstream sends a repeated object as a merge patch over the first, and some files override a release that way. */
export function mergeDuplicates(histories: readonly History[]): { histories: History[]; warnings: Diagnostic[] } {
  const warnings: Diagnostic[] = [];
  const byKey = new Map<string, History>();
  for (const history of histories) {
    const { current, source } = history;
    const first = byKey.get(objectKey(current));
    if (!first) {
      byKey.set(objectKey(current), history);
      continue;
    }
    const origin: Origin = { ...source, title: `a second copy in ${source.title}` };
    first.revise(origin, applyMergePatch(first.current, current));
    const detail = `${displayName(current)} is rendered twice; the later copy is merged over the earlier, replacing its lists`;
    warnings.push({ code: "setting", severity: "warning", origin, ...placeIn(current), detail, form: "sentence" });
  }
  return { histories: [...byKey.values()], warnings };
}
