// Installs the example provider on a local control plane, then adds its patches one by one and shows each effect.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { asList } from "../src/manifest/json.js";
import { parseManifests } from "../src/manifest/object.js";
import { getAt, setAt } from "../src/manifest/path.js";
import { printYaml } from "../src/manifest/yaml/write.js";
import { Cluster } from "./testbed/cluster.js";
import { EXECUTABLE } from "./testbed/operator.js";
import { eventually } from "./testbed/process.js";
import { CONTROL_PLANE_PROGRAMS, installPrograms } from "./testbed/programs.js";

const EXAMPLE = "examples/provider.yaml";
const DEPLOYMENT = ["--namespace=capi-system", "deployment/sample-controller-manager"];

const step = (title: string, text = ""): void => console.log(`\n== ${title}\n${text.trimEnd()}`.trimEnd());
const run = (...args: string[]): string => execFileSync(process.execPath, [EXECUTABLE, ...args], { encoding: "utf8" });

async function show(cluster: Cluster): Promise<void> {
  const { plane } = cluster;
  const [provider = {}] = parseManifests(readFileSync(EXAMPLE, "utf8"));
  const patches = asList(getAt(provider, ["spec", "patches"]));
  await cluster.playKubelet();
  await cluster.spawnOperator().logged();
  await plane.kubectl(["create", "namespace", "capi-system"]);
  await plane.kubectl(["apply", "-f", "-"], run("preload", "-f", EXAMPLE, "--releases", "examples/repository"));

  for (const [index, patch] of patches.entries()) {
    await plane.kubectl(
      ["apply", "-f", "-"],
      printYaml(setAt(provider, ["spec", "patches"], patches.slice(0, index + 1))),
    );
    const { status } = await cluster.until(provider);
    step(index === 0 ? "Installing, with a first patch" : "Adding a patch", printYaml([patch]));
    console.log(`\nIn the cluster:\n${status?.lastChange?.diff?.replace(/^/gm, "  ")}`);
  }

  await plane.kubectl(["set", "image", ...DEPLOYMENT, "manager=example.com/other:v0"]);
  const repair = await eventually(async () => {
    const { diff = "" } = (await cluster.until(provider)).status?.lastChange ?? {};
    return diff.includes("drift") && diff;
  });
  step("Someone runs kubectl set image, and the operator undoes it", String(repair));
  step("provider-operator status", run("status", "--offline", `--kubeconfig=${plane.kubeconfig}`));
}

await installPrograms(CONTROL_PLANE_PROGRAMS);
step(
  "Starting etcd, kube-apiserver and the operator on loopback",
  "There is no kubelet: the demo reports each Deployment as rolled out.",
);
const cluster = await Cluster.start();
const interrupted = Promise.race(["SIGINT", "SIGTERM"].map((signal) => once(process, signal)));
try {
  await Promise.race([show(cluster), interrupted]);
  if (process.argv.includes("--keep")) {
    step("Running until Ctrl-C", `export KUBECONFIG=${cluster.plane.kubeconfig}`);
    await interrupted;
  }
} finally {
  await cluster.stop();
}
process.exit();
