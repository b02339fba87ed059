// A ProviderPolicy is folded into the spec of each Provider that it selects, so the engine sees only Providers.
import { parseJson } from "../manifest/json-text.js";
import { asMap, asText, own } from "../manifest/json.js";
import { nameOf, type KubeObject } from "../manifest/object.js";
import { formatPath, setAt } from "../manifest/path.js";
import { checkSchema } from "../manifest/schema/check.js";
import { formatSelector, parseSelector } from "../manifest/selector.js";
import { inStep, placeOfError } from "../patch/blame.js";
import { listEntries, type MapPatchType } from "../patch/entries.js";
import { readFields } from "../patch/fields.js";
import { settingOrigin } from "../patch/origin.js";
import { InputError } from "../util/errors.js";
import { failingAs, isExpectedError } from "./errors.js";
import { API_VERSION, POLICY_KIND } from "./kinds.js";
import type { PolicyPart, Provider, ProviderSpec, ProviderStatus } from "./provider.js";
import { struct, text, type Infer } from "./schema-builder.js";
import { policySpecSchema, selectorSchema, type policyStatusSchema } from "./schema-policy.js";
import { invalidSpec, specProblems, withoutNulls, type SpecProblem } from "./validate.js";

export { policyCrd } from "./crd.js";
export { POLICY_KIND };

export type PolicySpec = Infer<typeof policySpecSchema>;
export type PolicyStatus = Infer<typeof policyStatusSchema>;

export interface ProviderPolicy {
  apiVersion: string;
  kind: typeof POLICY_KIND;
  metadata: Omit<Provider["metadata"], "namespace">;
  spec?: PolicySpec;
  status?: PolicyStatus;
}

/** As much of a policy as decides what it does. */
export interface NamedPolicy {
  metadata: { name: string };
  spec?: PolicySpec;
}

/** For objects that an API server or `readPolicy` has checked against the schema. */
export function asPolicy(object: KubeObject): ProviderPolicy {
  return object as unknown as ProviderPolicy;
}

export function byName<P extends NamedPolicy>(policies: readonly P[]): P[] {
  return policies.toSorted((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1));
}

function selectorOf({ selector = {} }: PolicySpec = {}, policy?: string): (provider: Provider) => boolean {
  const fitsLabels = inStep(settingOrigin(["spec", "selector"], policy), () => {
    readFields(selector, Object.keys(selectorSchema.schema.properties ?? {}));
    return parseSelector(formatSelector(selector));
  });
  return ({ kind, metadata }) => (selector.kinds?.includes(kind) ?? true) && fitsLabels(metadata.labels ?? {});
}

/** The policies that select a Provider, in the order in which they apply. */
export function policiesFor<P extends NamedPolicy>(provider: Provider, all: readonly P[]): P[] {
  return byName(all).filter(({ metadata, spec }) =>
    failingAs("ComponentsCustomizationError", () => selectorOf(spec, metadata.name)(provider)),
  );
}

/** The policies that the operator has given a Provider so far, as they were then. */
export function appliedPolicies({ status }: Provider): ProviderPolicy[] {
  return (status?.policies ?? []).map(({ name, spec }) =>
    asPolicy({ apiVersion: API_VERSION, kind: POLICY_KIND, metadata: { name }, spec: parseJson(spec) }),
  );
}

/**
 * The Provider with these policies folded into its spec, whatever their selectors say. Give it a Provider as its owner
 * wrote it, and never write the result to the cluster.
 */
export function withPolicies(provider: Provider, policies: readonly NamedPolicy[]): Provider {
  if (policies.length === 0) return provider;
  const { spec = {} } = provider;
  const ordered = byName(policies).map(({ metadata, spec: given = {} }) => ({ ...given, name: metadata.name }));
  const layers = [...ordered, spec];
  // The strongest comes first, since the first of two equal mirrors wins. The Provider's own keep their indexes.
  const inherited = <T>(listOf: (policy: PolicySpec) => T[] | undefined): T[] =>
    ordered
      .toReversed()
      .flatMap((one) => (listOf(one) ?? []).map((item, index) => ({ ...item, policy: { name: one.name, index } })));
  const ignore = [...(spec.drift?.ignore ?? []), ...inherited(({ drift }) => drift?.ignore)];
  const parts = ordered.flatMap(({ name, patches, manifests, variables = {} }, index): PolicyPart[] => {
    const isLast = (key: string): boolean =>
      layers.slice(index + 1).every((one) => own(one.variables, key) === undefined);
    const part = withoutEmpty({ patches, manifests, variables: Object.keys(variables).filter(isLast).sort() });
    return Object.keys(part).length > 0 ? [{ name, ...part }] : [];
  });
  const merged: ProviderSpec = {
    imageMirrors: [...(spec.imageMirrors ?? []), ...inherited(({ imageMirrors }) => imageMirrors)],
    variables: lastWins(layers.map(({ variables }) => variables)),
    rollout: lastWins(layers.map(({ rollout }) => rollout)),
    drift: withoutEmpty({ ...lastWins(layers.map(({ drift }) => drift)), ignore }),
    policies: parts,
  };
  return { ...provider, spec: { ...spec, ...withoutEmpty(merged) } };
}

/** The Provider with those of `all` that select it. */
export function underPolicies(provider: Provider, all: readonly NamedPolicy[]): Provider {
  return withPolicies(provider, policiesFor(provider, all));
}

function lastWins<T extends object>(layers: readonly (T | undefined)[]): T {
  return Object.fromEntries(layers.flatMap((layer) => Object.entries(layer ?? {}))) as T;
}

/** So that a policy which adds nothing to a field leaves the spec, and with it the revision, as it is. */
function withoutEmpty<T extends object>(fields: T): Partial<T> {
  const isFilled = (value: unknown): boolean =>
    typeof value === "object" ? Object.keys(value ?? {}).length > 0 : Boolean(value);
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => isFilled(value))) as Partial<T>;
}

/** The policy that gives a variable of `spec.variables` its value, unless the Provider itself does. */
export function policyOfVariable(spec: ProviderSpec | undefined, name: string): string | undefined {
  return spec?.policies?.find(({ variables }) => variables?.includes(name))?.name;
}

/** What is wrong with a policy that fits the schema, as far as that shows without a Provider. */
export function policyProblems({ metadata, spec = {} }: NamedPolicy, defaultType?: MapPatchType): SpecProblem[] {
  const { imageMirrors, drift, patches } = spec;
  // These fields have the same paths and rules as a Provider's.
  const alike = { apiVersion: API_VERSION, metadata: { ...metadata, namespace: "" } };
  const problems = specProblems(
    { ...alike, kind: "AddonProvider", spec: { imageMirrors, drift, patches } },
    defaultType,
  );
  try {
    selectorOf(spec);
    return problems;
  } catch (error) {
    if (!isExpectedError(error)) throw error;
    return [invalidSpec(error.message, placeOfError(error)), ...problems];
  }
}

// The patch engine checks entries itself, with better messages than a schema gives.
const ROOT = struct("", {
  apiVersion: text(),
  kind: text(),
  metadata: { schema: { $ref: "meta.v1.ObjectMeta" } },
  spec: {
    schema: {
      ...policySpecSchema.schema,
      properties: { ...policySpecSchema.schema.properties, patches: { type: "array" } },
    },
  },
  status: { schema: {} },
}).schema;

/** What the API server would refuse of a policy in a file. */
export function policySchemaProblems(object: KubeObject): SpecProblem[] {
  const problems = checkSchema(object, ROOT);
  if (!nameOf(object)) problems.push({ path: ["metadata", "name"], message: "required, but not set" });
  if (object.apiVersion !== API_VERSION) {
    const message = `must be ${API_VERSION}, not ${JSON.stringify(asText(object.apiVersion))}`;
    problems.push({ path: ["apiVersion"], message });
  }
  return problems.map(({ path, message }) =>
    invalidSpec(`${formatPath(path)}: ${message}`, { origin: settingOrigin(path) }),
  );
}

/** The server drops nulls, and the namespace that kustomize gives to every kind that it does not know. */
export function asStored(object: KubeObject): ProviderPolicy {
  return asPolicy(setAt(asMap(withoutNulls(object)), ["metadata", "namespace"], undefined));
}

/** A policy from a file. It fails for one that the API server or the operator would refuse. */
export function readPolicy(object: KubeObject, defaultType?: MapPatchType): ProviderPolicy {
  const policy = asStored(object);
  const unfit = policySchemaProblems(object);
  const problems = unfit.length > 0 ? unfit : policyProblems(policy, defaultType);
  if (problems.length > 0) throw new InputError(problems.map(({ message }) => message).join("\n"));
  return policy;
}

/**
 * Warns of each patch of a policy that matches nothing in any Provider. `reports` holds the `status.patches` of the
 * Providers that have the policy as it is now. `index` is the patch's place in the policy.
 */
export function unmatchedPatches(
  { metadata, spec }: NamedPolicy,
  reports: readonly ProviderStatus["patches"][],
): { index: number; message: string }[] {
  const ofPolicy = reports.map((report = []) => report.filter(({ policy }) => policy === metadata.name));
  return listEntries({ patches: spec?.patches }).flatMap(({ title, raw }, index) => {
    const { optional, allow } = asMap(raw);
    const isMeant = optional === true || (Array.isArray(allow) && allow.includes("no-match"));
    const tries = ofPolicy.flatMap((report) => report[index] ?? []).filter(({ skipped }) => !skipped);
    if (isMeant || tries.length === 0 || tries.some(({ matchedCount }) => matchedCount)) return [];
    return [{ index, message: `${title}: matches no object of any Provider that the policy selects` }];
  });
}

/** The Provider with the policies that have reached it folded into its spec. */
export function asApplied(provider: Provider): Provider {
  return withPolicies(provider, appliedPolicies(provider));
}
