import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../../scripts/testbed/programs.js";
import { parseManifests } from "../../src/index.js";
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
import { EDITS } from "../support/immutable-changes.js";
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

test.each(EDITS.map((edit, index) => ({ ...edit, name: `edit-${index}` })))(
  "the API server agrees with the offline check of $title",
  async ({ before, after, isRefused, name }) => {
    const placed = (object) => ({ ...object, metadata: { name, namespace: "default" } });
    await bed.cluster.client.apply(placed(before));
    const verdict = await bed.cluster.client.apply(placed(after), { dryRun: true }).then(
      () => "accepted",
      (error) => error.message,
    );
    expect(verdict).toMatch(
      isRefused ? /immutable|(?:cannot|may not) (?:be )?change|updates to statefulset spec/ : /^accepted$/,
    );
  },
);

test("a reader, who can make no dry run, is told of an immutable field and of a weaker deletion policy", async () => {
  const [{ before, after }] = EDITS;
  await bed.install("frozen", {}, [before]);
  const reader = await readerKubeconfig(bed, [{ apiGroups: ["*"], resources: ["*"] }], "reads-all");
  const changed = sampleProvider("frozen", { version: "v1.0.1", deletionPolicy: "Delete" });
  const { code, stderr } = await diff([releaseConfigMap("frozen", [after], "v1.0.1"), changed], "", reader);
  expect([code, stderr]).toEqual([
    2,
    expect.stringMatching(/spec.selector, which is immutable.*DeleteIfUnused to Delete/s),
  ]);
});

test("plan starts from what is installed, and the operator takes its step", async () => {
  await bed.install("planned");
  await bed.put(
    ...["v1.2.0", "v1.3.0"].map((version) => releaseConfigMap("planned", sampleObjects("planned"), version)),
  );
  await bed.change("planned", { version: "v1.9.9" }, "CAPIVersionIncompatibility");
  const { code, stdout, stderr } = await run(`plan -o json --kubeconfig ${bed.cluster.plane.kubeconfig}`);
  expect([code, stderr]).toEqual([0, expect.stringContaining("starts from v1.0.0, which runs")]);
  const version = JSON.parse(stdout).steps[0].versions["infrastructure-planned"];
  expect(version).toBe("v1.3.0");
  expect((await bed.change("planned", { version })).status.installedVersion).toBe("v1.3.0");
});

test("--prune shows the removal of a Provider that the files lack", async () => {
  await bed.install("lacking");
  const files = [sampleProvider("cluster-api")];
  expect((await diff(files)).stderr).not.toContain("lacking");
  const { code, stdout, stderr } = await diff(files, "--prune");
  expect([code, stdout]).toEqual([1, expect.stringContaining("delete Deployment/lacking")]);
  expect(stderr).toContain("lacking/lacking: the Provider is removed");
});

test("a new kind is held to the rights that the operator has in the cluster", async () => {
  const roles = parseManifests(readFileSync(join(ROOT, "config/default/rbac.yaml"), "utf8"))
    .filter(({ kind }) => kind.startsWith("Cluster"))
    .map((one) => (one.subjects ? { ...one, subjects: [{ ...one.subjects[0], namespace: "default" }] } : one));
  await bed.put(namespace("rights"), ...roles);
  const limits = { apiVersion: "v1", kind: "LimitRange", metadata: { name: "a" } };
  const files = [releaseConfigMap("rights", [limits, deployment("a")]), sampleProvider("rights")];
  expect((await diff(files)).stderr).toMatch(/^warning: .*RBAC lacks .* on limitranges, for LimitRange\/a;.*\n$/);
  await bed.put({
    ...sampleObjects("more")[1],
    metadata: { name: "more", labels: { "operator.cluster.x-k8s.io/aggregate-to-operator": "true" } },
    rules: [{ apiGroups: [""], resources: ["limitranges"], verbs: ["*"] }],
  });
  expect((await diff(files)).stderr).toBe("");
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

test("diff checks a policy against the cluster's Providers, by the labels that an apply leaves them", async () => {
  await bed.install("chosen");
  await bed.install("passed-over");
  await bed.kubectl("label infrastructureprovider chosen -n chosen tier=gold");
  const policy = (replicas) => ({
    apiVersion: "operator.cluster.x-k8s.io/v1alpha2",
    kind: "ProviderPolicy",
    metadata: { name: "gold" },
    spec: {
      selector: { matchLabels: { tier: "gold" } },
      patches: [{ target: { kind: "Deployment" }, patch: { spec: { replicas } } }],
    },
  });
  for (const others of [[], [sampleProvider("chosen"), sampleProvider("passed-over")]]) {
    const { code, stdout } = await diff([policy(2), ...others]);
    expect([code, stdout.match(/^InfrastructureProvider .*|(?<=\+ *\S*)replicas/gm)]).toEqual([
      1,
      ["InfrastructureProvider chosen/chosen", "replicas"],
    ]);
  }
  expect(await diff([policy(-1)])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("of ProviderPolicy gold"),
  });
});
