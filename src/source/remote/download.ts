import { failingAs, ProviderError } from "../../api/errors.js";
import { parseReleaseSeries } from "../../api/metadata.js";
import type { Provider, Release, Variables } from "../../api/provider.js";
import { InputError } from "../../util/errors.js";
import { parseVersion } from "../../util/version.js";
import type { Address } from "../address.js";
import { GitHub, GITHUB_PATH } from "./github.js";
import { fetchError, Http, type HttpOptions } from "./http.js";
import { OciArtifact } from "./oci.js";
import type { Remote, RemoteContext } from "./remote.js";
import { versionedFolder } from "./versioned-folder.js";

export interface DownloadRequest extends HttpOptions {
  provider: Provider;
  address: Address;
  credentials: Variables;
}

const GITLAB_PATH = /\/api\/v4\/projects\/[^/]+\/packages\/generic\/[^/]+\/[^/]+\/[^/]+$/;

/** The kind of source follows from the path, so that self-hosted servers can have any name. */
function remoteAt({ type, location }: Address, context: RemoteContext): Remote {
  if (type === "oci") return new OciArtifact(location, context);
  const url = URL.parse(location);
  if (url?.protocol !== "https:" || /%(?![\da-f]{2})/i.test(url.pathname))
    throw new InputError("the source URL must be a valid https:// address");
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

async function withRemote<T>(request: DownloadRequest, action: (remote: Remote) => Promise<T>): Promise<T> {
  const http = new Http(request);
  try {
    return await action(failingAs("FetchConfigValidationError", () => remoteAt(request.address, { ...request, http })));
  } catch (error) {
    throw error instanceof InputError ? fetchError(error.message) : error;
  } finally {
    await http.close();
  }
}

/** Without a version, the one that the address names, or else the latest. */
export function download(request: DownloadRequest, version: string | undefined): Promise<Release> {
  return withRemote(request, async (remote) => {
    const wanted = version ?? remote.pinned;
    const release =
      wanted && parseVersion(wanted)
        ? await remote.download(wanted)
        : wanted
          ? undefined
          : await remote.downloadLatest?.();
    if (!release)
      throw new ProviderError(
        "FetchConfigValidationError",
        "the source does not say which version it holds; set spec.version",
      );
    // What is stored is never fetched again, so junk must not get that far.
    parseReleaseSeries(release.metadata);
    if (!/["']?kind["']?\s*:/.test(release.components))
      throw new InputError("the components file holds no Kubernetes object");
    return release;
  });
}

/** Undefined where the source has no listing. */
export function listRemoteVersions(request: DownloadRequest): Promise<string[] | undefined> {
  return withRemote(request, async (remote) => remote.listVersions?.());
}
