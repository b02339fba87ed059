import { chmodSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Connection } from "../../src/kube/connection.js";
import { Transport } from "../../src/kube/transport.js";
import { folderWith } from "../support/cli.js";
import { useCluster } from "../support/cluster.js";
import { serveProxy } from "../support/servers.js";

const bed = useCluster({ operator: false, core: false, kubelet: false });

const config = ({ cluster = {}, user = {} }) => ({
  clusters: [{ name: "c", cluster: { server: bed.cluster.plane.url, "certificate-authority": "ca.crt", ...cluster } }],
  users: [{ name: "u", user }],
  contexts: [{ name: "x", context: { cluster: "c", user: "u" } }],
  "current-context": "x",
});
const token = () => bed.cluster.plane.tokens.admin;

/** Who the API server takes us for, with these files in KUBECONFIG. `ca.crt` and `token` lie beside them. */
async function whoAmI(files, environment = {}) {
  const folder = folderWith({ "ca.crt": readFileSync(bed.cluster.plane.caFile), token: `${token()}\n`, ...files });
  for (const name of Object.keys(files)) chmodSync(join(folder, name), 0o700);
  const listed = Object.keys(files).filter((name) => name.startsWith("config"));
  const KUBECONFIG = ["/nonexistent", ...listed.map((name) => join(folder, name))].join(":");
  const unset = { HTTPS_PROXY: "", https_proxy: "", NO_PROXY: "", no_proxy: "", SSL_CERT_FILE: "" };
  Object.assign(process.env, { KUBECONFIG, KUBERNETES_SERVICE_HOST: "", ...unset, ...environment });
  const connection = new Connection({});
  try {
    const body = { apiVersion: "authentication.k8s.io/v1", kind: "SelfSubjectReview" };
    const path = "/apis/authentication.k8s.io/v1/selfsubjectreviews";
    return (await new Transport(connection).request({ method: "POST", path, body })).status.userInfo;
  } finally {
    connection.close();
  }
}
const nameWith = async (entries, files = {}, environment) =>
  (await whoAmI({ config: JSON.stringify(config(entries)), ...files }, environment)).username;

test("a relative tokenFile wins over a stale token", async () =>
  expect(await nameWith({ user: { tokenFile: "token", token: "stale" } })).toBe("admin"));

test("a server without a scheme, in a file with a byte order mark and CRLF", async () => {
  const entries = { cluster: { server: `127.0.0.1:${bed.cluster.plane.port}` }, user: { token: token() } };
  const text = `\ufeff${JSON.stringify(config(entries), null, 2).replaceAll("\n", "\r\n")}`;
  expect((await whoAmI({ config: text })).username).toBe("admin");
});

test("of several files the first wins, and empty files and broken entries that are not in use do no harm", async () => {
  const { clusters, users, contexts } = config({ user: { tokenFile: "../token" } });
  const files = {
    "config-empty": "",
    "configs/users": JSON.stringify({ users, clusters: [{ name: "unused", cluster: {} }], contexts: null }),
    "config-rest": JSON.stringify({ ...config({ user: { token: "wrong" } }), clusters, contexts }),
  };
  expect((await whoAmI(files)).username).toBe("admin");
});

test("without an authority in the kubeconfig, those of the machine are trusted", async () => {
  const entries = { cluster: { "certificate-authority": undefined }, user: { token: token() } };
  await expect(nameWith(entries)).rejects.toThrow("certificate");
  expect(await nameWith(entries, {}, { SSL_CERT_FILE: bed.cluster.plane.caFile })).toBe("admin");
});

test("impersonation carries the user, the UID, groups and extras", async () => {
  const as = { as: "zoë", "as-uid": "7", "as-groups": ["a", "b"], "as-user-extra": { "example.com/why": ["x", "y"] } };
  expect(await whoAmI({ config: JSON.stringify(config({ user: { token: token(), ...as } })) })).toEqual({
    username: "zoë",
    uid: "7",
    groups: ["a", "b", "system:authenticated"],
    extra: { "example.com/why": ["x", "y"] },
  });
});

test("an exec plugin is found beside the kubeconfig, and is told about the cluster", async () => {
  const plugin = `#!${process.execPath}
    const { apiVersion, spec } = JSON.parse(process.env.KUBERNETES_EXEC_INFO);
    const isTold = spec.cluster.server === "${bed.cluster.plane.url}" && spec.cluster["certificate-authority-data"];
    const token = isTold && process.argv[2] + process.env.REST;
    console.log(JSON.stringify({ apiVersion, kind: "ExecCredential", status: { token } }));`;
  const exec = {
    apiVersion: "client.authentication.k8s.io/v1",
    command: "./bin/plugin",
    args: [token().slice(0, 9)],
    env: [{ name: "REST", value: token().slice(9) }],
    provideClusterInfo: true,
    interactiveMode: "Never",
  };
  expect(await nameWith({ user: { exec } }, { "bin/plugin": plugin })).toBe("admin");
  await expect(nameWith({ user: { exec: { ...exec, installHint: "Ask your team." } } })).rejects.toThrow(
    "credential plugin ./bin/plugin is not installed. Ask your team.",
  );
  await expect(nameWith({ user: { exec } }, { "bin/plugin": "#!/bin/sh\necho hunter2" })).rejects.toThrow(
    /plugin printed no ExecCredential$/,
  );
});

test("an auth-provider entry is served by the Kubernetes client library", async () => {
  const provider = { name: "gcp", config: { "access-token": token(), expiry: "2999-01-01T00:00:00Z" } };
  expect(await nameWith({ user: { "auth-provider": provider } })).toBe("admin");
});

test("proxy-url is always used, and HTTPS_PROXY for any server but loopback", async () => {
  const proxy = await serveProxy(bed.cluster.plane.port);
  const user = { token: token() };
  expect([await nameWith({ user }, {}, { HTTPS_PROXY: proxy.url }), proxy.tunnels]).toEqual(["admin", []]);
  expect(await nameWith({ user, cluster: { "proxy-url": proxy.url } }, {}, { NO_PROXY: "*" })).toBe("admin");
  const cluster = { server: "https://api.invalid:6443", "tls-server-name": "kubernetes.default" };
  expect(await nameWith({ user, cluster }, {}, { HTTPS_PROXY: proxy.host })).toBe("admin");
  expect(proxy.tunnels).toEqual([`127.0.0.1:${bed.cluster.plane.port}`, "api.invalid:6443"]);
});

test("tls-server-name may be an address, through a proxy too", async () => {
  const proxy = await serveProxy(bed.cluster.plane.port);
  const user = { token: token() };
  for (const via of [{}, { "proxy-url": proxy.url }]) {
    const cluster = { server: `https://localhost:${bed.cluster.plane.port}`, ...via };
    expect(await nameWith({ user, cluster: { ...cluster, "tls-server-name": "127.0.0.1" } })).toBe("admin");
    await expect(nameWith({ user, cluster: { ...cluster, "tls-server-name": "127.0.0.9" } })).rejects.toThrow(
      "127.0.0.9 is not in the cert's list",
    );
  }
});

test("a proxy's refusal is not taken for the API server's", async () => {
  const proxy = await serveProxy();
  await expect(nameWith({ user: { token: token() }, cluster: { "proxy-url": proxy.url } })).rejects.toThrow(
    `cannot reach the API server at ${bed.cluster.plane.url}: the proxy ${proxy.host} refused`,
  );
});
