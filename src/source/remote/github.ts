import { isCertManager } from "../../api/kinds.js";
import { asMap, asText, mapsIn, type JsonMap } from "../../manifest/json.js";
import { scalarText } from "../../manifest/path.js";
import { listSome } from "../../util/text.js";
import { newestFirst, parseVersion } from "../../util/version.js";
import { chooseLatest } from "../latest.js";
import { GitHubApi } from "./github-api.js";
import type { HttpRequest } from "./http.js";
import { allPages, type Remote, type RemoteContext } from "./remote.js";
import { fetchError, jsonOf, refusal, textOf, verifyDigest, type Reply } from "./reply.js";

/** `/<owner>/<repo>/releases/<latest or tag>/<file>`, also as a browser shows it, with `download/` in it. */
export const GITHUB_PATH =
  /^\/(?<repository>[^/]+\/[^/]+)\/releases\/(?:download\/(?=[^/]+\/)|(?=latest\/download\/)|(?=[^/]+\/[^/]+$))(?<tag>[^/]+)\/(?:download\/)?(?<file>[^/]+)$/;

/** Releases on github.com or GitHub Enterprise. */
export class GitHub implements Remote {
  readonly pinned: string | undefined;
  private readonly repository: string;
  private readonly file: string;
  private readonly api: GitHubApi;
  /** The files of each release, as far as the API has told. They carry the digests. */
  private readonly assets = new Map<string, JsonMap[]>();
  private isApiUnavailable = false;

  constructor(
    private readonly url: URL,
    private readonly context: RemoteContext,
  ) {
    const { repository = "", tag = "", file = "" } = GITHUB_PATH.exec(url.pathname)?.groups ?? {};
    this.pinned = tag === "latest" ? undefined : decodeURIComponent(tag);
    this.repository = repository;
    this.file = decodeURIComponent(file);
    this.api = new GitHubApi(url, repository, context);
  }

  readonly download: Remote["download"] = async (version) => {
    const metadata = isCertManager(this.context.provider) ? "" : await this.required(version, "metadata.yaml");
    return { version, metadata, components: await this.required(version, this.file) };
  };

  readonly downloadLatest: Remote["downloadLatest"] = async () => {
    const versions = await this.listVersions();
    const latest = isCertManager(this.context.provider)
      ? newestFirst(versions, String, { stableFirst: true }).map((version) => ({ version, metadata: "" }))[0]
      : await chooseLatest(versions, (version) => this.fetch(version, "metadata.yaml"));
    if (!latest) throw fetchError(`${this.repository} has no release with a version as its tag`);
    return { ...latest, components: await this.required(latest.version, this.file) };
  };

  readonly listVersions = async (): Promise<string[]> => {
    const tags: string[] = [];
    for await (const page of allPages((next) => this.api.get(next ?? "releases?per_page=100"))) {
      if (page.status === 404) throw refusal(page, this.api.privateHint());
      for (const release of mapsIn(jsonOf(page))) if (!release.draft) tags.push(asText(release.tag_name));
    }
    return tags.filter(parseVersion);
  };

  private async required(tag: string, name: string): Promise<string> {
    const text = await this.fetch(tag, name);
    if (text !== undefined) return text;
    if (this.assets.has(tag)) throw this.noSuchFile(tag, name);
    throw fetchError(`${this.repository} has no release ${tag}; ${this.api.privateHint()}`);
  }

  /** Undefined when there is no such release, or its files are not uploaded yet. */
  private async fetch(tag: string, name: string): Promise<string | undefined> {
    let direct: { reply: Reply; text: string } | undefined;
    let directFailure: unknown;
    try {
      // The public address uses no API quota. A private repository answers 404 there, or with a login page.
      const path = `/${this.repository}/releases/download/${encodeURIComponent(tag)}/${encodeURIComponent(name)}`;
      const reply = await this.context.http.request(new URL(path, this.url), { hasStrictRateLimit: true });
      if (reply.status === 200) direct = { reply, text: textOf(reply) };
    } catch (error) {
      directFailure = error;
    }
    if (direct) {
      const digest = await this.digestIfKnown(tag, name);
      if (digest) verifyDigest(direct.reply, digest);
      return direct.text;
    }
    const text = await this.fetchThroughApi(tag, name);
    if (text === undefined && directFailure instanceof Error) throw directFailure;
    return text;
  }

  /** A public release still downloads when the API is blocked or its quota is used up, only without this check. */
  private async digestIfKnown(tag: string, name: string): Promise<string> {
    if (this.isApiUnavailable) return "";
    const assets = await this.assetsOf(tag, { isOptional: true }).catch(() => undefined);
    this.isApiUnavailable = !assets;
    return asText(assets?.find((asset) => asset.name === name)?.digest);
  }

  private async fetchThroughApi(tag: string, name: string): Promise<string | undefined> {
    const assets = await this.assetsOf(tag);
    if (!assets?.length) return undefined;
    const asset = assets.find((candidate) => candidate.name === name);
    if (!asset) throw this.noSuchFile(tag, name);
    const id = encodeURIComponent(scalarText(asset.id ?? ""));
    const reply = await this.api.get(`releases/assets/${id}`, { accept: "application/octet-stream" });
    const text = textOf(reply);
    if (asset.digest) verifyDigest(reply, asText(asset.digest));
    return text;
  }

  private async assetsOf(tag: string, request?: HttpRequest): Promise<JsonMap[] | undefined> {
    if (!this.assets.has(tag)) {
      const reply = await this.api.get(`releases/tags/${encodeURIComponent(tag)}`, request);
      if (reply.status !== 404) this.assets.set(tag, mapsIn(asMap(jsonOf(reply)).assets));
    }
    return this.assets.get(tag);
  }

  private noSuchFile(tag: string, name: string): Error {
    const names = (this.assets.get(tag) ?? []).map((asset) => asText(asset.name));
    return fetchError(`release ${tag} of ${this.repository} has no file ${name}; it has ${listSome(names) || "none"}`);
  }
}
