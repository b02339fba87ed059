import { run } from "../cli/in-process.js";
import {
  deployment,
  managerPatch,
  manager,
  releaseConfigMap,
  sampleObjects,
  sampleProvider,
  secret,
  namespace,
  useCluster,
} from "../support/cluster.js";
import { readerKubeconfig } from "./reader.js";

const bed = useCluster();
const diff = (objects, flags = "", kubeconfig = bed.cluster.plane.kubeconfig) =>
  run(`diff -f p.yaml --kubeconfig ${kubeconfig} ${flags}`.trim(), { files: { "p.yaml": objects } });

test("the operator renders spec.variables, lets the Secret win a clash, and mirrors images", async () => {
  await bed.put(namespace("git"), secret("vars", { B: "from-secret" }, "git"));
  const spec = {
    configSecret: { name: "vars" },
    variables: { A: "first", B: "from-git" },
    imageMirrors: [{ from: "example.com", to: "mirror.example" }],
  };
  await bed.install("git", spec, [deployment("git", { args: ["--a=${A}", "--b=${B}"] })]);
  const { status } = await bed.change("git", { ...spec, variables: { ...spec.variables, A: "second" } });
  expect(manager(await bed.get("Deployment", "git"))).toMatchObject({
    image: "mirror.example/manager:v1",
    args: ["--a=second", "--b=from-secret"],
  });
  expect(status.lastChange.diff).toMatch(/--a=first.*--a=second/s);
  expect(JSON.stringify([status, await bed.events("git")])).toContain("spec.variables.B has no effect");
});

test("the summary has the permissions that go with a pruned role", async () => {
  await bed.install("pruned");
  const patches = [{ target: { kind: "ClusterRole" }, patch: "$patch: delete" }];
  const { stdout } = await diff([sampleProvider("pruned", { patches })]);
  expect(stdout).toMatch(/Pruned: +ClusterRole\/pruned\n +Permissions: ClusterRole\/pruned loses get on pods\n/);
});

test("the summary does not guess at an object that the caller may not read", async () => {
  await bed.install("unread");
  const rules = [{ apiGroups: ["", "apps", "operator.cluster.x-k8s.io"], resources: ["*"] }];
  const objects = sampleObjects("unread");
  objects[1].rules[0].verbs.push("list");
  const files = [releaseConfigMap("unread", objects, "v1.0.1"), sampleProvider("unread", { version: "v1.0.1" })];
  const { stdout } = await diff(files, "", await readerKubeconfig(bed, rules, "no-roles"));
  expect(stdout).toMatch(/Left out: +ClusterRole\/unread, which you may not read/);
  expect(stdout).not.toContain("Permissions:");
});

test("the annotation in the file permits a downgrade", async () => {
  await bed.put(namespace("down"), releaseConfigMap("down", sampleObjects("down"), "v1.1.0"));
  await bed.install("down", { version: "v1.1.0" });
  const lower = sampleProvider("down");
  expect(await diff([lower])).toMatchObject({ code: 2, stderr: expect.stringContaining("downgrades") });
  lower.metadata.annotations = { "operator.cluster.x-k8s.io/allow-downgrade": "v1.0.0" };
  expect((await diff([lower])).code).toBe(0);
});

describe("with Secrets that the files do not show", () => {
  const spec = { configSecret: { name: "vars" } };
  const encrypted = secret("vars", { TOKEN: "ENC[AES256_GCM,data:AA==,type:str]" });
  const edited = sampleProvider("hidden", {
    ...spec,
    patches: [managerPatch({ workingDir: "/" }, { type: "strategic" })],
  });
  let reader;

  beforeAll(async () => {
    await bed.put(namespace("hidden"), secret("vars", { TOKEN: "hunter2hunter2" }, "hidden"));
    const container = { args: ["--token=${TOKEN}"], envFrom: [{ secretRef: { name: "keys" } }] };
    await bed.install("hidden", spec, [secret("keys", { token: "${TOKEN}" }), deployment("hidden", container)]);
    const rules = [
      { apiGroups: ["apps", "operator.cluster.x-k8s.io", "apiextensions.k8s.io"], resources: ["*"] },
      { apiGroups: [""], resources: ["configmaps"] },
    ];
    reader = await readerKubeconfig(bed, rules);
  });

  test("the values of an encrypted Secret come from the cluster's copy", async () => {
    expect(await diff([encrypted, sampleProvider("hidden", spec)])).toEqual({ code: 0, stdout: "", stderr: "" });
  });

  test.each([
    ["an encrypted Secret", [encrypted], ""],
    ["--no-secrets", [], "--no-secrets"],
  ])("a reader who may not read Secrets sees only the real change, given %s", async (_, others, flags) => {
    const same = await diff([...others, sampleProvider("hidden", spec)], flags, reader);
    expect(same).toMatchObject({ code: 0, stdout: "", stderr: expect.stringContaining("were not compared") });
    const { code, stdout, stderr } = await diff([...others, edited], flags, reader);
    expect([code, stdout.match(/^ {2}[-+~] .*/gm)]).toEqual([
      1,
      ["  + spec.template.spec.containers[name=manager].workingDir: /"],
    ]);
    expect(stdout).toContain("not verified in advance");
    expect(stdout + stderr).not.toContain("hunter2");
  });

  test("such a reader is told of --no-secrets", async () => {
    expect(await diff([edited], "", reader)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("--no-secrets"),
    });
  });
});
