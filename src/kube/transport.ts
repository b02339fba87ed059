import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../util/errors.js";
import { asMap, type JsonMap } from "../manifest/json.js";
import { parseJson, printJson } from "../manifest/json-text.js";
import type { Connection } from "./connection.js";
import { ApiError, ConnectionError } from "./errors.js";

export interface ApiRequest {
  method?: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  path: string;
  query?: Record<string, string | undefined>;
  body?: unknown;
  contentType?: string;
  accept?: string;
  signal?: AbortSignal;
  timeoutMs?: number;
}

export interface TransportOptions {
  timeoutMs?: number;
  /** Called just before each write is sent. It throws to stop the write. */
  beforeWrite?: () => void;
  onResponse?: (method: string, code: string) => void;
}

const MOST_RETRIES = 10;
const LONGEST_RETRY_AFTER_S = 30;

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
    return asMap(parseJson(text || "{}"));
  }

  /** The body of a successful reply, as it arrives. `timeoutMs` covers one attempt, body included. */
  async *stream(request: ApiRequest & { timeoutMs: number }): AsyncGenerator<string> {
    const { method = "GET", signal } = request;
    for (let attempt = 0; ; attempt++) {
      let response: IncomingMessage | undefined;
      let refusal = "";
      try {
        response = await this.send(request);
        this.options.onResponse?.(method, String(response.statusCode));
        const chunks = response.setEncoding("utf8") as AsyncIterable<string, void>;
        if ((response.statusCode ?? 0) < 300) return yield* chunks;
        for await (const chunk of chunks) refusal += chunk;
      } catch (error) {
        signal?.throwIfAborted();
        if (!isNetworkError(error)) throw error;
        this.options.onResponse?.(method, "<error>");
        this.connection.dropIdleSockets();
        // Only a read is safe to repeat: a write may have landed.
        if (method === "GET" && !response && attempt === 0 && error.code === "ECONNRESET") continue;
        throw new ConnectionError(
          `cannot reach the API server at ${this.connection.server}: ${messageOf(error) || error.code}`,
        );
      }
      const code = response.statusCode ?? 0;
      const retryAfter = Number(response.headers["retry-after"] ?? (code === 429 ? 1 : NaN));
      if (code === 401) this.connection.forgetCredentials();
      if (code === 401 && attempt === 0) continue;
      if (Number.isNaN(retryAfter) || attempt >= MOST_RETRIES) throw new ApiError(code, statusIn(refusal));
      await sleep(Math.min(retryAfter, LONGEST_RETRY_AFTER_S) * 1000, undefined, { signal });
    }
  }

  private async send(request: ApiRequest & { timeoutMs: number }): Promise<IncomingMessage> {
    const { method = "GET", query = {}, signal, timeoutMs } = request;
    const url = new URL(this.connection.server + request.path);
    for (const [key, value] of Object.entries(query)) if (value) url.searchParams.set(key, value);
    const options = await this.connection.requestOptions();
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

/** A proxy in front of the server may answer with something other than a Status. */
function statusIn(body: string): JsonMap {
  try {
    return asMap(parseJson(body));
  } catch {
    return {};
  }
}
