import { failingAs, ProviderError } from "../api/errors.js";
import type { Provider, Variables } from "../api/provider.js";
import { within } from "../util/errors.js";
import { didYouMean } from "../util/suggest.js";
import { readDocument } from "../manifest/yaml/read.js";
import { catalogNames, catalogUrl } from "./catalog.js";
import { listedUrl, type ClusterctlConfig } from "./clusterctl-config.js";

/** Where a provider's releases are downloaded from. A stored download is valid for one `location`. */
export interface Address {
  type: "oci" | "url";
  location: string;
}

export function addressOf(provider: Provider, clusterctl: ClusterctlConfig, variables: Variables): Address {
  const { kind, metadata, spec } = provider;
  const { oci, url } = spec?.fetchConfig ?? {};
  if (oci) return { type: "oci", location: oci };
  const location =
    url ||
    failingAs("UnknownProvider", () => configuredUrl(provider, clusterctl, variables)) ||
    catalogUrl(kind, metadata.name);
  if (location) return { type: "url", location };
  const hint = didYouMean(metadata.name, catalogNames(kind));
  const message = `${kind} ${metadata.name} is in neither the catalog nor clusterctl.yaml, so it needs spec.fetchConfig${hint}`;
  throw new ProviderError("FetchConfigValidationError", message);
}

function configuredUrl(provider: Provider, clusterctl: ClusterctlConfig, variables: Variables): string | undefined {
  const url = within("clusterctl.yaml", () => {
    const listed = listedUrl(clusterctl.providers, provider);
    return listed && clusterctl.expand(listed);
  });
  return url ?? within("configSecret", () => listedUrl(readDocument(variables.get("providers") ?? ""), provider));
}
