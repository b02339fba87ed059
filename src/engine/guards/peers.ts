// The checks of one Provider against the others. Each is pure, and throws the ProviderError that refuses it.
import { ProviderError } from "../../api/errors.js";
import { providerKey, providerTitle, type Provider } from "../../api/provider.js";
import { wantedVersionOf } from "../../api/wanted-version.js";
import type { ProviderIndex } from "../provider-index.js";
import { standingOf } from "../upgrade/member.js";
import { misfitsOf, rollRank, type Misfit, type Versioned } from "./version-set.js";

export function checkOnlyOne(provider: Provider, providers: ProviderIndex): void {
  const incumbent = providers.incumbent(provider);
  if (!incumbent || providerKey(incumbent) === providerKey(provider)) return;
  throw new ProviderError(
    "MoreThanOneExists",
    `${providerTitle(incumbent)} exists already, and a provider can be installed only once`,
  );
}

export function waitingForCore(core: Provider | undefined, state: "Ready" | "installed"): string {
  return core
    ? `waiting for ${providerTitle(core)} to be ${state}`
    : `waiting for a CoreProvider named cluster-api to be created and ${state}`;
}

/** A first install needs the core's CRDs, and none of its pods. An adoption needs only that the core runs. */
export function checkCoreInstalled(provider: Provider, providers: ProviderIndex): void {
  const core = providers.core();
  if (rollRank(provider) < 2 || core?.status?.installedVersion || core?.status?.check) return;
  throw new ProviderError("WaitingForCoreProviderReady", waitingForCore(core, "installed"), { recovery: "wait" });
}

const contractMisfit = (one: Versioned, other: Versioned): Misfit | undefined =>
  misfitsOf([one, other]).find(({ rule }) => rule === "contract");

/** For a preview, whose caller gives the core the contract that it will have. */
export function checkContractOfCore(own: Versioned, providers: ProviderIndex): void {
  const core = providers.core();
  const version = (core && wantedVersionOf(core)) ?? core?.status?.installedVersion ?? "";
  const misfit = core && contractMisfit(own, { provider: core, version, contract: core.status?.contract });
  if (misfit) throw new ProviderError("CAPIVersionIncompatibility", misfit.message);
}

/**
 * A first install is no member of an upgrade, so its contract must fit every version of the others that runs or is asked
 * for. It waits if an upgrade under way will end at one that fits.
 */
export function checkFirstContract(own: Versioned, providers: ProviderIndex): void {
  const core = providers.core();
  const peers = own.provider.kind === "CoreProvider" ? providers.all() : core ? [core] : [];
  const misfitWith = (other: Versioned): Misfit | undefined => contractMisfit(own, other);
  for (const { live, asks, title, isMember } of peers.map(standingOf)) {
    const misfit = [...live, ...(asks ? [asks] : [])].map(misfitWith).find(Boolean);
    const destination = asks ?? live[0];
    if (!misfit || !destination) continue;
    if (!isMember || misfitWith(destination)) throw new ProviderError("CAPIVersionIncompatibility", misfit.message);
    const message = `waiting for ${title} to run ${destination.version}, since contract ${own.contract} does not work with the version before`;
    throw new ProviderError("WaitingForCoreProviderReady", message, { recovery: "wait" });
  }
}
