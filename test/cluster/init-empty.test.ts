import { EXECUTABLE } from "../../scripts/testbed/operator.js";
import { Daemon, eventually } from "../../scripts/testbed/process.js";
import { printYamlDocuments } from "../../src/manifest/yaml/write.js";
import { folderWith } from "../support/cli.js";
import {
  crd,
  manager,
  namespace,
  objectWrites,
  sampleObjects,
  sampleProvider,
  secret,
  useCluster,
} from "../support/cluster.js";
import { commandsOn } from "../support/commands.js";
import { WRITES_PER_KILL } from "../support/needs.js";
import { isWrite, startProxy } from "../support/proxy.js";
import { CERT_MANAGER, ISSUER, releaseFiles } from "../support/repository.js";
import { loopbackCertificate, serve } from "../support/servers.js";

const EMPTY = { operator: false, crds: false };
const PASSWORD = "correct-horse-battery";
const env = { ACME_PASSWORD: PASSWORD };
const credentials = secret("credentials", { password: "${ACME_PASSWORD}", region: "${ACME_REGION:=north}" });
const PROVIDERS = {
  ...releaseFiles("cluster-api", [...sampleObjects("cluster-api"), ISSUER, crd("core.example")]),
  ...releaseFiles("cluster-api", sampleObjects("cluster-api"), "v1.1.0"),
  ...releaseFiles("bootstrap-kubeadm"),
  ...releaseFiles("bootstrap-kubeadm", undefined, "v1.1.0"),
  ...releaseFiles("control-plane-kubeadm"),
  ...releaseFiles("infrastructure-acme", [...sampleObjects("infrastructure-acme"), credentials]),
};
const releases = folderWith({ ...PROVIDERS, "cert-manager/v1.2.3/cert-manager.yaml": CERT_MANAGER });
const INIT = `init --releases ${releases} --core cluster-api:v1.0.0`;

describe("on a cluster that stays empty", () => {
  const bed = useCluster(EMPTY);
  const { succeeds, fails } = commandsOn(bed);
  let writesBefore;
  beforeEach(() => void (writesBefore = bed.writes().length));
  afterEach(() => expect(bed.writes().slice(writesBefore)).toEqual([]));

  test("--dry-run lists what would be written, without a secret value", async () => {
    const { stdout, stderr } = await succeeds(`${INIT} -i acme --image r.example/operator:1 --dry-run`, { env });
    expect(stdout.split("\n")).toEqual(
      expect.arrayContaining([
        "AddonProvider cert-manager/cert-manager v1.2.3:",
        "  create CustomResourceDefinition/coreproviders.operator.cluster.x-k8s.io",
        "  create Deployment/provider-operator in capi-operator-system",
        "InfrastructureProvider infrastructure-acme-system/acme v1.0.0:",
        "  create Secret/credentials in infrastructure-acme-system",
        "  create Issuer/own in cluster-api-system",
      ]),
    );
    expect(stdout + stderr).not.toContain(PASSWORD);
  });

  const files = {
    "acme.yaml": [sampleProvider("acme")],
    "typo.yaml": [sampleProvider("cluster-api", { patches: [{ taget: {}, patch: {} }] })],
  };
  test.each([
    [`${INIT} -i acme`, "infrastructure-acme: the release needs ACME_PASSWORD"],
    [`${INIT} -i acme:v9.0.0`, "has no v9.0.0; it has v1.0.0"],
    [`${INIT} -i acme:newest`, '"acme:newest" is neither NAME nor NAME:VERSION'],
    [`${INIT} -i acme,acme`, "infrastructure-acme is named twice"],
    [`${INIT} --cert-manager-version v2.0.0`, "has no v2.0.0; it has v1.2.3"],
    [`${INIT} --target-namespace Not_A_Name`, 'the namespace "Not_A_Name" must'],
    [`${INIT} --timeout soon`, "--timeout"],
    [`${INIT} --image=`, "--image must name the operator's image"],
    [`init --releases ${releases} --core other`, "cluster-api"],
    [`init --releases ${releases} --core -`, "the core provider cannot be left out"],
    [`init --releases ${releases} -f acme.yaml`, "neither the files nor the cluster have a CoreProvider"],
    [`init --releases ${releases} -f typo.yaml`, 'did you mean "target"?'],
    [`init --releases ${folderWith(PROVIDERS)} --core cluster-api:v1.0.0`, "cert-manager: the cluster has none"],
    ["status --wait", "the cluster has no Provider CRDs"],
    ["delete core/cluster-api", "there is no CoreProvider cluster-api"],
  ])("bad input %# is refused", async (words, message) => {
    expect(await fails(words, { files })).toContain(message);
  });

  test("an object that the API server would refuse is found before anything is written", async () => {
    const patches = [{ target: { kind: "Service" }, patch: [{ op: "replace", path: "/spec/ports/0/port", value: 0 }] }];
    const core = sampleProvider("cluster-api", { patches, fetchConfig: undefined });
    const files = { "core.yaml": JSON.stringify(core) };
    expect(await fails(`init --releases ${releases} -f core.yaml`, { files })).toMatch(/Service\/cluster-api.*port/);
  });
});

describe("with clusterctl's flags", () => {
  const bed = useCluster(EMPTY);
  const { succeeds, writesOf } = commandsOn(bed);

  test("init installs all, and neither a second run nor a later operator changes anything", async () => {
    const first = await succeeds(`${INIT} --infrastructure acme`, { env });
    expect(first.stdout).toBe("5 Providers Ready\n");
    expect(first.stderr).toMatch(/cert-manager: installing v1.2.3\n[^]*\/acme: Ready at v1.0.0\n/);
    expect(first.stderr).not.toContain(PASSWORD);
    const { data } = await bed.get("Secret", "credentials", "infrastructure-acme-system");
    expect(data).toEqual({ password: btoa(PASSWORD), region: btoa("north") });
    expect(await bed.get("ConfigMap", "core-cluster-api-v1.0.0-preload", "cluster-api-system")).toBeDefined();
    expect(await bed.get("Issuer", "own", "cluster-api-system")).toBeDefined();
    // A provider's CRDs are written while cert-manager starts, and only once. Its pods wait for their certificates.
    const inOrder = / (widgets\.core\.example|own)$|deployments (cert-manager|cluster-api)$/;
    expect(bed.writes(/^operator-b$/).filter((write) => inOrder.test(write))).toEqual([
      "patch deployments cert-manager",
      "patch customresourcedefinitions widgets.core.example",
      "patch issuers own",
      "patch deployments cluster-api",
    ]);
    const records = await bed.kubectl("get providers.clusterctl.cluster.x-k8s.io -A -o json");
    expect(JSON.parse(records).items.map(({ metadata, version }) => `${metadata.name} ${version}`)).toEqual([
      "bootstrap-kubeadm v1.0.0",
      "cluster-api v1.0.0",
      "control-plane-kubeadm v1.0.0",
      "infrastructure-acme v1.0.0",
    ]);

    expect(await writesOf(() => succeeds(`${INIT} --infrastructure acme`))).toEqual([]);

    await bed.startOperator();
    await bed.quiet();
    expect(bed.writes(/^operator$/)).toEqual([]);
    await bed.kubectl("delete service infrastructure-acme -n infrastructure-acme-system");
    await bed.kubectl("wait service/infrastructure-acme -n infrastructure-acme-system --for=create --timeout=60s");
  });
});

describe("with a core that only the API server refuses", () => {
  const bed = useCluster(EMPTY);

  test("init installs no other provider", async () => {
    const quota = {
      apiVersion: "v1",
      kind: "ResourceQuota",
      metadata: { name: "none", namespace: "cluster-api-system" },
    };
    await bed.put(namespace("cluster-api-system"), { ...quota, spec: { hard: { services: "0" } } });
    const status = { hard: { services: "0" }, used: { services: "0" } };
    await bed.patch(quota, { status }, "quota-controller", "status");
    const run = new Daemon(process.execPath, [
      EXECUTABLE,
      ...INIT.split(" "),
      `--kubeconfig=${bed.cluster.plane.kubeconfig}`,
    ]);
    await eventually(() =>
      expect(run.output).toMatch(/cluster-api: .*exceeded quota.*kubeadm: WaitingForCoreProviderReady/s),
    );
    await run.stop();
    expect(await bed.get("Deployment", "bootstrap-kubeadm", "bootstrap-kubeadm-system")).toBeUndefined();
  });
});

describe("with a mirror in clusterctl.yaml", () => {
  const bed = useCluster(EMPTY);
  const { succeeds } = commandsOn(bed);

  test("init downloads each file once, and a later operator needs neither the mirror nor that file", async () => {
    const served = { ...PROVIDERS, "cert-manager/v1.2.3/cert-manager.yaml": CERT_MANAGER };
    const text = (content) => (Array.isArray(content) ? printYamlDocuments(content) : content);
    const mirror = await serve(
      Object.fromEntries(Object.entries(served).map(([path, one]) => [`/${path}`, text(one)])),
    );
    const config = {
      providers: [
        // The core's version wins over the one in this address.
        { name: "kubeadm", type: "BootstrapProvider", url: `${mirror.url}/bootstrap-kubeadm/v1.1.0/components.yaml` },
        { name: "cluster-api", type: "CoreProvider", url: `${mirror.url}/cluster-api/v1.0.0/components.yaml` },
        {
          name: "acme",
          type: "InfrastructureProvider",
          url: `${mirror.url}/infrastructure-acme/v1.0.0/components.yaml`,
        },
      ],
      "cert-manager": { url: `${mirror.url}/cert-manager/latest/cert-manager.yaml`, version: "v1.2.3" },
      images: { all: { repository: "registry.example/capi" } },
      ACME_PASSWORD: "loses to the environment",
      ACME_REGION: "south",
    };
    const files = { "clusterctl.yaml": JSON.stringify(config), "ca.pem": (await loopbackCertificate()).cert };
    const options = { files, env: { ...env, SSL_CERT_FILE: "ca.pem", PROVIDER_OPERATOR_CACHE_DIR: "off" } };
    await succeeds("init -c - -i acme --target-namespace capi --clusterctl-config clusterctl.yaml", options);

    expect((await bed.list("Deployment")).map((one) => `${one.metadata.namespace} ${manager(one).image}`)).toEqual(
      ["capi", "capi", "capi", "cert-manager"].map((space) => `${space} registry.example/capi/manager:v1`),
    );
    expect((await bed.get("Secret", "credentials", "capi")).data).toEqual({
      password: btoa(PASSWORD),
      region: btoa("south"),
    });
    expect(await bed.kubectl("get bootstrapproviders -n capi -o jsonpath={..installedVersion}")).toBe("v1.0.0");
    await bed.startOperator();
    await bed.quiet();
    expect(bed.writes(/^operator$/)).toEqual([]);
    expect(mirror.requests).toHaveLength(7);
  });
});

describe("after an interruption", () => {
  const bed = useCluster(EMPTY);
  const { succeeds, writesOf } = commandsOn(bed);

  test("init that is killed as new writes land is finished by the next run", async () => {
    const words = `${INIT} -c - -i acme`;
    const proxy = await startProxy(bed.cluster.plane);
    const seen = new Set();
    let run;
    proxy.after = async (request) => {
      const write = `${request.method} ${request.url}`;
      if (!isWrite(request) || seen.has(write)) return;
      seen.add(write);
      if (seen.size % WRITES_PER_KILL === 0) await run.stop();
    };
    let kills = -1;
    do {
      kills++;
      run = new Daemon(process.execPath, [EXECUTABLE, ...words.split(" "), `--kubeconfig=${proxy.kubeconfig}`], env);
    } while ((await run.exited) === null);
    proxy.close();

    expect(run.output).toContain("4 Providers Ready");
    expect(kills * WRITES_PER_KILL).toBeGreaterThan(10);
    expect((await bed.list("Deployment")).map(({ metadata }) => metadata.name)).toEqual([
      "bootstrap-kubeadm",
      "cert-manager",
      "cluster-api",
      "infrastructure-acme",
    ]);
    expect(objectWrites(await writesOf(() => succeeds(words)))).toEqual([]);
  });
});
