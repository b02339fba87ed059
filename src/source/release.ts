import { isCertManager } from "../api/kinds.js";
import type { Provider, Release } from "../api/provider.js";
import type { ObjectRef } from "../manifest/object.js";
import { digestOf } from "./digest.js";

export interface LoadedRelease extends Release {
  /** The ConfigMaps that the release was read from, or has just been stored in. */
  sources?: ObjectRef[];
  /**
   * For an OCI artifact that is pinned by digest, its manifests as the registry sent them. They lead from that digest
   * to the two files, so a stored copy can be checked without the registry.
   */
  ociManifests?: string[];
}

export function filesOf(provider: Provider): ("metadata" | "components")[] {
  return isCertManager(provider) ? ["components"] : ["metadata", "components"];
}

/** Recorded with a stored download, to show later that neither file has changed since it was checked. */
export function contentDigest({ metadata, components }: Release): string {
  return digestOf(digestOf(metadata) + digestOf(components));
}

export function tooLarge(maxBytes: number): string {
  return `larger than the limit of ${maxBytes / 2 ** 20} MiB`;
}
