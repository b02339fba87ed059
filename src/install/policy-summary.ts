import { POLICY_KIND } from "../api/kinds.js";
import { policiesFor, policyProblems, type ProviderPolicy } from "../api/provider-policy.js";
import type { Provider } from "../api/provider.js";

/** What a policy's status says of its current spec. */
export type PolicySummary = {
  name: string;
  ready: boolean;
  reason: string;
  message: string;
  pending: string[];
  heldUpBy: string | null;
  warnings: string[];
};

export function policySummaryOf({ metadata, status = {} }: ProviderPolicy): PolicySummary {
  const { name, generation } = metadata;
  const ready = status.conditions?.find(({ type }) => type === "Ready");
  if (!ready || status.observedGeneration !== generation) {
    const message = "the operator has not seen the current spec yet";
    return { name, ready: false, reason: "Pending", message, pending: [], heldUpBy: null, warnings: [] };
  }
  const { pending = [], heldUpBy = null, warnings = [] } = status;
  return {
    name,
    ready: ready.status === "True",
    reason: ready.reason,
    message: ready.message,
    pending,
    heldUpBy,
    warnings,
  };
}

/** Whether the Provider has the policy or is to get it. A policy that cannot be read reaches none. */
export function concerns(policy: ProviderPolicy, provider: Provider): boolean {
  if (provider.status?.policies?.some(({ name }) => name === policy.metadata.name)) return true;
  return policyProblems(policy).length === 0 && policiesFor(provider, [policy]).length > 0;
}

/** A title and its lines, or nothing for a policy that every Provider has and that gives no warning. */
export function describePolicy({ name, ready, reason, message, pending, heldUpBy, warnings }: PolicySummary): string[] {
  const lines = [
    ...(ready ? [] : `${reason}: ${message}`.split("\n")),
    ...(heldUpBy ? [`Held up by ${heldUpBy}.`] : []),
    ...(pending.length > 0 ? [`It has yet to reach ${pending.join(", ")}.`] : []),
    ...warnings.map((warning) => `warning: ${warning}`),
  ];
  return lines.length > 0 ? ["", `${POLICY_KIND} ${name}`, ...lines.map((line) => `  ${line}`)] : [];
}
