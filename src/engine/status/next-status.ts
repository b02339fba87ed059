import type { Provider, ProviderStatus } from "../../api/provider.js";
import { StatusTooLargeError, type ProviderStore } from "../provider-store.js";
import type { Result } from "../result.js";
import { conditionsAfter } from "./conditions.js";
import { lastChangeOf } from "./last-change.js";

/** The status that records a result. It depends on nothing else but the time. */
function nextStatus(provider: Provider, result: Result): ProviderStatus {
  const { writes = [] } = result;
  const status = {
    ...provider.status,
    ...result.status,
    ...(writes.length > 0 && { lastChange: lastChangeOf(writes) }),
    observedGeneration: provider.metadata.generation,
  };
  return { ...status, conditions: conditionsAfter(provider, result, status) };
}

/** The parts that only inform. Without them, the operator still knows what it owns and where a rollout stands. */
function withoutReports({ lastChange, patches, warnings, applied, ...rest }: ProviderStatus): ProviderStatus {
  const warning = "the status is too large to store whole, so the patch report and the last change are left out";
  return { ...rest, applied: applied && { ...applied, spec: undefined }, warnings: [warning] };
}

/** Stores a result in the Provider's status. Throws StatusTooLargeError if even the essential part is too large. */
export async function recordResult(store: ProviderStore, result: Result): Promise<void> {
  const status = nextStatus(store.provider, result);
  await store.saveStatus(status).catch((error: unknown) => {
    if (!(error instanceof StatusTooLargeError)) throw error;
    return store.saveStatus(withoutReports(status));
  });
}
