import type { Agent, AgentOptions, ClientRequest } from "node:http";
import type { Socket } from "node:net";
import { checkServerIdentity, type SecureContext } from "node:tls";
import { HttpProxyAgent } from "http-proxy-agent";
import { HttpsProxyAgent } from "https-proxy-agent";
import { SocksProxyAgent } from "socks-proxy-agent";

type ConnectOptions = Parameters<HttpsProxyAgent<string>["connect"]>[1];

const HANDSHAKE_MS = 30_000;

/** A proxy would not open a tunnel. It has a `code`, as the other errors of a connection do. */
class ProxyRefusal extends Error {
  readonly code = "EPROXY";

  constructor(
    proxy: URL,
    readonly status: number,
  ) {
    const hint = status === 407 ? "; put a user name and password in the proxy's address" : "";
    super(`the proxy ${proxy.host} refused the connection with status ${status}${hint}`);
  }
}

/** Inside a tunnel, the libraries would check the certificate of a server named by IP address against another name. */
function checkingTarget(options: ConnectOptions): ConnectOptions {
  if (!options.secureEndpoint) return options;
  const name = options.servername || options.host || "";
  return { checkServerIdentity: (_, certificate) => checkServerIdentity(name, certificate), ...options };
}

class TunnelAgent extends HttpsProxyAgent<string> {
  private readonly handshakes = new Set<AbortController>();

  /** The library would pass a proxy's refusal off as the server's own answer, and wait for a silent proxy for ever. */
  override async connect(request: ClientRequest, options: ConnectOptions): Promise<Socket> {
    let status = 200;
    request.once("proxyConnect", ({ statusCode }: { statusCode: number }) => (status = statusCode));
    const handshake = new AbortController();
    const timer = setTimeout(() => handshake.abort(), HANDSHAKE_MS);
    this.handshakes.add(handshake);
    this.connectOpts = { ...this.connectOpts, signal: handshake.signal };
    try {
      const socket = await super.connect(request, checkingTarget(options));
      if (status !== 200) throw new ProxyRefusal(this.proxy, status);
      return socket;
    } catch (error) {
      if (error instanceof ProxyRefusal) throw error;
      const cause = handshake.signal.aborted ? "it does not answer" : (error as Error).message;
      throw Object.assign(new Error(`cannot use the proxy ${this.proxy.host}: ${cause}`), { code: "EPROXY" });
    } finally {
      clearTimeout(timer);
      this.handshakes.delete(handshake);
    }
  }

  override destroy(): void {
    for (const handshake of this.handshakes) handshake.abort();
    super.destroy();
  }
}

class SocksAgent extends SocksProxyAgent {
  override connect(request: ClientRequest, options: ConnectOptions): Promise<Socket> {
    return super.connect(request, checkingTarget(options)).catch((error: Error) => {
      const message = `cannot use the proxy ${this.proxy.host}:${this.proxy.port}: ${error.message}`;
      throw Object.assign(new Error(message), { code: "EPROXY" });
    });
  }
}

/** An agent that reaches `target` through `proxy`. `trust` is asked only for a proxy that itself speaks TLS. */
export function proxyAgent(proxy: URL, target: URL, options: AgentOptions, trust: () => SecureContext): Agent {
  // As in Go, a SOCKS proxy resolves the host name, whichever of the two schemes names it.
  if (proxy.protocol.startsWith("socks")) return new SocksAgent(proxy.href.replace(/^socks5:/, "socks5h:"), options);
  const toProxy = { ...options, ...(proxy.protocol === "https:" && { secureContext: trust() }) };
  return target.protocol === "https:" ? new TunnelAgent(proxy, toProxy) : new HttpProxyAgent(proxy, toProxy);
}
