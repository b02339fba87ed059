import { sampleProvider } from "../../scripts/testbed/sample.js";
import { download } from "../../src/source/remote/download.js";
import { loopbackCertificate } from "./servers.js";

/** Downloads a sample provider's release from an address of this type, trusting the loopback certificate. */
export const downloader =
  (type) =>
  async (location, version, credentials = {}, options = {}) => {
    const { cert: ca } = await loopbackCertificate();
    const request = {
      provider: sampleProvider("demo"),
      address: { type, location },
      credentials: new Map(Object.entries(credentials)),
      ca,
      ...options,
    };
    return download(request, version);
  };
