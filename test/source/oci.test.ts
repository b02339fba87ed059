import { metadataYaml, sampleProvider } from "../../scripts/testbed/sample.js";
import { parseReference } from "../../src/source/oci-layout.js";
import { listRemoteVersions } from "../../src/source/remote/download.js";
import { publishReleases } from "../../src/source/remote/publish.js";
import { isInTheClear, parseChallenges } from "../../src/source/remote/registry.js";
import { downloader } from "../support/download.js";
import { answer, artifact, serve, withToken } from "../support/servers.js";

const COMPONENTS = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}";
const { routes } = artifact("p", { "metadata.yaml": metadataYaml(), "components.yaml": COMPONENTS }, ["v1.0.0"]);
const pull = downloader("oci");
const list = downloader("oci", listRemoteVersions);
const PLAIN = { tls: false };

test.each([
  ['Bearer realm="a",service="s", Basic realm="b"', { realm: "a", service: "s" }],
  ['Basic realm="b", charset="UTF-8", BEARER Realm=a', { realm: "a" }],
  ['Negotiate YII=, Bearer realm="a", scope="repository:p:pull,push"', { realm: "a", scope: "repository:p:pull,push" }],
  ['Basic realm="no \\"Bearer\\" here"', {}],
])("the Bearer challenge in %s", (header, parameters) =>
  expect(Object.fromEntries(parseChallenges(header).get("bearer") ?? [])).toEqual(parameters),
);

test.each([
  [{ OCI_PASSWORD: "p" }, ":p"],
  [{ OCI_USERNAME: "u" }, "u:"],
])("%j alone is sent, to a token service or to the registry", async (credentials, sent) => {
  const server = await serve({ ...routes, "/token": { token: "granted" } }, PLAIN);
  const path = "/v2/p/manifests/v1.0.0";
  for (const challenge of [`Bearer realm="${server.url}/token"`, "Basic"]) {
    server.requests.length = 0;
    server.routes[path] = (response, { headers }) =>
      headers.authorization ? response.end(routes[path]) : answer(401, { "www-authenticate": challenge })(response);
    await pull(`${server.url}/p:v1.0.0`, undefined, credentials);
    expect(server.requests[1].authorization).toBe(`Basic ${btoa(sent)}`);
  }
});

test("a tag with _ stands for a version with build metadata", async () => {
  const built = artifact("p", { "metadata.yaml": metadataYaml(), "components.yaml": COMPONENTS }, ["v1.0.1_corp.1"]);
  const { url } = await serve({ ...built.routes, "/v2/p/tags/list": { tags: ["v1.0.1_corp.1", "a_b"] } }, PLAIN);
  expect((await pull(`${url}/p:v1.0.1_corp.1`)).version).toBe("v1.0.1+corp.1");
  expect(await list(`${url}/p`)).toEqual(["v1.0.1+corp.1"]);
});

test("of two challenges, the token service is used", async () => {
  const server = await serve({ ...routes, "/token": { token: "granted" } }, PLAIN);
  const challenges = { "www-authenticate": [`Bearer realm="${server.url}/token"`, 'Basic realm="Registry"'] };
  const path = "/v2/p/manifests/v1.0.0";
  server.routes[path] = (response, request) =>
    request.headers.authorization
      ? withToken("granted", routes[path])(response, request)
      : answer(401, challenges)(response);
  expect((await pull(`${server.url}/p:v1.0.0`)).components).toBe(COMPONENTS);
});

test("tags are listed over every page, and a page on another host gets no credentials", async () => {
  const elsewhere = await serve({ "/more": { tags: ["v1.2.0"] } }, PLAIN);
  const page = (tags, next) => answer(200, { link: `<${next}>; rel="next"` }, JSON.stringify({ tags }));
  const pages = {
    "/v2/p/tags/list?n=1000": withToken("t0ken", page(["v1.0.0", "edge"], "/v2/p/tags/list?last=edge"), 401),
    "/v2/p/tags/list?last=edge": withToken("t0ken", page(["v1.1.0"], `${elsewhere.url}/more`)),
  };
  const server = await serve(pages, PLAIN);
  server.server.prependListener("request", (_, response) => response.setHeader("www-authenticate", "Bearer"));
  expect(await list(`${server.url}/p`, undefined, { OCI_ACCESS_TOKEN: "t0ken" })).toEqual([
    "v1.0.0",
    "v1.1.0",
    "v1.2.0",
  ]);
  expect(elsewhere.requests).toEqual([{ url: "/more", authorization: undefined }]);
});

test.each([
  [403, "Your authorization token has expired."],
  [412, "The image is not signed by cosign."],
])("a %d quotes the registry", async (status, message) => {
  const refusal = answer(status, {}, JSON.stringify({ errors: [{ code: "DENIED", message }] }));
  const { url } = await serve({ "/v2/p/manifests/v1.0.0": refusal }, PLAIN);
  await expect(pull(`${url}/p:v1.0.0`)).rejects.toThrow(message);
});

test("a registry without TLS is pointed out", async () => {
  const { host } = await serve(routes, PLAIN);
  await expect(pull(`${host}/p:v1.0.0`)).rejects.toThrow(`for a registry without TLS, write http://${host}/p`);
});

test("a port that browsers refuse works", async () => {
  let server;
  for (const port of [10080, 6665, 6666, 6667, 6668, 6669])
    server ??= await serve(routes, { ...PLAIN, port }).catch(() => undefined);
  expect((await pull(`${server.url}/p:v1.0.0`)).components).toBe(COMPONENTS);
});

test.each([
  ["http://registry.example", true],
  ["http://10.0.0.1:5000", true],
  ["http://localhost.example", true],
  ["https://registry.example", false],
  ["http://localhost:5000", false],
  ["http://[::1]:5000", false],
])("that a request to %s is in the clear is %s", (url, answer) => expect(isInTheClear(new URL(url))).toBe(answer));

describe("credentials that would travel in the clear", () => {
  const PASSWORD = { OCI_USERNAME: "u", OCI_PASSWORD: "hunter2" };
  const MANIFEST = "/v2/p/manifests/v1.0.0";
  const WITHHELD = /no credentials were sent, .* in the clear.*NO_PROXY.*OCI_ALLOW_PLAIN_HTTP/;

  /** A registry behind a proxy, which answers in its place. `sent` holds each header or form with credentials. */
  async function proxied(challenge, accepted) {
    const { url } = await serve({}, PLAIN);
    const guarded = (response, { headers }) =>
      headers.authorization === accepted
        ? response.end(routes[MANIFEST])
        : answer(401, { "www-authenticate": challenge.replace("URL", url) })(response);
    const all = Object.entries({ ...routes, [MANIFEST]: guarded, "/token": { token: "anonymous" } });
    const proxy = await serve(Object.fromEntries(all.map(([path, route]) => [url + path, route])), PLAIN);
    const sent = [];
    proxy.server.on("request", ({ method, headers: { authorization } }) => {
      if (method === "POST" || (authorization && authorization !== "Bearer anonymous")) sent.push(authorization);
    });
    process.env.HTTP_PROXY = proxy.url;
    return { address: `${url}/p:v1.0.0`, url, sent };
  }

  test.each([
    ["Basic", PASSWORD],
    ['Bearer realm="URL/token"', PASSWORD],
    ['Bearer realm="URL/token"', { OCI_ACCESS_TOKEN: "hunter2" }],
    ['Bearer realm="URL/token"', { OCI_REFRESH_TOKEN: "hunter2", OCI_ALLOW_PLAIN_HTTP: "false" }],
  ])("are withheld from a download and from publish: %s, %j", async (challenge, credentials) => {
    const { address, sent } = await proxied(challenge, "nobody");
    await expect(pull(address, undefined, credentials)).rejects.toThrow(WITHHELD);
    const releases = [{ provider: sampleProvider("demo"), release: { version: "v1.0.0" } }];
    const published = publishReleases(releases, parseReference(address), new Map(Object.entries(credentials)));
    await expect(published.next()).rejects.toThrow(WITHHELD);
    expect(sent).toEqual([]);
  });

  test("are withheld from the token service of a registry on this machine", async () => {
    const { url, sent } = await proxied("Basic", "nobody");
    const registry = await serve(
      { [MANIFEST]: answer(401, { "www-authenticate": `Bearer realm="${url}/token"` }) },
      PLAIN,
    );
    process.env.NO_PROXY = registry.host;
    await expect(pull(`${registry.url}/p:v1.0.0`, undefined, PASSWORD)).rejects.toThrow(WITHHELD);
    expect(sent).toEqual([]);
  });

  test("are not missed by a public repository", async () => {
    const { address, sent } = await proxied('Bearer realm="URL/token"', "Bearer anonymous");
    expect([(await pull(address, undefined, PASSWORD)).components, sent]).toEqual([COMPONENTS, []]);
  });

  test("are sent if their owner allows it", async () => {
    const { address } = await proxied("Basic", `Basic ${btoa("u:hunter2")}`);
    const allowed = { ...PASSWORD, OCI_ALLOW_PLAIN_HTTP: "true\n" };
    expect((await pull(address, undefined, allowed)).components).toBe(COMPONENTS);
  });
});
