import { ProviderError } from "../api/errors.js";
import type { ImageOverrides } from "../api/images.js";
import { contractFor } from "../api/metadata.js";
import { asJson, type Provider, type References, type Release } from "../api/provider.js";
import { readPolicy, underPolicies, type ProviderPolicy } from "../api/provider-policy.js";
import { readProvider } from "../api/validate.js";
import { InputError, within } from "../util/errors.js";
import { wantedVersionOf } from "../api/wanted-version.js";
import { clone } from "../manifest/json.js";
import { displayName, type KubeObject } from "../manifest/object.js";
import { finish } from "../util/work.js";
import type { MapPatchType } from "../patch/entries.js";
import type { PatchReport } from "../patch/report.js";
import { policyManifestsOf } from "../render/components.js";
import { parseComponents, renderMasked, withoutUid } from "./load/revision.js";

export interface RenderOptions {
  /** The data of the Provider's `configSecret`. */
  variables?: Readonly<Record<string, string>>;
  /** The `manifests` of the ConfigMap that `additionalManifests` names. */
  additionalManifests?: string;
  /** The text of each list that `patchesFrom` names, in order. */
  patchesFrom?: readonly string[];
  /** ProviderPolicies, of which those that select the Provider apply. */
  policies?: readonly (KubeObject | ProviderPolicy)[];
  images?: ImageOverrides;
  defaultPatchType?: MapPatchType;
}

export interface RenderResult {
  objects: KubeObject[];
  report: PatchReport;
  warnings: string[];
}

/** The objects that the operator would apply for a Provider. The result shares nothing with the inputs. */
export function renderProvider(
  object: KubeObject | Provider,
  release: Pick<Release, "components"> & Partial<Release>,
  options: RenderOptions = {},
): RenderResult {
  const written = readProvider(asJson(object));
  const { variables = {}, additionalManifests, patchesFrom = [], images, defaultPatchType } = options;
  const policies = ((options.policies ?? []) as KubeObject[]).map((one) =>
    within(displayName(one), () => readPolicy(one, defaultPatchType)),
  );
  const provider = underPolicies(written, policies);
  const { spec = {} } = provider;
  if ((spec.patchesFrom?.length ?? 0) !== patchesFrom.length) {
    throw new InputError("options.patchesFrom must hold one text for each entry of spec.patchesFrom");
  }
  if (spec.additionalManifests && additionalManifests === undefined) {
    throw new ProviderError(
      "ComponentsFetchError",
      "spec.additionalManifests is set, so options.additionalManifests is needed",
    );
  }
  const version = release.version ?? wantedVersionOf(provider) ?? "";
  if (release.metadata !== undefined && version) contractFor(provider, { version, metadata: release.metadata });
  const references: References = {
    variables: new Map(Object.entries(variables)),
    publicVariables: new Map(Object.entries(spec.variables ?? {})),
    additionalManifests: additionalManifests ?? "",
    patchesFrom: patchesFrom.map((text, index) => ({ name: `patchesFrom[${index}]`, text })),
  };
  const components = finish(parseComponents(release.components, references, undefined, policyManifestsOf(provider)));
  const context = { version, references, images, defaultPatchType };
  const { objects, report, warnings } = finish(renderMasked(withoutUid(provider), components, context));
  return { objects: objects.map(clone), report, warnings };
}
