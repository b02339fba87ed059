import { readImageOverrides } from "../api/images.js";
import { manifestLabel } from "../api/kinds.js";
import type { Provider, References } from "../api/provider.js";
import { displayName, groupOf, namespaceOf, objectKey, type KubeObject } from "../manifest/object.js";
import { setAt } from "../manifest/path.js";
import { readDocument } from "../manifest/yaml/read.js";
import { placeIn, type Diagnostic } from "../patch/diagnostic.js";
import { applyMergePatch } from "../patch/dialects/merge-patch.js";
import { History } from "../patch/history.js";
import type { Origin } from "../patch/origin.js";
import { InputError, within } from "../util/errors.js";
import { RELEASE, type Components } from "./components.js";
import { withImageOverrides } from "./image-overrides.js";
import { moveToNamespace } from "./namespace.js";
import { withLabels, withOwner, withoutOwner } from "./ownership.js";
import type { VariableUse } from "./variables/uses.js";

export const OWNERSHIP: Origin = { type: "ownership", title: "the Provider's ownership" };

/** Gives each object its namespace, labels and owner, in upstream's order and without the Namespace. */
export function place(
  { items }: Components,
  provider: Provider,
  references: References,
  isClusterScoped: (object: KubeObject) => boolean,
): Map<History, VariableUse[]> {
  const kept = items.filter(({ object }) => object.kind !== "Namespace");
  if (items.length - kept.length > 1)
    throw new InputError("the release and additionalManifests hold more than one Namespace");
  const images = within("configSecret", () =>
    readImageOverrides(readDocument(references.variables.get("images") ?? "")),
  );
  const isCertManagers = ({ object }: { object: KubeObject }): boolean => groupOf(object) === "cert-manager.io";
  const ordered = [...kept.filter(isCertManagers).reverse(), ...kept.filter((item) => !isCertManagers(item))];
  return new Map(
    ordered.map(({ object, source, variables }) => {
      const history = new History(object, {
        type: source === RELEASE ? "release" : "additionalManifests",
        title: source,
      });
      const revise = (title: string, revised: KubeObject): unknown =>
        history.revise({ type: "operator", title }, revised);
      revise("the images of configSecret", withImageOverrides(object, images, manifestLabel(provider)));
      revise(
        "the Provider's namespace",
        moveToNamespace(history.current, provider.metadata.namespace, isClusterScoped(object)),
      );
      revise("the Provider's labels", withLabels(history.current, provider));
      if (!isClusterScoped(object)) history.revise(OWNERSHIP, withOwner(history.current, provider));
      return [history, variables];
    }),
  );
}

/**
 * Patches see the owner reference, but it stays only where it is safe: the garbage collector deletes a dependent in
 * another namespace at once, and in a foreground deletion it would get to an orphan before the finalizer does.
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
