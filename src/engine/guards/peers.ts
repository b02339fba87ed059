// The checks of one Provider against the others. Each is pure, and throws the ProviderError that refuses it.
import { ProviderError } from "../../api/errors.js";
import { coreAccepts } from "../../api/metadata.js";
import { providerKey, providerTitle, type Provider } from "../../api/provider.js";
import type { ProviderIndex } from "../provider-index.js";
import { isReady } from "../status/conditions.js";

export function checkOnlyOne(provider: Provider, providers: ProviderIndex): void {
  const incumbent = providers.incumbent(provider);
  if (!incumbent || providerKey(incumbent) === providerKey(provider)) return;
  throw new ProviderError(
    "MoreThanOneExists",
    `${providerTitle(incumbent)} exists already, and a provider can be installed only once`,
  );
}

export function checkCoreReady(provider: Provider, providers: ProviderIndex): void {
  const core = providers.core();
  if (provider.kind === "CoreProvider" || (core && isReady(core))) return;
  const message = core
    ? `waiting for ${providerTitle(core)} to be Ready`
    : "waiting for a CoreProvider named cluster-api to be created and Ready";
  throw new ProviderError("WaitingForCoreProviderReady", message, { recovery: "wait" });
}

export function checkContract(provider: Provider, contract: string, providers: ProviderIndex): void {
  const isCore = provider.kind === "CoreProvider";
  const others = isCore ? providers.all().filter(({ kind }) => kind !== "CoreProvider") : [providers.core()];
  for (const other of others) {
    const theirs = other?.status?.contract;
    if (!other || !theirs || (isCore ? coreAccepts(contract, theirs) : coreAccepts(theirs, contract))) continue;
    const message = `contract ${contract} does not work with ${providerTitle(other)}, which has contract ${theirs}`;
    throw new ProviderError("CAPIVersionIncompatibility", isCore ? message : `${message}; upgrade that first`);
  }
}
