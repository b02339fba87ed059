// The operator runs here as a process with its Pod's ServiceAccount, so that a proxy can kill it at each of its writes.
import { writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Operator } from "../../scripts/testbed/operator.js";
import { kubeconfigOf } from "../../scripts/testbed/pods/servers.js";
import { killAtEveryWrite } from "../support/kill.js";
import { describeWith } from "../support/needs.js";
import { startProxy } from "../support/proxy.js";
import {
  bed,
  CRASH_MESSAGE,
  crashOrder,
  describeWithPods,
  expectBackAtOld,
  expectCommitted,
  install,
  MINUTES,
  NEW,
  podsOf,
  soon,
  upgradeWithoutCommit,
  whileWriting,
} from "./bed.js";

const OPERATOR_NAMESPACE = "--namespace=capi-operator-system";
const KINDS = "configmaps,secrets,services,serviceaccounts,deployments,clusterroles,clusterrolebindings,crds";
const ADMISSION = "mutatingwebhookconfigurations,validatingwebhookconfigurations";

async function scaleOperator(replicas) {
  await bed.cluster.kubectl(["scale", "deployment/provider-operator", OPERATOR_NAMESPACE, `--replicas=${replicas}`]);
  await soon(async () => expect(await podsOf({ name: "capi-operator-system" })).toHaveLength(replicas));
}

/** Runs `begin` with no operator, and then kills one at each write until `isDone` holds for the Provider's status. */
async function killedThroughout(provider, begin, isDone) {
  const folder = dirname(bed.cluster.kubeconfig);
  const token = await bed.cluster.kubectl(["create", "token", "provider-operator", OPERATOR_NAMESPACE]);
  const proxy = await startProxy({
    url: bed.api.origin,
    caFile: join(folder, "api.crt"),
    tokens: { operator: token.trim() },
    writeKubeconfig(token, server) {
      const config = kubeconfigOf(server, undefined, token);
      config.clusters[0].cluster["insecure-skip-tls-verify"] = true;
      writeFileSync(join(folder, "proxy.kubeconfig"), JSON.stringify(config));
      return join(folder, "proxy.kubeconfig");
    },
  });
  const host = { cluster: { spawnOperator: (flags, kubeconfig) => new Operator(kubeconfig, flags) } };
  try {
    await scaleOperator(0);
    await begin();
    return await killAtEveryWrite(host, proxy, async () => isDone((await provider.read()).status));
  } finally {
    await host.operator?.stop();
    proxy.close();
  }
}

/** What carries the provider's label is exactly what its inventory lists. */
async function expectNoOrphan(provider) {
  const selector = `--selector=cluster.x-k8s.io/provider=infrastructure-${provider.name}`;
  const listed = await bed.cluster.kubectl(["get", `${KINDS},${ADMISSION}`, "-A", selector, "--output=json"]);
  const live = JSON.parse(listed).items.map(({ kind, metadata }) => `${kind}/${metadata.name}`);
  const { inventory } = (await provider.read()).status;
  expect(live.sort()).toEqual(inventory.map(({ kind, name }) => `${kind}/${name}`).sort());
}

const isRolledBack = ({ conditions }) => conditions.some(({ reason }) => reason === "RolledBack");

describeWith("THOROUGH=1")("with real Pods", () =>
  describeWithPods("an operator that is killed at each write", () => {
    beforeEach(() => scaleOperator(1), 5 * MINUTES);
    const scenario = (name, body) => test(name, body, 15 * MINUTES);

    scenario("takes an upgrade through to the commit", async () => {
      const provider = await install("forward");
      const begin = () => provider.change({ version: NEW, rollout: { stabilizationWindow: "1s" } });
      await whileWriting(provider, async () => {
        expect(await killedThroughout(provider, begin, (status) => status.stableVersion === NEW)).toBeGreaterThan(9);
      });
      await expectCommitted(provider);
      await expectNoOrphan(provider);
    });

    scenario("rolls back from a pod that displaced the old one, and every manager keeps its fields", async () => {
      const provider = await install("displaced");
      await upgradeWithoutCommit(provider, { onFailure: "Rollback" });
      await whileWriting(provider, async () => {
        const begin = () => bed.api.apply(crashOrder(provider));
        expect(await killedThroughout(provider, begin, isRolledBack)).toBeGreaterThan(9);
      });
      await provider.until("Stalled", "True", new RegExp(CRASH_MESSAGE));
      await expectBackAtOld(provider);
      await expectNoOrphan(provider);
    });
  }),
);
