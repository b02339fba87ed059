// The commands' cache of downloads. The operator keeps its downloads in the cluster instead.
import { randomUUID } from "node:crypto";
import { mkdir, readdir, readFile, rename, rm, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { sha256 } from "../../util/hash.js";
import type { Address } from "../address.js";
import { parseReference, versionOfTag } from "../oci-layout.js";
import { contentDigest, type LoadedRelease } from "../release.js";
import type { DownloadRequest } from "../remote/download.js";
import { checkDigests, ociPinOf } from "../verify.js";

interface Entry {
  digest: string;
  release: LoadedRelease;
}

const KEPT_MS = 30 * 24 * 3_600_000;

/** `download`, through the cache. An entry that fails a check is downloaded again; a cache that cannot be written is skipped. */
export async function cachedDownload(request: DownloadRequest, version: string | undefined): Promise<LoadedRelease> {
  const { address, provider } = request;
  const keyOf = (wanted?: string): string =>
    JSON.stringify([address.location, provider.kind, provider.metadata.name, wanted]);
  const folder = await cacheFolder();
  const cached = folder && staysTheSame(address, version) && (await read(folder, keyOf(version), request));
  if (cached) return cached;
  const { download } = await import("../remote/download.js");
  const release = await download(request, version);
  // The latest release is kept under the version that it turned out to be.
  const named = staysTheSame(address, version) ? version : release.version;
  if (folder && staysTheSame(address, named)) await write(folder, keyOf(named), release).catch(() => undefined);
  return release;
}

/** Undefined when the cache is turned off. */
async function cacheFolder(): Promise<string | undefined> {
  const chosen = process.env.PROVIDER_OPERATOR_CACHE_DIR;
  if (chosen) return chosen === "off" ? undefined : join(chosen, "releases");
  const { default: envPaths } = await import("env-paths");
  return join(envPaths("provider-operator", { suffix: "" }).cache, "releases");
}

/** False for GitHub's `latest`, an OCI tag such as `edge`, and a local file, whose content changes from time to time. */
function staysTheSame({ type, location }: Address, version: string | undefined): boolean {
  if (type === "file") return false;
  if (type === "url") return version !== undefined || !location.includes("/releases/latest/");
  const { tag, digest } = parseReference(location) ?? {};
  return Boolean(digest || !tag || versionOfTag(tag));
}

const pathOf = (folder: string, key: string): string => join(folder, `${sha256(key)}.json`);

const digestOfEntry = (key: string, release: LoadedRelease): string =>
  sha256(key + release.version + contentDigest(release));

async function read(folder: string, key: string, { provider }: DownloadRequest): Promise<LoadedRelease | undefined> {
  try {
    const entry = JSON.parse(await readFile(pathOf(folder, key), "utf8")) as Entry;
    const { release } = entry;
    checkDigests(release, provider);
    const isIntact = entry.digest === digestOfEntry(key, release);
    return isIntact && (release.ociManifests || !ociPinOf(provider)) ? release : undefined;
  } catch {
    return undefined;
  }
}

/** Only the user may read an entry, because a release may come from a private source. */
async function write(folder: string, key: string, release: LoadedRelease): Promise<void> {
  const entry: Entry = { digest: digestOfEntry(key, release), release };
  const path = pathOf(folder, key);
  // Renamed when complete, so that a command running at the same time never reads half a file.
  const partial = `${path}.${randomUUID()}`;
  await mkdir(folder, { recursive: true, mode: 0o700 });
  await writeFile(partial, JSON.stringify(entry), { mode: 0o600 });
  await rename(partial, path);
  await removeOldEntries(folder);
}

async function removeOldEntries(folder: string): Promise<void> {
  for (const name of await readdir(folder)) {
    const path = join(folder, name);
    if (/^[\da-f]{64}\.json/.test(name) && (await stat(path)).mtimeMs < Date.now() - KEPT_MS) await rm(path);
  }
}
