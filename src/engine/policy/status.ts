// A policy's status only reports. Nothing is decided from it.
import { unmatchedPatches, type PolicyStatus, type ProviderPolicy } from "../../api/provider-policy.js";
import { asJson, providerTitle, type Provider } from "../../api/provider.js";
import type { POLICY_REASONS } from "../../api/public-status.js";
import type { KubeClient } from "../../kube/client.js";
import { isConflict, isNotFound } from "../../kube/errors.js";
import { parseJson, printJson } from "../../manifest/json-text.js";
import { asMap, equal } from "../../manifest/json.js";
import { count, truncate } from "../../util/text.js";
import { timestamp } from "../../util/time.js";
import type { ProviderIndex } from "../provider-index.js";
import { readingOf, type Spread, type Spreads } from "./spread.js";

const LONGEST_MESSAGE = 10_000;

export interface Progress {
  type: "Ready" | "Reconciling" | "Stalled";
  reason: keyof typeof POLICY_REASONS;
  message: string;
}

export function progressOf({ pending, unchecked, proving, holdUp }: Spread): Progress {
  if (holdUp) return { type: "Stalled", reason: holdUp.reason, message: holdUp.message };
  if (unchecked)
    return {
      type: "Reconciling",
      reason: "Checking",
      message: `it is being checked against ${providerTitle(unchecked)}`,
    };
  const next = proving
    ? `${providerTitle(proving)} has got it last`
    : `${providerTitle(pending[0] as Provider)} is next`;
  return {
    type: "Reconciling",
    reason: "Progressing",
    message: `${next}, and it has yet to reach ${count(pending.length, "Provider")}`,
  };
}

function statusOf(policy: ProviderPolicy, providers: readonly Provider[], spread: Spread | undefined): PolicyStatus {
  const { generation: observedGeneration } = policy.metadata;
  const { entry, problem } = readingOf(policy);
  const reached = providers.filter(({ status }) => status?.policies?.some((one) => equal(one, entry)));
  const { type, reason, message }: Progress = problem
    ? { type: "Stalled", reason: "InvalidSpec", message: problem }
    : spread
      ? progressOf(spread)
      : { type: "Ready", reason: "Ready", message: `it has reached ${count(reached.length, "Provider")}` };
  const conditions = [...new Set(["Ready", type])].map((name) => {
    const status = name === type ? ("True" as const) : ("False" as const);
    const earlier = policy.status?.conditions?.find((one) => one.type === name && one.status === status);
    const lastTransitionTime = earlier?.lastTransitionTime ?? timestamp();
    return {
      type: name,
      status,
      reason,
      message: truncate(message, LONGEST_MESSAGE),
      observedGeneration,
      lastTransitionTime,
    };
  });
  const unmatched =
    type === "Ready"
      ? unmatchedPatches(
          policy,
          reached.map(({ status }) => status?.patches),
        )
      : [];
  const unlessEmpty = (list: string[]): string[] | undefined => (list.length > 0 ? list : undefined);
  return {
    ...{ observedGeneration, conditions, heldUpBy: spread?.holdUp && providerTitle(spread.holdUp.provider) },
    providers: unlessEmpty(reached.map(providerTitle).sort()),
    pending: unlessEmpty(spread?.pending.map(providerTitle) ?? []),
    warnings: unlessEmpty(unmatched.map((one) => one.message)),
  };
}

/** A policy that has changed meanwhile is left for the next call. */
export async function recordSpreads(client: KubeClient, index: ProviderIndex, { byName }: Spreads): Promise<void> {
  const providers = index.all();
  const changes = (index.policies ?? [])
    .map((policy) => ({
      live: asJson(policy),
      status: asMap(parseJson(printJson(statusOf(policy, providers, byName.get(policy.metadata.name))))),
    }))
    .filter(({ live, status }) => !equal(live.status, status));
  for (const { live, status } of changes)
    await client.replaceStatus(live, status).catch((error: unknown) => {
      if (!isConflict(error) && !isNotFound(error)) throw error;
    });
}
