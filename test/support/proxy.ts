import { once } from "node:events";
import { readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { buffer } from "node:stream/consumers";

export const isWrite = ({ method, url }) =>
  method !== "GET" && !url.includes("dryRun") && !/\/(?:events|leases)/.test(url);
export const isWatch = ({ url }) => url.includes("watch=true");

/** Stands between an operator and the real API server, to bring about faults at chosen requests. */
export async function startProxy(plane) {
  const agent = new https.Agent({ keepAlive: true, ca: readFileSync(plane.caFile) });
  const watches = new Set();
  // It speaks no TLS, so the operator sends it no token. Like `kubectl proxy`, it adds one.
  const authorization = `Bearer ${plane.tokens.operator}`;
  const forward = ({ method, url, headers, body }) =>
    new Promise((resolve, reject) =>
      https
        .request(plane.url + url, { method, headers: { ...headers, authorization }, agent }, resolve)
        .on("error", reject)
        .end(body),
    );
  const proxy = {
    /** Resolves to true when it has answered the request itself. The request's `body` is read already. */
    before: async () => false,
    /** Runs once the server has answered, and before the operator hears of it. */
    after: async () => undefined,
    /** Sends on a request that `before` held back, and resolves to the server's status code. */
    deliver: async (request) => (await forward(request)).resume().statusCode,
    /** The addresses of the watches that are open. */
    watched: () => [...watches].map(({ request }) => request.url),
    /** Cuts open watches off from the server, and hands each response to `action`. */
    seizeWatches(action, picks = () => true) {
      for (const watch of watches) {
        if (!picks(watch.request)) continue;
        watches.delete(watch);
        watch.reply.unpipe(watch.response).resume();
        action(watch.response);
      }
    },
    close() {
      server.close().closeAllConnections();
      agent.destroy();
    },
  };
  async function handle(request, response) {
    request.body = await buffer(request);
    if (await proxy.before(request, response)) return;
    const reply = await forward(request);
    reply.on("error", () => response.destroy());
    await proxy.after(request, response, reply.statusCode);
    if (response.destroyed) return void reply.destroy();
    const watch = { request, reply, response };
    if (isWatch(request)) watches.add(watch);
    response.on("close", () => (watches.delete(watch), reply.destroy()));
    response.writeHead(reply.statusCode, reply.headers).flushHeaders();
    reply.pipe(response);
  }
  const server = http.createServer((request, response) => handle(request, response).catch(() => response.destroy()));
  await once(server.listen(0, "127.0.0.1"), "listening");
  proxy.kubeconfig = plane.writeKubeconfig(plane.tokens.operator, `http://127.0.0.1:${server.address().port}`);
  return proxy;
}
