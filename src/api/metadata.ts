import { InputError, within } from "../util/errors.js";
import { asMap, asText, mapsIn } from "../manifest/json.js";
import { listSome } from "../util/text.js";
import { parseVersion } from "../util/version.js";
import { readDocument } from "../manifest/yaml/read.js";
import { failingAs } from "./errors.js";
import { isCertManager } from "./kinds.js";
import type { Provider, Release } from "./provider.js";

export const CURRENT_CONTRACT = "v1beta2";
const CONTRACTS = ["v1beta1", CURRENT_CONTRACT];

export interface ReleaseSeries {
  major: number;
  minor: number;
  contract: string;
}

export function parseReleaseSeries(metadata: string): ReleaseSeries[] {
  return within("metadata.yaml", () => {
    const series = mapsIn(asMap(readDocument(metadata)).releaseSeries);
    if (series.length === 0) throw new InputError("has no releaseSeries");
    return series.map(({ major, minor, contract }) => ({
      major: Number(major ?? 0),
      minor: Number(minor ?? 0),
      contract: asText(contract),
    }));
  });
}

export function inSeries(version: string, { major, minor }: ReleaseSeries): boolean {
  const parsed = parseVersion(version);
  return parsed?.major === major && parsed.minor === minor;
}

export function contractOf({ version, metadata }: Pick<Release, "version" | "metadata">): string {
  return failingAs("CAPIVersionIncompatibility", () => {
    const all = parseReleaseSeries(metadata);
    const contract = all.find((series) => inSeries(version, series))?.contract;
    if (contract === undefined) {
      const listed = listSome(all.map(({ major, minor }) => `${major}.${minor}`));
      throw new InputError(`metadata.yaml has no release series for ${version}; it lists ${listed}`);
    }
    if (CONTRACTS.includes(contract)) return contract;
    throw new InputError(
      `${version} has contract ${JSON.stringify(contract)}; only ${CONTRACTS.join(" and ")} are supported`,
    );
  });
}

/** Undefined for cert-manager, which has none. */
export function contractFor(provider: Provider, release: Pick<Release, "version" | "metadata">): string | undefined {
  return isCertManager(provider) ? undefined : contractOf(release);
}

export function coreAccepts(coreContract: string, providerContract: string): boolean {
  return coreContract === providerContract || (coreContract === CURRENT_CONTRACT && providerContract === "v1beta1");
}
