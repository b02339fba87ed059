import { createHash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { rootCertificates } from "node:tls";
import { EnvHttpProxyAgent, fetch, type Headers, type Response } from "undici";
import { ProviderError, type ProviderErrorOptions } from "../../api/errors.js";
import { InputError, messageOf, within } from "../../util/errors.js";
import type { Json } from "../../manifest/json.js";
import { fileTooLarge, MAX_FILE_BYTES } from "../../manifest/limits.js";
import { decodeText } from "../../util/text.js";

export interface HttpOptions {
  ca?: string;
  signal?: AbortSignal;
  /** For one attempt at one file. */
  timeoutMs?: number;
  onProgress?: (file: string, bytes: number) => void;
}

export interface HttpRequest {
  accept?: string;
  /** Sent only to the origin of the URL, never to where it redirects. */
  authorization?: string;
  form?: Record<string, string>;
}

export interface Reply {
  url: URL;
  status: number;
  headers: Headers;
  body: Buffer;
  /** Whether a redirect led to another origin. */
  fromAnotherHost: boolean;
}

const ATTEMPTS = 4;
const MOST_REDIRECTS = 10;
const FIRST_DELAY_MS = 250;
const LONGEST_DELAY_MS = 3000;

/** Without the query, which may be a signed token. */
export function shown(url: URL): string {
  return url.origin + url.pathname;
}

/** A download failed. A source can recover without any change to the Provider, so it is tried again. */
export function fetchError(message: string, options: ProviderErrorOptions = {}): ProviderError {
  return new ProviderError("ComponentsFetchError", message, { recovery: "retry", ...options });
}

export function retryAfterMs({ headers }: Reply): number | undefined {
  const header = headers.get("retry-after") ?? "";
  const delay = /^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now();
  return Number.isNaN(delay) ? undefined : delay;
}

export function refusal(reply: Reply, hint = ""): ProviderError {
  const meaning = {
    401: " (bad or missing credentials)",
    403: " (access denied)",
    404: " (not found)",
    429: " (rate limit)",
  }[reply.status];
  return fetchError(`${shown(reply.url)} answered ${reply.status}${meaning ?? ""}${hint && `; ${hint}`}`, {
    retryAfterMs: retryAfterMs(reply),
  });
}

/** The text of a release file. */
export function textOf(reply: Reply): string {
  if (reply.status !== 200) throw refusal(reply);
  const text = within(shown(reply.url), () => decodeText(reply.body));
  if (/^\s*</.test(text))
    throw fetchError(`${shown(reply.url)} answered with an HTML page, not YAML; is a login or proxy in the way?`);
  if (text.trim() === "") throw fetchError(`${shown(reply.url)} answered with an empty file`);
  return text;
}

export function jsonOf(reply: Reply): Json {
  const text = textOf(reply);
  try {
    return JSON.parse(text) as Json;
  } catch {
    throw fetchError(`${shown(reply.url)} did not answer with JSON`);
  }
}

export function verifyDigest(reply: Reply, digest: string): void {
  const [algorithm = ""] = digest.split(":");
  if (!["sha256", "sha512"].includes(algorithm)) throw fetchError(`digest ${digest} is neither sha256 nor sha512`);
  const actual = `${algorithm}:${createHash(algorithm).update(reply.body).digest("hex")}`;
  if (actual !== digest) throw fetchError(`${shown(reply.url)} has digest ${actual}, but ${digest} was expected`);
}

/** Downloads with a deadline, a size limit and bounded retries, through the proxies that the environment names. */
export class Http {
  private readonly dispatcher: EnvHttpProxyAgent;

  constructor(private readonly options: HttpOptions) {
    const tls = options.ca ? { ca: [...rootCertificates, options.ca] } : {};
    this.dispatcher = new EnvHttpProxyAgent({ connect: tls, requestTls: tls, proxyTls: tls });
  }

  /** Resolves to the last reply, whatever its status. */
  async request(url: URL, request: HttpRequest = {}): Promise<Reply> {
    const { signal } = this.options;
    if (/[^ -~]/.test(request.authorization ?? ""))
      throw new InputError("a token holds characters that an HTTP header cannot");
    for (let attempt = 1; ; attempt++) {
      let delayMs = FIRST_DELAY_MS * 2 ** (attempt - 1);
      try {
        const reply = await this.attempt(url, request);
        const isTransient = reply.status === 408 || reply.status === 429 || reply.status >= 500;
        delayMs = retryAfterMs(reply) ?? delayMs;
        if (!isTransient || attempt === ATTEMPTS || delayMs > LONGEST_DELAY_MS) return reply;
      } catch (error) {
        signal?.throwIfAborted();
        if (error instanceof ProviderError) throw error;
        const cause = messageOf((error as Error).cause ?? error);
        const untrusted = /certificate/i.test(cause);
        const hint = untrusted ? "; name its authority in spec.fetchConfig.caSecret" : "";
        if (attempt === ATTEMPTS || untrusted) throw fetchError(`cannot download ${shown(url)}: ${cause}${hint}`);
      }
      await sleep(Math.max(0, delayMs), undefined, { signal });
    }
  }

  close(): Promise<void> {
    return this.dispatcher.destroy();
  }

  private async attempt(first: URL, { accept, authorization, form }: HttpRequest): Promise<Reply> {
    const { timeoutMs = 120_000, signal: outer } = this.options;
    const deadline = new AbortController();
    const timer = setTimeout(() => deadline.abort(new Error(`no complete answer in ${timeoutMs / 1000} s`)), timeoutMs);
    const signal = AbortSignal.any([deadline.signal, ...(outer ? [outer] : [])]);
    try {
      for (let url = first, hop = 0; hop <= MOST_REDIRECTS; hop++) {
        const isHome = url.origin === first.origin;
        const response = await fetch(url, {
          ...(form && isHome && { method: "POST", body: new URLSearchParams(form) }),
          headers: {
            "user-agent": "provider-operator",
            ...(accept && { accept }),
            ...(authorization && isHome && { authorization }),
          },
          redirect: "manual",
          dispatcher: this.dispatcher,
          signal,
        });
        const { status, headers } = response;
        const location = status >= 300 && status < 400 ? headers.get("location") : null;
        if (location === null)
          return { url: first, status, headers, fromAnotherHost: !isHome, body: await this.readBody(first, response) };
        await response.body?.cancel();
        url = new URL(location, url);
        if (url.protocol !== "https:" && url.protocol !== first.protocol)
          throw fetchError(`${shown(first)} redirects to an address without TLS`);
      }
      throw fetchError(`${shown(first)} redirects more than ${MOST_REDIRECTS} times`);
    } finally {
      clearTimeout(timer);
    }
  }

  /** Counts bytes after any Content-Encoding is undone, so a gzip bomb stops at the limit. */
  private async readBody(url: URL, response: Response): Promise<Buffer> {
    const tooLarge = (when?: string): ProviderError => fetchError(`${shown(url)} is ${fileTooLarge(when).message}`);
    if (Number(response.headers.get("content-length")) > MAX_FILE_BYTES) throw tooLarge();
    const chunks: Uint8Array[] = [];
    let size = 0;
    try {
      for await (const chunk of (response.body ?? []) as AsyncIterable<Uint8Array>) {
        size += chunk.length;
        if (size > MAX_FILE_BYTES)
          throw tooLarge(response.headers.has("content-encoding") ? "after decompression" : "");
        chunks.push(chunk);
        this.options.onProgress?.(url.pathname.split("/").at(-1) ?? "", size);
      }
    } catch (error) {
      throw error instanceof ProviderError ? error : new Error(`the reply was cut short (${messageOf(error)})`);
    }
    return Buffer.concat(chunks);
  }
}
