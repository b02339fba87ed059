import { readFileSync } from "node:fs";
import { delimiter, dirname } from "node:path";
import { program } from "../../scripts/testbed/programs.js";
import { parseManifests } from "../../src/manifest/object.js";
import { folderWith, output } from "../support/cli.js";
import { eventually, namespace, sampleObjects, sampleProvider } from "../support/cluster.js";
import { helm, useEmptyCluster } from "../support/install.js";
import { describeWith } from "../support/needs.js";

const UPSTREAM_CHART = "{apiVersion: v2, name: upstream, version: 0.28.0}";
const labels = { "clusterctl.cluster.x-k8s.io/core": "capi-operator" };
const labelled = (object) => ({ ...object, metadata: { ...object.metadata, labels } });
const clientConfig = { service: { name: "capi-operator-webhook-service", namespace: "capi-operator-system" } };

const upstreamCrds = () =>
  parseManifests(readFileSync("config/chart/crds/providers.yaml", "utf8")).map((crd) => {
    const conversion = { strategy: "Webhook", webhook: { clientConfig, conversionReviewVersions: ["v1"] } };
    const versions = crd.spec.versions.map(({ additionalPrinterColumns, ...version }) => version);
    return labelled({ ...crd, spec: { ...crd.spec, versions, conversion } });
  });

const upstreamWebhook = (type) => ({
  apiVersion: "admissionregistration.k8s.io/v1",
  kind: `${type}WebhookConfiguration`,
  metadata: { name: `capi-operator-${type.toLowerCase()}-webhook-configuration`, labels },
  webhooks: [
    {
      name: "providers.example.com",
      admissionReviewVersions: ["v1"],
      sideEffects: "None",
      clientConfig,
      rules: [{ apiGroups: ["operator.cluster.x-k8s.io"], apiVersions: ["*"], operations: ["*"], resources: ["*"] }],
    },
  ],
});

describeWith("helm", "kube-controller-manager")("docs/migration.md", () => {
  const bed = useEmptyCluster();
  const provider = sampleProvider("cluster-api");

  /** The shape of upstream's chart with its hooks off, when the release owns the Provider and its Namespace. */
  async function installUpstream() {
    await bed.cluster.installCrds(folderWith({ "crds.yaml": upstreamCrds() }));
    // As cert-manager does. The API server takes only a real certificate here.
    const caBundle = readFileSync(bed.cluster.plane.caFile, "base64");
    const injected = JSON.stringify({ spec: { conversion: { webhook: { clientConfig: { caBundle } } } } });
    await bed.kubectl(`patch -f crds --field-manager=cainjector --type=merge -p ${injected}`);
    const chart = folderWith({
      "Chart.yaml": UPSTREAM_CHART,
      "templates/all.yaml": [...sampleObjects("upstream").map(labelled), namespace("cluster-api"), provider],
    });
    await bed.helm(`install capi-operator ${chart} -n capi-operator-system --create-namespace`);
    await bed.cluster.put(["Mutating", "Validating"].map(upstreamWebhook));
    await eventually(() =>
      expect(bed.kubectl("label coreprovider --all -A a=b --dry-run=server")).rejects.toThrow("failed calling webhook"),
    );
  }

  function commandsOf(section, step) {
    const [, text] = readFileSync("docs/migration.md", "utf8").split(`## ${section}\n`);
    const blocks = [...text.split(/^\d\. |^#/m)[step].matchAll(/```sh\n(.*?)```/gs)].map(([, commands]) => commands);
    expect(blocks).not.toEqual([]);
    return blocks;
  }

  function runStep(number) {
    const PATH = [dirname(program("kubectl")), process.env.PATH].join(delimiter);
    const env = { PATH, KUBECONFIG: bed.cluster.plane.kubeconfig, KUBECACHEDIR: folderWith() };
    return output("bash", ["--norc", "-ec", commandsOf("From upstream", number).join("")], { env });
  }

  test("its steps replace a Helm release of upstream, and keep the Provider", async () => {
    await installUpstream();
    const { uid } = JSON.parse(await bed.kubectl("get coreprovider cluster-api -n cluster-api -o json")).metadata;
    await runStep(2);
    await runStep(3);
    await bed.installChart(
      { core: { "cluster-api": { namespace: "cluster-api", ...provider.spec } } },
      "--take-ownership",
    );
    await runStep(5);

    await expect(bed.helm("uninstall capi-operator -n capi-operator-system")).rejects.toThrow("not found");
    expect((await bed.cluster.until(provider)).metadata).toMatchObject({ uid, generation: 1 });
    expect(await bed.kubectl("get all,serviceaccounts,clusterroles -A -o name")).not.toContain("/upstream");
    expect(await bed.kubectl("get -f crds -o jsonpath={..conversion.strategy}")).toBe(Array(7).fill("None").join(" "));
  });

  test("going back, Helm installs upstream over this operator's CRDs, and keeps the Provider", async () => {
    await installUpstream();
    const uid = () => bed.kubectl("get coreprovider cluster-api -n cluster-api -o jsonpath={.metadata.uid}");
    const before = await uid();
    await runStep(2);
    await runStep(3);

    const chart = folderWith({ "Chart.yaml": UPSTREAM_CHART, "templates/crds.yaml": upstreamCrds() });
    const [, command] = commandsOf("Going back to upstream", 4);
    const isHelm3 = (await helm(["version", "--short"])).startsWith("v3");
    const words = command.match(/[^\s\\]+/g).filter((word) => !(isHelm3 && word === "--force-conflicts"));
    await bed.helm(words.slice(1).join(" ").replace("capi-operator/cluster-api-operator", chart));

    expect(await bed.kubectl("get -f crds -o jsonpath={..conversion.strategy}")).toBe(
      Array(7).fill("Webhook").join(" "),
    );
    expect(await uid()).toBe(before);
  });
});
