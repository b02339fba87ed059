import { failingAs, ProviderError } from "../api/errors.js";
import type { ImageOverrides } from "../api/images.js";
import { parsePolicies, policyWarnings } from "../api/policies.js";
import type { Provider, ProviderSpec, References } from "../api/provider.js";
import { variableField } from "../diff/mask.js";
import { InputError } from "../util/errors.js";
import type { Limits } from "../manifest/limits.js";
import { objectKey, type KubeObject } from "../manifest/object.js";
import { flatMapping, type Work } from "../util/work.js";
import { withoutAllowed } from "../patch/allow.js";
import { inStep } from "../patch/blame.js";
import { warning, type Diagnostic } from "../patch/diagnostic.js";
import type { MapPatchType } from "../patch/entries.js";
import { surviving, type History } from "../patch/history.js";
import { settingOrigin } from "../patch/origin.js";
import { otherWarnings, reportOf, type EntryOutcome, type PatchReport } from "../patch/report.js";
import { runPatches, type PatchTrace } from "../patch/run.js";
import { checkIdentity, type Components } from "./components.js";
import { customizeDeployments } from "./customize.js";
import { overrideImages } from "./image-overrides.js";
import { secretOverrides, settleImages } from "./images.js";
import { clusterScopeTest } from "./namespace.js";
import { allPatches } from "./patch-lists.js";
import { unknownFieldWarnings } from "./unknown-fields.js";
import { mergeDuplicates, OWNERSHIP, place, settleScope, startHistories } from "./placement.js";
import { unusedSecretKeys, variableClashes } from "./variables/warnings.js";
import type { VariableUse } from "./variables/uses.js";
import { setAt } from "../manifest/path.js";
import { unmatchedKeys } from "./image-keys.js";
import { oldNamespaceWarnings, releaseNamespace } from "./old-namespace.js";
import { droppedNullWarnings } from "../patch/checks/nulls.js";

export interface RenderContext {
  version: string;
  references: References;
  /** From clusterctl.yaml. */
  images?: ImageOverrides;
  defaultPatchType?: MapPatchType;
  /** The `<group>/<kind>` of kinds that the cluster serves without a namespace. */
  clusterScoped?: readonly string[];
  /** By default, the limits of the commands. */
  limits?: Limits;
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
  /** Each time that a patch was applied to an object, in order. */
  applications: PatchTrace[];
  /** What each patch entry matched and changed. */
  outcomes: EntryOutcome[];
  /** All that the render has to say. `report` and `warnings` hold the same as text. */
  diagnostics: Diagnostic[];
  report: PatchReport;
  /** About settings other than patches. */
  warnings: string[];
}

/** A patch that failed, with the applications up to and including that one. */
export class FailedPatchError extends ProviderError {
  // Private, so that logging the error does not print the objects, which may hold secrets.
  readonly #applications: PatchTrace[];

  constructor(cause: InputError, applications: PatchTrace[]) {
    super("ComponentsPatchError", cause.message, { cause });
    this.#applications = applications;
  }

  get applications(): PatchTrace[] {
    return this.#applications;
  }
}

/** Turns a parsed release into the objects to apply. A pure function of its arguments. */
export function* renderComponents(components: Components, provider: Provider, context: RenderContext): Work<Rendered> {
  const { spec = {} } = provider;
  const { references, version, defaultPatchType: defaultType } = context;
  const released = components.items.map(({ object }) => object);
  const isClusterScoped = clusterScopeTest(released, context.clusterScoped ?? []);
  const variables = failingAs("ComponentsFetchError", () => startHistories(components));
  const all = [...variables.keys()];
  const fromSecret = failingAs("ComponentsFetchError", () => secretOverrides(provider, references));
  const fromSecretImages = [
    ...unmatchedKeys(released, fromSecret),
    ...all.flatMap((history) => overrideImages(history, fromSecret)),
  ];
  const oldNamespace = releaseNamespace(components);
  for (const history of all)
    failingAs("ComponentsFetchError", () => place(history, provider, isClusterScoped(history.current), oldNamespace));
  yield;

  const patches = failingAs("ComponentsPatchError", () => allPatches(spec, references.patchesFrom, context.limits));
  yield;
  let fromSettings: Diagnostic[] = [];
  // The Provider's own settings win over a policy's patches, as its own patches do.
  const run = yield* runPatches(all, patches, { version, defaultType, limits: context.limits }, () => {
    fromSettings = failingAs("ComponentsCustomizationError", () => customizeDeployments(surviving(all), spec));
  });
  if ("error" in run) throw new FailedPatchError(run.error, run.applications);
  failingAs("ComponentsPatchError", () => checkPatched(surviving(all)));

  yield;
  const fromImages = failingAs("ComponentsImageOverrideError", () =>
    settleImages(surviving(all), provider, { fromSecret, images: context.images, version }),
  );
  for (const history of surviving(all))
    history.revise(OWNERSHIP, settleScope(history.current, provider, isClusterScoped));
  yield;
  const { histories, warnings: fromDuplicates } = mergeDuplicates(surviving(all));
  const objects = histories.map(({ current }) => current);
  failingAs("ComponentsCustomizationError", () => spendOnIgnoredFields(spec, objects));
  yield;
  const diagnostics = withoutAllowed([
    ...variableClashes(references, spec),
    ...unusedSecretKeys(components.variables, variables, references),
    ...fromSecretImages,
    ...fromSettings,
    ...emptyAdditionalManifests(provider, references),
    ...run.diagnostics.map(asSettingWarning),
    ...droppedNullWarnings(
      run.outcomes.map(({ entry }) => entry),
      provider.metadata.annotations,
    ),
    ...fromImages,
    ...fromDuplicates,
    ...(yield* oldNamespaceWarnings(histories, oldNamespace, provider.metadata.namespace)),
    ...(yield* flatMapping(histories, unknownFieldWarnings)),
    ...failingAs("ComponentsCustomizationError", () => policyWarnings(spec, objects)),
  ]);
  return {
    objects,
    histories,
    removed: all.filter(({ removedBy }) => removedBy),
    variables,
    variableFields: fieldsFilledBy(variables, ({ isPublic }) => !isPublic),
    secretFields: fieldsFilledBy(variables, ({ isSecret }) => isSecret),
    applications: run.applications,
    outcomes: run.outcomes,
    diagnostics,
    report: reportOf(run.outcomes, diagnostics),
    warnings: otherWarnings(diagnostics),
  };
}

/** Each plan copies an object once for every field of it that `drift.ignore` names, and has no limit of its own. */
function spendOnIgnoredFields(spec: ProviderSpec, objects: readonly KubeObject[]): void {
  if (!spec.drift?.ignore) return;
  const { ignoredPaths } = parsePolicies(spec);
  for (const object of objects) for (const path of ignoredPaths(object)) setAt(object, path, null);
}

function checkPatched(histories: readonly History[]): void {
  if (histories.length === 0) throw new InputError("no object is left to install; to uninstall, delete the Provider");
  for (const { current, lastOrigin } of histories) inStep(lastOrigin, () => checkIdentity(current));
}

/** The patch step also judges what `deployment` and `manager` did. A setting that is overridden or pins an image has the code `setting`. */
function asSettingWarning(diagnostic: Diagnostic): Diagnostic {
  const isRenamed = diagnostic.origin?.type === "setting" && ["overridden", "image-version"].includes(diagnostic.code);
  return isRenamed ? { ...diagnostic, code: "setting" } : diagnostic;
}

function emptyAdditionalManifests({ spec }: Provider, references: References): Diagnostic[] {
  if (!spec?.additionalManifests || references.additionalManifests.trim()) return [];
  const detail = 'adds nothing: its ConfigMap has no text under the key "manifests"';
  return [warning("setting", settingOrigin(["spec", "additionalManifests"]), detail)];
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
