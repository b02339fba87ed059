import { ProviderError } from "../api/errors.js";
import { coreAccepts } from "../api/metadata.js";
import { conditionOf, providerKey, providerTitle, type Provider } from "../api/provider.js";
import { parseVersion } from "../util/version.js";
import type { ProviderIndex } from "./provider-index.js";

const MOST_MINOR_STEPS = 3;

export function checkOnlyOne(provider: Provider, peers: ProviderIndex): void {
  const incumbent = peers.incumbent(provider);
  if (!incumbent || providerKey(incumbent) === providerKey(provider)) return;
  throw new ProviderError(
    "MoreThanOneExists",
    `${providerTitle(incumbent)} exists already, and a provider can be installed only once`,
  );
}

export function isReady(provider: Provider): boolean {
  const ready = conditionOf(provider, "Ready");
  return (
    ready?.status === "True" &&
    (ready.observedGeneration === provider.metadata.generation || provider.spec?.suspend === true)
  );
}

export function checkCoreReady(provider: Provider, peers: ProviderIndex): void {
  const core = peers.core();
  if (provider.kind === "CoreProvider" || (core && isReady(core))) return;
  const message = core
    ? `waiting for ${providerTitle(core)} to be Ready`
    : "waiting for a CoreProvider named cluster-api to be created and Ready";
  throw new ProviderError("WaitingForCoreProviderReady", message, { recovery: "wait" });
}

export function checkVersionStep(provider: Provider, running: string | undefined, wanted: string | undefined): void {
  const [from, to] = [running, wanted].map((version) => parseVersion(version ?? ""));
  if (!from || !to) return;
  if (to.major < from.major || (to.major === from.major && to.minor < from.minor)) {
    const message = `${wanted} is of an earlier minor series than the running ${running}, and providers do not support downgrades`;
    throw new ProviderError("UnsupportedProviderDowngradeReason", message);
  }
  const isClusterApi = provider.kind === "CoreProvider" || provider.metadata.name === "kubeadm";
  if (
    isClusterApi &&
    from.compare("1.10.0") >= 0 &&
    to.major === from.major &&
    to.minor - from.minor > MOST_MINOR_STEPS
  ) {
    const next = `v${from.major}.${from.minor + MOST_MINOR_STEPS}`;
    throw new ProviderError(
      "ComponentsUpgradeError",
      `${running} to ${wanted} is more than ${MOST_MINOR_STEPS} minor versions; upgrade to ${next} first`,
    );
  }
}

export function checkContract(provider: Provider, contract: string, peers: ProviderIndex): void {
  const isCore = provider.kind === "CoreProvider";
  const others = isCore ? peers.all().filter(({ kind }) => kind !== "CoreProvider") : [peers.core()];
  for (const other of others) {
    const theirs = other?.status?.contract;
    if (!other || !theirs || (isCore ? coreAccepts(contract, theirs) : coreAccepts(theirs, contract))) continue;
    const message = `contract ${contract} does not work with ${providerTitle(other)}, which has contract ${theirs}`;
    throw new ProviderError("CAPIVersionIncompatibility", isCore ? message : `${message}; upgrade that first`);
  }
}
