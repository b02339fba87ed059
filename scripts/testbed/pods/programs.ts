import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { findProgram, ROOT } from "../programs.js";

/** `.ci/run` unpacks Debian's packages here, because installing them would start services. */
const DEBIAN = join(ROOT, ".tools", "debian");
const FOLDERS = [
  ...["usr/bin", "usr/sbin", "usr/lib/cni"].map((folder) => join(DEBIAN, folder)),
  ...["/usr/sbin", "/usr/lib/cni", "/opt/cni/bin"],
];

const KUBERNETES = ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy", "kubelet"];
const RUNTIME = ["containerd", "containerd-shim-runc-v2", "ctr", "runc", "ptp", "host-local", "loopback"];
const SYSTEM = ["kubectl", "ip", "iptables", "unshare", "nsenter", "findmnt", "ldd", "tar", "sleep"];
export const PROGRAMS = [...KUBERNETES, ...RUNTIME, ...SYSTEM];

export const NAMESPACE_FLAGS = ["--net", "--mount", "--pid", "--uts", "--ipc"];

function find(name: string): string | undefined {
  return findProgram(name) ?? FOLDERS.map((folder) => join(folder, name)).find(existsSync);
}

export function pathOf(name: string): string {
  const path = find(name);
  if (!path) throw new Error(`${name} is not installed; .ci/run installs it`);
  return path;
}

export function missingPrograms(): string[] {
  return PROGRAMS.filter((name) => !find(name));
}

/** False without root, and in most containers. */
export function canIsolate(): boolean {
  return spawnSync("unshare", [...NAMESPACE_FLAGS, "--fork", "--mount-proc", "true"]).status === 0;
}

/** What this machine lacks to run Pods. */
export function lacksForPods(): string[] {
  return canIsolate() ? missingPrograms() : ["root on Linux, with the right to create namespaces"];
}
