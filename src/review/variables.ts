import { policyOfVariable } from "../api/provider-policy.js";
import type { Provider, Release } from "../api/provider.js";
import { ofPolicy } from "../patch/origin.js";
import { policyManifestsOf } from "../render/components.js";
import { listVariables, type ReleaseVariable } from "../render/variables/list.js";
import type { LoadedReferences } from "../source/references.js";

/** A variable of a release, and what a Provider makes of it. It never holds a secret value. */
export interface VariableState extends ReleaseVariable {
  /** `unknown` means that only a Secret whose keys cannot be read could set it. */
  state: "set" | "unset" | "unknown";
  /** Where it is set, or where it may be. */
  source?: string;
  /** Only for a variable of `spec.variables`. */
  value?: string;
}

export function variableStates(provider: Provider, release: Release, references: LoadedReferences): VariableState[] {
  return listVariables(release.components, ...policyManifestsOf(provider), references.additionalManifests).map(
    (variable) => ({
      ...variable,
      ...stateOf(variable.name, provider, references),
    }),
  );
}

export function stateOf(
  name: string,
  provider: Provider,
  references: LoadedReferences,
): Pick<VariableState, "state" | "source" | "value"> {
  const { variables, placeholders, publicVariables, opaqueSecret, isSecretAbsent } = references;
  const secret = `${opaqueSecret?.form ?? "Secret"} ${provider.spec?.configSecret?.name}`;
  if (variables.has(name) || placeholders?.has(name)) return { state: "set", source: secret };
  const value = publicVariables?.get(name);
  if (value !== undefined)
    return { state: "set", source: ofPolicy("spec.variables", policyOfVariable(provider.spec, name)), value };
  return isSecretAbsent || opaqueSecret?.hasMoreKeys ? { state: "unknown", source: secret } : { state: "unset" };
}
