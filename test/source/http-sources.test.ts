import { constants, gzipSync } from "node:zlib";
import { metadataYaml, sampleProvider } from "../../scripts/testbed/sample.js";
import { cli } from "../support/cli.js";
import { secret } from "../support/cluster.js";
import { downloader } from "../support/download.js";
import {
  answer,
  digestOf,
  loopbackCertificate,
  redirect,
  serve,
  withoutLength,
  withToken,
} from "../support/servers.js";

const COMPONENTS = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}";
const METADATA = metadataYaml();

const fetchFrom = downloader("url");

test("a command shows a download's progress on a terminal, and nowhere else", async () => {
  const { url } = await serve({ "/v1.0.0/metadata.yaml": METADATA, "/v1.0.0/c.yaml": COMPONENTS });
  const fetchConfig = { url: `${url}/v1.0.0/c.yaml`, caSecret: { name: "ca" } };
  const authority = secret("ca", { "ca.crt": (await loopbackCertificate()).cert });
  const files = { "p.yaml": [sampleProvider("demo", { fetchConfig }), authority] };
  const terminal = ["--import", "data:text/javascript,process.stderr.isTTY=true"];
  const [onTerminal, piped] = await Promise.all([terminal, []].map((node) => cli("render -f p.yaml", { files, node })));
  expect(onTerminal.stderr).toContain("downloading c.yaml: 0 KiB\r");
  expect(piped).toMatchObject({ code: 0, stderr: "" });
});

describe("GitHub", () => {
  const API = "/api/v3/repos/o/r";
  const published = (tag, metadata = METADATA) => ({
    [`/o/r/releases/download/${tag}/metadata.yaml`]: metadata,
    [`/o/r/releases/download/${tag}/c.yaml`]: COMPONENTS,
  });
  const listing = (...tags) => tags.map((tag_name) => ({ tag_name }));
  const latest = (server, credentials) => fetchFrom(`${server.url}/o/r/releases/latest/c.yaml`, undefined, credentials);

  test.each(["latest/c.yaml", "v0.0.1/c.yaml", "download/v0.0.1/c.yaml", "latest/download/c.yaml"])(
    "a pinned version at releases/%s costs two downloads with no token, and one look at the API for digests",
    async (ending) => {
      const server = await serve(published("v1.0.0"));
      expect(await fetchFrom(`${server.url}/o/r/releases/${ending}`, "v1.0.0", { "github-token": "t0ken" })).toEqual({
        version: "v1.0.0",
        metadata: METADATA,
        components: COMPONENTS,
      });
      expect(server.requests.map(({ url, authorization }) => [url.startsWith(API), authorization])).toEqual([
        [false, undefined],
        [true, "Bearer t0ken"],
        [false, undefined],
      ]);
    },
  );

  test("a public download is checked against the digest that the API gives", async () => {
    const release = (digest) => ({
      assets: [
        { name: "metadata.yaml", digest: null },
        { name: "c.yaml", digest },
      ],
    });
    const server = await serve({
      ...published("v1.0.0"),
      [`${API}/releases/tags/v1.0.0`]: release(digestOf(COMPONENTS)),
    });
    const get = () => fetchFrom(`${server.url}/o/r/releases/latest/c.yaml`, "v1.0.0");
    expect((await get()).components).toBe(COMPONENTS);
    server.routes[`${API}/releases/tags/v1.0.0`] = release(digestOf("other"));
    await expect(get()).rejects.toThrow(`but ${digestOf("other")} was expected`);
    server.routes[`${API}/releases/tags/v1.0.0`] = answer(403, { "x-ratelimit-remaining": "0" });
    expect((await get()).components).toBe(COMPONENTS);
  });

  test("latest passes over a release whose files are not uploaded yet", async () => {
    const server = await serve({
      ...published("v1.0.0"),
      [`${API}/releases`]: listing("v1.1.0", "v1.0.0"),
      [`${API}/releases/tags/v1.1.0`]: { assets: [] },
    });
    expect((await latest(server)).version).toBe("v1.0.0");
  });

  test("GITHUB_TOKEN in the environment goes only to its own server, and a stale one does no harm", async () => {
    const server = await serve({ ...published("v1.0.0"), [`${API}/releases`]: withToken("t0ken", listing("v1.0.0")) });
    process.env.GITHUB_TOKEN = "t0ken";
    await expect(latest(server)).rejects.toThrow("404");
    expect(server.requests.map(({ authorization }) => authorization)).toEqual([undefined]);
    process.env.GITHUB_SERVER_URL = server.url;
    expect((await latest(server)).version).toBe("v1.0.0");
    await expect(latest(server, { "github-token": "wrong" })).rejects.toThrow("refused the github-token");
    server.routes[`${API}/releases`] = (response, { headers }) =>
      answer(headers.authorization ? 401 : 200, {}, JSON.stringify(listing("v1.0.0")))(response);
    expect((await latest(server)).version).toBe("v1.0.0");
  });

  test.each([
    [403, { "x-ratelimit-remaining": "41" }, "You have exceeded a secondary rate limit.", 60_000],
    [403, { "retry-after": "90" }, "Slow down.", 90_000],
    [429, {}, "Too many requests.", 60_000],
    [403, { "x-ratelimit-remaining": "0", "x-ratelimit-reset": "1" }, "API rate limit exceeded", 60_000],
    [403, { "x-ratelimit-remaining": "41" }, "Resource protected by organization SAML enforcement.", undefined],
  ])("%d with %j is asked once, quotes the server and sets the wait", async (status, headers, message, waitMs) => {
    const server = await serve({ [`${API}/releases`]: answer(status, headers, JSON.stringify({ message })) });
    const error = await latest(server).catch((failure) => failure);
    expect(error.message).toContain(message);
    expect([server.requests.length, error.retryAfterMs]).toEqual([1, waitMs]);
  });

  test("latest follows every page, and passes over pre-releases, other tags and bare tags", async () => {
    const server = await serve({
      ...published("v1.2.0"),
      ...published("v1.3.0-rc.1"),
      [`${API}/releases?page=2`]: listing("v1.2.0", "v1.2.1"),
    });
    server.routes[`${API}/releases?per_page=100`] = answer(
      200,
      { link: `<${server.url}${API}/releases?page=2>; rel="next"` },
      JSON.stringify(listing("v1.1.0", "chart-9", "v1.3.0-rc.1")),
    );
    expect((await latest(server)).version).toBe("v1.2.0");
  });

  test("latest stays with the current contract", async () => {
    const metadata = `${METADATA}- {major: 2, minor: 0, contract: v1beta3}\n`;
    const server = await serve({
      ...published("v1.4.2"),
      ...published("v2.0.0", metadata),
      [`${API}/releases`]: listing("v1.4.2", "v2.0.0"),
    });
    expect((await latest(server)).version).toBe("v1.4.2");
  });

  async function privateRepository(assetFields = {}) {
    const storage = await serve({ "/metadata": METADATA, "/components": COMPONENTS });
    const assets = [
      { id: 1, name: "metadata.yaml" },
      { id: 2, name: "c.yaml", ...assetFields },
    ];
    const server = await serve({
      [`${API}/releases/tags/v1.0.0`]: withToken("t0ken", { assets }),
      [`${API}/releases/assets/1`]: withToken("t0ken", redirect(`${storage.url}/metadata`)),
      [`${API}/releases/assets/2`]: withToken("t0ken", redirect(`${storage.url}/components`)),
    });
    return {
      storage,
      get: (credentials, file = "c.yaml") =>
        fetchFrom(`${server.url}/o/r/releases/v1.0.0/${file}`, undefined, credentials),
    };
  }

  test.each(["github-token", "GITHUB_TOKEN"])(
    "a private release is read with %s, which does not follow the redirect",
    async (key) => {
      const { storage, get } = await privateRepository();
      expect((await get({ [key]: "t0ken\n" })).components).toBe(COMPONENTS);
      expect(storage.requests.map(({ authorization }) => authorization)).toEqual([undefined, undefined]);
    },
  );

  test("a missing release, a missing file, a bad token and a wrong digest are told apart", async () => {
    const { get } = await privateRepository({ digest: `sha256:${"0".repeat(64)}` });
    await expect(get({})).rejects.toThrow("o/r has no release v1.0.0; a private repository needs a github-token");
    await expect(get({ "github-token": "t0ken" }, "x.yaml")).rejects.toThrow(
      "has no file x.yaml; it has metadata.yaml, c.yaml",
    );
    await expect(get({ "github-token": "wrong" })).rejects.toMatchObject({ reason: "InvalidGithubTokenError" });
    await expect(get({ "github-token": "t0ken" })).rejects.toThrow(/has digest sha256:.* but sha256:0+ was expected/);
  });

  test("a used-up rate limit is asked once, and says when to come back", async () => {
    const reset = String(Math.ceil(Date.now() / 1000) + 1800);
    const server = await serve({
      [`${API}/releases`]: answer(403, { "x-ratelimit-remaining": "0", "x-ratelimit-reset": reset }),
    });
    const error = await latest(server).catch((failure) => failure);
    expect(error.message).toMatch(/rate limit .* is used up; a github-token/);
    expect([server.requests.length, error.retryAfterMs > 1_500_000]).toEqual([1, true]);
  });
});

describe("GitLab", () => {
  const PACKAGE = "/api/v4/projects/group%2Fproject/packages/generic/demo";
  const start = () =>
    serve({
      [`${PACKAGE}/v1.1.0/metadata.yaml`]: withToken("t0ken", METADATA, 401),
      [`${PACKAGE}/v1.1.0/c.yaml`]: withToken("t0ken", COMPONENTS, 401),
    });

  test("is known by its path, which keeps its encoding; spec.version wins over the URL's", async () => {
    const { url } = await start();
    const credentials = { "gitlab-access-token": "t0ken" };
    expect((await fetchFrom(`${url}${PACKAGE}/v1.1.0/c.yaml`, undefined, credentials)).version).toBe("v1.1.0");
    expect((await fetchFrom(`${url}${PACKAGE}/v1.0.0/c.yaml`, "v1.1.0", credentials)).components).toBe(COMPONENTS);
    await expect(fetchFrom(`${url}${PACKAGE}/v1.0.0/c.yaml`, undefined, credentials)).rejects.toThrow(
      "404 (not found)",
    );
    await expect(fetchFrom(`${url}${PACKAGE}/v1.1.0/c.yaml`)).rejects.toThrow("401 (bad or missing credentials)");
  });

  test("a 404 hints at a private project, and a token that the server quotes is hidden", async () => {
    const { url, routes } = await serve();
    const get = (credentials) => fetchFrom(`${url}${PACKAGE}/v1.1.0/c.yaml`, undefined, credentials);
    await expect(get({})).rejects.toThrow('"Not Found"; a private project needs a gitlab-access-token');
    routes[`${PACKAGE}/v1.1.0/metadata.yaml`] = answer(401, {}, '{"error_description": "t0ken has expired"}');
    await expect(get({ "gitlab-access-token": "t0ken" })).rejects.toThrow('"*** has expired"');
  });

  test("the token does not follow a redirect to object storage", async () => {
    const [server, storage] = [await start(), await serve({ "/c": COMPONENTS })];
    server.routes[`${PACKAGE}/v1.1.0/c.yaml`] = redirect(`${storage.url}/c`);
    await fetchFrom(`${server.url}${PACKAGE}/v1.1.0/c.yaml`, undefined, { "gitlab-access-token": "t0ken" });
    expect(storage.requests).toEqual([{ url: "/c", authorization: undefined }]);
  });
});

describe("a mirror", () => {
  const mirror = (components) => serve({ "/demo/v1.0.0/metadata.yaml": METADATA, "/demo/v1.0.0/c.yaml": components });
  const get = async (components, options) =>
    fetchFrom(`${(await mirror(components)).url}/demo/v1.0.0/c.yaml`, undefined, {}, options);
  const cutGzip = gzipSync(COMPONENTS, { finishFlush: constants.Z_SYNC_FLUSH });
  const cutShort = (response) =>
    response.writeHead(200, { "content-length": 1000 }).write("kind: Config", () => response.destroy());

  test.each([
    ["an HTML page", "<!DOCTYPE html><html>Sign in</html>", "answered with an HTML page"],
    ["plain text", "Not Found", "holds no Kubernetes object"],
    ["a body cut short", cutShort, "the reply was cut short"],
    ["a gzip stream without its end", withoutLength(cutGzip, "content-encoding: gzip\r\n"), "the reply was cut short"],
    ["a file cut inside a string", `${COMPONENTS}\n---\nx: "cut`, "cut short or damaged: line 3"],
    ["a file cut inside an object", `${COMPONENTS}\n---\napiVersion: v1\nkind: Serv`, "a Serv lacks"],
    ["a file cut inside a variable", "apiVersion: v1\nkind: A\nmetadata:\n  name: ${NA", "it ends inside a ${...}"],
    ["variables that nest without end", `kind: ${"${".repeat(1e6)}`, "nested deeper than the limit"],
    ["a variable that never ends", `kind: \${${"a$".repeat(1e6)}`, "it ends inside a ${...}"],
    ["S3's message", answer(403, {}, "<Error><Message>Request has expired</Message></Error>"), "Request has expired"],
    ["a plain message, on one line", answer(451, {}, "Blocked\r\n\x1bby policy"), '451: "Blocked by policy"'],
    ["a redirect loop", redirect("/demo/v1.0.0/c.yaml"), "redirects more than 10 times"],
    ["a redirect to plain HTTP", redirect("http://127.0.0.1:1/"), "without TLS"],
    ["a server error", answer(503), "answered 503"],
    ["a rate limit", answer(429, { "retry-after": "60" }), "429 (rate limit)"],
  ])("names %s", (_, route, message) => expect(get(route)).rejects.toThrow(message));

  test("gives up on a server that never answers", () =>
    expect(get(() => undefined, { timeoutMs: 20 })).rejects.toThrow("no complete answer in 0.02 s"));
  test("names caSecret for an unknown authority", () =>
    expect(get(COMPONENTS, { ca: undefined })).rejects.toThrow("spec.fetchConfig.caSecret"));

  test.each([
    ["a file", " ".repeat(2 ** 20 + 1), /larger than the limit of 1 MiB$/],
    [
      "a gzip bomb",
      answer(200, { "content-encoding": "gzip" }, gzipSync(Buffer.alloc(2 ** 21))),
      "larger than the limit of 1 MiB after decompression",
    ],
    ["an announced length", (response) => response.writeHead(200, { "content-length": 2 ** 30 }).write("k"), "1 MiB"],
  ])("refuses %s past the limit", (_, route, message) =>
    expect(get(route, { maxBytes: 2 ** 20 })).rejects.toThrow(message),
  );

  test("without a lower limit, refuses a file of more than 64 MiB", () =>
    expect(get((response) => response.writeHead(200, { "content-length": 2 ** 26 + 1 }).write("k"))).rejects.toThrow(
      "larger than the limit of 64 MiB",
    ));

  test("a reply that states no length counts only when it comes twice the same", async () => {
    const whole = `${COMPONENTS}\n---\n${COMPONENTS}`;
    const bodies = [COMPONENTS, whole, whole, whole];
    expect((await get((response) => withoutLength(bodies.shift())(response))).components).toBe(whole);
  });

  test.each([
    ["in a flow map", "data: {a: ${A}, b: ${B:=${C:=x}}}"],
    ["with quotes in its default", 'data:\n  a: "${A:="x"}"'],
    ["as a whole line", "${MORE_FIELDS}\ndata: {}"],
    ["that starts a block", "data: ${ANCHOR}\n  a: b"],
    ["that only its value makes YAML", "data: ${OPEN}\n  a: b }\nb: {${PAIR}: c}"],
    ["that is escaped", "data:\n  a: echo $${"],
  ])("takes a file with a variable %s", async (_, rest) => {
    const components = `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n${rest}`;
    const { url } = await mirror(components);
    expect((await fetchFrom(`${url}/demo/v1.0.0/c.yaml`, undefined, { OPEN: "{" })).components).toBe(components);
  });

  test("spec.fetchConfig.digest is that of the file as published, in either case", async () => {
    const published = `\ufeff${COMPONENTS}`;
    const digest = digestOf(published).replace(/:.*/, (hex) => hex.toUpperCase());
    expect((await get(published, { digest })).components).toBe(COMPONENTS);
    await expect(get(`${published}\n`, { digest })).rejects.toThrow("but spec.fetchConfig.digest is");
  });

  test("a passing failure is retried", async () => {
    const replies = [answer(500), cutShort, answer(200, {}, `\ufeff${COMPONENTS}`)];
    expect((await get((response) => replies.shift()(response))).components).toBe(COMPONENTS);
  });

  test.each([
    ["http://127.0.0.1:1/a/v1.0.0/c.yaml", "https://"],
    ["https://user:hunter2@127.0.0.1:1/a/v1.0.0/c.yaml", "must not hold credentials"],
  ])("refuses %s", (url, message) => expect(fetchFrom(url)).rejects.toThrow(message));
});
