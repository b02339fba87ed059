// Which Providers a live diff covers, and with which policies.
import { underPolicies, type ProviderPolicy } from "../../api/provider-policy.js";
import { providerKey, type Provider } from "../../api/provider.js";
import { isReachedBy, lastByName, withLiveLabels } from "../input/policies.js";

interface Side {
  providers: readonly Provider[];
  policies: readonly ProviderPolicy[];
}

/**
 * The Providers of the files, and those of the cluster that a policy of the files selects or has selected, each with the
 * policies that it will have. With `prune`, what the files lack is deleted, policies too.
 */
export function affectedProviders(files: Side, cluster: Side, prune: boolean): Provider[] {
  const policies = lastByName([...(prune ? [] : cluster.policies), ...files.policies]);
  const others = new Map(cluster.providers.map((provider) => [providerKey(provider), provider]));
  const written = files.providers.map((provider) => withLiveLabels(provider, others.get(providerKey(provider))));
  for (const provider of written) others.delete(providerKey(provider));
  const reached = prune ? [] : [...others.values()].filter((provider) => isReachedBy(files.policies, provider));
  return [...written, ...reached].map((provider) => underPolicies(provider, policies));
}
