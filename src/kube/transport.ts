import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import { asMap, type JsonMap } from "../manifest/json.js";
import { parseJson, printJson } from "../manifest/json-text.js";
import { messageOf } from "../util/errors.js";
import { retry } from "../util/retry.js";
import type { Connection } from "./connection.js";
import { ApiError, ConnectionError, hasCode } from "./errors.js";
import { isCacheStarting } from "./server-wording.js";

export interface ApiRequest {
  method?: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  path: string;
  query?: Record<string, string | undefined>;
  body?: unknown;
  contentType?: string;
  accept?: string;
  signal?: AbortSignal;
  timeoutMs?: number;
  /** Given each warning that comes with a successful reply, such as PodSecurity's. */
  onWarning?: (text: string) => void;
}

type TimedRequest = ApiRequest & { timeoutMs: number };

interface TransportOptions {
  timeoutMs?: number;
  /** Called just before each write is sent. It throws to stop the write. */
  beforeWrite?: () => void;
  onResponse?: (method: string, code: string) => void;
}

const ATTEMPTS = 11;
const LONGEST_RETRY_AFTER_S = 30;
/** The first request for a custom kind starts its watch cache. That takes a moment, but the server asks for a second. */
const CACHE_START_DELAYS_MS = [20, 100];

/** An error reply that says when to try again. */
class RetryLaterError extends ApiError {
  delayMs = 0;
}

/** Raw JSON to and from the API server. No body passes through a typed model. */
export class Transport {
  constructor(
    readonly connection: Connection,
    private readonly options: TransportOptions = {},
  ) {}

  async request(request: ApiRequest): Promise<JsonMap> {
    const timeoutMs = request.timeoutMs ?? this.options.timeoutMs ?? 60_000;
    let text = "";
    for await (const chunk of this.stream({ ...request, timeoutMs })) text += chunk;
    const reply = objectIn(text);
    // Taken for an answer, a gateway's empty 200 would read as a cluster that has no such kind or object.
    if (!reply.kind) throw new ConnectionError("something in front of the API server answered in its place");
    return reply;
  }

  /** The body of a successful reply, as it arrives. `timeoutMs` covers one attempt, body included. */
  async *stream(request: TimedRequest): AsyncGenerator<string> {
    const { method = "GET", signal } = request;
    function delayMs(error: unknown, failures: number): number | undefined {
      if (error instanceof RetryLaterError)
        return (isCacheStarting(error) && CACHE_START_DELAYS_MS[failures - 1]) || error.delayMs;
      // A reset is repeated only for a read, since a write may have landed. A 401 may be a token that has rotated.
      const isReset = method === "GET" && isNetworkError(error) && error.code === "ECONNRESET";
      return failures === 1 && (isReset || hasCode(error, 401)) ? 0 : undefined;
    }
    let response: IncomingMessage | undefined;
    try {
      response = await retry(() => this.attempt(request), { attempts: ATTEMPTS, delayMs, signal });
      yield* response.iterator({ destroyOnReturn: false }) as AsyncIterable<string, void>;
    } catch (error) {
      signal?.throwIfAborted();
      if (!isNetworkError(error)) throw error;
      this.options.onResponse?.(method, "<error>");
      this.connection.dropIdleSockets();
      const cause = messageOf(error) || error.code;
      throw new ConnectionError(`cannot reach the API server at ${this.connection.server}: ${cause}`);
    } finally {
      // The reader of a watch stops at an error, just before the reply ends. Its connection can then be used again.
      response?.resume();
    }
  }

  private async attempt(request: TimedRequest): Promise<IncomingMessage> {
    const credentials = this.connection.requestOptions();
    const response = await this.send(request, await credentials).catch((error: unknown) => {
      this.connection.dropIdleSockets();
      throw error;
    });
    const { statusCode: code = 0, headers } = response;
    this.options.onResponse?.(request.method ?? "GET", String(code));
    response.setEncoding("utf8");
    if (code < 300) {
      for (const warning of warningsOf(response)) request.onWarning?.(warning);
      return response;
    }
    let body = "";
    for await (const chunk of response as AsyncIterable<string, void>) body += chunk;
    if (code === 401) this.connection.forgetCredentials(credentials);
    const retryAfter = Number(headers["retry-after"] ?? (code === 429 ? 1 : NaN));
    if (Number.isNaN(retryAfter)) throw new ApiError(code, objectIn(body), "audit-id" in headers);
    const delayMs = Math.min(retryAfter, LONGEST_RETRY_AFTER_S) * 1000;
    throw Object.assign(new RetryLaterError(code, objectIn(body), "audit-id" in headers), { delayMs });
  }

  private async send(request: TimedRequest, options: https.RequestOptions): Promise<IncomingMessage> {
    const { method = "GET", query = {}, signal, timeoutMs } = request;
    const url = new URL(this.connection.server + request.path);
    for (const [key, value] of Object.entries(query)) if (value) url.searchParams.set(key, value);
    const body = request.body === undefined ? undefined : Buffer.from(printJson(request.body));
    const headers = {
      ...(options.headers as http.OutgoingHttpHeaders),
      accept: request.accept ?? "application/json",
      "user-agent": "provider-operator",
      ...(body && { "content-type": request.contentType ?? "application/json", "content-length": body.length }),
    };
    signal?.throwIfAborted();
    if (method !== "GET") this.options.beforeWrite?.();
    return new Promise((resolve, reject) => {
      const outgoing = (url.protocol === "http:" ? http : https).request(
        url,
        { ...options, method, headers, signal },
        resolve,
      );
      const expire = (): unknown =>
        outgoing.destroy(Object.assign(new Error(`no answer in ${timeoutMs} ms`), { code: "ETIMEDOUT" }));
      const deadline = setTimeout(expire, timeoutMs);
      outgoing.on("error", reject).on("close", () => clearTimeout(deadline));
      outgoing.end(body);
    });
  }
}

function isNetworkError(error: unknown): error is NodeJS.ErrnoException {
  return typeof (error as NodeJS.ErrnoException | undefined)?.code === "string";
}

/** A proxy in front of the server may answer with something other than JSON. */
function objectIn(body: string): JsonMap {
  try {
    return asMap(parseJson(body));
  } catch {
    return {};
  }
}

/** Each header reads `299 - "text"`, with quotes and backslashes in the text escaped. */
function warningsOf({ headers }: IncomingMessage): string[] {
  const quoted = (headers.warning ?? "").matchAll(/299 \S+ "((?:[^"\\]|\\.)*)"/g);
  return Array.from(quoted, ([, text = ""]) => Buffer.from(text.replace(/\\(.)/g, "$1"), "latin1").toString());
}
