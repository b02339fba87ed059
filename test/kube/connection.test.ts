// Where client-node differs from kubectl. test/cluster/kubeconfig.test.ts has the cases that need a real API server.
import { chmodSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { jest } from "@jest/globals";
import { KubeConfig } from "@kubernetes/client-node/dist/config.js";
import { Connection } from "../../src/kube/connection.js";
import { Transport } from "../../src/kube/transport.js";
import { readDocument } from "../../src/manifest/yaml/read.js";
import { cli, folderWith } from "../support/cli.js";
import { answer, loopbackCertificate, serve } from "../support/servers.js";

const OK = { kind: "Status" };
const connections = [];
afterEach(() => {
  connections.splice(0).forEach((connection) => connection.close());
  jest.restoreAllMocks();
});

const configOf = (cluster, user) =>
  JSON.stringify({
    "current-context": "x",
    contexts: [{ name: "x", context: { cluster: "c", user: "u" } }],
    clusters: [{ name: "c", cluster }],
    users: user && [{ name: "u", user }],
  });

/** A server, and a kubeconfig for it with `files` beside it. */
async function setUp(user, { files = {}, routes = { "/": OK }, tls = true } = {}) {
  const server = await serve(routes, { tls });
  const config = configOf({ server: server.url, ...(tls && { "certificate-authority": "ca.crt" }) }, user);
  const folder = folderWith({ config, "ca.crt": (await loopbackCertificate()).cert, ...files });
  for (const name of Object.keys(files)) chmodSync(join(folder, name), 0o700);
  const kubeconfig = join(folder, "config");
  const connection = new Connection({ kubeconfig });
  connections.push(connection);
  const get = () => new Transport(connection).request({ path: "/" });
  return { ...server, folder, kubeconfig, get, sent: () => server.requests.map(({ authorization }) => authorization) };
}

function skipAhead(ms) {
  const now = Date.now();
  jest.spyOn(Date, "now").mockReturnValue(now + ms);
}

/** What the library makes of these files by itself. */
async function uncorrected(...texts) {
  const folder = folderWith(Object.fromEntries(texts.entries()));
  process.env.KUBECONFIG = texts.map((_, index) => join(folder, String(index))).join(":");
  const config = new KubeConfig();
  config.loadFromDefault();
  const options = {};
  await config.applyToHTTPSOptions(options);
  return { context: config.currentContext, ...options };
}

test("each correction of the library is still needed", async () => {
  const cluster = { server: "https://127.0.0.1", "certificate-authority-data": "YQ==" };
  const plain = configOf(cluster, { token: "t" });
  await expect(uncorrected("", plain)).rejects.toThrow("undefined");
  await expect(uncorrected(plain, plain)).rejects.toThrow("Duplicate");
  await expect(uncorrected("token: hunter2\n  a: b")).rejects.toThrow("hunter2");
  expect((await uncorrected(plain, "current-context: last")).context).toBe("last");
  expect((await uncorrected(configOf(cluster, undefined))).ca).toBeUndefined();
  const user = { tokenFile: "/dev/null", as: "a", "as-groups": ["b"], "as-uid": "c" };
  expect((await uncorrected(configOf(cluster, user))).headers).toEqual({ "Impersonate-User": "a" });
  const insecure = { server: "http://127.0.0.1", "insecure-skip-tls-verify": true };
  expect((await uncorrected(configOf(insecure, { token: "t" }))).headers.Authorization).toBe("Bearer t");
});

test("a context without a user still trusts the cluster's authority", async () =>
  expect(await (await setUp(undefined)).get()).toEqual(OK));

test("a fault in the file is told without the lines around it", () => {
  const kubeconfig = join(folderWith({ config: "token: hunter2\n  a: b" }), "config");
  expect(() => new Connection({ kubeconfig })).toThrow(/^cannot read kubeconfig (?!.*hunter2)/s);
});

test("a server without TLS gets no credentials, but is told whom to impersonate", async () => {
  for (const user of [{ token: "t" }, { username: "u", password: "p" }, { exec: { command: "./absent" } }]) {
    const routes = { "/": (response, { headers }) => response.end(JSON.stringify({ ...OK, headers })) };
    const { headers } = await (await setUp({ ...user, as: "reader" }, { tls: false, routes })).get();
    expect([headers.authorization, headers["impersonate-user"]]).toEqual([undefined, "reader"]);
  }
});

test("a rotated token is read, but not that of another server under the same context", async () => {
  const { get, sent, folder, kubeconfig } = await setUp({ tokenFile: "token" }, { files: { token: "first\n" } });
  await get();
  writeFileSync(join(folder, "token"), "second\n");
  skipAhead(61_000);
  await get();
  writeFileSync(kubeconfig, configOf({ server: "https://127.0.0.1:1" }, { token: "elsewhere" }));
  skipAhead(61_000);
  await get();
  expect(sent()).toEqual(["Bearer first", "Bearer second", "Bearer second"]);
});

describe("in a pod", () => {
  /** Makes the process find its service account in the current folder. */
  const mount = `const fs = require("node:fs");
    for (const name of ["existsSync", "accessSync", "readFileSync"]) {
      const real = fs[name];
      fs[name] = (path, ...rest) => real(path.replace?.(/.*serviceaccount/, ".") ?? path, ...rest);
    }
    require("node:module").syncBuiltinESMExports();`;

  async function inPod(args) {
    const { host, requests } = await serve();
    const [KUBERNETES_SERVICE_HOST, KUBERNETES_SERVICE_PORT] = host.split(":");
    const files = { "mount.cjs": mount, token: "pod\n", "ca.crt": (await loopbackCertificate()).cert };
    const env = { KUBERNETES_SERVICE_HOST, KUBERNETES_SERVICE_PORT };
    return { ...(await cli(args, { files, env, node: ["--require=./mount.cjs"] })), requests };
  }

  test("the service account is used", async () =>
    expect((await inPod("status")).requests[0].authorization).toBe("Bearer pod"));

  test.each(["status", "run"])("%s never ignores --context", async (command) =>
    expect(await inPod(`${command} --context staging`)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("has no context"),
      requests: [],
    }),
  );
});

describe("a credential plugin", () => {
  const exec = { apiVersion: "client.authentication.k8s.io/v1", command: "./plugin", interactiveMode: "IfAvailable" };
  /** Its tokens are t1, t2 and so on. */
  const withPlugin = ({ before = "", status = "", user, routes } = {}) => {
    const plugin = `#!/bin/sh\n${before}\necho >> "$0.runs"
      printf '{"status": {${status} "token": "t%d"}}' $(wc -l < "$0.runs")`;
    return setUp({ exec, ...user }, { files: { plugin }, routes });
  };

  test("runs once for a token that does not expire", async () => {
    const { get, sent } = await withPlugin();
    await Promise.all([get(), get()]);
    skipAhead(3_600_000);
    await get();
    expect(sent()).toEqual(Array(3).fill("Bearer t1"));
  });

  test("runs again when its token expires, and no earlier", async () => {
    const status = `"expirationTimestamp": "${new Date(Date.now() + 600_000).toISOString()}",`;
    const { get, sent } = await withPlugin({ status });
    for (const ms of [0, 590_000, 20_000]) {
      skipAhead(ms);
      await get();
    }
    expect(sent()).toEqual(["Bearer t1", "Bearer t1", "Bearer t2"]);
  });

  test("runs once more when parallel requests are refused", async () => {
    const route = (response, { headers }) =>
      answer(headers.authorization === "Bearer t1" ? 401 : 200, {}, JSON.stringify(OK))(response);
    const { get, sent } = await withPlugin({ routes: { "/": route } });
    await Promise.all(Array.from({ length: 7 }, get));
    expect(new Set(sent())).toEqual(new Set(["Bearer t1", "Bearer t2"]));
  });

  test("does not run when the user has a token", async () => {
    const { get, sent } = await withPlugin({ before: "exit 1", user: { token: "own" } });
    await get();
    expect(sent()).toEqual(["Bearer own"]);
  });

  test("shows its messages, and gets the end of its input", async () => {
    const { kubeconfig, sent } = await withPlugin({ before: "echo enter the code ABCD >&2; read -r code" });
    expect((await cli(["status", "--offline", "--kubeconfig", kubeconfig])).stderr).toContain("enter the code ABCD");
    expect(sent()[0]).toBe("Bearer t1");
  });

  test.each([
    ["exit 3", {}, "failed: it ended with 3"],
    [`echo '{"status": {}}'; exit`, {}, "printed neither a token nor a certificate"],
    ["", { exec: { ...exec, interactiveMode: "Always" } }, "needs a terminal"],
  ])("that fails is named, and no request is sent: %s %j", async (before, user, message) => {
    const { kubeconfig, sent } = await withPlugin({ before, user });
    expect((await cli(["status", "--kubeconfig", kubeconfig])).stderr).toContain(`plugin ./plugin ${message}`);
    expect(sent()).toEqual([]);
  });
});

describe("an oidc auth-provider", () => {
  const jwt = (exp) => `e30.${Buffer.from(JSON.stringify({ exp })).toString("base64url")}.eA`;

  /** Its issuer takes the refresh token "first" from a client that `accepts` picks. */
  async function withIssuer(accepts, settings = {}) {
    const issuer = await serve();
    issuer.routes["/.well-known/openid-configuration"] = { token_endpoint: `${issuer.url}/token` };
    issuer.routes["/token"] = async (response, request) => {
      const form = new URLSearchParams(await text(request));
      const isGood = form.get("refresh_token") === "first" && accepts(form, request.headers);
      const reply = isGood ? { id_token: jwt(4e9), refresh_token: "second" } : { error: "invalid_grant" };
      answer(isGood ? 200 : 400, {}, JSON.stringify(reply))(response);
    };
    const config = {
      "idp-issuer-url": issuer.url,
      "idp-certificate-authority-data": btoa((await loopbackCertificate()).cert),
      ...{ "client-id": "id", "client-secret": "secret", "refresh-token": "first", "id-token": jwt(1), ...settings },
    };
    return { issuer, config, ...(await setUp({ "auth-provider": { name: "oidc", config } })) };
  }

  test.each([
    ["a header", (_, { authorization }) => authorization === `Basic ${btoa("id:secret")}`],
    ["the form", (form) => form.get("client_secret") === "secret"],
  ])("is renewed once and written back, where the client's secret goes in %s", async (_, accepts) => {
    const { get, sent, kubeconfig, config, issuer } = await withIssuer(accepts);
    chmodSync(kubeconfig, 0o600);
    const expected = JSON.parse(readFileSync(kubeconfig, "utf8"));
    expected.users[0].user["auth-provider"].config = { ...config, "id-token": jwt(4e9), "refresh-token": "second" };
    await Promise.all([get(), get()]);
    issuer.requests.length = 0;
    skipAhead(61_000);
    await get();
    expect([sent(), issuer.requests]).toEqual([Array(3).fill(`Bearer ${jwt(4e9)}`), []]);
    expect(readDocument(readFileSync(kubeconfig, "utf8"))).toEqual(expected);
    expect(statSync(kubeconfig).mode & 0o777).toBe(0o600);
  });

  test.each([
    [{ "refresh-token": "used" }, "(invalid_grant); log in again"],
    [{ "refresh-token": undefined }, "has no refresh-token"],
    [{ "idp-issuer-url": "http://127.0.0.1:1" }, "not an https:// address"],
  ])("says why it cannot be renewed with %j", async (settings, message) =>
    expect((await withIssuer(() => true, settings)).get()).rejects.toThrow(message),
  );
});
