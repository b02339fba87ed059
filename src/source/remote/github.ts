import { ProviderError } from "../../api/errors.js";
import { asMap, asText, mapsIn } from "../../manifest/json.js";
import { scalarText } from "../../manifest/path.js";
import { listSome } from "../../util/text.js";
import { parseVersion } from "../../util/version.js";
import { fetchError, jsonOf, refusal, retryAfterMs, textOf, verifyDigest, type Reply } from "./http.js";
import { chooseLatest } from "../latest.js";
import { credential, type Remote, type RemoteContext } from "./remote.js";

/** `/<owner>/<repo>/releases/<latest or tag>/<file>`, also as a browser shows it, with `download/` in it. */
export const GITHUB_PATH =
  /^\/(?<repository>[^/]+\/[^/]+)\/releases\/(?:download\/(?=[^/]+\/)|(?=latest\/download\/)|(?=[^/]+\/[^/]+$))(?<tag>[^/]+)\/(?:download\/)?(?<file>[^/]+)$/;

const MOST_PAGES = 50;

/** Releases on github.com or GitHub Enterprise. */
export class GitHub implements Remote {
  readonly pinned: string | undefined;
  private readonly repository: string;
  private readonly file: string;
  private readonly apiRoot: string;
  private readonly token: string | undefined;

  constructor(
    private readonly url: URL,
    private readonly context: RemoteContext,
  ) {
    const { repository = "", tag = "", file = "" } = GITHUB_PATH.exec(url.pathname)?.groups ?? {};
    const hasApiHost = url.host === "github.com" || url.host.endsWith(".ghe.com");
    this.pinned = tag === "latest" ? undefined : decodeURIComponent(tag);
    this.repository = repository;
    this.file = decodeURIComponent(file);
    this.apiRoot = `${hasApiHost ? `https://api.${url.host}` : `${url.origin}/api/v3`}/repos/${repository}`;
    this.token = credential(context.credentials, "github-token", "GITHUB_TOKEN");
  }

  readonly download: Remote["download"] = async (version) => {
    const metadata = await this.required(version, "metadata.yaml");
    return { version, metadata, components: await this.required(version, this.file) };
  };

  readonly downloadLatest: Remote["downloadLatest"] = async () => {
    const latest = await chooseLatest(await this.listVersions(), (version) => this.asset(version, "metadata.yaml"));
    if (!latest) throw fetchError(`${this.repository} has no release with a version as its tag`);
    return { ...latest, components: await this.required(latest.version, this.file) };
  };

  readonly listVersions = async (): Promise<string[]> => {
    const tags: string[] = [];
    let next: URL | undefined = new URL(`${this.apiRoot}/releases?per_page=100`);
    for (let page = 0; next && page < MOST_PAGES; page++) {
      const reply: Reply = await this.api(next);
      if (reply.status === 404) throw refusal(reply, this.privateHint());
      tags.push(
        ...mapsIn(jsonOf(reply))
          .filter(({ draft }) => !draft)
          .map((release) => asText(release.tag_name)),
      );
      const link = /<([^>]+)>;\s*rel="next"/.exec(reply.headers.get("link") ?? "")?.[1];
      next = link === undefined ? undefined : new URL(link, next);
    }
    return tags.filter(parseVersion);
  };

  private async required(tag: string, name: string): Promise<string> {
    const text = await this.asset(tag, name);
    if (text === undefined) throw fetchError(`${this.repository} has no release ${tag}; ${this.privateHint()}`);
    return text;
  }

  /** Undefined when there is no such release. */
  private async asset(tag: string, name: string): Promise<string | undefined> {
    const path = `/${this.repository}/releases/download/${encodeURIComponent(tag)}/${encodeURIComponent(name)}`;
    let directFailure: unknown;
    try {
      // The public address uses no API quota. A private repository answers 404 there, or with a login page.
      const direct = await this.context.http.request(new URL(path, this.url));
      if (direct.status === 200) return textOf(direct);
    } catch (error) {
      directFailure = error;
    }
    const found = await this.assetThroughApi(tag, name);
    if (found === undefined && directFailure instanceof Error) throw directFailure;
    return found;
  }

  private async assetThroughApi(tag: string, name: string): Promise<string | undefined> {
    const release = await this.api(new URL(`${this.apiRoot}/releases/tags/${encodeURIComponent(tag)}`));
    if (release.status === 404) return undefined;
    const assets = mapsIn(asMap(jsonOf(release)).assets);
    const asset = assets.find((candidate) => candidate.name === name);
    if (!asset) {
      throw fetchError(
        `release ${tag} of ${this.repository} has no file ${name}; it has ${listSome(assets.map((a) => asText(a.name))) || "none"}`,
      );
    }
    const id = encodeURIComponent(scalarText(asset.id ?? ""));
    const reply = await this.api(new URL(`${this.apiRoot}/releases/assets/${id}`), "application/octet-stream");
    const text = textOf(reply);
    if (asset.digest) verifyDigest(reply, asText(asset.digest));
    return text;
  }

  private async api(url: URL, accept = "application/vnd.github+json"): Promise<Reply> {
    const isApi = url.origin === new URL(this.apiRoot).origin;
    const reply = await this.context.http.request(url, {
      accept,
      authorization: this.token && isApi ? `Bearer ${this.token}` : undefined,
    });
    const { status, headers } = reply;
    if (status === 401 && this.token) {
      throw new ProviderError(
        "InvalidGithubTokenError",
        `${url.host} refused the github-token in the configSecret (401)`,
        { recovery: "retry" },
      );
    }
    const isExhausted = headers.get("x-ratelimit-remaining") === "0";
    if (status === 429 || (status === 403 && (isExhausted || headers.has("retry-after")))) {
      const untilReset = isExhausted ? Number(headers.get("x-ratelimit-reset")) * 1000 - Date.now() : 60_000;
      const remedy = this.token ? "waiting for it to reset" : "a github-token in the configSecret raises it";
      throw fetchError(`the rate limit of ${url.host} is used up; ${remedy}`, {
        retryAfterMs: retryAfterMs(reply) ?? untilReset,
      });
    }
    return reply;
  }

  private privateHint(): string {
    return this.token
      ? "check that the github-token may read it"
      : "a private repository needs a github-token in the configSecret";
  }
}
