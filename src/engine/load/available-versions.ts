// Which versions a Provider could move to, whatever its source.
import { join } from "node:path";
import { isExpectedError } from "../../api/errors.js";
import { isCertManager, manifestLabel } from "../../api/kinds.js";
import { contractOf, inSeries, parseReleaseSeries } from "../../api/metadata.js";
import type { Provider } from "../../api/provider.js";
import { rangeOf } from "../../api/wanted-version.js";
import { Mask } from "../../diff/mask.js";
import { asText } from "../../manifest/json.js";
import { nameOf, type KubeObject } from "../../manifest/object.js";
import { getAt } from "../../manifest/path.js";
import { addressOf } from "../../source/address.js";
import { parseReference } from "../../source/oci-layout.js";
import type { DownloadRequest } from "../../source/remote/download.js";
import { listFolder, localHome, readTextFile } from "../../source/store/local-repository.js";
import { versionOf } from "../../source/store/release-configmap.js";
import { findStored, listStored, selectorText } from "../../source/store/stored.js";
import { messageOf } from "../../util/errors.js";
import { sha256 } from "../../util/hash.js";
import { compareVersions, inRange, isStable, newestFirst, sameVersion } from "../../util/version.js";
import type { Candidate } from "../upgrade/legal-steps.js";
import type { Inputs } from "./inputs.js";

export interface Listing {
  /** Newest first. A release that the operator could not install, such as one of an unknown contract, is left out. */
  versions: Candidate[];
  /** Why the source may hold more. `versions` then has only what is stored, or was asked for by name. */
  incomplete?: string;
}

export interface ListerOptions {
  /** A clusterctl local repository, which stands in for every source. */
  releases?: string;
  /** Whether to list only what ConfigMaps hold, and ask no other source. */
  storedOnly?: boolean;
  /** For the requests about one Provider. */
  deadlineMs?: number;
}

/** A version at a source. */
interface Offer {
  version: string;
  readMetadata: () => Promise<string> | string;
  /** Reading costs a download, so the metadata of a newer release answers for every series that it lists. */
  isRemote?: boolean;
}

/** After this many downloads have failed, the fault is the source's and not that of a half-published release. */
const MOST_FAILURES = 3;

/**
 * Lists versions with their contracts. It asks each GitHub repository once in its life, for one page of the API per
 * hundred releases, however many Providers come from there. So make one for each look at a set of Providers.
 */
export class VersionLister {
  private readonly listings = new Map<string, Promise<string[] | undefined>>();
  private readonly metadata = new Map<string, Promise<string>>();
  private readonly failed = new Set<string>();

  constructor(private readonly options: ListerOptions = {}) {}

  /** The stable versions above `after`. The version `named` is tried even if it is a pre-release, or cannot be listed. */
  list(provider: Provider, inputs: Inputs, after: string, named?: string): Promise<Listing> {
    const accepts = (version: string): boolean => isStable(version) || sameVersion(version, named ?? "");
    return this.listAccepted(provider, inputs, after, accepts, named);
  }

  /** The stable versions above `after` that are in the Provider's range. */
  listInRange(provider: Provider, inputs: Inputs, after: string): Promise<Listing> {
    const range = rangeOf(provider) ?? "*";
    return this.listAccepted(provider, inputs, after, (version) => isStable(version) && inRange(version, range));
  }

  /** Lets the requests that failed be made again. */
  forgetFailures(): void {
    for (const key of this.failed) for (const answers of [this.listings, this.metadata]) answers.delete(key);
    this.failed.clear();
  }

  private ask<T>(answers: Map<string, Promise<T>>, key: string, request: () => Promise<T>): Promise<T> {
    return once(answers, key, () =>
      request().catch((error: unknown) => {
        this.failed.add(key);
        throw error;
      }),
    );
  }

  private async listAccepted(
    provider: Provider,
    inputs: Inputs,
    after: string,
    accepts: (version: string) => boolean,
    named?: string,
  ): Promise<Listing> {
    const { offers, incomplete } = await this.offersFor(provider, inputs, named);
    const isWanted = ({ version }: Offer): boolean => compareVersions(version, after) > 0 && accepts(version);
    const ranked = newestFirst(offers.filter(isWanted), ({ version }) => version, { stableFirst: false });
    const distinct = ranked.filter(({ version }, at) => !sameVersion(version, ranked[at - 1]?.version ?? ""));
    const { versions, failure } = await withContracts(provider, distinct);
    const why = [incomplete, failure].filter(Boolean).join("; ");
    const { redact } = new Mask().addSecrets(inputs.references.variables.values());
    return { versions, ...(why && { incomplete: redact(why) }) };
  }

  private async offersFor(
    provider: Provider,
    inputs: Inputs,
    named: string | undefined,
  ): Promise<{ offers: Offer[]; incomplete?: string }> {
    const { reader, references, clusterctl } = inputs;
    const { namespace } = provider.metadata;
    const inConfigMap = (listed: KubeObject): Offer => ({
      version: versionOf(listed),
      readMetadata: async () =>
        asText(getAt(await reader.get("ConfigMap", namespace, nameOf(listed)), ["data", "metadata"])),
    });
    const offers: Offer[] = [];
    try {
      if (this.options.releases) return { offers: inFolder(localHome(this.options.releases, provider)) };
      const selector = provider.spec?.fetchConfig?.selector;
      if (selector) return { offers: (await reader.select(namespace, selectorText(selector))).map(inConfigMap) };

      const address = addressOf(provider, clusterctl, references.variables);
      const { tag, digest } = (address.type === "oci" && parseReference(address.location)) || {};
      if (tag ?? digest) return { offers, incomplete: "spec.fetchConfig.oci names one artifact, by its tag or digest" };
      offers.push(...(await storedFrom(address.location, provider, inputs)).map(inConfigMap));
      if (this.options.storedOnly) return { offers };
      const request = {
        provider: withoutDigest(provider),
        address,
        credentials: references.variables,
        ca: references.ca,
        signal: AbortSignal.timeout(this.options.deadlineMs ?? 60_000),
      };
      return await this.addRemote(offers, request, named);
    } catch (error) {
      return { offers, incomplete: reasonOf(error) };
    }
  }

  private async addRemote(
    stored: Offer[],
    request: DownloadRequest,
    named: string | undefined,
  ): Promise<{ offers: Offer[]; incomplete?: string }> {
    const { listRemoteVersions } = await import("../../source/remote/download.js");
    const { downloadMetadata, gitHubRepositoryOf } = await import("../../source/remote/release-metadata.js");
    // Another Provider's credentials may show more, or less. The Secret's other variables make no difference.
    const credentials = [...request.credentials].filter(([name]) => /^(github|gitlab|oci)[-_]/i.test(name));
    const access = sha256(JSON.stringify([...credentials, request.ca]));
    const key = `${access} ${gitHubRepositoryOf(request) ?? `${request.address.location} ${manifestLabel(request.provider)}`}`;
    const listed = await this.ask(this.listings, key, () => listRemoteVersions(request));
    const remote = (listed ?? (named ? [named] : [])).map((version) => ({
      version,
      isRemote: true,
      readMetadata: () => this.ask(this.metadata, `${key} ${version}`, () => downloadMetadata(request, version)),
    }));
    return {
      offers: [...stored, ...remote],
      ...(!listed && { incomplete: "a mirror or GitLab package has no listing" }),
    };
  }
}

/** `spec.fetchConfig.digest` holds for one version, and would make every other look damaged. */
export function withoutDigest(provider: Provider): Provider {
  const { digest, ...fetchConfig } = provider.spec?.fetchConfig ?? {};
  return digest ? { ...provider, spec: { ...provider.spec, fetchConfig } } : provider;
}

/** The value that is known for the key, made now if there is none. */
export function once<T>(known: Map<string, T>, key: string, make: () => T): T {
  const value = known.get(key) ?? make();
  known.set(key, value);
  return value;
}

function inFolder(home: string): Offer[] {
  return listFolder(home).map((version) => ({
    version,
    readMetadata: () => readTextFile(join(home, version, "metadata.yaml")),
  }));
}

/** The downloads and preloads that the operator would use for this source. */
async function storedFrom(location: string, provider: Provider, { reader }: Inputs): Promise<KubeObject[]> {
  const all = await listStored(provider, reader);
  const listed = { ...reader, select: () => Promise.resolve(all) };
  const found = await Promise.all(all.map((one) => findStored(provider, versionOf(one), location, listed)));
  return found.filter((one) => one !== undefined);
}

function reasonOf(error: unknown): string {
  if (error instanceof DOMException && error.name === "TimeoutError") return "the source did not answer in time";
  if (isExpectedError(error)) return messageOf(error);
  throw error;
}

async function withContracts(
  provider: Provider,
  offers: readonly Offer[],
): Promise<{ versions: Candidate[]; failure?: string }> {
  if (isCertManager(provider)) return { versions: offers.map(({ version }) => ({ version, contract: undefined })) };
  const versions: Candidate[] = [];
  const downloaded: { metadata: string; series: ReturnType<typeof parseReleaseSeries> }[] = [];
  let failure: string | undefined;
  let failedDownloads = 0;
  for (const { version, readMetadata, isRemote } of offers) {
    const known = isRemote ? downloaded.find(({ series }) => series.some((one) => inSeries(version, one))) : undefined;
    if (isRemote && !known && failedDownloads >= MOST_FAILURES) continue;
    try {
      const metadata = known?.metadata ?? (await readMetadata());
      if (isRemote && !known) downloaded.push({ metadata, series: parseReleaseSeries(metadata) });
      versions.push({ version, contract: contractOf({ version, metadata }) });
    } catch (error) {
      failure ??= `${version} is left out: ${reasonOf(error)}`;
      if (isRemote && !known) failedDownloads++;
    }
  }
  return { versions, failure };
}
