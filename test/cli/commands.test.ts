import { readFileSync } from "node:fs";
import { EXECUTABLE } from "../../scripts/testbed/operator.js";
import { createProgram } from "../../src/cli/program.js";
import { parseManifests, printManifests } from "../../src/index.js";
import { cli, exec, folderWith } from "../support/cli.js";
import { configMap, labelPatch, metadataYaml, sampleObjects, sampleProvider } from "../support/cluster.js";
import { release } from "../support/files.js";
import { artifact, serve } from "../support/servers.js";
import { onFiles, run } from "./in-process.js";

describe("every command", () => {
  test.each(createProgram().commands.map((command) => command.name()))("%s has help with examples", async (name) => {
    expect(await run([name, "--help"])).toMatchObject({
      code: 0,
      stdout: expect.stringContaining(`Examples:\n  provider-operator ${name} `),
    });
  });

  test("--version", async () => expect((await cli("--version")).stdout).toMatch(/^\d+\.\d+\.\d+\n$/));

  test.each([
    ["render -f absent.yaml", 1, "error: absent.yaml: no such file or directory\n"],
    ["diff -f absent.yaml", 2, "error: absent.yaml: no such file or directory\n"],
    ["diff", 2, expect.stringContaining("required option")],
    ["render -f -", 1, expect.stringContaining("the files hold no Provider")],
    ["status", 1, "error: no cluster is configured; set KUBECONFIG or pass --kubeconfig\n"],
    ["run --sync-period=often", 1, expect.stringContaining("is not a duration")],
  ])("%s fails plainly", async (args, code, stderr) => expect(await cli(args)).toEqual({ code, stdout: "", stderr }));

  test("a closed pipe is no failure", async () => {
    const cwd = folderWith({ "big.yaml": [configMap("a", { a: "x\n".repeat(500_000) })], "none.yaml": "" });
    const script = 'set -o pipefail; "$0" "$1" patch --patches none.yaml big.yaml | head -1';
    expect(await exec("bash", ["--norc", "-c", script, process.execPath, EXECUTABLE], { cwd })).toEqual({
      code: 0,
      stdout: "apiVersion: v1\n",
      stderr: "",
    });
  });

  test("offline commands never load the Kubernetes client", async () => {
    const files = { "p.yaml": [release(), sampleProvider("demo")] };
    async function loadsClient(args) {
      const { stderr } = await cli(args, { files, env: { NODE_DEBUG: "esm" } });
      const loaded = new Set(stderr.match(/file:\/\/\S+?\.mjs/g));
      return [...loaded].some((url) => readFileSync(new URL(url), "utf8").includes("loadFromDefault("));
    }
    for (const args of ["render -f p.yaml", "lint -f p.yaml", "diff -f p.yaml --against p.yaml"])
      expect(await loadsClient(args)).toBe(false);
    expect(await loadsClient("status --kubeconfig=missing")).toBe(true);
  });
});

describe("patch", () => {
  const entry = labelPatch("Service", { a: "b" });

  test.each([
    ["a list", [[entry]]],
    ["a map", [{ patches: [entry] }]],
    [
      "a Provider with patchesFrom",
      [
        configMap("org", { patches: JSON.stringify([entry]) }),
        sampleProvider("demo", { patchesFrom: [{ configMap: { name: "org" } }] }),
      ],
    ],
  ])("takes %s, and manifests from standard input", async (_, spec) => {
    const { stdout, stderr } = await run("patch --patches s.yaml -o json -", {
      files: { "s.yaml": spec },
      input: printManifests(sampleObjects("demo")),
    });
    expect([JSON.parse(stdout).map(({ metadata }) => metadata.labels), stderr]).toEqual([
      [undefined, undefined, { a: "b" }, undefined],
      "",
    ]);
  });

  test("warns on standard error", async () => {
    const { code, stdout, stderr } = await run("patch --patches s.yaml m.yaml", {
      files: { "s.yaml": [[entry]], "m.yaml": [configMap("a", {})] },
    });
    expect([code, parseManifests(stdout), stderr]).toEqual([
      0,
      [configMap("a", {})],
      expect.stringMatching(/^warning: patches\[0\]: matches no object/),
    ]);
  });

  const laughs = Array.from({ length: 30 }, (_, i) => `a${i + 1}: &a${i + 1} [*a${i}, *a${i}, *a${i}]`).join("\n");
  const doubling = Array.from({ length: 60 }, (_, i) => ({ op: "copy", from: "", path: `/c${i}` }));

  test.each([
    ["deep nesting", `kind: A\na: ${"[".repeat(100_000)}`, [], "limit of 256 levels"],
    ["alias expansion", `kind: A\na0: &a0 text\n${laughs}`, [], "limit of 64 MiB after alias expansion"],
    ["copy doubling", "kind: A", [{ patch: doubling }], "limit of 16 MiB"],
    ["too many entries", "kind: A", Array(1001).fill({ patch: "a: b" }), "limit of 1000"],
    [
      "too many operations",
      "kind: A",
      [{ patch: Array(10_001).fill({ op: "add", path: "/a", value: 1 }) }],
      "limit of 10000",
    ],
    ["a huge file", Buffer.alloc(65 * 2 ** 20, "#"), [], "limit of 64 MiB"],
  ])("refuses %s under a 512 MiB heap", async (_, manifests, patches, limit) => {
    const files = { "m.yaml": manifests, "s.json": JSON.stringify(patches) };
    const { code, stderr } = await cli("patch --patches s.json m.yaml", { files, node: ["--max-old-space-size=512"] });
    expect([code, stderr]).toEqual([1, expect.stringMatching(new RegExp(`^error: .*${limit}.*\n$`))]);
  });
});

test("render takes a folder, and -n for a Provider without a namespace", async () => {
  const provider = { ...sampleProvider("demo"), metadata: { name: "demo" } };
  const { stdout } = await run("-n demo render -f dir", {
    files: { "dir/a.yaml": [provider], "dir/b.json": JSON.stringify(release()), "dir/README": "[" },
  });
  expect(parseManifests(stdout).map(({ metadata }) => [metadata.namespace, metadata.ownerReferences])).toEqual(
    [["demo"], [], ["demo"], ["demo"]].map(([space]) => [space, undefined]),
  );
});

test("of a Provider given twice, render takes the last, as applying the files would", async () => {
  const last = sampleProvider("demo", { deployment: { replicas: 2 } });
  const { stdout, stderr } = await onFiles("render -f p.yaml", release(), sampleProvider("demo"), last);
  expect(parseManifests(stdout).flatMap(({ spec }) => spec?.replicas ?? [])).toEqual([2]);
  expect(stderr).toBe("warning: InfrastructureProvider demo/demo is given twice, and only the last one counts\n");
});

test("a release that was downloaded once renders again with its source down, unless the cache is off", async () => {
  const files = { "metadata.yaml": metadataYaml(), "components.yaml": printManifests(sampleObjects("demo")) };
  const registry = await serve(artifact("p", files, ["v1.0.0"]).routes, { tls: false });
  const provider = sampleProvider("demo", { fetchConfig: { oci: `${registry.url}/p` } });
  const render = (cache) =>
    cli(["render", "-f", "p.yaml"], { files: { "p.yaml": [provider] }, env: { PROVIDER_OPERATOR_CACHE_DIR: cache } });
  const cache = folderWith();
  const first = await render(cache);
  expect(first).toMatchObject({ code: 0, stdout: expect.stringContaining("kind: Deployment") });
  for (const path of Object.keys(registry.routes)) delete registry.routes[path];
  expect(await render(cache)).toEqual(first);
  expect((await render("off")).code).toBe(1);
});
