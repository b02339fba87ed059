import { conditionOf, providerKey, type Provider } from "../../api/provider.js";
import { isReady } from "../status/conditions.js";
import { patchWarningsOf } from "../status/patch-status.js";

/** What a Provider's status says of its current spec. */
export type Summary = {
  namespace: string;
  kind: string;
  name: string;
  version: string;
  ready: boolean;
  reason: string;
  message: string;
  patches: number;
  warnings: string[];
};

export function summaryOf(provider: Provider): Summary {
  const { kind, metadata, status = {} } = provider;
  const condition = conditionOf(provider, "Suspended") ?? conditionOf(provider, "Ready");
  const isCurrent = condition !== undefined && condition.observedGeneration === metadata.generation;
  const { reason, message } = isCurrent
    ? condition
    : { reason: "Pending", message: "the operator has not seen the current spec yet" };
  const drift = conditionOf(provider, "Drifted")?.message;
  return {
    namespace: metadata.namespace,
    kind,
    name: metadata.name,
    version: status.installedVersion ?? "",
    ready: isReady(provider),
    reason,
    message,
    patches: status.patches?.length ?? 0,
    warnings: [...patchWarningsOf(status), ...(status.warnings ?? []), ...(drift === undefined ? [] : [drift])],
  };
}

/** Whether waiting is of no use: the current spec is not Ready, and will not be until somebody changes something. */
export function isStuck(provider: Provider): boolean {
  const holds = (type: string): boolean => {
    const condition = conditionOf(provider, type);
    return condition?.status === "True" && condition.observedGeneration === provider.metadata.generation;
  };
  return !isReady(provider) && (holds("Stalled") || holds("Suspended"));
}

export function coreFirst(providers: readonly Provider[]): Provider[] {
  const rank = ({ kind }: Provider): number => Number(kind !== "CoreProvider");
  return providers.toSorted((a, b) => rank(a) - rank(b) || providerKey(a).localeCompare(providerKey(b)));
}
