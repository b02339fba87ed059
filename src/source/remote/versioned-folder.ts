import { parseVersion } from "../../util/version.js";
import { refusal, textOf } from "./reply.js";
import { credential, type Remote, type RemoteContext } from "./remote.js";

/**
 * `.../<version>/<components file>`, with metadata.yaml beside it. That is the layout both of a GitLab generic package
 * and of a clusterctl repository on a web server.
 */
export function versionedFolder(url: URL, isGitLab: boolean, { credentials, http }: RemoteContext): Remote {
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
      metadata: await fetchFile(version, "metadata.yaml"),
      components: await fetchFile(version, file),
    }),
  };
}
