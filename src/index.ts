export { ProviderError } from "./api/errors.js";
export type { ImageOverrides } from "./api/images.js";
export type { Provider, ProviderSpec, ProviderStatus, Release } from "./api/provider.js";
export type { PolicySpec, ProviderPolicy } from "./api/provider-policy.js";
export type { FieldChange } from "./diff/compare.js";
export { diffObjects, type ObjectDiff } from "./diff/format.js";
export { InputError } from "./util/errors.js";
export type { Json, JsonMap } from "./manifest/json.js";
export { parseJson, printJson } from "./manifest/json-text.js";
export { parseManifests, type KubeObject } from "./manifest/object.js";
export { printYamlDocuments as printManifests } from "./manifest/yaml/write.js";
export { applyPatches, type PatchResult } from "./patch/apply-patches.js";
export { createPatch, type CreatePatchOptions } from "./patch/create/create-patch.js";
export type { PatchType } from "./patch/dialects/dialect.js";
export { PatchError, type PatchSpec } from "./patch/entries.js";
export type { EntryReport, PatchReport, PatchWarning } from "./patch/report.js";
export type { PatchOptions } from "./patch/run.js";
export {
  walkTemplates,
  type GeneratePatchesRequest,
  type GeneratePatchesResponse,
  type HolderReference,
  type MutateTemplate,
} from "./patch/walk-templates.js";
export { renderProvider, type RenderOptions, type RenderResult } from "./engine/render-provider.js";
