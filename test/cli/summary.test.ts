import fc from "fast-check";
import { code } from "../../src/cli/output/markdown.js";
import {
  configMap,
  crd,
  deployment,
  managerPatch,
  releaseConfigMap,
  sampleProvider,
  secret,
} from "../support/cluster.js";
import { release } from "../support/files.js";
import { onFiles, run } from "./in-process.js";

const RBAC = "rbac.authorization.k8s.io";
const object = (apiVersion, kind, fields, metadata) => ({
  apiVersion,
  kind,
  metadata: { name: "a", ...metadata },
  ...fields,
});
const role = (...rules) => object(`${RBAC}/v1`, "ClusterRole", { rules });
const rule = (verbs, resources, group = "", more = {}) => ({ verbs, resources, apiGroups: [group], ...more });
const binding = (...names) =>
  object(`${RBAC}/v1`, "ClusterRoleBinding", {
    roleRef: { apiGroup: RBAC, kind: "ClusterRole", name: "cluster-admin" },
    subjects: names.map((name) => ({ kind: "Group", name })),
  });
const hooks = (...webhooks) =>
  object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", { webhooks });
const STAYS = configMap("stays", {});

/** Runs `diff` from one release to the next. */
function upgrade(before, after, { flags = "", version = "v1.0.1", spec = {} } = {}) {
  const releases = [release([STAYS, ...before]), release([STAYS, ...after], version)];
  return onFiles(`diff -f p.yaml --to-version ${version}${flags}`, ...releases, sampleProvider("demo", spec));
}

/** The sentences under one title of the summary. */
function topic({ stdout }, title) {
  const [lines = ""] = new RegExp(`^  ${title}:.*(?:\\n {15}.*)*`, "m").exec(stdout) ?? [];
  return lines
    .split("\n")
    .map((line) => line.slice(15))
    .filter(Boolean);
}

describe("the summary", () => {
  const reads = deployment("m", { envFrom: [{ configMapRef: { name: "c" } }] });
  const unserved = crd("a.io", ["v1", "v2"]);
  unserved.spec.versions[0].served = false;

  test.each([
    [
      "Restarts",
      [deployment("m")],
      [{ ...deployment("m"), spec: { ...deployment("m").spec, replicas: 2 } }],
      ["no running pod"],
    ],
    ["Restarts", [], [deployment("m")], ["no running pod"]],
    [
      "Restarts",
      [deployment("m")],
      [deployment("m", { args: [] }, { nodeSelector: { a: "b" } })],
      ["Deployment/m, because containers[name=manager].args, nodeSelector change"],
    ],
    [
      "Restarts",
      [reads, configMap("c", { a: "1" })],
      [reads, configMap("c", { a: "2" })],
      ["Deployment/m, because ConfigMap/c changes"],
    ],
    [
      "Images",
      [deployment("m", {}, { initContainers: [{ name: "init", image: "init:1" }] })],
      [deployment("m", { image: "new:2" })],
      [
        "example.com/manager:v1 to new:2, in container manager of Deployment/m",
        "removes init:1, in container init of Deployment/m",
      ],
    ],
    ["Pruned", [configMap("old", {}), crd("kept.io")], [], ["ConfigMap/old"]],
    [
      "CRDs",
      [crd("a.io", ["v0", "v1"]), crd("b.io", ["v1"])],
      [crd("a.io", ["v1", "v2"]), crd("b.io", ["v1", "v2"]), crd("c.io")],
      [
        "the storage version moves from v1 to v2 in widgets.a.io, widgets.b.io",
        "v0 is removed in widgets.a.io",
        "v2 is added in widgets.a.io, widgets.b.io",
        "adds widgets.c.io",
      ],
    ],
    ["CRDs", [crd("a.io", ["v1"])], [crd("a.io", ["v1"], { type: "object" })], []],
    ["CRDs", [crd("a.io", ["v1", "v2"])], [unserved], ["v1 is no longer served in widgets.a.io"]],
    [
      "Permissions",
      [role(rule(["get", "delete"], ["pods"]))],
      [role(rule(["get"], ["pods", "secrets"]), rule(["get"], ["jobs/status"], "batch", { resourceNames: ["x"] }))],
      ["ClusterRole/a gains get on secrets, jobs.batch/status[x]", "ClusterRole/a loses delete on pods"],
    ],
    [
      "Permissions",
      [role(rule(["get", "list"], ["pods"]))],
      [role(rule(["list"], ["pods"]), rule(["get"], ["pods"]))],
      [],
    ],
    ["Permissions", [role(rule(["get"], ["pods"]))], [role(rule(["*"], ["*"]))], ["ClusterRole/a gains * on *"]],
    [
      "Permissions",
      [role(rule(["get"], ["secrets"], "", { resourceNames: ["one"] }))],
      [role(rule(["get"], ["secrets"]), { verbs: ["get"], nonResourceURLs: ["/metrics"] })],
      ["ClusterRole/a gains get on secrets, /metrics"],
    ],
    [
      "Permissions",
      [binding("old")],
      [binding("new")],
      [
        "Group new gains ClusterRole/cluster-admin, by ClusterRoleBinding/a",
        "Group old loses ClusterRole/cluster-admin, by ClusterRoleBinding/a",
      ],
    ],
    ["Permissions", [role(rule(["get"], ["pods"]))], [], ["ClusterRole/a loses get on pods"]],
    [
      "Webhooks",
      [hooks({ name: "gone" }, { name: "kept", failurePolicy: "Ignore" })],
      [hooks({ name: "kept", failurePolicy: "Fail" }, { name: "new" })],
      ["adds new", "removes gone", "changes failurePolicy of kept"].map(
        (text) => `${text} in ValidatingWebhookConfiguration/a`,
      ),
    ],
  ])("%s, case %#", async (title, before, after, expected) => {
    expect(topic(await upgrade(before, after), title)).toEqual(expected);
  });

  const [oldCrd, newCrd] = [[crd("a.io", ["v1"])], [crd("a.io", ["v1", "v2"])]];
  const changed = [configMap("new", {})];
  const claim = object("v1", "PersistentVolumeClaim", {});

  test.each([
    ["a patch release", [], changed, {}, ["undoes this"]],
    [
      "a minor release",
      [],
      changed,
      { version: "v1.1.0", spec: { rollout: { stabilizationWindow: "24h" } } },
      ["undoes this only until the new pods have been ready for 24h; after that, the operator refuses the downgrade"],
    ],
    [
      "a new storage version",
      oldCrd,
      newCrd,
      {},
      [expect.stringMatching(/only until .* 3m.*stored in a new API version$/)],
    ],
    [
      "a new storage version that is written at once",
      oldCrd,
      newCrd,
      { spec: { rollout: { staged: false } } },
      ["does not undo this: objects are stored in a new API version"],
    ],
    ["a new CRD", [], oldCrd, {}, ["undoes this", "leaves the new CRDs in the cluster"]],
    ["a pruned volume", [claim], [], {}, ["undoes this", "does not bring back the data of PersistentVolumeClaim/a"]],
  ])("says whether a revert undoes %s", async (_, before, after, options, expected) => {
    expect(topic(await upgrade(before, after, options), "Revert")).toEqual(expected);
  });

  test("names the variables that become required", async () => {
    const [before, after] = [
      { a: "${A}", b: "${B:=1}" },
      { a: "${A}", b: "${B}", c: "${C}" },
    ].map((data) => [configMap("c", data)]);
    const spec = { configSecret: { name: "vars" }, variables: { B: "2" } };
    expect(topic(await upgrade(before, after, { spec, flags: " --no-secrets" }), "Variables")).toEqual([
      "B is now required, and is set in spec.variables",
      "C is now required, and must be in Secret vars, whose keys cannot be read",
    ]);
  });

  test("shows an edit of an encrypted value, which no field shows", async () => {
    const mounts = deployment("m", { envFrom: [{ secretRef: { name: "s" } }] });
    const file = (data) => [
      release([secret("s", { token: "${TOKEN}" }), mounts, deployment("other")]),
      secret("vars", { TOKEN: `ENC[AES256_GCM,data:${data},type:str]` }),
      sampleProvider("demo", { configSecret: { name: "vars" } }),
    ];
    const result = await run("diff -f new.yaml --against old.yaml", {
      files: { "old.yaml": file("AA"), "new.yaml": file("BB") },
    });
    expect([result.code, topic(result, "Restarts")]).toEqual([1, ["Deployment/m, if TOKEN has a new value"]]);
  });

  test("is left out where the fields say it all", async () => {
    const patched = sampleProvider("demo", { patches: [managerPatch({ workingDir: "/" }, { type: "strategic" })] });
    const files = { "old.yaml": [release(), sampleProvider("demo")], "new.yaml": [release(), patched] };
    expect((await run("diff -f new.yaml --against old.yaml", { files })).stdout).toMatch(
      /^\S+ demo\/demo\nupdate Deployment/,
    );
  });

  test.each(["text", "markdown", "json"])("holds no secret value as %s", async (format) => {
    const releases = [release([deployment("m")]), release([deployment("m", { image: "${REGISTRY}/m:2" })], "v1.0.1")];
    const objects = [
      secret("vars", { REGISTRY: "hunter2.example" }),
      sampleProvider("demo", { configSecret: { name: "vars" } }),
    ];
    const { stdout } = await onFiles(`diff -f p.yaml --to-version v1.0.1 -o ${format}`, ...releases, ...objects);
    expect([stdout.includes("***/m:2"), stdout.includes("hunter2")]).toEqual([true, false]);
  });
});

describe("-o markdown", () => {
  /** What Markdown would interpret: the text without its code blocks and code spans. */
  const outsideCode = (text) =>
    text.replace(/^(`{3,})\w*\n.*?\n\1$/gms, "").replace(/(?<!`)(`+)(?!`).+?(?<!`)\1(?!`)/g, "");
  const HOSTILE = "@EVIL `` ``` </details><img src=EVIL>\n```\n# EVIL [a](https://EVIL)";

  test("a code span holds any text on one line", () => {
    const texts = fc.string({ unit: fc.constantFrom("`", " ", "\n", "\r", "\\", "a", "<", "\u2028") });
    fc.assert(
      fc.property(texts, (text) => outsideCode(`x ${code(text)} y`) === "x  y"),
      { seed: 1 },
    );
  });

  test("users' text stays text, and the fields are folded", async () => {
    const after = [deployment("m", { image: HOSTILE, args: [HOSTILE] }), role(rule([HOSTILE], [HOSTILE]))];
    const { stdout } = await upgrade([deployment("m"), configMap(HOSTILE, {})], after, { flags: " -o markdown" });
    expect(stdout).toContain("EVIL");
    expect(outsideCode(stdout)).not.toContain("EVIL");
    expect(outsideCode(stdout).match(/<[^>]*>/g)).toEqual(["<details>", "<summary>", "</summary>", "</details>"]);
  });

  test.each([
    [1, 2000],
    [3, 400],
    [120, 10],
  ])("%i Providers with %i changed keys each fit in a comment, with every block closed", async (providers, keys) => {
    const data = (value) =>
      Object.fromEntries(Array.from({ length: keys }, (_, key) => [`key${key}`, value.repeat(40)]));
    const objects = Array.from({ length: providers }, (_, index) => `p${index}`).flatMap((name) => [
      releaseConfigMap(name, [configMap("c", data("a"))]),
      releaseConfigMap(name, [configMap("c", data("`"))], "v1.1.0"),
      sampleProvider(name),
    ]);
    const { stdout } = await onFiles("diff -f p.yaml --to-version v1.1.0 -o markdown", ...objects);
    expect(stdout.length).toBeLessThanOrEqual(65_000);
    expect(stdout.length).toBeGreaterThan(40_000);
    expect(stdout).toContain("no room for the rest");
    expect(stdout.match(/\*\*Revert:/g).length).toBe(Math.min(providers, 99));
    expect(outsideCode(stdout)).not.toMatch(/`|key\d/);
  });

  test("says so when nothing changes", async () => {
    const result = await onFiles("diff -f p.yaml --against p.yaml -o markdown", release(), sampleProvider("demo"));
    expect(result).toEqual({ code: 0, stdout: "Nothing changes in 1 Provider.\n", stderr: "" });
  });

  test("lint's findings stay text, and fit", async () => {
    const patches = Array.from({ length: 400 }, (_, index) => ({
      target: { kind: `K${index}` },
      name: `${HOSTILE}${index}`,
      patch: "a: b",
    }));
    const { stdout } = await onFiles("lint -f p.yaml -o markdown", release(), sampleProvider("demo", { patches }));
    expect(stdout).toMatch(
      /^\*\*1 Provider checked: 0 errors, 400 warnings\*\*\n.*EVIL.*no room for \d+ more findings\.\n$/s,
    );
    expect([stdout.length <= 65_000, outsideCode(stdout).includes("EVIL")]).toEqual([true, false]);
  });
});
