import { cli } from "../support/cli.js";
import { configMap, deployment, releaseConfigMap, sampleProvider, secret } from "../support/cluster.js";
import { release } from "../support/files.js";
import { twoReleases } from "../support/rollout.js";
import { onFiles, run } from "./in-process.js";

describe("offline diff and explain", () => {
  const objects = [
    secret("keys", { token: "${TOKEN}" }),
    deployment("demo", { args: ["--token=${TOKEN}"] }),
    deployment("mounts", { envFrom: [{ secretRef: { name: "keys" } }] }),
  ];
  const file = (TOKEN) => [
    release(objects),
    secret("vars", { TOKEN }),
    sampleProvider("demo", { configSecret: { name: "vars" } }),
  ];

  test("mask secrets, and say what a changed Secret rolls", async () => {
    const files = { "old.yaml": file("first-secret"), "new.yaml": file("second-secret") };
    const diff = await run("diff -f new.yaml --against old.yaml --full", { files });
    const explained = await run("explain -f new.yaml deployment/demo /spec/template/spec/containers/0/args/0", {
      files,
    });
    expect([diff.code, diff.stdout]).toEqual([1, expect.stringContaining("2 workloads will roll out")]);
    expect(explained.stdout).toContain("value: --token=***\n  set by: the release, with variable TOKEN");
    expect(diff.stdout + explained.stdout).not.toMatch(/-secret|c2Vjb25k|Zmlyc3Q/);
  });

  describe("a variable in unquoted YAML", () => {
    const components = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  key: ${OUTER:=${TOKEN}}\n";
    const withSecret = (vars) => [
      release(components),
      vars,
      sampleProvider("demo", { configSecret: { name: "vars" } }),
    ];

    test.each([
      ["correct-horse #42", "correct-horse"],
      ['"hunter2hunter2"', "hunter2"],
      [String.raw`"se\x41cret"`, "seAcret"],
      ["1234_5678", "1234_5678"],
      ["0123456", "0123456"],
      ["{user: hunter2}", "hunter2"],
      ["[first, hunter2]", "hunter2"],
    ])("stays masked when YAML reshapes %s", async (TOKEN, parsed) => {
      const files = {
        "p.yaml": withSecret(secret("vars", { TOKEN })),
        "other.yaml": [release([configMap("a", { key: "plain" })]), sampleProvider("demo")],
      };
      expect((await run("render -f p.yaml", { files })).stdout).toContain(parsed);
      for (const command of [
        "explain -f p.yaml ConfigMap/a data",
        "diff -f p.yaml --against other.yaml",
        "diff -f other.yaml --against p.yaml",
      ]) {
        const { stdout } = await run(command, { files });
        expect([stdout.includes("***"), stdout.includes(parsed)]).toEqual([true, false]);
      }
    });

    test.each([[{ ...secret("vars", {}), data: { OUTER: "true" } }, "variable OUTER is not text"]])(
      "is named when its value is unfit",
      async (vars, message) => {
        const { code, stderr } = await onFiles("render -f p.yaml", ...withSecret(vars));
        expect([code, stderr, stderr.includes("hunter2")]).toEqual([1, expect.stringContaining(message), false]);
      },
    );
  });

  test("diff names the steps of each change", async () => {
    const [first, second] = twoReleases("demo");
    const releases = [releaseConfigMap("demo", first), releaseConfigMap("demo", second, "v1.1.0")];
    const files = { "p.yaml": [...releases, sampleProvider("demo")] };
    const { stdout } = await run("diff -f p.yaml --to-version v1.1.0", { files });
    const steps = [...stdout.matchAll(/^(\w+ \w+)\/.* \[(.*)\]$/gm)].map(([, what, when]) => [what, when]);
    expect(Object.fromEntries(steps)).toMatchObject({
      "update CustomResourceDefinition": "expand, switch, commit",
      "update ClusterRole": "expand, switch",
      "update Deployment": "roll",
      "update ValidatingWebhookConfiguration": "switch",
      "create ConfigMap": "expand",
      "delete ConfigMap": "switch",
    });
  });

  test("diff keeps what the operator would keep", async () => {
    const kept = configMap("kept", {});
    kept.metadata.annotations = { "operator.cluster.x-k8s.io/prune": "disabled" };
    const stays = [releaseConfigMap("stays", [configMap("a", {})]), sampleProvider("stays")];
    const removing = async (spec) => {
      const files = {
        "old.yaml": [...stays, release([kept, configMap("b", {})]), sampleProvider("demo", spec)],
        "new.yaml": stays,
      };
      return (await run("diff -f new.yaml --against old.yaml", { files })).stdout.match(/^(?:keep|delete) \S+/gm);
    };
    expect(await removing({})).toEqual(["keep ConfigMap/kept", "delete ConfigMap/b"]);
    expect(await removing({ deletionPolicy: "Orphan" })).toEqual(["keep ConfigMap/kept", "keep ConfigMap/b"]);
  });

  test("a feature gate that an upgrade drops is named, though a variable fills its flag", async () => {
    const gated = (gates, version) => release([deployment("demo", { args: [`--feature-gates=${gates}`] })], version);
    const releases = [gated("Old=${OLD:=true},New=${NEW:=true}"), gated("New=${NEW:=true}", "v1.1.0")];
    const { stdout } = await onFiles("diff -f p.yaml --to-version v1.1.0", ...releases, sampleProvider("demo"));
    expect(stdout).toContain("args[0]: --feature-gates=Old=true,New=true\n");
  });

  test("diff warns of an index that the new version moves, unless the entry moves with it", async () => {
    const releases = [release(), release([deployment("demo", { args: ["--new", "--leader-elect"] })], "v1.1.0")];
    const file = (version, index) => {
      const patch = [{ op: "remove", path: `/spec/template/spec/containers/0/args/${index}` }];
      return [...releases, sampleProvider("demo", { version, patches: [{ target: { kind: "Deployment" }, patch }] })];
    };
    const files = { "old.yaml": file("v1.0.0", 0), "bumped.yaml": file("v1.1.0", 0), "fixed.yaml": file("v1.1.0", 1) };
    expect((await run("diff -f bumped.yaml --against old.yaml", { files })).stderr).toContain("has moved to index 1");
    expect((await run("diff -f fixed.yaml --against old.yaml", { files })).stderr).toBe("");
  });

  test("explain suggests the nearest object and shows what a path does have", async () => {
    expect((await onFiles("explain -f p.yaml Deployment/dmeo", ...file("x"))).stderr).toContain(
      'did you mean "Deployment/demo"?',
    );
    expect((await onFiles("explain -f p.yaml Deployment/demo spec.replica", ...file("x"))).stderr).toContain(
      "spec has the keys replicas, selector, template",
    );
  });

  test("colour only on a terminal, and not with NO_COLOR", async () => {
    const terminal = "data:text/javascript,process.stdout.isTTY=true";
    const files = { "old.yaml": file("1"), "new.yaml": file("2") };
    const isColoured = async (node, NO_COLOR) =>
      (
        await cli("diff -f new.yaml --against old.yaml", { files, node, env: { TERM: "xterm", NO_COLOR } })
      ).stdout.includes("\x1b[");
    expect(
      await Promise.all([
        isColoured(["--import", terminal], ""),
        isColoured(["--import", terminal], "1"),
        isColoured([], ""),
      ]),
    ).toEqual([true, false, false]);
  });

  test("a large CRD change is summarised unless asked for", async () => {
    const crd = (size) => ({
      apiVersion: "apiextensions.k8s.io/v1",
      kind: "CustomResourceDefinition",
      metadata: { name: "a" },
      spec: { list: [...Array(size).keys()] },
    });
    const versions = [release([crd(1)]), release([crd(51)], "v1.1.0"), sampleProvider("demo")];
    expect((await onFiles("diff -f p.yaml --to-version v1.1.0", ...versions)).stdout).toContain(
      "(50 lines added and 0 removed; --full shows them)",
    );
    expect((await onFiles("diff -f p.yaml --to-version v1.1.0 --full", ...versions)).stdout).toContain(
      "+ spec.list[50]: 50",
    );
  });
});
