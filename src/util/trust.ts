import { existsSync, readdirSync, readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { createSecureContext, rootCertificates, type SecureContext, type SecureContextOptions } from "node:tls";
import { sha256 } from "./hash.js";

/** Where Linux distributions keep their authorities. The first file that exists is read, and every folder. */
const SYSTEM_FILES = [
  "/etc/ssl/certs/ca-certificates.crt",
  "/etc/pki/tls/certs/ca-bundle.crt",
  "/etc/ssl/ca-bundle.pem",
  "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
  "/etc/ssl/cert.pem",
];
const SYSTEM_FOLDERS = ["/etc/ssl/certs", "/etc/pki/tls/certs"];
const CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;

/** As in Go, a file or folder that cannot be read adds nothing. */
function orNothing<T>(read: () => T[]): T[] {
  try {
    return read();
  } catch {
    return [];
  }
}

/** The authorities that Go tools trust on this machine, and those that Node.js does. */
function machineRoots(): string[] {
  const { SSL_CERT_FILE, SSL_CERT_DIR, NODE_EXTRA_CA_CERTS } = process.env;
  const folders = SSL_CERT_DIR ? SSL_CERT_DIR.split(delimiter) : SYSTEM_FOLDERS;
  const files = [
    SSL_CERT_FILE || SYSTEM_FILES.find(existsSync),
    NODE_EXTRA_CA_CERTS,
    ...folders.flatMap((folder) => orNothing(() => readdirSync(folder).map((name) => join(folder, name)))),
  ];
  const texts = files.flatMap((file) => (file ? orNothing(() => [readFileSync(file, "latin1")]) : []));
  return [...rootCertificates, ...texts];
}

/** Making a context of some 150 authorities takes a tenth of a second, so the last one is kept. */
let last: { key: string; until: number; context: SecureContext } | undefined;
const KEPT_MS = 60_000;

/** A TLS context that trusts the machine's authorities, and those in `ca` too. */
export function trustingMachine({ ca = "", ...identity }: { ca?: string; cert?: string; key?: string }): SecureContext {
  const { SSL_CERT_FILE, SSL_CERT_DIR, NODE_EXTRA_CA_CERTS } = process.env;
  const key = sha256(JSON.stringify([ca, identity, SSL_CERT_FILE, SSL_CERT_DIR, NODE_EXTRA_CA_CERTS]));
  if (last?.key === key && performance.now() < last.until) return last.context;
  const certificates = [...machineRoots(), ca].flatMap((text) => text.match(CERTIFICATE) ?? []);
  const distinct = new Map(certificates.map((pem) => [pem.replace(/\s/g, ""), pem]));
  const context = createSecureContext({ ...identity, ...ANY_AS_ROOT, ca: [...distinct.values()] });
  last = { key, until: performance.now() + KEPT_MS, context };
  return context;
}

/** Go trusts any certificate that it is given. OpenSSL would insist on a chain that ends in a self-signed one. */
export const ANY_AS_ROOT: SecureContextOptions = { allowPartialTrustChain: true };
