import { EXECUTABLE } from "../../scripts/testbed/operator.js";
import { Daemon } from "../../scripts/testbed/process.js";
import { folderWith } from "../support/cli.js";
import {
  configMap,
  eventually,
  labelPatch,
  manager,
  namespace,
  sampleObjects,
  sampleProvider,
  secret,
  useCluster,
} from "../support/cluster.js";
import { commandsOn } from "../support/commands.js";
import { isWatch, startProxy } from "../support/proxy.js";
import { CERT_MANAGER, ISSUER, releaseFiles } from "../support/repository.js";

const bed = useCluster({ operator: false });
const { succeeds, fails, writesOf } = commandsOn(bed);

/** Names the file that holds `objects`, and a repository with these releases. */
function init(releases, ...objects) {
  const file = objects.length > 0 ? ` -f ${folderWith({ "all.yaml": objects })}` : "";
  return `init --releases ${folderWith(releases)}${file}`;
}

function provider(name, spec = {}) {
  return { ...sampleProvider(name), spec: { version: "v1.0.0", ...spec } };
}

const release = (name, more = [], version) =>
  releaseFiles(`infrastructure-${name}`, [...sampleObjects(name), ...more], version);

beforeAll(async () => {
  await bed.put(...CERT_MANAGER);
  await succeeds(`${init(releaseFiles("cluster-api"))} -b - -c -`);
});

test("a provider is added to a cluster that has a core, without the defaults, and cert-manager is left alone", async () => {
  const releases = { ...release("added", [ISSUER]), "cert-manager/v9.0.0/cert-manager.yaml": CERT_MANAGER };
  const writes = await writesOf(async () => {
    const { stdout, stderr } = await succeeds(`${init(releases)} -i added`);
    expect(stdout).toBe("2 Providers Ready\n");
    expect(stderr).toContain("cert-manager: is there already, and stays as it is");
  });
  expect(writes).toContain("patch issuers own");
  expect(writes.filter((write) => /cert-manager|kubeadm|cluster-api/.test(write))).toEqual([]);
});

test("a release at a local path in clusterctl.yaml is stored for the operator", async () => {
  const url = `${folderWith(release("local"))}/${Object.keys(release("local")).find((path) => /components/.test(path))}`;
  const config = JSON.stringify({ providers: [{ name: "local", type: "InfrastructureProvider", url }] });
  for (let run = 0; run < 2; run++)
    await succeeds("init -i local --target-namespace local --clusterctl-config c.yaml", {
      files: { "c.yaml": config },
    });
  expect(Object.keys((await bed.read(provider("local"))).spec.fetchConfig)).toEqual(["selector"]);
  expect(await bed.get("Deployment", "local")).toBeDefined();
});

test("files bring patches and a Secret, which wins over the environment", async () => {
  const releases = release("files", [configMap("settings", { a: "${FIRST}", b: "${SECOND}", c: "${THIRD}" })]);
  const spec = {
    configSecret: { name: "own" },
    variables: { THIRD: "from the spec" },
    patches: [labelPatch("Service", { team: "platform" })],
  };
  const words = init(releases, provider("files", spec), secret("own", { FIRST: "from the file" }, "files"));
  const { stderr } = await succeeds(words, {
    env: { FIRST: "unused", SECOND: "from the environment", THIRD: "unused" },
  });
  expect(stderr).toMatch(
    /Secret own stays as it is, without FIRST from.*\n.*spec.variables stays as it is, without THIRD/,
  );
  const { data } = await bed.get("ConfigMap", "settings", "files");
  expect(data).toEqual({ a: "from the file", b: "from the environment", c: "from the spec" });
  expect((await bed.get("Service", "files")).metadata.labels.team).toBe("platform");
});

test("a flag does not change the version of an installed provider, but a file does", async () => {
  const releases = { ...release("step"), ...release("step", [configMap("new", {})], "v1.1.0") };
  await succeeds(`${init(releases)} -i step:v1.0.0 -n step`);
  expect(await fails(`${init(releases)} -i step:v1.1.0`)).toContain("infrastructure-step is installed at v1.0.0");
  const { stderr } = await succeeds(
    init(releases, provider("step", { version: "v1.1.0", rollout: { stabilizationWindow: "0s" } })),
  );
  expect(stderr).toContain("step/step: Ready at v1.1.0");
  expect(await bed.get("ConfigMap", "new", "step")).toBeDefined();
});

test("a changed variable reaches a provider that is given in a file again", async () => {
  const words = init(release("rotate", [configMap("settings", { token: "${TOKEN}" })]), provider("rotate"));
  await succeeds(words, { env: { TOKEN: "first" } });
  await succeeds(words, { env: { TOKEN: "second" } });
  expect((await bed.get("ConfigMap", "settings", "rotate")).data).toEqual({ token: "second" });
});

test("a changed or a new variable reaches a Ready provider that a flag names, and nothing else changes", async () => {
  const words = `${init(release("rekey", [configMap("settings", { key: "${KEY:=none}", b: "${MORE:=none}" })]))} -i rekey -n rekey`;
  const settings = async () => (await bed.get("ConfigMap", "settings", "rekey")).data;
  await succeeds(words);
  await succeeds(words, { env: { KEY: "old-key" } });
  expect(await settings()).toEqual({ key: "old-key", b: "none" });
  const { metadata } = await bed.read(provider("rekey"));
  await succeeds(words, { env: { KEY: "new-key", MORE: "more" } });
  expect(await settings()).toEqual({ key: "new-key", b: "more" });
  expect((await bed.read(provider("rekey"))).metadata.generation).toBe(metadata.generation);
  expect(await writesOf(() => succeeds(words, { env: { KEY: "new-key" } }))).toEqual([]);
});

test("a field that is removed from the files goes, whether init or a GitOps tool applies them next", async () => {
  const files = (variables) => [provider("handed", { variables }), configMap("mine", variables, "handed")];
  const live = async () => {
    const [{ spec }, { data }] = await Promise.all(files({}).map(bed.read));
    return [spec.variables, data];
  };
  await succeeds(init(release("handed"), ...files({ A: "1", B: "2", C: "3" })));
  await succeeds(init(release("handed"), ...files({ A: "1", B: "2" })));
  expect(await live()).toEqual(Array(2).fill({ A: "1", B: "2" }));
  await bed.put(...files({ A: "1", B: "2" }));
  await bed.put(...files({ A: "1" }));
  expect(await live()).toEqual(Array(2).fill({ A: "1" }));
});

test("when time runs out, init and status --wait say what they waited for, and a later run finishes", async () => {
  const words = init(release("slow"), provider("slow"));
  bed.cluster.stuck.add("slow");
  await eventually(async () =>
    expect(await fails(`${words} --timeout 2s`)).toMatch(/gave up after 2 s.*\n.*slow\/slow: Progressing: .*slow/),
  );
  expect(await fails("status -n slow --offline --wait --timeout 1s")).toMatch(/gave up after 1 s/);
  await bed.cluster.rollOut(await bed.get("Deployment", "slow"));
  await succeeds(words);
  expect((await succeeds("status -n slow --offline --wait")).stdout).toMatch(/slow +v1.0.0 +True/);
});

describe("beside a running operator", () => {
  let proxy;
  const earlier = (variables) => sampleProvider("earlier", { suspend: true, variables });
  beforeAll(async () => {
    proxy = await startProxy(bed.cluster.plane);
    await bed.cluster.put([namespace("earlier"), earlier({ A: "1", B: "2" })], "provider-operator");
    await bed.put(earlier({ A: "1", B: "2" }));
    // Like many a real operator, it has image overrides that the command knows nothing of.
    const config = folderWith({
      "clusterctl.yaml": "{overridesFolder: /a, images: {infrastructure-mirrored: {repository: mirror.example}}}",
    });
    const leading = ["--leader-elect", "--leader-elect-namespace=default", "--leader-elect-retry-period=500ms"];
    await bed.startOperator([...leading, `--clusterctl-config=${config}/clusterctl.yaml`], proxy.kubeconfig);
  });
  afterAll(async () => {
    await bed.operator.stop("SIGTERM");
    proxy.close();
  });

  test("the operator gives up the fields that an earlier init still owns", async () => {
    const managers = async () =>
      (await bed.read(earlier())).metadata.managedFields.map((one) => `${one.manager} ${one.operation}`);
    await eventually(async () => expect(await managers()).not.toContain("provider-operator Apply"));
    await bed.put(earlier({ A: "1" }));
    expect((await bed.read(earlier())).spec.variables).toEqual({ A: "1" });
  });

  test("the operator names an unused key of clusterctl.yaml", () =>
    expect(bed.operator.output).toContain("overridesFolder is not used"));

  test("init writes only the Provider and its inputs", async () => {
    const writes = await writesOf(() => succeeds(`${init(release("led"))} -i led`));
    expect([...new Set(writes.map((write) => write.split(" ")[1]))]).toEqual([
      "namespaces",
      "configmaps",
      "infrastructureproviders",
    ]);
    expect(bed.writes(/^operator$/)).toContain("patch deployments led");
  });

  test("init waits until a slow operator has applied a changed variable", async () => {
    const words = init(release("late", [configMap("settings", { token: "${TOKEN}" })]), provider("late"));
    await succeeds(words, { env: { TOKEN: "first" } });
    let letThrough;
    const held = new Promise((resolve) => (letThrough = resolve));
    proxy.before = async (request) => void (request.url.includes("/late/secrets") && !isWatch(request) && (await held));
    const { plane } = bed.cluster;
    const env = { TOKEN: "second", KUBECONFIG: plane.writeKubeconfig(plane.tokens["operator-b"]) };
    const run = new Daemon(process.execPath, [EXECUTABLE, ...words.split(" ")], env);
    await eventually(() => /late\/late: (Pending|Ready)/.test(run.output));
    const whileHeld = run.output;
    letThrough();
    expect(whileHeld).toContain("late/late: Pending: Secret late/infrastructure-late-variables has changed");
    expect(await run.exited).toBe(0);
    expect((await bed.get("ConfigMap", "settings", "late")).data).toEqual({ token: "second" });
  });

  test("init does not wait for a change that renders nothing new, though the operator renders otherwise", async () => {
    const mirrored = provider("mirrored", { configSecret: { name: "own" } });
    for (const UNUSED of ["first", "second"])
      await succeeds(`${init(release("mirrored"), mirrored, secret("own", { UNUSED }, "mirrored"))} --timeout 1m`);
    expect(manager(await bed.get("Deployment", "mirrored")).image).toMatch(/^mirror\.example\//);
  });

  test("--image does not add a second operator", async () => {
    const words = `${init(release("second"))} -i second --image r.example/operator:1`;
    expect(await fails(words)).toContain("the cluster has an operator that init did not install");
  });

  test("status --wait returns once the Provider is Ready", async () => {
    const waiting = succeeds("status -n awaited --offline --wait");
    await bed.create("awaited");
    expect((await waiting).stdout).toMatch(/awaited +v1.0.0 +True/);
  });

  test("status --wait fails when a Provider stalls, and shows why", async () => {
    await bed.create("stalled", { patches: [{ ...labelPatch("Absent", { a: "b" }), required: true }] });
    expect(await fails("status -n stalled --offline --wait")).toMatch(/stalled will not become Ready.*patches\[0\]/);
  });
});

test("a policy in the files is there for the first install, and a later one needs no Provider beside it", async () => {
  const ruled = provider("ruled");
  ruled.metadata.labels = { ruled: "yes" };
  const policy = (level) => ({
    apiVersion: "operator.cluster.x-k8s.io/v1alpha2",
    kind: "ProviderPolicy",
    // kustomize gives a namespace to every kind that it does not know.
    metadata: { name: "rules", namespace: "ruled" },
    spec: {
      selector: { matchLabels: { ruled: "yes" } },
      variables: { RULED_LEVEL: level },
      patches: [{ target: { kind: "Job" }, patch: { spec: { suspend: true } } }],
    },
  });
  const releases = release("ruled", [configMap("settings", { level: "${RULED_LEVEL}" })]);
  const level = () => bed.kubectl("get configmap settings -n ruled -o jsonpath={.data.level}");
  await succeeds(init(releases, ruled, policy("one")));
  expect(await level()).toBe("one");
  expect(await bed.kubectl("get infrastructureprovider ruled -n ruled -o jsonpath={.spec.variables}")).toBe("");

  await succeeds(init(releases, policy("two")));
  expect(await level()).toBe("two");
  expect((await succeeds("status --offline")).stdout).toMatch(
    /ProviderPolicy rules\n {2}warning: patches\[0\]: matches no/,
  );
  // Without the policy in the files, the cluster's counts.
  const live = await bed.kubectl("get infrastructureprovider ruled -n ruled -o yaml");
  await succeeds(`diff -f ${folderWith({ "all.yaml": live })}`);
});
