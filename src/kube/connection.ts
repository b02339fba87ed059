import http from "node:http";
import https from "node:https";
import { isIP } from "node:net";
import { checkServerIdentity, createSecureContext, type ConnectionOptions } from "node:tls";
import { shortHash } from "../util/hash.js";
import { isLoopback, parseProxy, proxyFor } from "../util/proxy.js";
import { ANY_AS_ROOT, trustingMachine } from "../util/trust.js";
import { credentialsOf, impersonationOf, runPlugin, type Credentials, type Grant } from "./credentials.js";
import { findEndpoint, type ConnectOptions, type Endpoint } from "./kubeconfig.js";

const CREDENTIAL_LIFETIME_MS = 60_000;
/** Closing idle sockets early keeps a request from picking one that a load balancer has dropped in silence. */
const AGENT_OPTIONS = { keepAlive: true, timeout: 20_000 };

/**
 * The kubeconfig's `proxy-url`, or else the environment's proxy, which kubectl never uses for loopback. A pod reaches
 * its own API server directly: there the variables are set for downloads, and NO_PROXY often leaves that server out.
 */
function proxyOf({ cluster, context }: Endpoint): URL | undefined {
  if (cluster.proxyUrl) return parseProxy(cluster.proxyUrl, "the kubeconfig's proxy-url");
  const url = new URL(cluster.server);
  return context === undefined || isLoopback(url) ? undefined : proxyFor(url);
}

/** Makes Node.js verify the server as Go does. */
function verification({ ca, cert, key, servername, rejectUnauthorized }: Credentials): ConnectionOptions {
  const secureContext =
    ca || rejectUnauthorized === false
      ? createSecureContext({ ca, cert, key, ...ANY_AS_ROOT })
      : trustingMachine({ cert, key });
  if (!servername || !isIP(servername)) return { secureContext };
  // An address may be checked against the certificate, but not sent as a server name.
  return { secureContext, servername: "", checkServerIdentity: (_, peer) => checkServerIdentity(servername, peer) };
}

/** Where the API server is and how to authenticate. Credentials are read again every minute, since tokens rotate. */
export class Connection {
  readonly server: string;
  /** The context's namespace; in a pod, the pod's. */
  readonly namespace: string;
  private endpoint: Endpoint;
  private readonly proxy: URL | undefined;
  /** The library would make an agent, and so a TLS handshake, for each request. */
  private agent: http.Agent | undefined;
  /** As under kubectl, a plugin runs again only when what it granted has expired or is refused. */
  private grant: Grant | undefined;
  private current: { until: number; options: Promise<https.RequestOptions> } | undefined;

  constructor(private readonly options: ConnectOptions) {
    this.endpoint = findEndpoint(options);
    this.server = this.endpoint.cluster.server;
    this.namespace = this.endpoint.namespace;
    this.proxy = proxyOf(this.endpoint);
  }

  requestOptions(): Promise<https.RequestOptions> {
    if (this.current && Date.now() < this.current.until) return this.current.options;
    // A login may take minutes, and all requests wait for the same one.
    const current = (this.current = { until: Infinity, options: this.authenticate() });
    current.options.then(
      () => (current.until = Math.min(Date.now() + CREDENTIAL_LIFETIME_MS, this.grant?.expires ?? Infinity)),
      () => this.forgetCredentials(current.options),
    );
    return current.options;
  }

  /** Does nothing if newer credentials have replaced the `refused` ones, so that parallel refusals lead to one login. */
  forgetCredentials(refused: Promise<https.RequestOptions>): void {
    if (this.current?.options === refused) this.current = this.grant = undefined;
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
    const endpoint = this.readEndpoint();
    const agent = await this.openAgent();
    const impersonation = impersonationOf(endpoint);
    // As under kubectl, a server without TLS gets no credentials.
    if (this.server.startsWith("http:")) return { agent, headers: impersonation };
    const own = await credentialsOf(endpoint);
    if (!endpoint.user.exec || own.headers.Authorization || own.auth || own.cert) this.grant = undefined;
    else if (!this.grant || Date.now() >= this.grant.expires) this.grant = await runPlugin(endpoint);
    const { headers, cert, key } = this.grant ?? own;
    const secure = verification({ ...own, cert, key });
    // The agent reuses only sockets with the same `sessionIdContext`. That is quicker to compare than certificates.
    const sessionIdContext = shortHash([own.ca, cert, key].join());
    const { auth, servername, rejectUnauthorized = true } = own;
    const plain = { agent, auth, servername, rejectUnauthorized, headers: { ...headers, ...impersonation } };
    return { ...plain, sessionIdContext, ...secure };
  }

  /** Keeps to the first context and server, so that an edit of the kubeconfig cannot send another cluster's credentials here. */
  private readEndpoint(): Endpoint {
    const { context } = this.endpoint;
    const latest = context === undefined ? this.endpoint : findEndpoint({ ...this.options, context });
    if (latest.cluster.server === this.server) this.endpoint = latest;
    return this.endpoint;
  }

  private async openAgent(): Promise<http.Agent> {
    const url = new URL(this.server);
    if (!this.proxy) return (this.agent ??= new (url.protocol === "http:" ? http : https).Agent(AGENT_OPTIONS));
    const { proxyAgent } = await import("../util/proxy-agent.js");
    return (this.agent ??= proxyAgent(this.proxy, url, AGENT_OPTIONS, () => trustingMachine({})));
  }
}
