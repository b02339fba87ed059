import { sampleProvider } from "../../scripts/testbed/sample.js";
import { download } from "../../src/source/remote/download.js";
import { loopbackCertificate } from "./servers.js";

/** Each test starts without the machine's proxies, tokens and authorities, and may set its own in `process.env`. */
beforeEach(() => {
  const network = /^((https?|no)_proxy|GITHUB_(TOKEN|SERVER_URL)|OCI_\w+|NODE_EXTRA_CA_CERTS)$/i;
  for (const name of Object.keys(process.env)) if (network.test(name)) delete process.env[name];
  Object.assign(process.env, { SSL_CERT_FILE: "/nonexistent", SSL_CERT_DIR: "/nonexistent" });
  process.env.PROVIDER_OPERATOR_CACHE_DIR = "off";
});

/** A request for a sample provider's release, which trusts the loopback certificate and retries at once. */
export async function downloadRequest(type, location, credentials = {}, { digest, ...options } = {}) {
  return {
    provider: sampleProvider("demo", { fetchConfig: { [type]: location, digest } }),
    address: { type, location },
    credentials: new Map(Object.entries(credentials)),
    ca: (await loopbackCertificate()).cert,
    retryDelayMs: 1,
    ...options,
  };
}

export const downloader =
  (type, fetch = download) =>
  async (location, version, credentials, options) =>
    fetch(await downloadRequest(type, location, credentials, options), version);
