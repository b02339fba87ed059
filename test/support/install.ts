import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Cluster } from "../../scripts/testbed/cluster.js";
import { ControlPlane } from "../../scripts/testbed/control-plane.js";
import { program } from "../../scripts/testbed/programs.js";
import { parseManifests } from "../../src/manifest/object.js";
import { printYaml } from "../../src/manifest/yaml/write.js";
import { folderWith, output } from "./cli.js";
import { CONTROLLERS, eventually, releaseConfigMap, sampleObjects } from "./cluster.js";

const INSTALL_LINE = /^helm (upgrade --install .*) -f values\.yaml$/m;
export const [, DOCUMENTED_INSTALL] = INSTALL_LINE.exec(readFileSync("docs/installation.md", "utf8"));

const HELM_FOLDERS = ["HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME", "KUBECACHEDIR"];
const OPERATOR = "provider-operator -n capi-operator-system";
// A server that believes it has a peer takes five seconds to establish a CRD, so an install that does not wait fails.
const SLOW_CRDS = { controllers: CONTROLLERS, apiServerFlags: ["--apiserver-count=2"] };

const SOURCES = [
  "package.json",
  "package-lock.json",
  ".npmrc",
  ".gitignore",
  ".dockerignore",
  "Dockerfile",
  "tsconfig.json",
  "tsconfig.build.json",
  "src",
  "crds",
  "config",
  "LICENSE",
  "scripts",
];

/** Packing builds, so it is done in a copy: other suites are running this checkout's build. */
export function copyOfSources() {
  const folder = folderWith();
  for (const name of SOURCES) cpSync(name, join(folder, name), { recursive: true });
  return folder;
}

export function helm(args, values) {
  const env = Object.fromEntries(HELM_FOLDERS.map((name) => [name, folderWith()]));
  return output(program("helm"), values ? [...args, "--values=-"] : args, { input: printYaml(values ?? {}), env });
}

/** The objects that the chart makes of `values`. */
export async function template(values, ...flags) {
  const release = ["provider-operator", "config/chart", "--namespace=capi-operator-system"];
  return parseManifests(await helm(["template", ...release, ...flags], values));
}

/** For each test, a cluster without even the Provider CRDs. */
export function useEmptyCluster() {
  const bed = {
    cluster: undefined,
    kubectl: (words) => bed.cluster.plane.kubectl(words.split(" ")),
    helm: (words, values) =>
      helm([...words.split(" "), `--kubeconfig=${bed.cluster.plane.kubeconfig}`, "--timeout=90s"], values),

    /** Runs the operator as the installed ServiceAccount, with the installed Deployment's flags. */
    async runInstalledOperator() {
      const { cluster } = bed;
      const token = await bed.kubectl(`create token ${OPERATOR}`);
      const [{ args }] = (await operatorDeployment()).spec.template.spec.containers;
      await cluster.playKubelet();
      const flags = [...args.slice(1), "--leader-elect-namespace=capi-operator-system", "--max-retry-delay=1s"];
      return cluster.spawnOperator(flags, cluster.plane.writeKubeconfig(token.trim())).logged();
    },

    /** Runs the documented command, and meanwhile what it waits for. `values` must hold the sample core provider. */
    async installChart(values, ...flags) {
      async function playCluster() {
        await eventually(() => bed.kubectl("get coreprovider cluster-api -n cluster-api"));
        await bed.cluster.put([releaseConfigMap("cluster-api", sampleObjects("cluster-api"))]);
        await playReplicaSet(await eventually(operatorDeployment));
        return bed.runInstalledOperator();
      }
      const [operator] = await Promise.all([playCluster(), bed.helm([DOCUMENTED_INSTALL, ...flags].join(" "), values)]);
      return operator;
    },
  };

  const operatorDeployment = async () => JSON.parse(await bed.kubectl(`get deployment ${OPERATOR} -o json`));

  /** Helm 3 judges a Deployment by its ReplicaSet. */
  async function playReplicaSet({
    apiVersion,
    kind,
    metadata: { name, namespace, uid },
    spec: { selector, template },
  }) {
    const ownerReferences = [{ apiVersion, kind, name, uid, controller: true }];
    const metadata = { name, namespace, ownerReferences, labels: selector.matchLabels };
    await bed.cluster.put([{ apiVersion, kind: "ReplicaSet", metadata, spec: { selector, template } }]);
    const status = JSON.stringify({ status: { observedGeneration: 1, replicas: 1, readyReplicas: 1 } });
    await bed.kubectl(`patch replicaset ${OPERATOR} --subresource=status --type=merge -p ${status}`);
  }

  beforeEach(async () => (bed.cluster = new Cluster(await ControlPlane.start(SLOW_CRDS))));
  afterEach(() => bed.cluster?.stop());
  return bed;
}
