import { download, type DownloadRequest } from "./download.js";
import { GITHUB_PATH } from "./github.js";
import { Http } from "./http.js";
import { textOf } from "./reply.js";

/** `https://host/owner/repo`, if the address is a GitHub release. Providers that share it share their versions. */
export function gitHubRepositoryOf({ address }: DownloadRequest): string | undefined {
  const url = address.type === "url" ? URL.parse(address.location) : null;
  const repository = url?.protocol === "https:" && GITHUB_PATH.exec(url.pathname)?.groups?.repository;
  return url && repository ? `${url.origin}/${repository}` : undefined;
}

/** A release's metadata.yaml. A public GitHub release gives it alone, at no cost in API quota; others come whole. */
export async function downloadMetadata(request: DownloadRequest, version: string): Promise<string> {
  const repository = gitHubRepositoryOf(request);
  const http = new Http(request);
  try {
    const url = repository && new URL(`${repository}/releases/download/${encodeURIComponent(version)}/metadata.yaml`);
    const reply = url && (await http.request(url, { hasStrictRateLimit: true }));
    // A private repository answers with a 404 or a login page.
    if (reply && reply.status === 200 && reply.body.includes("releaseSeries")) return textOf(reply);
  } finally {
    http.close();
  }
  return (await download(request, version)).metadata;
}
