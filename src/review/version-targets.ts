import { manifestLabel } from "../api/kinds.js";
import type { Provider } from "../api/provider.js";
import { InputError } from "../util/errors.js";
import { suggestOneOf } from "../util/suggest.js";

/** The version to try a Provider at, if any. */
export type VersionTargets = (provider: Provider) => string | undefined;

/**
 * Reads the values of `--to-version`. `LABEL=VERSION` is for the provider with that label, such as `infrastructure-aws`,
 * or for those with that name, such as `kubeadm`. A bare version is for all the others.
 */
export function parseVersionTargets(
  values: readonly string[],
  providers: readonly Provider[],
  { allowUnknown = false } = {},
): VersionTargets {
  const labels = [...new Set(providers.map(manifestLabel))];
  const byLabel = new Map<string, string>();
  let forTheRest: string | undefined;
  for (const value of values) {
    const equals = value.indexOf("=");
    if (equals === -1) {
      forTheRest = value;
      continue;
    }
    const [label, version] = [value.slice(0, equals), value.slice(equals + 1)];
    if (!label || !version) throw new InputError(`--to-version ${value}: expected VERSION or LABEL=VERSION`);
    const isKnown = labels.includes(label) || providers.some(({ metadata }) => metadata.name === label);
    if (!isKnown && !allowUnknown)
      throw new InputError(`--to-version ${value}: no Provider has the label ${label}${suggestOneOf(label, labels)}`);
    byLabel.set(label, version);
  }
  return (provider) => byLabel.get(manifestLabel(provider)) ?? byLabel.get(provider.metadata.name) ?? forTheRest;
}
