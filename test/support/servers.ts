import { createHash } from "node:crypto";
import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import { connect } from "node:net";
import { generate } from "selfsigned";

let certificate;

/** One self-signed certificate for 127.0.0.1 and localhost. */
export async function loopbackCertificate() {
  const altNames = [
    { type: 7, ip: "127.0.0.1" },
    { type: 2, value: "localhost" },
  ];
  const extensions = [
    { name: "basicConstraints", cA: true },
    { name: "subjectAltName", altNames },
  ];
  certificate ??= await generate([{ name: "commonName", value: "loopback" }], {
    keyType: "ec",
    algorithm: "sha256",
    extensions,
  });
  return { key: certificate.private, cert: certificate.cert };
}

const servers = [];
afterAll(() => servers.forEach((server) => server.close().closeAllConnections()));

/** A server that answers by path. A route is a body, or a function of the response and the request. */
export async function serve(routes = {}, { tls = true, port = 0 } = {}) {
  const requests = [];
  const server = (tls ? https.createServer(await loopbackCertificate()) : http.createServer()).on(
    "request",
    (request, response) => {
      requests.push({ url: request.url, authorization: request.headers.authorization });
      const route = routes[request.url] ?? routes[request.url.split("?")[0]];
      if (typeof route === "function") route(response, request);
      else if (route === undefined) response.writeHead(404).end('{"message": "Not Found"}');
      else response.end(typeof route === "string" || Buffer.isBuffer(route) ? route : JSON.stringify(route));
    },
  );
  servers.push(server);
  await once(server.listen(port, "127.0.0.1"), "listening");
  const host = `127.0.0.1:${server.address().port}`;
  return { server, routes, requests, host, url: `${tls ? "https" : "http"}://${host}` };
}

export const answer =
  (status, headers = {}, body = "") =>
  (response) =>
    response.writeHead(status, headers).end(body);
export const redirect = (location) => answer(302, { location });
export const withToken =
  (token, route, refusal = 404) =>
  (response, request) => {
    if (request.headers.authorization !== `Bearer ${token}`)
      return answer(request.headers.authorization ? 401 : refusal)(response);
    return typeof route === "function"
      ? route(response)
      : response.end(typeof route === "string" ? route : JSON.stringify(route));
  };

/** A reply that ends only by closing its connection, so that nothing tells how long it should be. */
export const withoutLength =
  (body, headers = "") =>
  ({ socket }) =>
    socket.end(
      Buffer.concat([Buffer.from(`HTTP/1.1 200 OK\r\nconnection: close\r\n${headers}\r\n`), Buffer.from(body)]),
    );

export const digestOf = (content) => `sha256:${createHash("sha256").update(content).digest("hex")}`;

/** The routes of an OCI artifact with these files, under its digest and its tags. */
export function artifact(repository, files, tags = []) {
  const layers = Object.entries(files).map(([title, content]) => ({
    digest: digestOf(content),
    size: Buffer.byteLength(content),
    annotations: { "org.opencontainers.image.title": title },
  }));
  const manifest = JSON.stringify({ layers });
  const routes = [
    ...[digestOf(manifest), ...tags].map((reference) => [`/v2/${repository}/manifests/${reference}`, manifest]),
    ...Object.values(files).map((content) => [`/v2/${repository}/blobs/${digestOf(content)}`, content]),
  ];
  return { digest: digestOf(manifest), routes: Object.fromEntries(routes) };
}

/** A proxy that leads every tunnel to one loopback port, whatever was asked for. Without a port it refuses with 403. */
export async function serveProxy(port, options = { tls: false }) {
  const proxy = await serve({}, options);
  const tunnels = [];
  proxy.server.on("connect", ({ url, headers }, socket) => {
    tunnels.push([url, headers["proxy-authorization"]].filter(Boolean).join(" "));
    socket.on("error", () => undefined);
    if (!port) return socket.end("HTTP/1.1 403 Forbidden\r\n\r\n");
    const onward = connect(port, "127.0.0.1", () => socket.write("HTTP/1.1 200 OK\r\n\r\n"));
    onward.on("error", () => undefined);
    socket.pipe(onward).pipe(socket);
  });
  return { ...proxy, tunnels };
}
