// Lists the releases in a range, for `upgrade/ranges.ts` to choose from: in a reconcile, and for the commands.
import { isExpectedError } from "../../api/errors.js";
import { isCertManager, manifestLabel } from "../../api/kinds.js";
import { asApplied } from "../../api/provider-policy.js";
import { providerKey, type Provider, type ProviderStatus } from "../../api/provider.js";
import { rangeOf, wantedVersionOf } from "../../api/wanted-version.js";
import type { KubeClient } from "../../kube/client.js";
import { truncate } from "../../util/text.js";
import { compareVersions, newestFirst, parseVersion, sameVersion } from "../../util/version.js";
import { listRecords, recordedVersion } from "../clusterctl/inventory.js";
import type { ReconcileContext } from "../context.js";
import { versionToAdopt } from "../guards/cert-manager.js";
import { stableVersionOf } from "../rollout/notes.js";
import { failedVersionOf, whyUnresolved, withResolvedRanges, type RangeNote } from "../upgrade/ranges.js";
import type { Listing } from "./available-versions.js";

const LONGEST_REASON = 500;

/** The status with what the source holds, and with the version that the range stands for now. */
export async function followRange(context: ReconcileContext, status: ProviderStatus): Promise<ProviderStatus> {
  const { client, store, providers, cache, sources } = context;
  const provider = { ...store.provider, status };
  if (!rangeOf(provider)) return { ...status, range: undefined };
  const from = await versionRunning(provider, client);
  // The render gets the same inputs, and reports why they fail.
  const inputs = await cache.renderer.inputs(asApplied(provider), sources).catch(() => undefined);
  const listing = inputs
    ? await context.listVersions(provider, inputs, from ?? "")
    : { versions: [], incomplete: "its Secrets and ConfigMaps cannot be read" };
  const others = providers.all().filter((one) => providerKey(one) !== providerKey(provider));
  const [resolved] = withResolvedRanges([withListing(provider, from, listing), ...others]);
  return resolved?.status ?? status;
}

export interface RangeSources {
  /** The releases in the Provider's range that are newer than `after`. */
  list: (provider: Provider, after: string) => Promise<Listing>;
  contractAt: (provider: Provider, version: string) => Promise<string | undefined>;
  /** For clusterctl's inventory. Files have none. */
  client?: KubeClient;
}

/** The Providers, in the same order, each range with the `status.resolvedVersion` that the operator would give it. */
export async function resolveAll(providers: readonly Provider[], sources: RangeSources): Promise<Provider[]> {
  if (!providers.some(rangeOf)) return [...providers];
  const resolved = await onceResolved(providers, sources);
  return providers.map((provider, at) => (rangeOf(provider) && resolved[at]) || provider);
}

/** The version of one Provider's range among its peers. Throws why it has none. */
export async function resolveOne(
  provider: Provider,
  peers: readonly Provider[],
  sources: RangeSources,
): Promise<string> {
  const byLabel = new Map(peers.map((peer) => [manifestLabel(peer), peer]));
  byLabel.delete(manifestLabel(provider));
  const [resolved = provider, ...others] = await onceResolved([provider, ...byLabel.values()], sources);
  const version = wantedVersionOf(resolved);
  if (!version) throw whyUnresolved(resolved, others);
  return version;
}

/** The set with every range resolved, and every other Provider at the version that it names. */
async function onceResolved(providers: readonly Provider[], sources: RangeSources): Promise<Provider[]> {
  const isCoreFree = providers.some((one) => one.kind === "CoreProvider" && rangeOf(one));
  const set: Provider[] = [];
  for (const provider of providers) {
    const version = wantedVersionOf(provider) ?? "";
    if (rangeOf(provider)) {
      const from = await versionRunning(provider, sources.client);
      set.push(withListing(provider, from, await sources.list(provider, from ?? "").catch(asListing)));
    } else if (parseVersion(version) && !sameVersion(provider.status?.installedVersion ?? "", version)) {
      // The operator would publish this contract once it had checked the version. A failure is that Provider's to report.
      const matters = isCoreFree || provider.kind === "CoreProvider";
      const contract = matters ? await sources.contractAt(provider, version).catch(() => undefined) : undefined;
      set.push({ ...provider, status: { installedVersion: version, contract } });
    } else set.push(provider);
  }
  return withResolvedRanges(set);
}

function unlessExpected(error: unknown): undefined {
  if (!isExpectedError(error)) throw error;
}

function asListing(error: unknown): Listing {
  if (!isExpectedError(error)) throw error;
  return { versions: [], incomplete: error.message };
}

/** The committed version. Before the first rollout, it is the one that clusterctl or the workloads showed. */
async function versionRunning(provider: Provider, client: KubeClient | undefined): Promise<string | undefined> {
  const { status = {} } = provider;
  if (status.installedVersion ?? status.history) return stableVersionOf(status);
  // Why a cert-manager cannot be adopted is reported when its release is chosen.
  const recorded =
    client &&
    (isCertManager(provider)
      ? await versionToAdopt(client, provider).catch(unlessExpected)
      : recordedVersion(provider, await listRecords(client, provider)));
  return recorded ?? status.check?.from ?? status.range?.from;
}

/** A listing that is under way, or that fails, takes nothing away from the one before. */
function withListing(provider: Provider, from: string | undefined, listing: Listing | undefined): Provider {
  const { metadata, status = {} } = provider;
  const last = status.range?.generation === metadata.generation ? status.range : undefined;
  if (!listing && !last) return provider;
  const { versions = [], incomplete } = listing ?? { incomplete: last?.incomplete };
  const known = [...versions, ...(listing && !incomplete ? [] : (last?.available ?? []))];
  const available = newestFirst(known, ({ version }) => version, { stableFirst: false })
    .filter(({ version }, at, all) => !sameVersion(version, all[at - 1]?.version ?? ""))
    .filter(({ version }) => compareVersions(version, from ?? "") > 0);
  const range: RangeNote = {
    ...{ generation: metadata.generation, from, available, failed: failedVersionOf(provider) },
    incomplete: incomplete && truncate(incomplete, LONGEST_REASON),
  };
  return { ...provider, status: { ...status, range } };
}
