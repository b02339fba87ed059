import { appliedPolicies, withPolicies } from "../../api/provider-policy.js";
import type { Provider } from "../../api/provider.js";

/** The Provider with the policies that have reached it folded into its spec. */
export function asApplied(provider: Provider): Provider {
  return withPolicies(provider, appliedPolicies(provider));
}
