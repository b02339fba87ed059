import https from "node:https";
import { program } from "../../scripts/testbed/programs.js";
import { parseManifests } from "../../src/manifest/object.js";
import { printYaml } from "../../src/manifest/yaml/write.js";
import { cli, exec, folderWith } from "../support/cli.js";
import {
  eventually,
  labelPatch,
  managerPatch,
  namespace,
  releaseConfigMap,
  sampleObjects,
  sampleProvider,
  secret,
  sleep,
  useCluster,
} from "../support/cluster.js";
import { describeWith } from "../support/needs.js";
import { loopbackCertificate } from "../support/servers.js";

const bed = useCluster();
const as = (user) => bed.cluster.plane.writeKubeconfig(bed.cluster.plane.tokens[user]);
const metricsOf = async (operator) => (await fetch(`http://${operator.addressOf("metrics")}/metrics`)).text();

async function restart(flags) {
  await bed.operator.stop();
  return bed.startOperator(flags);
}

test("upstream's flags are accepted, and the probes answer", async () => {
  const flags =
    "--v=2 --watch-configsecret --watch-configmap=true --manager-concurrency 3 --profiler-address=:6060 --contention-profiling=false --logtostderr=true --leader-elect=false --tls-min-version=VersionTLS13";
  const operator = await restart(flags.split(" "));
  const statuses = ["healthz", "readyz", "other"].map(
    async (path) => (await fetch(`http://${operator.addressOf("probes")}/${path}`)).status,
  );
  expect(await Promise.all(statuses)).toEqual([200, 200, 404]);
});

test("metrics need a token that may get /metrics", async () => {
  const get = (token) =>
    new Promise((resolve) => {
      const options = { rejectUnauthorized: false, headers: token ? { authorization: `Bearer ${token}` } : {} };
      https.get(`https://${bed.operator.addressOf("metrics")}/metrics`, options, (response) =>
        resolve(response.resume().statusCode),
      );
    });
  await restart();
  await bed.kubectl("create serviceaccount nobody");
  const tokens = ["", "garbage", (await bed.kubectl("create token nobody")).trim(), bed.cluster.plane.tokens.admin];
  expect(await Promise.all(tokens.map(get))).toEqual([401, 401, 403, 200]);
});

describeWith("promtool")("open metrics", () => {
  test("pass promtool, under controller-runtime's names and ours", async () => {
    const operator = await restart(["--insecure-diagnostics"]);
    await bed.install("counted", { patches: [labelPatch("Nothing", { a: "b" })] });
    await bed.writesDuring(() => bed.kubectl("delete service counted -n counted"));
    const text = await metricsOf(operator);
    expect(await exec(program("promtool"), ["check", "metrics"], { input: text })).toEqual({
      code: 0,
      stdout: "",
      stderr: "",
    });
    const labels = 'kind="InfrastructureProvider",namespace="counted",name="counted"';
    for (const line of [
      'controller_runtime_reconcile_errors_total{controller="addonprovider"} 0',
      'workqueue_depth{controller="coreprovider",name="coreprovider"} 0',
      `provider_operator_ready{${labels}} 1`,
      `provider_operator_patch_warnings{${labels}} 1`,
      `provider_operator_drift_total{${labels},action="repaired"} 1`,
      `provider_operator_drift_total{${labels},action="reported"} 0`,
    ]) {
      expect(text).toContain(line);
    }
    expect(text).toMatch(/^rest_client_requests_total\{.*code="200"/m);
  });
});

test("--no-cross-namespace-refs refuses a Secret from elsewhere", async () => {
  await restart(["--no-cross-namespace-refs"]);
  await bed.put(secret("vars", {}, "default"));
  await bed.outcome(
    await bed.create("nosy", { configSecret: { name: "vars", namespace: "default" } }),
    "CrossNamespaceReference",
  );
  await bed.remove(sampleProvider("nosy"));
});

test("--namespace and --watch-filter each handle only their own, under a Lease of their own", async () => {
  await restart(["--namespace=inside", "--leader-elect"]);
  const shard = await bed.cluster.spawnOperator(["--watch-filter=blue", "--leader-elect"], as("operator-b")).logged();
  const [outside, labelled] = [await bed.create("outside"), sampleProvider("labelled")];
  labelled.metadata.labels = { "cluster.x-k8s.io/watch-filter": "blue" };
  await bed.put(namespace("labelled"), releaseConfigMap("labelled", sampleObjects("labelled")), labelled);
  await bed.install("inside");
  await bed.until(labelled);
  expect((await bed.read(outside)).metadata.finalizers).toBeUndefined();
  expect(await bed.kubectl("get leases -n default -o name")).toContain(
    "/controller-leader-election-capi-operator-blue\n",
  );
  await shard.stop("SIGTERM");
});

describe("two replicas", () => {
  const ELECTION = [
    "--leader-elect",
    "--leader-elect-lease-duration=5s",
    "--leader-elect-renew-deadline=4s",
    "--leader-elect-retry-period=500ms",
    "--insecure-diagnostics",
  ];
  const edit = (round) => bed.change("led", { patches: [labelPatch("Service", { round })] });
  const standBy = (user) => bed.cluster.spawnOperator(ELECTION, as(user)).logged("waiting for the leader Lease");
  const writesOf = (user) => bed.writes(new RegExp(`^${user}$`)).length;

  test("only the leader writes; killed, paused or stopped, it is replaced", async () => {
    const first = await restart(ELECTION);
    const second = await standBy("operator-b");
    const before = writesOf("operator-b");
    await bed.install("led");
    expect(writesOf("operator-b")).toBe(before);
    expect((await fetch(`http://${second.addressOf("probes")}/readyz`)).status).toBe(200);
    const status = (value) => `leader_election_master_status{name="controller-leader-election-capi-operator"} ${value}`;
    expect([await metricsOf(first), await metricsOf(second)]).toEqual([
      expect.stringContaining(status(1)),
      expect.stringContaining(status(0)),
    ]);

    await first.stop();
    await edit("killed");
    const third = await standBy("operator");
    await bed.quiet();

    second.child.kill("SIGSTOP");
    const whenPaused = writesOf("operator-b");
    await edit("paused");
    await bed.kubectl("delete service led -n led");
    second.child.kill("SIGCONT");
    expect(await second.exited).toBe(1);
    await sleep(200);
    expect([writesOf("operator-b"), second.logs.at(-1).message]).toEqual([whenPaused, "the leader Lease was lost"]);

    expect(await third.stop("SIGTERM")).toBe(0);
    expect((await bed.get("Lease", "controller-leader-election-capi-operator", "default")).spec.holderIdentity).toBe(
      "",
    );
  });
});

describe("the webhook", () => {
  const provider = (patches) => ({
    ...sampleProvider("hooked", { patches, suspend: true }),
    metadata: { name: "hooked", namespace: "default" },
  });
  const apply = (patches) =>
    exec(
      program("kubectl"),
      [`--kubeconfig=${bed.cluster.plane.kubeconfig}`, `--cache-dir=${bed.cluster.plane.folder}`, "apply", "-f", "-"],
      { input: printYaml(provider(patches)) },
    );
  const dryRun = (patches) => bed.kubectl("apply --dry-run=server -f -", printYaml(provider(patches)));
  const malformed = [{ taget: { kind: "Service" }, patch: "a: b" }];

  beforeEach(async () => {
    const { key, cert } = await loopbackCertificate();
    const operator = await restart([`--webhook-cert-dir=${folderWith({ "tls.key": key, "tls.crt": cert })}`]);
    // The shipped configuration, pointed at this process: no Service can route here.
    const shipped = parseManifests(await bed.kubectl("kustomize config/webhook"));
    const configuration = shipped.find(({ kind }) => kind === "ValidatingWebhookConfiguration");
    const [hook] = configuration.webhooks;
    hook.clientConfig = {
      url: `https://${operator.addressOf("webhook")}${hook.clientConfig.service.path}`,
      caBundle: btoa(cert),
    };
    await bed.put(configuration);
  });
  afterEach(() => bed.kubectl("delete validatingwebhookconfigurations --all"));

  test("refuses a malformed patch in lint's words", async () => {
    const [{ message }] = JSON.parse(
      (await cli("lint -f p.yaml -o json", { files: { "p.yaml": [provider(malformed)] } })).stdout,
    );
    await eventually(() => expect(dryRun(malformed)).rejects.toThrow(message));
    const policy = { ...provider(), kind: "ProviderPolicy", metadata: { name: "p" }, spec: { patches: malformed } };
    await expect(bed.kubectl("apply --dry-run=server -f -", printYaml(policy))).rejects.toThrow("taget");
  });

  test("admits a range, unless it has a digest", async () => {
    const send = (spec) => bed.kubectl("apply --dry-run=server -f -", printYaml({ ...provider(), spec }));
    const fetchConfig = { url: "https://mirror.example/v1.2.0/c.yaml", digest: `sha256:${"0".repeat(64)}` };
    await eventually(() => expect(dryRun(malformed)).rejects.toThrow("taget"));
    await expect(send({ version: "~1.2", fetchConfig })).rejects.toThrow(/range.*digest|digest.*range/);
    const patches = [managerPatch({ workingDir: "/" }, { versions: ">=1.2" })];
    expect(await send({ version: ">=1.1 <1.4", patches })).toContain("(server dry run)");
  });

  test("lets doubtful ones through, with warnings", async () => {
    await eventually(() => expect(dryRun(malformed)).rejects.toThrow("taget"));
    const { code, stderr } = await apply([
      { patch: "metadata: {labels: {a: b}}" },
      managerPatch({ resorces: {} }),
      labelPatch("deployment", { a: "b" }),
      managerPatch({ workingDir: "/" }),
    ]);
    expect([code, ...stderr.trim().split("\n")]).toEqual([
      0,
      "Warning: patches[0]: has no target, so it applies to every object",
      'Warning: patches[1]: spec.template.spec.containers[0].resorces: unknown field; did you mean "resources"?',
      'Warning: patches[2]: no built-in kind is called deployment; did you mean "Deployment"?',
    ]);
  });

  test("blocks nothing while the operator is down, nor the deletion of what got in meanwhile", async () => {
    const address = bed.operator.addressOf("webhook");
    const flags = bed.operator.child.spawnargs.slice(-1);
    await bed.operator.stop();
    expect((await apply(malformed)).code).toBe(0);
    await bed.startOperator([...flags, `--webhook-port=${address.split(":")[1]}`]);
    await bed.remove(provider());
  });
});
