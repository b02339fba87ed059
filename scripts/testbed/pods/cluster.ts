import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { freePorts } from "../process.js";
import { ROOT } from "../programs.js";
import { Api } from "./api.js";
import { certificateFor } from "./certificate.js";
import { saveImages, standardImages, type Image } from "./images.js";
import { pathOf } from "./programs.js";
import { Sandbox } from "./sandbox.js";
import { API_HOSTS, API_PORT, kubeconfigOf, NODE_NAME, startApiServer, startNode, startRuntime } from "./servers.js";

const OPERATOR = ["--namespace=capi-operator-system", "deployment/provider-operator"];

/** A cluster of one node whose Pods really run, in a sandbox. It needs root, but neither Docker nor a network. */
export class PodCluster {
  /** The administrator's. */
  readonly kubeconfig: string;

  private constructor(
    readonly api: Api,
    private readonly sandbox: Sandbox,
    private readonly runtimeSocket: string,
    token: string,
  ) {
    this.kubeconfig = sandbox.write("kubeconfig", kubeconfigOf(api.origin, join(sandbox.folder, "api.crt"), token));
  }

  static async start(): Promise<PodCluster> {
    const token = randomUUID();
    const certificate = await certificateFor(API_HOSTS);
    const [port = 0] = await freePorts(1);
    const api = new Api(`https://127.0.0.1:${port}`, token, certificate.cert);
    const sandbox = new Sandbox();
    try {
      await sandbox.isolated();
      sandbox.publish(API_PORT, port);
      startApiServer(sandbox, certificate, token);
      const cluster = new PodCluster(api, sandbox, startRuntime(sandbox), token);
      await cluster.load(await standardImages());
      await sandbox.until(() => api.request("/readyz"));
      startNode(sandbox, cluster.runtimeSocket, token);
      await sandbox.until(() => api.request(`/api/v1/nodes/${NODE_NAME}`));
      await cluster.kubectl(["wait", `node/${NODE_NAME}`, "--for=condition=Ready", "--timeout=4m"]);
      return cluster;
    } catch (cause) {
      const logs = sandbox.logs();
      await Promise.all([api.close(), sandbox.stop()]);
      throw new Error(`the node did not start: ${String(cause)}\n${logs}`, { cause });
    }
  }

  async load(images: readonly Image[]): Promise<void> {
    const archive = join(this.sandbox.folder, `images-${randomUUID()}.tar`);
    await saveImages(images, archive);
    await this.sandbox.until(() => this.ctr(["version"]));
    await this.ctr(["images", "import", archive]);
    rmSync(archive);
  }

  /** Gives an image of the node a second name, as if a missing image had been pushed. */
  tag(image: string, name: string): Promise<void> {
    return this.ctr(["images", "tag", image, name]);
  }

  /** Each call discovers the API anew, as a user's first call does. */
  async kubectl(args: readonly string[]): Promise<string> {
    const flags = [`--kubeconfig=${this.kubeconfig}`, `--cache-dir=${join(this.sandbox.folder, randomUUID())}`];
    const { stdout } = await promisify(execFile)(pathOf("kubectl"), [...flags, ...args], { maxBuffer: 2 ** 28 });
    return stdout;
  }

  /** Runs the operator as a Pod, from the manifests that users install. */
  async installOperator(): Promise<void> {
    await this.kubectl(["apply", "--server-side", "--kustomize", join(ROOT, "config", "default")]);
    await this.kubectl(["rollout", "status", ...OPERATOR, "--timeout=4m"]);
  }

  async restartOperator(): Promise<void> {
    await this.kubectl(["delete", "pods", "--all", "--namespace=capi-operator-system"]);
    await this.kubectl(["rollout", "status", ...OPERATOR, "--timeout=4m"]);
  }

  operatorLog(): Promise<string> {
    return this.kubectl(["logs", ...OPERATOR]);
  }

  async stop(): Promise<void> {
    await Promise.all([this.api.close(), this.sandbox.stop()]);
  }

  private ctr(args: readonly string[]): Promise<void> {
    return this.sandbox.run("ctr", [`--address=${this.runtimeSocket}`, "--namespace=k8s.io", ...args]);
  }
}
