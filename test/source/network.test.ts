import { once } from "node:events";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { generate } from "selfsigned";
import { metadataYaml } from "../../scripts/testbed/sample.js";
import { proxyFor } from "../../src/util/proxy.js";
import { folderWith } from "../support/cli.js";
import { downloader } from "../support/download.js";
import { artifact, loopbackCertificate, serve, serveProxy } from "../support/servers.js";

const COMPONENTS = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}";
let mirror, port;
beforeAll(async () => {
  mirror = await serve({ "/v1.0.0/metadata.yaml": metadataYaml(), "/v1.0.0/c.yaml": COMPONENTS });
  port = mirror.server.address().port;
});
const get = async (options) =>
  (await downloader("url")(`${mirror.url}/v1.0.0/c.yaml`, undefined, {}, options)).components;

test.each([
  [{ HTTPS_PROXY: "p:3128" }, "https://a.example", "http://p:3128/"],
  [{ HTTP_PROXY: "http://p" }, "https://a.example", undefined],
  [{ HTTPS_PROXY: "http://p" }, "http://a.example", undefined],
  [{ http_proxy: "http://p" }, "http://a.example", "http://p/"],
  [{ https_proxy: "", HTTPS_PROXY: "http://p" }, "https://a.example", "http://p/"],
  [{ https_proxy: "http://lower", HTTPS_PROXY: "http://upper" }, "https://a.example", "http://upper/"],
  [{ HTTPS_PROXY: "socks5://u:pw@p:1080" }, "https://a.example", "socks5://u:pw@p:1080"],
  [{ ALL_PROXY: "http://p" }, "https://a.example", undefined],
])("with %j, %s goes through %s", (environment, url, proxy) =>
  expect(proxyFor(new URL(url), environment)?.href).toBe(proxy),
);

test.each([
  ["*", "a.example", true],
  ["b.example, A.Example", "a.example", true],
  ["example", "a.example", true],
  ["a.example", "banana.example", false],
  [".a.example", "a.example", false],
  [".a.example", "x.a.example", true],
  ["*.a.example", "x.a.example", true],
  ["a.example:443", "a.example", true],
  ["a.example:443", "a.example:8443", false],
  ["10.0.0.0/8", "10.96.0.1", true],
  ["10.0.0.0/8", "11.0.0.1", false],
  ["10.0.0.0/8", "a.example", false],
  ["10.0.0.0/99,,:443", "10.0.0.1", false],
  ["0.1", "10.0.0.1", false],
  ["10.0.0.1:6443", "10.0.0.1:6443", true],
  ["fd00::/8", "[fd00::1]", true],
  ["fd00:0::1", "[fd00::1]:6443", true],
  ["[fd00::1]:443", "[fd00::1]:6443", false],
])("NO_PROXY=%s, for %s, is %s", (NO_PROXY, host, isDirect) =>
  expect(proxyFor(new URL(`https://${host}`), { HTTPS_PROXY: "p", NO_PROXY }) === undefined).toBe(isDirect),
);

test("a proxy's address that makes no sense is named, without its password", () =>
  expect(() => proxyFor(new URL("https://a.example"), { HTTPS_PROXY: "ftp://u:hunter2@p" })).toThrow(
    /^HTTPS_PROXY must be a proxy's address, such as http:\/\/proxy.example:3128$/,
  ));

test.each([
  ["without TLS", false, ""],
  ["with TLS", true, "https://"],
])("a download goes through a proxy %s, with its password, unless NO_PROXY covers it", async (_, tls, scheme) => {
  const proxy = await serveProxy(port, { tls });
  Object.assign(process.env, { HTTPS_PROXY: `${scheme}user:p%40ss@${proxy.host}`, NO_PROXY: "127.0.0.0/8" });
  expect([await get(), proxy.tunnels]).toEqual([COMPONENTS, []]);
  delete process.env.NO_PROXY;
  expect([await get(), proxy.tunnels[0]]).toEqual([COMPONENTS, `${mirror.host} Basic ${btoa("user:p@ss")}`]);
});

test("inside a tunnel, the certificate is checked against the server's address and not the proxy's", async () => {
  process.env.HTTPS_PROXY = (await serveProxy(port)).url;
  await expect(downloader("url")(`https://127.0.0.2:${port}/v1.0.0/c.yaml`)).rejects.toThrow("127.0.0.2 is not in");
});

test("a download goes through a SOCKS proxy", async () => {
  let tunnels = 0;
  const socks = createServer(async (socket) => {
    socket.on("error", () => undefined);
    await once(socket, "data");
    socket.write(Buffer.from([5, 0]));
    await once(socket, "data");
    socket.write(Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
    tunnels++;
    socket.pipe(connect(port, "127.0.0.1").on("error", () => undefined)).pipe(socket);
  });
  await once(socks.listen(0, "127.0.0.1").unref(), "listening");
  process.env.HTTPS_PROXY = `socks5://127.0.0.1:${socks.address().port}`;
  expect([await get(), tunnels > 0]).toEqual([COMPONENTS, true]);
  socks.close();
});

test("plain HTTP is forwarded by the proxy, not tunnelled", async () => {
  const registry = await serve({}, { tls: false });
  const { routes } = artifact("p", { "metadata.yaml": metadataYaml(), "components.yaml": COMPONENTS }, ["v1.0.0"]);
  const forwarded = Object.entries(routes).map(([path, body]) => [registry.url + path, body]);
  process.env.HTTP_PROXY = (await serve(Object.fromEntries(forwarded), { tls: false })).url;
  expect((await downloader("oci")(`${registry.url}/p:v1.0.0`)).components).toBe(COMPONENTS);
});

test("a proxy that refuses is named with its status, and a silent one ends at the deadline", async () => {
  const proxy = await serveProxy();
  process.env.HTTPS_PROXY = proxy.url;
  await expect(get()).rejects.toThrow(`the proxy ${proxy.host} refused the connection with status 403`);
  proxy.server.removeAllListeners("connect").on("connect", (_, socket) => socket.on("error", () => undefined).unref());
  await expect(get({ timeoutMs: 20 })).rejects.toThrow("no complete answer");
});

test.each([
  ["SSL_CERT_FILE", (folder) => join(folder, "ca.pem")],
  ["SSL_CERT_DIR", (folder) => `/nonexistent:${folder}`],
  ["NODE_EXTRA_CA_CERTS", (folder) => join(folder, "ca.pem")],
])("%s is trusted beside caSecret", async (name, value) => {
  const other = await generate([{ name: "commonName", value: "other" }], { keyType: "ec", algorithm: "sha256" });
  const { cert } = await loopbackCertificate();
  process.env[name] = value(folderWith({ "ca.pem": `# A comment\r\n${cert.replace(/\r?\n/g, "\r\n")}`, junk: "x" }));
  expect(await get({ ca: other.cert })).toBe(COMPONENTS);
});
