import { ProviderError } from "../../api/errors.js";
import type { HttpRequest } from "./http.js";
import { credential, type RemoteContext } from "./remote.js";
import { fetchError, headerOf, quotedMessage, retryAfterMs, serverMessage, type Reply } from "./reply.js";

/** What GitHub asks for when a secondary limit names no wait. */
const SECONDARY_WAIT_MS = 60_000;
const DAY_MS = 86_400_000;

/**
 * GITHUB_TOKEN, if it is meant for this host. A Provider may name any host, so the token goes only to github.com or, as
 * in GitHub Actions, to the server in GITHUB_SERVER_URL.
 */
function environmentToken(url: URL): string | undefined {
  const { GITHUB_TOKEN, GITHUB_SERVER_URL } = process.env;
  const home = URL.parse(GITHUB_SERVER_URL || "https://github.com");
  return (home?.origin === url.origin && GITHUB_TOKEN?.trim()) || undefined;
}

/** The REST API of one repository, with its token and its rate limits. */
export class GitHubApi {
  private readonly root: URL;
  private readonly secretToken: string | undefined;
  private token: string | undefined;

  constructor(
    private readonly site: URL,
    repository: string,
    private readonly context: RemoteContext,
  ) {
    const hasApiHost = site.host === "github.com" || site.host.endsWith(".ghe.com");
    this.root = new URL(`${hasApiHost ? `https://api.${site.host}` : `${site.origin}/api/v3`}/repos/${repository}/`);
    this.secretToken = credential(context.credentials, "github-token", "GITHUB_TOKEN");
    this.token = this.secretToken ?? environmentToken(site);
  }

  /** `path` is relative to the repository. A bad token and a rate limit throw; any other status is returned. */
  async get(path: string | URL, request: HttpRequest = {}): Promise<Reply> {
    const url = new URL(path, this.root);
    const token = url.origin === this.root.origin ? this.token : undefined;
    const reply = await this.context.http.request(url, {
      accept: "application/vnd.github+json",
      authorization: token && `Bearer ${token}`,
      hasStrictRateLimit: true,
      ...request,
    });
    if (reply.status === 401 && this.secretToken) {
      const message = `${this.site.host} refused the github-token in the configSecret (401)${quotedMessage(reply)}`;
      throw new ProviderError("InvalidGithubTokenError", message, { recovery: "retry" });
    }
    if (reply.status === 401 && token) {
      // A stale GITHUB_TOKEN in someone's shell must not keep them from a public repository.
      this.token = undefined;
      return this.get(url, request);
    }
    this.checkRateLimit(reply);
    return reply;
  }

  /** Why a repository or release that the user can see may be hidden from us. */
  privateHint(): string {
    if (this.token) return `check that ${this.secretToken ? "the github-token" : "GITHUB_TOKEN"} may read it`;
    if (environmentToken(this.site)) return `${this.site.host} refused GITHUB_TOKEN, which a private repository needs`;
    return "a private repository needs a github-token in the configSecret, or GITHUB_TOKEN";
  }

  private checkRateLimit(reply: Reply): void {
    if (reply.status !== 403 && reply.status !== 429) return;
    const asked = retryAfterMs(reply);
    const resetAt = Number(headerOf(reply, "x-ratelimit-reset")) * 1000;
    const isPrimary = headerOf(reply, "x-ratelimit-remaining") === "0";
    // A secondary limit may come with no header at all. Only its wording then tells it from a lack of rights.
    const isSecondary = reply.status === 429 || asked !== undefined || /rate limit|abuse/i.test(serverMessage(reply));
    if (!isPrimary && !isSecondary) return;
    const untilReset = isPrimary && resetAt > Date.now() ? resetAt - Date.now() + 1000 : SECONDARY_WAIT_MS;
    const waitMs = asked ?? untilReset;
    const remedy = this.token ? "" : "; a github-token in the configSecret, or GITHUB_TOKEN, raises it";
    const problem = isPrimary
      ? `the rate limit of ${this.site.host} is used up${remedy}`
      : `${this.site.host} applies a secondary rate limit`;
    // The message stands in the status for the whole wait, so a long one is given as the time that it ends.
    const end = new Date(Date.now() + Math.min(waitMs, DAY_MS)).toISOString().replace(/\.\d+/, "");
    const wait = waitMs > 120_000 ? `until ${end}` : `${Math.ceil(waitMs / 1000)} s`;
    throw fetchError(`${problem}. Wait ${wait}. The server answered ${reply.status}${quotedMessage(reply)}`, {
      retryAfterMs: waitMs,
    });
  }
}
