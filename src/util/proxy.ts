// Chooses a proxy from HTTPS_PROXY, HTTP_PROXY and NO_PROXY by the rules of Go's net/http, which kubectl, Helm and
// clusterctl follow. The npm packages for this follow curl instead, and know no address ranges.
import { BlockList, isIP } from "node:net";
import { InputError } from "./errors.js";

type Environment = Readonly<Record<string, string | undefined>>;

const SCHEMES = ["http:", "https:", "socks5:", "socks5h:"];

/** The upper-case spelling wins, and an empty value counts as unset. */
function setting(environment: Environment, name: string): string {
  return (environment[name] || environment[name.toLowerCase()] || "").trim();
}

const withoutBrackets = (host: string): string => host.replace(/^\[|\]$/g, "");

/** A proxy's address. Without a scheme it is taken as `http://`. The error never quotes it, as it may hold a password. */
export function parseProxy(text: string, origin: string): URL {
  const proxy = URL.parse(text.includes("://") ? text : `http://${text}`);
  if (proxy?.hostname && SCHEMES.includes(proxy.protocol)) return proxy;
  throw new InputError(`${origin} must be a proxy's address, such as http://proxy.example:3128`);
}

/** Undefined when `url` is to be reached directly. */
export function proxyFor(url: URL, environment: Environment = process.env): URL | undefined {
  const isSecure = url.protocol === "https:";
  const name = isSecure ? "HTTPS_PROXY" : "HTTP_PROXY";
  const proxy = setting(environment, name);
  const [host, port] = [withoutBrackets(url.hostname), url.port || (isSecure ? "443" : "80")];
  const exceptions = setting(environment, "NO_PROXY").toLowerCase().split(",");
  if (!proxy || exceptions.some((entry) => covers(entry.trim(), host, port))) return undefined;
  return parseProxy(proxy, name);
}

export function isLoopback(url: URL): boolean {
  const host = withoutBrackets(url.hostname);
  return host === "localhost" || inRange(host, "127.0.0.0", 8) || inRange(host, "::1");
}

/** Whether one entry of NO_PROXY covers this host and port. */
function covers(entry: string, host: string, port: string): boolean {
  if (entry === "*") return true;
  const range = /^(.+)\/(\d+)$/.exec(entry);
  if (range) return inRange(host, range[1] ?? "", Number(range[2]));
  const [, name = entry, onlyPort = port] = /^(\[.+\]|[^:]+):(\d+)$/.exec(entry) ?? [];
  if (!name || onlyPort !== port) return false;
  if (isIP(host)) return inRange(host, withoutBrackets(name));
  // "example.com" covers the domain and its subdomains. ".example.com" and "*.example.com" cover only the subdomains.
  const domain = name.replace(/^\*\./, ".");
  return domain.startsWith(".") ? host.endsWith(domain) : host === domain || host.endsWith(`.${domain}`);
}

/** Without a prefix length, the range is the one address. */
function inRange(address: string, network: string, prefixLength?: number): boolean {
  const version = isIP(network);
  const [family, longest] = version === 4 ? (["ipv4", 32] as const) : (["ipv6", 128] as const);
  if (!version || isIP(address) !== version || (prefixLength ?? 0) > longest) return false;
  const range = new BlockList();
  range.addSubnet(network, prefixLength ?? longest, family);
  return range.check(address, family);
}
