import { policiesFor, type ProviderPolicy } from "../../api/provider-policy.js";
import { asJson, type Provider } from "../../api/provider.js";
import { mapsIn } from "../../manifest/json.js";
import { metadataOf } from "../../manifest/object.js";
import { getAt } from "../../manifest/path.js";

/** Of two policies with one name, the later counts. */
export function lastByName(policies: readonly ProviderPolicy[]): ProviderPolicy[] {
  return [...new Map(policies.map((policy) => [policy.metadata.name, policy])).values()];
}

/** Whether one of the policies selects a Provider of the cluster, or did so before it was changed. */
export function isReachedBy(policies: readonly ProviderPolicy[], live: Provider): boolean {
  const names = new Set(live.status?.policies?.map(({ name }) => name));
  return policies.some(({ metadata }) => names.has(metadata.name)) || policiesFor(live, policies).length > 0;
}

/** A selector also sees the labels that an apply leaves in place: those of anyone but the managers of the spec. */
export function withLiveLabels(written: Provider, live: Provider | undefined): Provider {
  if (!live) return written;
  const appliers = mapsIn(metadataOf(asJson(live)).managedFields).filter((one) => getAt(one, ["fieldsV1", "f:spec"]));
  const kept = Object.entries(live.metadata.labels ?? {}).filter(
    ([key]) => !appliers.some((one) => getAt(one, ["fieldsV1", "f:metadata", "f:labels", `f:${key}`])),
  );
  const labels = { ...Object.fromEntries(kept), ...written.metadata.labels };
  return { ...written, metadata: { ...written.metadata, labels } };
}
