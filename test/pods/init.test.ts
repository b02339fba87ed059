import { certificateFor } from "../../scripts/testbed/pods/certificate.js";
import { PodCluster } from "../../scripts/testbed/pods/cluster.js";
import { OPERATOR_IMAGE } from "../../scripts/testbed/pods/images.js";
import { SampleProvider } from "../../scripts/testbed/pods/provider.js";
import { componentsOf } from "../../scripts/testbed/pods/release.js";
import { cli, folderWith } from "../support/cli.js";
import { releaseFiles } from "../support/repository.js";
import { describeIfPodsRun, MINUTES, OLD, soon } from "./bed.js";

async function release(label) {
  const name = `${label}-system`;
  const certificate = await certificateFor([`widgets.${name}.svc`]);
  return releaseFiles(label, componentsOf({ name, version: OLD, kinds: ["Widget"], certificate }), OLD);
}

describeIfPodsRun("init on an empty cluster whose Pods run", () => {
  let cluster;
  beforeEach(async () => void (cluster = await PodCluster.start()), 10 * MINUTES);
  afterEach(() => cluster?.stop());

  async function init(...flags) {
    const releases = folderWith({ ...(await release("cluster-api")), ...(await release("infrastructure-acme")) });
    const words = `init --kubeconfig ${cluster.kubeconfig} --releases ${releases} -b - -c - -i acme --timeout 8m`;
    const { code, stdout, stderr } = await cli([...words.split(" "), ...flags]);
    expect([code, stdout, stderr]).toEqual([0, "2 Providers Ready\n", expect.stringContaining("acme: Ready at")]);
  }

  async function expectWebhooksToAnswer() {
    const widget = new SampleProvider(cluster.api, "infrastructure-acme-system").object();
    // kube-proxy routes to a pod a moment after it turns ready.
    const created = await soon(() => cluster.api.apply({ ...widget, spec: { size: 1 } }));
    expect(created.spec.color).toBe("grey");
    await expect(cluster.api.apply({ ...widget, spec: { size: -1 } })).rejects.toThrow("must be zero or more");
  }

  const pods = async () => (await cluster.kubectl(["get", "pods", "-A", "-o", "name"])).trim().split("\n");

  test(
    "without --image it does the work itself, and an operator that it adds later restarts no pod",
    async () => {
      await init();
      await expectWebhooksToAnswer();
      const before = await pods();
      expect(before).toHaveLength(2);

      await init("--image", OPERATOR_IMAGE);
      await cluster.kubectl(["delete", "clusterrolebinding", "infrastructure-acme-system"]);
      await soon(() => cluster.kubectl(["get", "clusterrolebinding", "infrastructure-acme-system"]));
      expect(await pods()).toEqual([expect.stringContaining("provider-operator"), ...before]);
    },
    20 * MINUTES,
  );

  test(
    "with --image the operator's Pod does the work",
    async () => {
      await init("--image", OPERATOR_IMAGE);
      await expectWebhooksToAnswer();
      expect(await cluster.operatorLog()).toMatch(/Deployment\/widgets.*acme|acme.*Deployment\/widgets/);
    },
    20 * MINUTES,
  );
});
