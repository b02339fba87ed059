import type { Provider, Release, Variables } from "../../api/provider.js";
import { asMap, mapsIn, type JsonMap } from "../../manifest/json.js";
import { InputError } from "../../util/errors.js";
import { digestOf } from "../digest.js";
import { layerTitles, tagOf, TITLE, titleOf, type OciReference } from "../oci-layout.js";
import { filesOf } from "../release.js";
import { Http } from "./http.js";
import { IMAGE_MANIFEST, MANIFEST_TYPES, Registry } from "./registry.js";
import { fetchError, headerOf, jsonOf } from "./reply.js";

export interface ProviderRelease {
  provider: Provider;
  release: Release;
}

/** The types that the `publish` of cluster-api-operator's plugin writes. No reader looks at them. */
const ARTIFACT_TYPE = "application/vnd.acme.config";
const LAYER_TYPE = "application/vnd.test.file";
const EMPTY_CONFIG = "{}";
const CREDENTIAL_HINT = "set OCI_USERNAME and OCI_PASSWORD, or OCI_ACCESS_TOKEN, in the environment";

/**
 * Pushes releases to one repository: all under the reference's tag or, without one, each under its version. Yields each
 * artifact as it is done.
 */
export async function* publishReleases(
  releases: readonly ProviderRelease[],
  reference: OciReference,
  credentials: Variables,
): AsyncGenerator<{ tag: string; digest: string }> {
  const artifacts = filesByTag(releases, reference.tag);
  const http = new Http({});
  const access = { http, credentials, actions: "pull,push" as const, credentialHint: CREDENTIAL_HINT };
  const registry = new Registry(reference, access);
  try {
    for (const [tag, files] of artifacts) yield { tag, digest: await pushArtifact(registry, tag, files) };
  } finally {
    http.close();
  }
}

/** Each file gets its most specific title, so that any releases can share an artifact. */
function filesByTag(releases: readonly ProviderRelease[], onlyTag?: string): Map<string, Map<string, string>> {
  const artifacts = new Map<string, Map<string, string>>();
  for (const { provider, release } of releases) {
    const tag = onlyTag ?? tagOf(release.version);
    const files = artifacts.get(tag) ?? new Map<string, string>();
    const titles = layerTitles(provider, release.version);
    for (const file of filesOf(provider)) {
      const [title = ""] = titles[file];
      if (files.has(title) && files.get(title) !== release[file])
        throw new InputError(`two Providers have different content for ${title}; publish them to two repositories`);
      files.set(title, release[file]);
    }
    artifacts.set(tag, files);
  }
  return artifacts;
}

/** The manifest holds no time, so publishing the same files again gives the same digest. */
async function pushArtifact(registry: Registry, tag: string, files: Map<string, string>): Promise<string> {
  // Another provider at the same version may already be published under this tag, and must stay there.
  const layers = (await publishedLayers(registry, tag)).filter((layer) => !files.has(titleOf(layer)));
  for (const [title, content] of files)
    layers.push({ mediaType: LAYER_TYPE, ...(await pushBlob(registry, content)), annotations: { [TITLE]: title } });
  const content = JSON.stringify({
    schemaVersion: 2,
    mediaType: IMAGE_MANIFEST,
    artifactType: ARTIFACT_TYPE,
    config: { mediaType: "application/vnd.oci.empty.v1+json", ...(await pushBlob(registry, EMPTY_CONFIG)) },
    layers: layers.sort((a, b) => titleOf(a).localeCompare(titleOf(b), "en")),
  });
  await registry.request(`manifests/${tag}`, { method: "PUT", body: { type: IMAGE_MANIFEST, content } }, [201]);
  return digestOf(content);
}

async function publishedLayers(registry: Registry, tag: string): Promise<JsonMap[]> {
  const reply = await registry.request(`manifests/${tag}`, { accept: MANIFEST_TYPES }, [200, 404]);
  if (reply.status === 404) return [];
  const { layers, manifests } = asMap(jsonOf(reply));
  if (manifests || !mapsIn(layers).every(titleOf))
    throw new InputError(`the tag ${tag} holds an image or an index, which is not replaced; use another repository`);
  return mapsIn(layers);
}

async function pushBlob(registry: Registry, content: string): Promise<JsonMap> {
  const digest = digestOf(content);
  const started = await registry.request("blobs/uploads/", { method: "POST" }, [202]);
  const location = headerOf(started, "location");
  const upload = location && URL.parse(location, started.url.href);
  if (!upload || (upload.protocol !== "https:" && upload.protocol !== started.url.protocol))
    throw fetchError(`${started.url.host} names no HTTPS address to upload to`);
  upload.search += `${upload.search && "&"}digest=${digest}`;
  await registry.request(upload, { method: "PUT", body: { type: "application/octet-stream", content } }, [201]);
  return { digest, size: Buffer.byteLength(content) };
}
