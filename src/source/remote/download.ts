import { failingAs, ProviderError } from "../../api/errors.js";
import { isCertManager } from "../../api/kinds.js";
import type { Provider, Variables } from "../../api/provider.js";
import type { Limits } from "../../manifest/limits.js";
import { InputError } from "../../util/errors.js";
import { parseVersion } from "../../util/version.js";
import type { Address } from "../address.js";
import type { LoadedRelease } from "../release.js";
import { localFolder } from "../store/local-repository.js";
import { checkDigests, checkParses } from "../verify.js";
import { GitHub, GITHUB_PATH } from "./github.js";
import { Http, type HttpOptions } from "./http.js";
import { OciArtifact } from "./oci.js";
import { credential, type Remote, type RemoteContext } from "./remote.js";
import { fetchError, refusal, textOf } from "./reply.js";

export interface DownloadRequest extends HttpOptions {
  provider: Provider;
  address: Address;
  credentials: Variables;
  /** By default, the limits of the commands. */
  limits?: Limits;
}

const GITLAB_PATH = /\/api\/v4\/projects\/[^/]+\/packages\/generic\/[^/]+\/[^/]+\/[^/]+$/;

/** The kind of source follows from the path, so that self-hosted servers can have any name. */
function remoteAt({ type, location }: Address, context: RemoteContext): Remote {
  if (type === "oci") return new OciArtifact(location, context);
  if (type === "file") return localFolder(location, context.provider);
  const url = URL.parse(location);
  if (url?.protocol !== "https:" || /%(?![\da-f]{2})/i.test(url.pathname))
    throw new InputError(
      "the source URL must be a valid https:// address; only clusterctl.yaml may name an absolute path instead",
    );
  if (url.username || url.password)
    throw new InputError("the source URL must not hold credentials; put a token in the configSecret");
  if (GITHUB_PATH.test(url.pathname)) return new GitHub(url, context);
  const isGitLab = GITLAB_PATH.test(url.pathname);
  if (url.host === "github.com") {
    throw new InputError(
      "a GitHub URL must be https://github.com/<owner>/<repo>/releases/<latest or tag>/<components file>",
    );
  }
  if (!isGitLab && url.pathname.includes("/api/v4/projects/")) {
    throw new InputError(
      "a GitLab URL must end in /api/v4/projects/<project>/packages/generic/<package>/<version>/<components file>",
    );
  }
  if (!/\/[^/]+\/[^/]+$/.test(url.pathname))
    throw new InputError("a mirror's URL must end in /<version>/<components file>");
  return versionedFolder(url, isGitLab, context);
}

/**
 * `.../<version>/<components file>`, with metadata.yaml beside it. That is the layout both of a GitLab generic package
 * and of a clusterctl repository on a web server.
 */
function versionedFolder(url: URL, isGitLab: boolean, { provider, credentials, http }: RemoteContext): Remote {
  const [folder = "", file = ""] = url.pathname.split("/").slice(-2);
  const token = isGitLab ? credential(credentials, "gitlab-access-token", "GITLAB_ACCESS_TOKEN") : undefined;
  const named = decodeURIComponent(folder);

  async function fetchFile(version: string, name: string): Promise<string> {
    const address = new URL(`../${encodeURIComponent(version)}/${name}${url.search}`, url);
    const reply = await http.request(address, { authorization: token && `Bearer ${token}` });
    if (isGitLab && [401, 403].includes(reply.status))
      throw refusal(reply, "check gitlab-access-token in the configSecret");
    // GitLab hides a private project behind a 404.
    if (isGitLab && reply.status === 404 && !token)
      throw refusal(reply, "a private project needs a gitlab-access-token in the configSecret");
    return textOf(reply);
  }

  return {
    pinned: parseVersion(named) && named,
    download: async (version) => ({
      version,
      metadata: isCertManager(provider) ? "" : await fetchFile(version, "metadata.yaml"),
      components: await fetchFile(version, file),
    }),
  };
}

async function withRemote<T>(request: DownloadRequest, action: (remote: Remote) => Promise<T>): Promise<T> {
  const http = new Http(request);
  try {
    return await action(failingAs("FetchConfigValidationError", () => remoteAt(request.address, { ...request, http })));
  } catch (error) {
    throw error instanceof InputError ? fetchError(error.message) : error;
  } finally {
    http.close();
  }
}

function fetchRelease(remote: Remote, version: string | undefined): Promise<LoadedRelease> {
  const wanted = version ?? remote.pinned;
  if (wanted && parseVersion(wanted)) return remote.download(wanted);
  if (!wanted && remote.downloadLatest) return remote.downloadLatest();
  const message = "the source does not say which version it holds; set spec.version";
  throw new ProviderError("FetchConfigValidationError", message);
}

/**
 * Downloads a release, and refuses one that is damaged or has the wrong digest. Without a version it takes the one that
 * the address names, or else the latest.
 */
export function download(request: DownloadRequest, version: string | undefined): Promise<LoadedRelease> {
  return withRemote(request, async (remote) => {
    const release = await fetchRelease(remote, version);
    checkDigests(release, request.provider);
    await checkParses(release, request.provider, request.credentials, request.limits);
    return release;
  });
}

/** Undefined where the source has no listing. */
export function listRemoteVersions(request: DownloadRequest): Promise<string[] | undefined> {
  return withRemote(request, async (remote) => remote.listVersions?.());
}
