import { ProviderError } from "../../api/errors.js";
import type { Provider, ProviderStatus } from "../../api/provider.js";
import { isTooLarge } from "../../kube/server-wording.js";
import { printJson } from "../../manifest/json-text.js";
import { count } from "../../util/text.js";
import type { ProviderStore } from "../provider-store.js";
import type { Result } from "../result.js";
import { conditionsAfter } from "./conditions.js";
import { lastChangeOf } from "./last-change.js";

/** The status that records a result. It depends on nothing else but the time. */
export function nextStatus(provider: Provider, result: Result): ProviderStatus {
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

/** Stores a result in the Provider's status. Throws a ProviderError if even the essential part is too large. */
export async function recordResult(store: ProviderStore, result: Result): Promise<void> {
  const status = nextStatus(store.provider, result);
  for (const attempt of [status, withoutReports(status)]) {
    try {
      return await store.saveStatus(attempt);
    } catch (error) {
      if (!isTooLarge(error)) throw error;
    }
  }
  const kib = (value: unknown): number => Math.round(printJson(value ?? {}).length / 1024);
  const message =
    `the status is too large to store: the inventory of ${count(status.inventory?.length ?? 0, "object")} takes ${kib(status.inventory)} KiB ` +
    `beside a spec of ${kib(store.provider.spec)} KiB; move patches to patchesFrom, or render fewer objects`;
  throw new ProviderError("StatusTooLarge", message);
}
