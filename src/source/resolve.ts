import { ProviderError, withReason } from "../api/errors.js";
import type { Provider } from "../api/provider.js";
import type { Limits } from "../manifest/limits.js";
import { nameOf, type KubeObject } from "../manifest/object.js";
import { InputError, within } from "../util/errors.js";
import { addressOf, type Address } from "./address.js";
import type { ClusterctlConfig } from "./clusterctl-config.js";
import type { ConfigReader } from "./config-reader.js";
import type { LoadedReferences } from "./references.js";
import { contentDigest, type LoadedRelease } from "./release.js";
import { readRelease, recordedDigest } from "./store/release-configmap.js";
import { findStored, isPreloaded, selectConfigMap, wasDownloaded } from "./store/stored.js";
import { checkDigests, checkParses, ociPinOf } from "./verify.js";

export interface ReleaseInputs {
  reader: ConfigReader;
  references: LoadedReferences;
  clusterctl: ClusterctlConfig;
  /** By default, the limits of the commands. */
  limits?: Limits;
}

interface ReleaseContext extends ReleaseInputs {
  download: (address: Address, version: string | undefined) => Promise<LoadedRelease>;
}

/** A ConfigMap holds the release. */
interface Found {
  release: LoadedRelease;
  configMap: KubeObject;
  /** Absent when the ConfigMap came from a selector. */
  address?: Address;
}

/** The release has to be downloaded. */
export interface NotFound {
  release?: undefined;
  address: Address;
  /** Why the stored download cannot be used, if there is one. */
  damage?: string;
  /** A stored copy that lacks the manifests to check an OCI digest with. It serves only if the download fails. */
  unverified?: LoadedRelease;
}

/** Reads the release from the user's ConfigMaps; or else from a stored download; or else from the network. */
export async function loadRelease(
  provider: Provider,
  version: string | undefined,
  context: ReleaseContext,
): Promise<LoadedRelease> {
  const found = await findRelease(provider, version, context);
  if (found.release) return found.release;
  try {
    const release = await context.download(found.address, version);
    return { ...release, version: version ?? release.version };
  } catch (error) {
    if (found.unverified) return found.unverified;
    throw withDamage(withReason("ComponentsFetchError", error), found);
  }
}

/** Adds to a failed download why it was needed, where a stored one should have made it needless. */
export function withDamage(error: unknown, { damage }: NotFound): unknown {
  if (!damage || !(error instanceof ProviderError)) return error;
  return new ProviderError(error.reason, `${error.message}; the stored download cannot be used: ${damage}`, error);
}

/** Looks for the release in ConfigMaps, and verifies it. */
export async function findRelease(
  provider: Provider,
  version: string | undefined,
  inputs: ReleaseInputs,
): Promise<Found | NotFound> {
  const { reader, references, clusterctl } = inputs;
  const selector = provider.spec?.fetchConfig?.selector;
  try {
    if (selector) {
      const configMap = await selectConfigMap(provider, selector, version, reader);
      return { configMap, release: await readVerified(configMap, provider, version, inputs) };
    }
    const address = addressOf(provider, clusterctl, references.variables);
    const configMap = await findStored(provider, version, address.location, reader);
    // Without a version, a preload stands for the latest: a closed network has no other way to tell.
    if (!configMap || (!version && !isPreloaded(configMap))) return { address };
    const stored = await readStored(configMap, provider, version, inputs);
    return "release" in stored ? { ...stored, configMap, address } : { ...stored, address };
  } catch (error) {
    throw withReason("ComponentsFetchError", error);
  }
}

async function readVerified(
  configMap: KubeObject,
  provider: Provider,
  version: string | undefined,
  { reader, limits }: ReleaseInputs,
): Promise<LoadedRelease> {
  const read = await readRelease(configMap, provider, reader, limits?.bytes);
  const release = { ...read, version: version ?? read.version };
  within(`ConfigMap ${nameOf(configMap)}`, () => checkDigests(release, provider));
  return release;
}

/** A damaged download can be fetched again. A damaged preload is the user's to mend, and so is an error. */
async function readStored(
  configMap: KubeObject,
  provider: Provider,
  version: string | undefined,
  inputs: ReleaseInputs,
): Promise<{ release: LoadedRelease } | { damage: string } | { unverified: LoadedRelease }> {
  const isDownload = wasDownloaded(configMap);
  try {
    const release = await readVerified(configMap, provider, version, inputs);
    const recorded = isDownload && recordedDigest(configMap);
    if (recorded && recorded !== contentDigest(release))
      throw new InputError(`ConfigMap ${nameOf(configMap)} has changed since it was downloaded`);
    // Version 0.1.0 and cluster-api-operator store a download without checking it, and record no digest.
    if (isDownload && !recorded) await checkParses(release, provider, inputs.references.variables, inputs.limits);
    if (!ociPinOf(provider) || release.ociManifests) return { release };
    if (recorded) throw new InputError(`ConfigMap ${nameOf(configMap)} has lost its OCI manifests`);
    return { unverified: release };
  } catch (error) {
    if (isDownload && error instanceof InputError) return { damage: error.message };
    throw error;
  }
}
