import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, renameSync, rmSync } from "node:fs";
import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";
import { readDocument } from "../../src/manifest/yaml/read.js";
import { getAt } from "../../src/manifest/path.js";
import { asText } from "../../src/manifest/json.js";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));

const CONDA_PREFIX = join(ROOT, ".tools", "conda");
const ENVTEST_FOLDER = join(ROOT, ".tools", "envtest");
export const ENVTEST_VERSION = "v1.34.1";
const ENVTEST_INDEX = "https://raw.githubusercontent.com/kubernetes-sigs/controller-tools/HEAD/envtest-releases.yaml";

const CONDA_PACKAGES = {
  etcd: "etcd",
  "kube-apiserver": "kubernetes-server=1.34.3",
  "kube-controller-manager": "kubernetes-server=1.34.3",
  kubectl: "kubernetes-client=1.34.3",
  kustomize: "kustomize=5.8.1",
  helm: "kubernetes-helm",
  oras: "oras",
  actionlint: "actionlint",
};

export const CONTROL_PLANE_PROGRAMS = ["etcd", "kube-apiserver", "kubectl"];

/** Looks in KUBEBUILDER_ASSETS, on PATH, then among the programs that `installPrograms` fetched. */
export function findProgram(name: string): string | undefined {
  const { KUBEBUILDER_ASSETS = "", PATH = "" } = process.env;
  const folders = [KUBEBUILDER_ASSETS, ...PATH.split(delimiter), join(CONDA_PREFIX, "bin"), ENVTEST_FOLDER];
  return folders
    .filter(Boolean)
    .map((folder) => join(folder, name))
    .find(existsSync);
}

export function program(name: string): string {
  const path = findProgram(name);
  if (!path) throw new Error(`${name} is not installed; put it on PATH or in KUBEBUILDER_ASSETS`);
  return path;
}

/** With micromamba, installs whichever of `wanted` is missing. Without it, fetches only a control plane. */
export async function installPrograms(wanted: readonly string[] = Object.keys(CONDA_PACKAGES)): Promise<void> {
  const missing = Object.entries(CONDA_PACKAGES).filter(([name]) => wanted.includes(name) && !findProgram(name));
  if (missing.length === 0) return;
  const micromamba = findProgram("micromamba");
  if (micromamba) {
    const packages = [...new Set(missing.map(([, name]) => name))];
    console.error(`Installing ${packages.join(", ")} into .tools`);
    const verb = existsSync(CONDA_PREFIX) ? "install" : "create";
    execFileSync(micromamba, [verb, "-qy", "-p", CONDA_PREFIX, "-c", "conda-forge", ...packages], {
      stdio: ["ignore", 2, 2],
    });
  } else if (!CONTROL_PLANE_PROGRAMS.every(findProgram)) {
    await installEnvtest(ENVTEST_INDEX, ENVTEST_FOLDER);
  }
}

async function download(url: string): Promise<Buffer> {
  const response = await fetch(url, { signal: AbortSignal.timeout(600_000) }).catch(() => undefined);
  if (!response?.ok) {
    throw new Error(
      `cannot download ${url}; install micromamba, or point KUBEBUILDER_ASSETS at etcd, kube-apiserver and kubectl`,
    );
  }
  return Buffer.from(await response.arrayBuffer());
}

/** Unpacks envtest's archive for this platform, after checking it against the SHA-512 in the release index. */
export async function installEnvtest(indexUrl: string, folder: string): Promise<void> {
  const name = `envtest-${ENVTEST_VERSION}-${process.platform}-${process.arch === "x64" ? "amd64" : process.arch}.tar.gz`;
  const entry = getAt(readDocument((await download(indexUrl)).toString()), ["releases", ENVTEST_VERSION, name]);
  if (!entry) throw new Error(`${indexUrl} does not list ${name}`);
  const archive = await download(asText(getAt(entry, ["selfLink"])));
  if (createHash("sha512").update(archive).digest("hex") !== getAt(entry, ["hash"])) {
    throw new Error(`${name} does not match its published checksum`);
  }
  const unpacked = `${folder}.partial`;
  mkdirSync(unpacked, { recursive: true });
  execFileSync("tar", ["-xzf", "-", "--strip-components=2", "-C", unpacked], { input: archive });
  rmSync(folder, { recursive: true, force: true });
  renameSync(unpacked, folder);
}
