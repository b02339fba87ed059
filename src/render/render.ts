import { failingAs, withReason } from "../api/errors.js";
import { readImageOverrides, type ImageOverrides } from "../api/images.js";
import { manifestLabel } from "../api/kinds.js";
import { policyWarnings } from "../api/policies.js";
import type { Provider, References } from "../api/provider.js";
import { variableField } from "../diff/mask.js";
import { InputError, within } from "../util/errors.js";
import { displayName, groupOf, namespaceOf, objectKey, type KubeObject } from "../manifest/object.js";
import { setAt } from "../manifest/path.js";
import type { Work } from "../util/work.js";
import { readDocument } from "../manifest/yaml/read.js";
import type { MapPatchType } from "../patch/entries.js";
import { History, surviving } from "../patch/history.js";
import { applyMergePatch } from "../patch/dialects/merge-patch.js";
import type { PatchReport } from "../patch/report.js";
import { runPatches, type RunOptions } from "../patch/run.js";
import { checkIdentity, type Components } from "./components.js";
import { customizeDeployments } from "./customize.js";
import { overrideImages, withImageOverrides } from "./image-overrides.js";
import { clusterScopeTest, moveToNamespace } from "./namespace.js";
import { withLabels, withOwner, withoutOwner } from "./ownership.js";
import { allPatches } from "./patch-lists.js";
import type { VariableUse } from "./variables/uses.js";

export interface RenderContext extends Pick<RunOptions, "onApply"> {
  version: string;
  references: References;
  /** From clusterctl.yaml. */
  images?: ImageOverrides;
  defaultPatchType?: MapPatchType;
  /** The `<group>/<kind>` of kinds that the cluster serves without a namespace. */
  clusterScoped?: readonly string[];
}

export interface Rendered {
  objects: KubeObject[];
  /** One for each of `objects`, in the same order. */
  histories: History[];
  /** The objects that a patch took out. */
  removed: History[];
  variables: Map<History, VariableUse[]>;
  /** By object key, the fields that a variable fills. */
  variableFields: Map<string, string[]>;
  /** By object key, the fields that hold a value of the config Secret. */
  secretFields: Map<string, string[]>;
  report: PatchReport;
  /** About settings other than patches. */
  warnings: string[];
}

/** Turns a parsed release into the objects to apply. A pure function of its arguments. */
export function* renderComponents(components: Components, provider: Provider, context: RenderContext): Work<Rendered> {
  const { spec = {} } = provider;
  const isClusterScoped = clusterScopeTest(
    components.items.map(({ object }) => object),
    context.clusterScoped ?? [],
  );
  const variables = failingAs("ComponentsFetchError", () => place(components, provider, context, isClusterScoped));
  const all = [...variables.keys()];
  const warnings = failingAs("ComponentsCustomizationError", () => customizeDeployments(all, spec));
  if (spec.additionalManifests && !context.references.additionalManifests.trim())
    warnings.push('spec.additionalManifests adds nothing: its ConfigMap has no text under the key "manifests"');
  try {
    const options = {
      version: context.version,
      defaultType: context.defaultPatchType,
      impliedMaps: true,
      onApply: context.onApply,
      onSettingWarning: (message: string) => warnings.push(message),
    };
    const report = yield* runPatches(all, allPatches(spec, context.references.patchesFrom), options);
    for (const history of surviving(all)) {
      within(history.revisions.at(-1)?.origin.title ?? "", () => checkIdentity(history.current));
      warnings.push(...overrideImages(history, context.images ?? {}, manifestLabel(provider)));
      history.revise({ title: "the Provider's ownership" }, settleScope(history.current, provider, isClusterScoped));
    }
    const histories = mergeDuplicates(surviving(all), warnings);
    if (histories.length === 0) throw new InputError("no object is left to install; to uninstall, delete the Provider");
    const secretFields = fieldsFilledBy(variables, ({ isSecret }) => isSecret);
    const objects = histories.map(({ current }) => current);
    warnings.push(...failingAs("ComponentsCustomizationError", () => policyWarnings(spec, objects)));
    const removed = all.filter(({ removedBy }) => removedBy);
    const variableFields = fieldsFilledBy(variables, () => true);
    return { objects, histories, removed, variables, variableFields, secretFields, report, warnings };
  } catch (error) {
    throw withReason("ComponentsPatchError", error);
  }
}

function fieldsFilledBy(
  variables: Rendered["variables"],
  counts: (use: VariableUse) => boolean,
): Map<string, string[]> {
  const fieldsByObject = new Map<string, string[]>();
  for (const [{ current }, uses] of variables) {
    const key = objectKey(current);
    const fields = uses.filter(counts).map(({ path, flag }) => variableField(path, flag));
    if (fields.length > 0) fieldsByObject.set(key, [...new Set([...(fieldsByObject.get(key) ?? []), ...fields])]);
  }
  return fieldsByObject;
}

/** Gives each object its namespace, labels and owner, in upstream's order and without the Namespace. */
function place(
  { items }: Components,
  provider: Provider,
  { references }: RenderContext,
  isClusterScoped: (object: KubeObject) => boolean,
): Rendered["variables"] {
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
      const history = new History(object, { title: source });
      const revise = (title: string, revised: KubeObject): unknown => history.revise({ title }, revised);
      revise("the images of configSecret", withImageOverrides(object, images, manifestLabel(provider)));
      revise(
        "the Provider's namespace",
        moveToNamespace(history.current, provider.metadata.namespace, isClusterScoped(object)),
      );
      revise("the Provider's labels", withLabels(history.current, provider));
      if (!isClusterScoped(object)) revise("the Provider's ownership", withOwner(history.current, provider));
      return [history, variables];
    }),
  );
}

/**
 * Patches see the owner reference, but it stays only where it is safe: the garbage collector deletes a dependent in
 * another namespace at once, and in a foreground deletion it would get to an orphan before the finalizer does.
 */
function settleScope(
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
function mergeDuplicates(histories: readonly History[], warnings: string[]): History[] {
  const byKey = new Map<string, History>();
  for (const history of histories) {
    const { current, revisions } = history;
    const first = byKey.get(objectKey(current));
    if (!first) {
      byKey.set(objectKey(current), history);
      continue;
    }
    first.revise({ title: `a second copy in ${revisions[0]?.origin.title}` }, applyMergePatch(first.current, current));
    warnings.push(
      `${displayName(current)} is rendered twice; the later copy is merged over the earlier, replacing its lists`,
    );
  }
  return [...byKey.values()];
}
