import { readdirSync, readFileSync } from "node:fs";
import { API_VERSION } from "../../src/api/kinds.js";
import { parseManifests } from "../../src/manifest/object.js";
import { cli } from "./cli.js";
import { shared, testInput } from "./needs.js";

const provider =
  (kind, name, namespace, type) =>
  (spec = {}) => ({
    apiVersion: API_VERSION,
    kind,
    metadata: { name, namespace },
    spec: {
      version: "v1.12.0",
      fetchConfig: {
        selector: { matchLabels: { "provider.cluster.x-k8s.io/name": name, "provider.cluster.x-k8s.io/type": type } },
      },
      ...spec,
    },
  });

export const core = provider("CoreProvider", "cluster-api", "capi-system", "core");
export const bootstrap = provider("BootstrapProvider", "kubeadm", "capi-kubeadm-bootstrap-system", "bootstrap");
export const controlPlane = provider(
  "ControlPlaneProvider",
  "kubeadm",
  "capi-kubeadm-control-plane-system",
  "control-plane",
);
export const aws = provider("InfrastructureProvider", "aws", "elsewhere", "infrastructure");

/** The objects of the real-usage file with this number. */
export function realUsage(number) {
  const file = readdirSync(testInput("real-usage")).find((name) => name.startsWith(number));
  return parseManifests(readFileSync(testInput("real-usage", file), "utf8"));
}

/** Runs a command on these objects, with the real releases. */
export function onRealReleases(command, objects, ...flags) {
  return cli([command, "-f", "p.yaml", "--releases", shared("releases"), ...flags], { files: { "p.yaml": objects } });
}

export async function renderReal(...objects) {
  const { code, stdout, stderr } = await onRealReleases("render", objects, "-o", "json");
  if (code !== 0) throw new Error(stderr);
  return JSON.parse(stdout);
}

/** Creates each Provider's namespace, and applies what `preload` prints with plain kubectl. */
export async function preload(bed, ...providers) {
  await bed.put(
    ...providers.map(({ metadata }) => ({
      apiVersion: "v1",
      kind: "Namespace",
      metadata: { name: metadata.namespace },
    })),
  );
  await bed.kubectl("apply -f -", (await onRealReleases("preload", providers)).stdout);
}
