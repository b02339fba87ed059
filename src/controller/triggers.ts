// Which changes of a Provider call for a reconcile, of itself or of others.
import type { Reason } from "../api/errors.js";
import { GROUP } from "../api/kinds.js";
import { asJson, type Provider } from "../api/provider.js";
import { LAST_APPLIED } from "../diff/mask.js";
import { namedInputs } from "../engine/guards/inputs.js";
import type { Outcome } from "../engine/result.js";
import { standingOf } from "../engine/upgrade/member.js";
import { equal } from "../manifest/json.js";

/** Failures that only a change to another Provider can clear. */
const PEER_REASONS: Reason[] = [
  "WaitingForCoreProviderReady",
  "MoreThanOneExists",
  "OwnedByAnotherProvider",
  "CAPIVersionIncompatibility",
  "InputIsRendered",
];

function requestOf(provider: Provider | undefined): string {
  const { uid, generation, deletionTimestamp, labels, finalizers, annotations = {} } = provider?.metadata ?? {};
  const ours = Object.entries(annotations).filter(([key]) => key.startsWith(`${GROUP}/`) || key === LAST_APPLIED);
  return JSON.stringify([uid, generation, deletionTimestamp, labels, finalizers, ours]);
}

/** Whether a user now asks something else of the Provider. */
export function hasRequestChanged(before: Provider | undefined, after: Provider | undefined): boolean {
  return requestOf(before) !== requestOf(after);
}

export function hasStatusChanged(before: Provider | undefined, after: Provider | undefined): boolean {
  return before !== undefined && after !== undefined && !equal(asJson(before).status, asJson(after).status);
}

export function isBlockedByPeer(outcome: Outcome): boolean {
  // A deleted core provider waits for the others to go.
  if (outcome.state === "progressing") return outcome.reason === "InUse";
  return outcome.state === "failed" && PEER_REASONS.includes(outcome.error.reason);
}

export function mayUnblockOthers(before: Provider | undefined, after: Provider | undefined): boolean {
  if (!after) return true;
  const versionsOf = (provider: Provider): string => {
    const { live, asks, isMember } = standingOf(provider);
    return JSON.stringify([provider.status?.installedVersion, live.length, live[0]?.version, asks?.contract, isMember]);
  };
  if (after.kind === "CoreProvider" && (!before || versionsOf(before) !== versionsOf(after))) return true;
  const inputs = namedInputs(after);
  if (before && [...namedInputs(before).keys()].some((key) => !inputs.has(key))) return true;
  const [was = {}, is = {}] = [before?.status, after.status];
  return (was.contract ?? is.contract) !== is.contract || (is.inventory?.length ?? 0) < (was.inventory?.length ?? 0);
}
