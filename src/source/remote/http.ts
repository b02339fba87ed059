import { once } from "node:events";
import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import type { SecureContext } from "node:tls";
import { isExpectedError } from "../../api/errors.js";
import { MAX_FILE_BYTES } from "../../manifest/limits.js";
import { InputError, messageOf } from "../../util/errors.js";
import { proxyFor } from "../../util/proxy.js";
import { backoffMs, retry } from "../../util/retry.js";
import { trustingMachine } from "../../util/trust.js";
import { marksItsEnd, readBody } from "./body.js";
import { fetchError, retryAfterMs, shown, type Reply } from "./reply.js";

export interface HttpOptions {
  /** More certificate authorities, as PEM. */
  ca?: string;
  signal?: AbortSignal;
  /** For one attempt at one file. */
  timeoutMs?: number;
  /** The wait before the second attempt. It doubles for each further one. */
  retryDelayMs?: number;
  /** The largest file, after decompression. */
  maxBytes?: number;
  onProgress?: (file: string, bytes: number) => void;
}

export interface HttpRequest {
  method?: "GET" | "POST" | "PUT";
  accept?: string;
  /** Sent only to the origin of the URL, never to where it redirects. So is the body. */
  authorization?: string;
  body?: { type: string; content: string };
  /** Credentials in the body, to be kept out of messages. */
  secrets?: string[];
  /** For a request that the download can do without: one short attempt. */
  isOptional?: boolean;
  /** For a server that punishes a client that asks again soon after a 429. */
  hasStrictRateLimit?: boolean;
  /** Added to the error when the server does not speak TLS. */
  plainHttpHint?: string;
}

const ATTEMPTS = 4;
const MOST_REDIRECTS = 10;
const LONGEST_DELAY_MS = 3000;
const OPTIONAL_TIMEOUT_MS = 5000;

/** An answer that may well be different in a moment. */
class TransientReply extends Error {
  constructor(readonly reply: Reply) {
    super(`status ${reply.status}`);
  }
}

const codeOf = (error: unknown): string => String((error as NodeJS.ErrnoException).code);
const isUntrusted = (error: unknown): boolean => /SELF_SIGNED|UNABLE_TO_(GET_ISSUER|VERIFY)/.test(codeOf(error));
const speaksNoTls = (error: unknown): boolean => /wrong version number|packet length too long/.test(messageOf(error));

/** Requests with a deadline, a size limit and bounded retries, through the proxies that the environment names. */
export class Http {
  private readonly agents = new Map<string, http.Agent>();

  constructor(private readonly options: HttpOptions) {}

  /** Resolves to the last reply, whatever its status. */
  async request(url: URL, request: HttpRequest = {}): Promise<Reply> {
    const { signal } = this.options;
    if (/[^ -~]/.test(request.authorization ?? ""))
      throw new InputError("a token holds characters that an HTTP header cannot");
    const attempt = async (): Promise<Reply> => {
      const reply = await this.confirmed(url, request);
      const { status } = reply;
      if (status === 408 || status >= 500 || (status === 429 && !request.hasStrictRateLimit))
        throw new TransientReply(reply);
      return reply;
    };
    try {
      const attempts = request.isOptional ? 1 : ATTEMPTS;
      return await retry(attempt, { attempts, signal, delayMs: (error, failures) => this.delayMs(error, failures) });
    } catch (error) {
      if (error instanceof TransientReply) return error.reply;
      if (isExpectedError(error) || signal?.aborted) throw error;
      const verb = request.method === "PUT" ? "upload to" : "download";
      throw fetchError(`cannot ${verb} ${shown(url)}: ${explain(error, request)}`);
    }
  }

  close(): void {
    for (const agent of this.agents.values()) agent.destroy();
  }

  private delayMs(error: unknown, failures: number): number | undefined {
    if (isExpectedError(error)) return undefined;
    if (isUntrusted(error) || codeOf(error).includes("CERT") || speaksNoTls(error)) return undefined;
    const asked = error instanceof TransientReply ? retryAfterMs(error.reply) : undefined;
    // A longer wait is left to the caller, who can do other work meanwhile.
    if (asked !== undefined) return asked > LONGEST_DELAY_MS ? undefined : asked;
    return backoffMs(failures, { firstMs: this.options.retryDelayMs ?? 250, longestMs: LONGEST_DELAY_MS });
  }

  /** A body that does not mark its end may have been cut anywhere, so it counts only if it comes twice the same. */
  private async confirmed(url: URL, request: HttpRequest): Promise<Reply> {
    const reply = await this.followRedirects(url, request);
    if (reply.isWhole || reply.status !== 200 || request.method) return reply;
    const again = await this.followRedirects(url, request);
    if (again.isWhole || again.status !== 200 || again.body.equals(reply.body)) return again;
    throw new Error("the reply was cut short (it states no length, and differs each time)");
  }

  private async followRedirects(first: URL, request: HttpRequest): Promise<Reply & { isWhole: boolean }> {
    const { signal: outer, maxBytes = MAX_FILE_BYTES, onProgress } = this.options;
    const timeoutMs = Math.min(this.options.timeoutMs ?? 120_000, request.isOptional ? OPTIONAL_TIMEOUT_MS : Infinity);
    const deadline = new AbortController();
    const timer = setTimeout(() => deadline.abort(new Error(`no complete answer in ${timeoutMs / 1000} s`)), timeoutMs);
    const signal = AbortSignal.any([deadline.signal, ...(outer ? [outer] : [])]);
    const file = first.pathname.split("/").at(-1) ?? "";
    try {
      for (let url = first, hop = 0; hop <= MOST_REDIRECTS; hop++) {
        const fromAnotherHost = url.origin !== first.origin;
        const response = await this.send(url, fromAnotherHost ? { accept: request.accept } : request, signal);
        const { statusCode: status = 0, headers } = response;
        if (status < 300 || status >= 400 || !headers.location) {
          const body = await readBody(first, response, maxBytes, (bytes) => onProgress?.(file, bytes));
          signal.throwIfAborted();
          const secrets = secretsIn(request);
          return { url: first, status, headers, body, fromAnotherHost, secrets, isWhole: marksItsEnd(response) };
        }
        response.destroy();
        url = new URL(headers.location, url);
        if (url.protocol !== "https:" && url.protocol !== first.protocol)
          throw fetchError(`${shown(first)} redirects to an address without TLS`);
      }
      throw fetchError(`${shown(first)} redirects more than ${MOST_REDIRECTS} times`);
    } catch (error) {
      throw signal.aborted ? signal.reason : error;
    } finally {
      clearTimeout(timer);
    }
  }

  private async send(url: URL, request: HttpRequest, signal: AbortSignal): Promise<IncomingMessage> {
    const { method, accept, authorization, body } = request;
    const headers = {
      "user-agent": "provider-operator",
      "accept-encoding": "gzip",
      accept: accept ?? "*/*",
      ...(authorization && { authorization }),
      ...(body && { "content-type": body.type }),
    };
    const isSecure = url.protocol === "https:";
    const agent = await this.agentFor(url);
    const options = { method, headers, signal, agent, ...(isSecure && { secureContext: this.trust() }) };
    signal.throwIfAborted();
    const outgoing = (isSecure ? https : http).request(url, options).end(body?.content);
    // An error after the response has begun is reported by the response too.
    outgoing.on("error", () => undefined);
    // A request that still waits for a proxy has no socket, and would not itself report that it was aborted.
    const [response] = (await once(outgoing, "response", { signal })) as [IncomingMessage];
    return response;
  }

  private trust(): SecureContext {
    return trustingMachine({ ca: this.options.ca });
  }

  private async agentFor(url: URL): Promise<http.Agent> {
    let agent = this.agents.get(url.origin);
    if (agent) return agent;
    const [proxy, options] = [proxyFor(url), { keepAlive: true }];
    if (proxy) {
      const { proxyAgent } = await import("../../util/proxy-agent.js");
      agent = proxyAgent(proxy, url, options, () => this.trust());
    } else {
      agent = new (url.protocol === "https:" ? https : http).Agent(options);
    }
    this.agents.set(url.origin, agent);
    return agent;
  }
}

function secretsIn({ authorization = "", secrets = [] }: HttpRequest): string[] {
  return [authorization.replace(/^\S+ /, ""), ...secrets].filter(Boolean);
}

function explain(error: unknown, { plainHttpHint }: HttpRequest): string {
  if (speaksNoTls(error)) return `the server does not speak TLS${plainHttpHint ? `; ${plainHttpHint}` : ""}`;
  const hint = isUntrusted(error) ? "; name its authority in spec.fetchConfig.caSecret, or in SSL_CERT_FILE" : "";
  // When every address of a host fails, the error has a code and no message.
  return (messageOf(error) || codeOf(error)) + hint;
}
