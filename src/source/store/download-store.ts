// The operator's store of downloads: ConfigMaps that belong to the Provider. Nothing here touches any other ConfigMap.
import type { Provider } from "../../api/provider.js";
import type { KubeClient } from "../../kube/client.js";
import { mapsIn } from "../../manifest/json.js";
import {
  annotationOf,
  metadataOf,
  refOf,
  resourceVersionOf,
  type KubeObject,
  type ObjectRef,
} from "../../manifest/object.js";
import { setAt } from "../../manifest/path.js";
import { sameVersion } from "../../util/version.js";
import type { Address } from "../address.js";
import { clusterReader } from "../config-reader.js";
import type { LoadedRelease } from "../release.js";
import { configMapNames, SOURCE, STORED_LIMITS, toConfigMaps, versionOf } from "./release-configmap.js";
import { isDownloadOf, listStored } from "./stored.js";

const METADATA_ONLY = { metadataOnly: true };

function ownedBy(configMap: KubeObject, { apiVersion, kind, metadata }: Provider): KubeObject {
  const owner = { apiVersion, kind, name: metadata.name, uid: metadata.uid ?? "" };
  return setAt(configMap, ["metadata", "ownerReferences"], [owner]);
}

/**
 * Stores a download, replacing an earlier one of that version, and returns the ConfigMaps that hold it. Where a
 * ConfigMap that the Provider does not own has the usual name, the name gets a suffix. If that is taken too, nothing is
 * stored.
 */
export async function storeDownload(
  client: KubeClient,
  provider: Provider,
  release: LoadedRelease,
  { location }: Address,
): Promise<ObjectRef[]> {
  for (const suffix of ["", "-download"]) {
    const configMaps = await toConfigMaps(provider, release, STORED_LIMITS, { source: location, suffix });
    const existing = await Promise.all(configMaps.map((configMap) => client.get(refOf(configMap), METADATA_ONLY)));
    if (existing.some((configMap) => configMap && !isDownloadOf(configMap, provider))) continue;
    for (const [index, configMap] of configMaps.entries())
      await replace(client, ownedBy(configMap, provider), existing[index]);
    // The download that was replaced may have had more parts.
    const replaced = existing.at(-1);
    if (replaced) await deleteParts(client, provider, replaced, configMaps.length);
    return configMaps.map(refOf);
  }
  return [];
}

/** Fails if the ConfigMap has changed since `earlier` was read, so that a write that arrives late overwrites nothing. */
function replace(client: KubeClient, configMap: KubeObject, earlier: KubeObject | undefined): Promise<KubeObject> {
  if (!earlier) return client.create(configMap, METADATA_ONLY);
  return client.update(setAt(configMap, ["metadata", "resourceVersion"], resourceVersionOf(earlier)), METADATA_ONLY);
}

/** cluster-api-operator does not record the URL of a download. Once it is recorded, a change of it is noticed. */
export async function recordSource(
  client: KubeClient,
  provider: Provider,
  configMap: KubeObject,
  { location }: Address,
): Promise<void> {
  if (!isDownloadOf(configMap, provider) || annotationOf(configMap, SOURCE)) return;
  await client.mergePatch(refOf(configMap), { metadata: { annotations: { [SOURCE]: location } } }, METADATA_ONLY);
}

/** Deletes the Provider's stored downloads of all versions but these. */
export async function trimDownloads(client: KubeClient, provider: Provider, keep: readonly string[]): Promise<void> {
  // A selector may pick ConfigMaps that were once downloads. They are the user's source now.
  if (provider.spec?.fetchConfig?.selector) return;
  for (const main of await listStored(provider, clusterReader(client))) {
    if (!isOwnedOnlyBy(main, provider) || keep.some((version) => sameVersion(version, versionOf(main)))) continue;
    // The labelled ConfigMap goes last, because only it leads to the parts if this is interrupted.
    await deleteParts(client, provider, main, 1);
    await client.delete(main);
  }
}

async function deleteParts(client: KubeClient, provider: Provider, main: KubeObject, first: number): Promise<void> {
  for (const name of configMapNames(main).slice(first)) {
    const part = await client.get({ ...refOf(main), name }, METADATA_ONLY);
    if (part && isOwnedOnlyBy(part, provider)) await client.delete(part);
  }
}

function isOwnedOnlyBy(configMap: KubeObject, provider: Provider): boolean {
  return isDownloadOf(configMap, provider) && mapsIn(metadataOf(configMap).ownerReferences).length === 1;
}
