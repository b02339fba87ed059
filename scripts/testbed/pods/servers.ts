import { mkdirSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Certificate } from "./certificate.js";
import { pathOf } from "./programs.js";
import { NODE_ADDRESS, type Sandbox } from "./sandbox.js";

export const API_PORT = 6443;
export const API_HOSTS = ["127.0.0.1", NODE_ADDRESS, "10.96.0.1"];
export const NODE_NAME = "node";
export const PAUSE_IMAGE = "localhost/pause:1";

export function kubeconfigOf(server: string, caFile: string, token: string): object {
  return {
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name: "pods", cluster: { server, "certificate-authority": caFile } }],
    users: [{ name: "admin", user: { token } }],
    contexts: [{ name: "pods", context: { cluster: "pods", user: "admin" } }],
    "current-context": "pods",
  };
}

export function startApiServer(sandbox: Sandbox, { key, cert }: Certificate, token: string): void {
  const keyFile = sandbox.write("api.key", key);
  const certFile = sandbox.write("api.crt", cert);
  sandbox.serve("etcd", [`--data-dir=${join(sandbox.folder, "etcd")}`, "--unsafe-no-fsync", "--log-level=error"]);
  sandbox.serve("kube-apiserver", [
    "--etcd-servers=http://127.0.0.1:2379",
    `--secure-port=${API_PORT}`,
    `--advertise-address=${NODE_ADDRESS}`,
    "--service-cluster-ip-range=10.96.0.0/16",
    `--tls-cert-file=${certFile}`,
    `--tls-private-key-file=${keyFile}`,
    `--token-auth-file=${sandbox.write("tokens.csv", `${token},admin,admin,system:masters\n`)}`,
    "--authorization-mode=RBAC",
    "--service-account-issuer=https://kubernetes.default.svc",
    `--service-account-key-file=${certFile}`,
    `--service-account-signing-key-file=${keyFile}`,
    "--kubelet-preferred-address-types=InternalIP",
  ]);
}

/** Starts containerd, and returns the path of its socket. Control groups are read-only here, so no limit is enforced. */
export function startRuntime(sandbox: Sandbox): string {
  const socket = join(sandbox.folder, "containerd.sock");
  const ipam = { type: "host-local", subnet: "10.244.0.0/24", routes: [{ dst: "0.0.0.0/0" }] };
  const networks = join(sandbox.folder, "cni");
  mkdirSync(networks);
  sandbox.write("cni/pods.conflist", { cniVersion: "1.0.0", name: "pods", plugins: [{ type: "ptp", ipam }] });
  // In rootless mode, runc goes on when it cannot create a control group.
  const runc = sandbox.write("runc", `#!/bin/sh\nexec "${pathOf("runc")}" --rootless=true "$@"\n`, 0o700);
  const config = `
    version = 2
    root = "${join(sandbox.folder, "containerd")}"
    disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]
    [grpc]
    address = "${socket}"
    [plugins."io.containerd.grpc.v1.cri"]
    sandbox_image = "${PAUSE_IMAGE}"
    disable_apparmor = true
    disable_cgroup = true
    restrict_oom_score_adj = true
    cni.bin_dir = "${dirname(pathOf("ptp"))}"
    cni.conf_dir = "${networks}"
    containerd.runtimes.runc.runtime_type = "io.containerd.runc.v2"
    containerd.runtimes.runc.options.BinaryName = "${runc}"`;
  sandbox.serve("containerd", [`--config=${sandbox.write("containerd.toml", config)}`]);
  return socket;
}

/** Starts everything that needs the API server: the controllers, the scheduler, the kubelet and kube-proxy. */
export function startNode(sandbox: Sandbox, runtimeSocket: string, token: string): void {
  const file = (name: string): string => join(sandbox.folder, name);
  const config = kubeconfigOf(`https://${NODE_ADDRESS}:${API_PORT}`, file("api.crt"), token);
  const kubeconfig = `--kubeconfig=${sandbox.write("node.kubeconfig", config)}`;
  const alone = [kubeconfig, "--leader-elect=false", "--secure-port=0"];
  sandbox.serve("kube-scheduler", alone);
  sandbox.serve("kube-controller-manager", [
    ...alone,
    `--root-ca-file=${file("api.crt")}`,
    `--service-account-private-key-file=${file("api.key")}`,
    `--flex-volume-plugin-dir=${file("volume-plugins")}`,
  ]);

  const kubelet = {
    apiVersion: "kubelet.config.k8s.io/v1beta1",
    kind: "KubeletConfiguration",
    containerRuntimeEndpoint: `unix://${runtimeSocket}`,
    volumePluginDir: file("volume-plugins"),
    resolvConf: "",
    // `kubectl logs` goes through the API server, which has no client certificate here.
    authentication: { anonymous: { enabled: true }, webhook: { enabled: false } },
    authorization: { mode: "AlwaysAllow" },
    // The kubelet must do without control groups, and accept the machine as it is.
    featureGates: { KubeletInUserNamespace: true },
    cgroupsPerQOS: false,
    enforceNodeAllocatable: [],
    failCgroupV1: false,
    failSwapOn: false,
    oomScoreAdj: 0,
    // A full disk or a busy machine must cost no Pod and no image.
    localStorageCapacityIsolation: false,
    evictionHard: { "memory.available": "0%", "nodefs.available": "0%", "imagefs.available": "0%" },
    imageGCHighThresholdPercent: 100,
  };
  const asNode = [kubeconfig, `--hostname-override=${NODE_NAME}`];
  sandbox.serve("kubelet", [
    ...asNode,
    `--config=${sandbox.write("kubelet.json", kubelet)}`,
    `--root-dir=${file("kubelet")}`,
    `--node-ip=${NODE_ADDRESS}`,
  ]);
  // A zero leaves the kernel's connection tracking as it is.
  const conntrack = ["max-per-core", "tcp-timeout-established", "tcp-timeout-close-wait"];
  sandbox.serve("kube-proxy", [
    ...asNode,
    "--oom-score-adj=0",
    ...conntrack.map((setting) => `--conntrack-${setting}=0`),
  ]);
}
