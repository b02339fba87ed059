import { printYamlDocuments } from "../../src/manifest/yaml/write.js";
import { cli, folderWith } from "../support/cli.js";
import { condition, eventually, manager, namespace, sampleObjects, useCluster } from "../support/cluster.js";
import { commandsOn } from "../support/commands.js";
import { CERT_MANAGER, certManagerProvider, ISSUER, releaseFiles } from "../support/repository.js";

const CLUSTERCTL_CORE = "clusterctl.cluster.x-k8s.io/core";
const [NAMESPACE, CERTIFICATES, ISSUERS, DEPLOYMENT] = CERT_MANAGER;
const VERSIONS = ["v1.19.6", "v1.20.2", "v1.21.1"];

function objectsAt(version) {
  const deployment = structuredClone(DEPLOYMENT);
  manager(deployment).image = `example.com/cert-manager:${version}`;
  return [NAMESPACE, CERTIFICATES, ISSUERS, deployment];
}

const withMetadata = (object, more) => ({ ...object, metadata: { ...object.metadata, ...more } });

/** As clusterctl marks what it installs, and as `init` did before cert-manager was a Provider. The file came from `helm template`. */
const marked = (object) =>
  withMetadata(object, {
    labels: {
      "clusterctl.cluster.x-k8s.io": "",
      [CLUSTERCTL_CORE]: "cert-manager",
      "app.kubernetes.io/managed-by": "Helm",
    },
    annotations: { "cert-manager.clusterctl.cluster.x-k8s.io/version": "v1.19.6" },
  });

const releases = folderWith({
  ...Object.fromEntries(VERSIONS.map((one) => [`cert-manager/${one}/cert-manager.yaml`, objectsAt(one)])),
  ...releaseFiles("cluster-api", [...sampleObjects("cluster-api"), ISSUER]),
});

describe("with an operator", () => {
  const bed = useCluster({ core: false });
  const provider = certManagerProvider();
  const apply = (verb, objects) => bed.kubectl(`${verb} -f -`, printYamlDocuments(objects));
  const ask = (spec) => bed.put(certManagerProvider({ rollout: { stabilizationWindow: "0s" }, ...spec }));

  beforeAll(async () => {
    await apply("create --field-manager clusterctl", objectsAt("v1.19.6").map(marked));
    const files = { "all.yaml": VERSIONS.map((version) => certManagerProvider({ version })) };
    await bed.kubectl("apply -f -", (await cli(`preload -f all.yaml --releases ${releases}`, { files })).stdout);
  });

  test("one that Helm manages is not taken over, in whichever namespace it runs", async () => {
    const labels = { "app.kubernetes.io/name": "cert-manager", "app.kubernetes.io/managed-by": "Helm" };
    const chart = withMetadata(DEPLOYMENT, { name: "tls-cert-manager", namespace: "default", labels });
    await bed.put(chart);
    await ask({ version: "v1.19.6" });
    const { message, status } = await bed.outcome(provider, "OwnedByAnotherProvider");
    expect([message, status.inventory]).toEqual([expect.stringMatching(/^Helm .*tls-cert-manager/), undefined]);
    await bed.remove(provider);
    await bed.remove(chart);
  });

  test("clusterctl's is adopted at the version that runs, with no core and no restart", async () => {
    const before = await bed.read(DEPLOYMENT);
    await ask({ version: "v1.21.1" });
    expect((await bed.outcome(provider, "ComponentsUpgradeError")).message).toContain("upgrade to v1.20 first");
    await ask({});
    const { status } = await bed.outcome(provider);
    expect([status.installedVersion, status.contract]).toEqual(["v1.19.6", undefined]);
    const { metadata, spec } = await bed.read(DEPLOYMENT);
    expect([metadata.uid, spec]).toEqual([before.metadata.uid, before.spec]);
    expect(metadata.labels).not.toHaveProperty([CLUSTERCTL_CORE]);
    expect(await bed.kubectl("get providers.clusterctl.cluster.x-k8s.io -A -o name")).toBe("");
  });

  test("it goes up by one minor", async () => {
    await ask({ version: "v1.20.2" });
    await bed.outcome(provider);
    expect(manager(await bed.read(DEPLOYMENT)).image).toBe("example.com/cert-manager:v1.20.2");
  });

  test("a Provider waits for a silent webhook without being Stalled, and goes on unprompted", async () => {
    const webhook = {
      name: "webhook.cert-manager.io",
      clientConfig: { url: "https://127.0.0.1:1/validate" },
      rules: [{ apiGroups: ["cert-manager.io"], apiVersions: ["*"], operations: ["CREATE"], resources: ["*"] }],
      ...{ sideEffects: "None", admissionReviewVersions: ["v1"] },
    };
    const kind = "ValidatingWebhookConfiguration";
    const silent = {
      apiVersion: "admissionregistration.k8s.io/v1",
      kind,
      metadata: { name: "silent" },
      webhooks: [webhook],
    };
    await bed.put(namespace("cluster-api"), silent);
    const probe = () =>
      apply("create --dry-run=server -n default", [ISSUER]).then(
        () => false,
        () => true,
      );
    await eventually(probe);
    const core = await bed.create("cluster-api", {}, [...sampleObjects("cluster-api"), ISSUER]);
    const { message, status } = await bed.outcome(core, "WaitingForCertManager");
    expect(message).toContain("webhook does not answer yet");
    expect(condition({ status }, "Stalled")).toBeUndefined();
    expect(await bed.get("Deployment", "cluster-api")).toBeUndefined();
    await bed.remove(silent);
    await bed.outcome(core);
  });
});

describe("init", () => {
  const bed = useCluster({ operator: false, crds: false });
  const { succeeds, fails } = commandsOn(bed);
  const INIT = `init --releases ${releases} -b - -c -`;

  test("waits for a cert-manager that is externallyProvisioned, until its timeout", async () => {
    const files = { "c.yaml": "cert-manager: {externallyProvisioned: true, timeout: 2s, version: v1.19.6}" };
    const said = await fails(`${INIT} --clusterctl-config c.yaml`, { files });
    expect(said).toContain("gave up after 2 s; cert-manager.timeout");
    expect([await bed.read(certManagerProvider()), await bed.read(CERTIFICATES)]).toEqual([undefined, undefined]);
  });

  test("finishes what an earlier init left half installed, at that version", async () => {
    const { labels } = marked(NAMESPACE).metadata;
    const installing = { ...labels, "operator.cluster.x-k8s.io/installing-cert-manager": "v1.19.6" };
    await bed.put(withMetadata(NAMESPACE, { labels: installing }));
    await bed.kubectl(
      "apply --server-side --field-manager provider-operator -f -",
      printYamlDocuments([marked(CERTIFICATES)]),
    );
    expect((await succeeds(INIT)).stdout).toBe("2 Providers Ready\n");
    expect(manager(await bed.read(DEPLOYMENT)).image).toBe("example.com/cert-manager:v1.19.6");
    expect(Object.keys((await bed.read(NAMESPACE)).metadata.labels).join()).not.toMatch(/installing|\/core/);
  });

  test("installs it anew where a deleted Provider has left only its CRDs", async () => {
    await succeeds("delete addon/cert-manager");
    expect(await bed.read(DEPLOYMENT)).toBeUndefined();
    await succeeds(`${INIT} --cert-manager-version v1.20.2`);
    expect(manager(await bed.read(DEPLOYMENT)).image).toBe("example.com/cert-manager:v1.20.2");
  });

  test("leaves it protected while a Certificate exists", async () => {
    await bed.put({ ...ISSUER, kind: "Certificate", metadata: { name: "shop", namespace: "default" } });
    await succeeds(INIT);
    const deleting = () => bed.kubectl("delete addonprovider cert-manager -n cert-manager --dry-run=server");
    await eventually(() =>
      deleting().then(
        () => false,
        ({ message }) => message.includes("Certificate default/shop"),
      ),
    );
    expect(await fails("delete addon/cert-manager")).toContain("is in use by Certificate default/shop");
  });
});
