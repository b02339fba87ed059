import http from "node:http";
import https from "node:https";
import { createSecureContext } from "node:tls";
import { asText } from "../manifest/json.js";
import { isLoopback, parseProxy, proxyFor } from "../util/proxy.js";
import { ANY_AS_ROOT, trustingMachine } from "../util/trust.js";
import { Authenticator, impersonationOf } from "./credentials.js";
import { findTarget, pemIn, type ConnectOptions, type Target } from "./kubeconfig.js";

export type { ConnectOptions };

const CREDENTIAL_LIFETIME_MS = 60_000;
/** Closing idle sockets early keeps a request from picking one that a load balancer has dropped in silence. */
const AGENT_OPTIONS = { keepAlive: true, timeout: 20_000 };

/**
 * The kubeconfig's `proxy-url`, or else the environment's proxy, which kubectl never uses for loopback. A pod reaches
 * its own API server directly: there the variables are set for downloads, and NO_PROXY often leaves that server out.
 */
function proxyOf({ cluster, context, server }: Target): URL | undefined {
  const named = asText(cluster.fields["proxy-url"]);
  if (named) return parseProxy(named, "the kubeconfig's proxy-url");
  const url = new URL(server);
  return context === undefined || isLoopback(url) ? undefined : proxyFor(url);
}

/** Where the API server is and how to authenticate. Credentials are read again every minute, since tokens rotate. */
export class Connection {
  readonly server: string;
  /** The context's namespace; in a pod, the pod's. */
  readonly namespace: string;
  private readonly options: ConnectOptions;
  private readonly proxy: URL | undefined;
  private agent: http.Agent | undefined;
  private authenticator = new Authenticator();
  private credentials: { until: number; options: Promise<https.RequestOptions> } | undefined;

  constructor(options: ConnectOptions) {
    const target = findTarget(options);
    // Pinned, so that `kubectl config use-context` cannot send another cluster's credentials here.
    this.options = { ...options, context: target.context };
    this.server = target.server;
    this.namespace = target.namespace;
    this.proxy = proxyOf(target);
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
    this.authenticator = new Authenticator();
  }

  /** When one socket has gone silent, those idle beside it probably have too. */
  dropIdleSockets(): void {
    for (const sockets of Object.values(this.agent?.freeSockets ?? {}))
      for (const socket of [...(sockets ?? [])]) socket.destroy();
  }

  close(): void {
    this.agent?.destroy();
  }

  private async authenticate(): Promise<https.RequestOptions> {
    const agent = await this.openAgent();
    const target = findTarget(this.options);
    // As under kubectl, a server without TLS gets no credentials.
    if (new URL(this.server).protocol === "http:") return { agent, headers: impersonationOf(target.user.fields) };
    const { headers, cert, key } = await this.authenticator.credentials(target);
    const { fields } = target.cluster;
    const ca = pemIn(target.cluster, "certificate-authority");
    const servername = asText(fields["tls-server-name"]);
    const rejectUnauthorized = fields["insecure-skip-tls-verify"] !== true;
    // Without a context, Node.js would make one for each connection.
    const secureContext =
      ca || !rejectUnauthorized
        ? createSecureContext({ ca, cert, key, ...ANY_AS_ROOT })
        : trustingMachine({ cert, key });
    // The agent reuses only the sockets that were opened with the same `ca`, `cert` and `key`.
    const tls = { ca, cert, key, secureContext, ...(!rejectUnauthorized && { rejectUnauthorized }) };
    return { agent, headers, ...tls, ...(servername && { servername }) };
  }

  private async openAgent(): Promise<http.Agent> {
    const url = new URL(this.server);
    if (!this.proxy) return (this.agent ??= new (url.protocol === "http:" ? http : https).Agent(AGENT_OPTIONS));
    const { proxyAgent } = await import("../util/proxy-agent.js");
    return (this.agent ??= proxyAgent(this.proxy, url, AGENT_OPTIONS, () => trustingMachine({})));
  }
}
