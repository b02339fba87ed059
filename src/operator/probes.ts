import http from "node:http";
import type { Server } from "node:net";
import type { KubeClient } from "../kube/client.js";
import { asMap, asText } from "../manifest/json.js";
import { listen, NOT_FOUND, type Answer, type Route } from "./listen.js";
import type { Logger } from "./logger.js";
import type { Metrics } from "./metrics.js";
import type { Endpoint, OperatorOptions } from "./options.js";
import { createSelfSignedServer } from "./self-signed.js";

export function serveProbes(endpoint: Endpoint, isReady: () => boolean, logger: Logger): Promise<Server> {
  const route: Route = (_, path) => {
    if (path === "/readyz" && !isReady())
      return { status: 503, body: "the cluster has not answered about its Providers yet\n" };
    return ["/healthz", "/readyz"].includes(path) ? { status: 200, body: "ok" } : NOT_FOUND;
  };
  return listen("probes", http.createServer(), endpoint, route, logger);
}

/** Over HTTPS, to those whom the cluster's RBAC lets `get` /metrics; or, when insecure, over HTTP to anyone. */
export function serveMetrics(
  endpoint: Endpoint,
  options: OperatorOptions,
  { registry }: Metrics,
  client: KubeClient,
  logger: Logger,
): Promise<Server> {
  const route: Route = async ({ headers }, path) => {
    if (path !== "/metrics") return NOT_FOUND;
    const denial = options.insecureDiagnostics ? undefined : await checkAccess(client, headers.authorization ?? "");
    return denial ?? { status: 200, body: await registry.metrics(), contentType: registry.contentType };
  };
  const server = options.insecureDiagnostics ? http.createServer() : createSelfSignedServer(options.tlsMinVersion);
  return listen("metrics", server, endpoint, route, logger);
}

async function checkAccess(client: KubeClient, authorization: string): Promise<Answer | undefined> {
  const token = /^Bearer (\S+)$/i.exec(authorization)?.[1];
  const identity = token
    ? asMap(
        (await client.create({ apiVersion: "authentication.k8s.io/v1", kind: "TokenReview", spec: { token } })).status,
      )
    : {};
  if (identity.authenticated !== true) return { status: 401, body: "a valid bearer token is needed\n" };
  const { username = "", ...others } = asMap(identity.user);
  const spec = { ...others, user: username, nonResourceAttributes: { path: "/metrics", verb: "get" } };
  const review = await client.create({ apiVersion: "authorization.k8s.io/v1", kind: "SubjectAccessReview", spec });
  return asMap(review.status).allowed === true
    ? undefined
    : { status: 403, body: `${asText(username)} may not get /metrics\n` };
}
