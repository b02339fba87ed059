import { isAbsolute } from "node:path";
import { fileURLToPath } from "node:url";
import { failingAs, ProviderError } from "../api/errors.js";
import { CERT_MANAGER, isCertManager } from "../api/kinds.js";
import type { Provider, Variables } from "../api/provider.js";
import { asMap, asText } from "../manifest/json.js";
import { InputError, within } from "../util/errors.js";
import { didYouMean } from "../util/suggest.js";
import { readDocument } from "../manifest/yaml/read.js";
import { catalogNames, catalogUrl } from "./catalog.js";
import { listedUrl, type ClusterctlConfig } from "./clusterctl-config.js";

/** Where a provider's releases are downloaded from. A stored download is valid for one `location`. */
export interface Address {
  type: "oci" | "url" | "file";
  location: string;
}

export function addressOf(provider: Provider, clusterctl: ClusterctlConfig, variables: Variables): Address {
  const { kind, metadata, spec } = provider;
  const { oci, url } = spec?.fetchConfig ?? {};
  if (oci) return { type: "oci", location: oci };
  if (url) return { type: "url", location: url };
  const listed = failingAs("UnknownProvider", () => listedAddress(provider, clusterctl));
  if (listed) return listed;
  const location =
    failingAs("UnknownProvider", () =>
      within("configSecret", () => listedUrl(readDocument(variables.get("providers") ?? ""), provider)),
    ) || catalogUrl(kind, metadata.name);
  if (location) return { type: "url", location };
  const hint = didYouMean(metadata.name, catalogNames(kind));
  const message = `${kind} ${metadata.name} is in neither the catalog nor clusterctl.yaml, so it needs spec.fetchConfig${hint}`;
  throw new ProviderError("FetchConfigValidationError", message);
}

/** Only clusterctl.yaml may name a local path. The author of a Provider must not be able to read the operator's files. */
export function listedAddress(provider: Provider, clusterctl: ClusterctlConfig): Address | undefined {
  return within("clusterctl.yaml", () => {
    const inOwnSection = isCertManager(provider) ? asText(asMap(clusterctl.file[CERT_MANAGER]).url) : "";
    const location = clusterctl.expand(listedUrl(clusterctl.providers, provider) ?? inOwnSection);
    if (!location) return undefined;
    if (isAbsolute(location)) return { type: "file", location };
    if (!/^file:/i.test(location)) return { type: "url", location };
    try {
      return { type: "file", location: fileURLToPath(location) };
    } catch {
      throw new InputError(`the url of ${provider.metadata.name} must be file:// and then an absolute path`);
    }
  });
}
