// How a ProviderPolicy reaches five Providers.
import { namespace, releaseConfigMap, sampleObjects, sampleProvider, useCluster } from "../support/cluster.js";
import { condition, deployment, eventually, labelPatch, manager, managerPatch, secret } from "../support/cluster.js";
import { cli } from "../support/cli.js";
import { annotated, PAST_DEADLINE, reportPods } from "../support/rollout.js";

const bed = useCluster();
const NAMES = ["a", "b", "c", "d", "cluster-api"];
const A = { configSecret: { name: "credentials" } };

const policy = (spec, name = "company") => ({
  apiVersion: "operator.cluster.x-k8s.io/v1alpha2",
  kind: "ProviderPolicy",
  metadata: { name },
  spec: { rollout: { stabilizationWindow: "0s" }, ...spec },
});
const withArg = (arg) => policy({ patches: [managerPatch({ args: [arg] })] });
const args = () => Promise.all(NAMES.map(async (name) => manager(await bed.get("Deployment", name)).args.join()));
const all = (value) => NAMES.map(() => value);
const rolled = (writes) =>
  writes.filter((write) => write.includes(" deployments ")).map((write) => write.split(" ")[2]);

async function put(object, reason = "Ready") {
  await bed.put(object);
  return (await bed.until(object, "Ready", reason === "Ready" ? "True" : "False", reason)).status;
}

async function restart() {
  await bed.operator.stop();
  await bed.startOperator([]);
  await bed.quiet();
}

async function failAt(name, arg) {
  bed.cluster.stuck.add(name);
  await eventually(async () => manager(await bed.get("Deployment", name)).args.includes(arg));
  await reportPods(bed, name, PAST_DEADLINE);
}

beforeAll(async () => {
  const objects = [deployment("a"), secret("token", { token: "${TOKEN}" })];
  await bed.create("a", A, objects);
  await bed.put(secret("credentials", { TOKEN: "the-first-token" }, "a"));
  await bed.until(sampleProvider("a"));
  for (const name of ["d", "c", "b"]) await bed.install(name);
});

test("a new policy reaches one Provider at a time, the core last", async () => {
  const before = bed.writes().length;
  bed.cluster.stuck.add("b");
  await bed.put(withArg("--one"));
  await eventually(async () => (await args())[1] === "--one");
  await bed.quiet();
  expect(await args()).toEqual(["--one", "--one", "--leader-elect", "--leader-elect", "--leader-elect"]);
  expect((await bed.read(policy())).status).toMatchObject({
    providers: ["InfrastructureProvider a/a", "InfrastructureProvider b/b"],
    pending: ["InfrastructureProvider c/c", "InfrastructureProvider d/d", "CoreProvider cluster-api/cluster-api"],
  });
  bed.cluster.stuck.clear();
  await bed.cluster.rollOut(await bed.get("Deployment", "b"));
  expect((await put(withArg("--one"))).providers).toHaveLength(5);
  expect(rolled(bed.writes().slice(before))).toEqual(NAMES);
  expect(await bed.writesDuring(restart)).toEqual([]);
});

test("an edit that one Provider's dry run refuses reaches none, and stops neither credentials nor a repair", async () => {
  const refused = { target: { kind: "Service", name: "d" }, patch: { spec: { type: "Nonsense" } } };
  const status = await put(policy({ patches: [managerPatch({ args: ["--two"] }), refused] }), "PolicyRefused");
  expect(status.heldUpBy).toBe("InfrastructureProvider d/d");
  expect(condition({ status }, "Stalled").message).toContain("Nonsense");

  await bed.put(secret("credentials", { TOKEN: "the-second-token" }, "a"));
  await eventually(async () => atob((await bed.get("Secret", "token", "a")).data.token) === "the-second-token");
  await bed.kubectl("delete service d -n d");
  await eventually(() => bed.get("Service", "d"));
  await bed.change("b", { patches: [labelPatch("Service", { own: "edit" })] });
  expect(await args()).toEqual(all("--one"));
  expect((await bed.until(sampleProvider("d"))).status.warnings).toEqual([expect.stringContaining("refuses it")]);
  expect(rolled(await bed.writesDuring(() => put(withArg("--one"))))).toEqual([]);
});

test("an edit that fails reaches one Provider, also across a restart and a further edit, and its revert mends that one", async () => {
  const before = bed.writes().length;
  await Promise.all([bed.put(withArg("--crash")), failAt("a", "--crash")]);
  expect((await put(withArg("--crash"), "RolloutFailed")).heldUpBy).toBe("InfrastructureProvider a/a");
  await restart();
  await put(policy({ ...withArg("--crash").spec, variables: { UNUSED: "x" } }), "RolloutFailed");
  await bed.quiet();
  expect(await args()).toEqual(["--crash", "--one", "--one", "--one", "--one"]);

  bed.cluster.stuck.clear();
  await put(withArg("--one"));
  expect(await args()).toEqual(all("--one"));
  expect(rolled(bed.writes().slice(before))).toEqual(["a", "a"]);
});

test("a policy whose selector cannot be read changes nothing, and a new Provider waits for it", async () => {
  const selector = { matchExpressions: [{ key: "tier", operator: "In", values: [] }] };
  const broken = policy({ selector, patches: [labelPatch("Service", { tier: "x" })] }, "broken");
  await put(broken, "InvalidSpec");
  const late = await bed.create("late");
  await bed.outcome(late, "WaitingForPolicy");
  expect((await bed.get("Service", "b")).metadata.labels.tier).toBeUndefined();
  await bed.remove(broken);
  await bed.until(late);
  expect(bed.writesTo("deployments", "late")).toHaveLength(1);
  expect(manager(await bed.get("Deployment", "late")).args).toEqual(["--one"]);
  await bed.remove(late);
});

test("a first install waits for the policies that its annotation names", async () => {
  const early = annotated(sampleProvider("early"), "after-policies", "company, later");
  await bed.put(namespace("early"), releaseConfigMap("early", sampleObjects("early")), early);
  expect((await bed.outcome(early, "WaitingForPolicy")).message).toContain("ProviderPolicy later");
  await bed.put(policy({}, "later"));
  await bed.until(early);
  await bed.remove(early);
});

test("a patch that matches nothing in one Provider is no warning, and one that matches nothing in any is", async () => {
  const patches = [...withArg("--one").spec.patches, labelPatch("Secret", { a: "b" }), labelPatch("Job", { a: "b" })];
  expect((await put(policy({ patches }))).warnings).toEqual([expect.stringMatching(/patches\[2\].*matches no object/)]);
  expect((await bed.until(sampleProvider("b"))).status.warnings ?? []).toEqual([]);
});

test("a setting that one commit moves from the Providers into a policy restarts nothing", async () => {
  const imageMirrors = [{ from: "example.com", to: "mirror.example" }];
  const specOf = (name, spec) => ({ ...(name === "a" && A), ...spec });
  for (const name of NAMES) await bed.change(name, specOf(name, { imageMirrors }));
  const writes = await bed.writesDuring(async () => {
    await bed.operator.stop();
    await bed.put(policy({ imageMirrors }, "mirror"), ...NAMES.map((name) => sampleProvider(name, specOf(name))));
    await bed.startOperator([]);
    await put(policy({ imageMirrors }, "mirror"));
    for (const name of NAMES) await bed.until(sampleProvider(name));
  });
  expect(rolled(writes)).toEqual([]);
  expect(manager(await bed.get("Deployment", "c")).image).toBe("mirror.example/manager:v1");
});

test("a deleted policy leaves one Provider at a time, and stops at the first that fails", async () => {
  await Promise.all([bed.remove(policy()), failAt("b", "--leader-elect")]);
  await bed.outcome(sampleProvider("b"), "WorkloadFailed");
  await restart();
  expect(await args()).toEqual(["--leader-elect", "--leader-elect", "--one", "--one", "--one"]);
  bed.cluster.stuck.clear();
  await bed.cluster.rollOut(await bed.get("Deployment", "b"));
  await eventually(async () => expect(await args()).toEqual(all("--leader-elect")));
});

test("with no operator, init takes a changed policy to every Provider", async () => {
  await bed.operator.stop();
  await bed.put(withArg("--init"));
  const kubeconfig = `--kubeconfig=${bed.cluster.plane.kubeconfig}`;
  const waited = await cli(["status", "--wait", "--offline", "--timeout=2s", kubeconfig]);
  expect(waited).toMatchObject({ code: 1, stderr: expect.stringContaining("ProviderPolicy company") });
  const { code, stderr } = await cli(["init", "-f", "p.yaml", kubeconfig], {
    files: { "p.yaml": [sampleProvider("c")] },
  });
  expect({ code, stderr }).toMatchObject({ code: 0 });
  expect(await args()).toEqual(all("--init"));
  expect(condition(await bed.read(policy()), "Ready").status).toBe("True");
});
