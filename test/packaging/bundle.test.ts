import { once } from "node:events";
import { cpSync, readdirSync, readFileSync, rmSync } from "node:fs";
import net from "node:net";
import { dirname, join, resolve } from "node:path";
import { EXECUTABLE } from "../../scripts/testbed/operator.js";
import { exec, folderWith } from "../support/cli.js";
import { serve } from "../support/servers.js";

const { version } = JSON.parse(readFileSync("package.json", "utf8"));
const RENDER = ["render", "-f", resolve("examples/provider.yaml"), "--releases", resolve("examples/repository")];

/** The executable's folder by itself, where no node_modules can be found. */
function copyOfExecutable() {
  const folder = folderWith();
  cpSync(dirname(EXECUTABLE), folder, { recursive: true });
  return { folder, run: (args, env) => exec(process.execPath, [join(folder, "main.cjs"), ...args], { env }) };
}

function kubeconfig(cluster, user) {
  const config = {
    "current-context": "a",
    contexts: [{ name: "a", context: { cluster: "a", user: "a" } }],
    clusters: [{ name: "a", cluster: { ...cluster, "insecure-skip-tls-verify": true } }],
    users: [{ name: "a", user }],
  };
  return `--kubeconfig=${join(folderWith({ config: JSON.stringify(config) }), "config")}`;
}

test("the executable needs nothing outside its folder, and renders without the libraries for a cluster", async () => {
  const { folder, run } = copyOfExecutable();
  expect((await run(["--version"])).stdout).toBe(`${version}\n`);
  for (const library of ["inClusterContext", "[winston]", "Socks5AuthenticationFailed"]) {
    const files = readdirSync(folder).filter(
      (file) =>
        file.endsWith(".mjs") && readFileSync(join(folder, file), "utf8").replaceAll("\\\n", "").includes(library),
    );
    expect(files).not.toEqual([]);
    for (const file of files) rmSync(join(folder, file));
  }
  expect(await run(RENDER)).toMatchObject({ code: 0, stdout: expect.stringContaining("memory: 1Gi") });
});

test("it has the licence of each library in it", () => {
  const notices = readFileSync(join(dirname(EXECUTABLE), "THIRD_PARTY_LICENSES.txt"), "utf8");
  const named = [...notices.matchAll(/^(\S+) \d+\.\d+\.\d+\S* \(/gm)].map(([, name]) => name);
  expect(named).toEqual(expect.arrayContaining(["commander", "@kubernetes/client-node", "logform", "selfsigned"]));
  expect(notices).toContain(readFileSync("node_modules/winston/LICENSE", "utf8").trim());
});

describe("with parts of the Kubernetes client left out, it still serves", () => {
  test("an auth-provider whose token is picked by JSONPath", async () => {
    const { url, requests } = await serve();
    const script = join(folderWith({ "token.cjs": `console.log('{"a": {"token": "picked"}}')` }), "token.cjs");
    const config = {
      "cmd-path": process.execPath,
      "cmd-args": script,
      "token-key": "{.a.token}",
      "expiry-key": "{.b}",
    };
    await copyOfExecutable().run(["status", kubeconfig({ server: url }, { "auth-provider": { name: "gcp", config } })]);
    expect(requests[0]?.authorization).toBe("Bearer picked");
  });

  test("a SOCKS proxy", async () => {
    const versions = [];
    const proxy = net.createServer((socket) =>
      socket.once("data", ([first]) => {
        versions.push(first);
        socket.destroy();
      }),
    );
    await once(proxy.listen(0, "127.0.0.1"), "listening");
    const cluster = { server: (await serve()).url, "proxy-url": `socks5://127.0.0.1:${proxy.address().port}` };
    await copyOfExecutable().run(["status", kubeconfig(cluster, { token: "a" })]);
    proxy.close();
    expect(versions[0]).toBe(5);
  });
});
