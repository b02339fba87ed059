import { existsSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { KubeConfig } from "@kubernetes/client-node/dist/config.js";
import { InputError, messageOf } from "../util/errors.js";

export interface ConnectOptions {
  kubeconfig?: string;
  context?: string;
  /** Whether a pod's service account wins over KUBECONFIG. */
  preferInCluster?: boolean;
}

const CREDENTIAL_LIFETIME_MS = 60_000;

function loadConfig({ kubeconfig, context, preferInCluster }: ConnectOptions): KubeConfig {
  const config = new KubeConfig();
  const listed = (process.env.KUBECONFIG || join(homedir(), ".kube", "config")).split(delimiter).filter(existsSync);
  const inPod =
    process.env.KUBERNETES_SERVICE_HOST && existsSync("/var/run/secrets/kubernetes.io/serviceaccount/token");
  if (inPod && !kubeconfig && (preferInCluster || listed.length === 0)) {
    config.loadFromCluster();
    return config;
  }
  // As in kubectl, the first file to define a name or a current context wins.
  for (const file of kubeconfig ? [kubeconfig] : listed) {
    const next = readKubeconfig(file);
    config.clusters.push(...next.clusters);
    config.users.push(...next.users);
    config.contexts.push(...next.contexts);
    config.currentContext ||= next.currentContext;
  }
  if (context) config.setCurrentContext(context);
  if (config.getCurrentCluster()) return config;
  throw new InputError(
    context
      ? `the kubeconfig has no context ${JSON.stringify(context)}`
      : "no cluster is configured; set KUBECONFIG or pass --kubeconfig",
  );
}

function readKubeconfig(file: string): KubeConfig {
  const config = new KubeConfig();
  try {
    config.loadFromFile(file);
    return config;
  } catch (error) {
    // The lines after the first quote the file, credentials included.
    throw new InputError(`cannot read kubeconfig ${file}: ${messageOf(error).split("\n")[0]}`);
  }
}

/** Where the API server is and how to authenticate. Credentials are read again every minute, since tokens rotate. */
export class Connection {
  readonly server: string;
  /** The context's namespace; in a pod, the pod's. */
  readonly namespace: string;
  private readonly agent: http.Agent;
  private readonly options: ConnectOptions;
  private credentials: { until: number; options: Promise<https.RequestOptions> } | undefined;

  constructor(options: ConnectOptions) {
    const config = loadConfig(options);
    // Pinned, so that `kubectl config use-context` cannot send another cluster's credentials here.
    this.options = { ...options, context: config.getCurrentContext() };
    this.server = (config.getCurrentCluster()?.server ?? "").replace(/\/$/, "");
    this.namespace = config.getContextObject(config.getCurrentContext())?.namespace?.trim() || "default";
    // Closing idle sockets early keeps a request from picking one that a load balancer has dropped in silence.
    this.agent = new (this.server.startsWith("http:") ? http : https).Agent({ keepAlive: true, timeout: 20_000 });
  }

  requestOptions(): Promise<https.RequestOptions> {
    if (!this.credentials || performance.now() > this.credentials.until) {
      this.credentials = { until: performance.now() + CREDENTIAL_LIFETIME_MS, options: this.authenticate() };
      this.credentials.options.catch(() => this.forgetCredentials());
    }
    return this.credentials.options;
  }

  forgetCredentials(): void {
    this.credentials = undefined;
  }

  /** When one socket has gone silent, those idle beside it probably have too. */
  dropIdleSockets(): void {
    for (const sockets of Object.values(this.agent.freeSockets))
      for (const socket of [...(sockets ?? [])]) socket.destroy();
  }

  close(): void {
    this.agent.destroy();
  }

  private async authenticate(): Promise<https.RequestOptions> {
    const config = loadConfig(this.options);
    const options: https.RequestOptions = {};
    await config.applyToHTTPSOptions(options);
    // The library's agent keeps no connection alive, so it is used only to go through a kubeconfig's proxy.
    return config.getCurrentCluster()?.proxyUrl ? options : { ...options, agent: this.agent };
  }
}
