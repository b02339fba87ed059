import { Agent } from "undici";

export interface Resource {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace?: string; labels?: Record<string, string> };
  [field: string]: unknown;
}

export class ApiError extends Error {
  constructor(
    readonly code: number,
    message: string,
  ) {
    super(`${code} ${message}`);
  }
}

export function resourcePath({ apiVersion, kind, metadata: { name, namespace } }: Resource): string {
  const group = apiVersion === "v1" ? "/api/v1" : `/apis/${apiVersion}`;
  return `${group}${namespace ? `/namespaces/${namespace}` : ""}/${kind.toLowerCase().replace(/y$/, "ie")}s/${name}`;
}

interface Request {
  method?: "GET" | "PATCH" | "DELETE";
  contentType?: string;
  body?: object;
  timeoutMs?: number;
}

/** An administrator's client. Unlike the operator's, it never retries, so it sees every failure. */
export class Api {
  private readonly agent: Agent;

  constructor(
    readonly origin: string,
    private readonly token: string,
    ca: string,
  ) {
    this.agent = new Agent({ connect: { ca } });
  }

  async request(
    path: string,
    { method = "GET", contentType, body, timeoutMs = 60_000 }: Request = {},
  ): Promise<string> {
    const response = await this.agent.request({
      origin: this.origin,
      path,
      method,
      headers: { authorization: `Bearer ${this.token}`, "content-type": contentType },
      body: body && JSON.stringify(body),
      signal: AbortSignal.timeout(timeoutMs),
    });
    const text = await response.body.text();
    if (response.statusCode >= 300) throw new ApiError(response.statusCode, text);
    return text;
  }

  /** Undefined when the object does not exist. */
  async get<T = Resource>(object: Resource): Promise<T | undefined> {
    try {
      return JSON.parse(await this.request(resourcePath(object))) as T;
    } catch (error) {
      if (error instanceof ApiError && error.code === 404) return undefined;
      throw error;
    }
  }

  /** A server-side apply, which fails on a conflict with another manager. */
  async apply<T = Resource>(object: Resource, fieldManager = "gitops"): Promise<T> {
    const request = { method: "PATCH", contentType: "application/apply-patch+yaml", body: object } as const;
    return JSON.parse(await this.request(`${resourcePath(object)}?fieldManager=${fieldManager}`, request)) as T;
  }

  async merge(object: Resource, body: object, timeoutMs?: number): Promise<void> {
    const request = { method: "PATCH", contentType: "application/merge-patch+json", body, timeoutMs } as const;
    await this.request(`${resourcePath(object)}?fieldManager=client`, request);
  }

  async delete(object: Resource): Promise<void> {
    await this.request(resourcePath(object), { method: "DELETE" });
  }

  close(): Promise<void> {
    return this.agent.destroy();
  }
}
