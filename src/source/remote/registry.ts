import type { OciReference } from "../oci-layout.js";
import type { HttpRequest } from "./http.js";
import { answerChallenge, type RegistryAccess } from "./registry-auth.js";
import { refusal, type Reply } from "./reply.js";

export const IMAGE_MANIFEST = "application/vnd.oci.image.manifest.v1+json";
export const MANIFEST_TYPES = [
  IMAGE_MANIFEST,
  "application/vnd.oci.image.index.v1+json",
  "application/vnd.docker.distribution.manifest.v2+json",
  "application/vnd.docker.distribution.manifest.list.v2+json",
].join(", ");

/** One repository in an OCI registry. It logs in when the registry asks for that. */
export class Registry {
  private readonly root: URL;
  private authorization: string | undefined;

  constructor(
    private readonly reference: OciReference,
    private readonly access: RegistryAccess,
  ) {
    const { isPlainHttp, registry, repository } = reference;
    const host = registry === "docker.io" ? "registry-1.docker.io" : registry;
    this.root = new URL(`${isPlainHttp ? "http" : "https"}://${host}/v2/${repository}/`);
  }

  /** `path` is relative to the repository. Any status but the `expected` ones throws. */
  async request(path: string | URL, request: HttpRequest = {}, expected = [200]): Promise<Reply> {
    const { registry, repository } = this.reference;
    const url = new URL(path, this.root);
    // A host that the registry links or redirects to is not the registry, and gets no credentials.
    const isHome = url.origin === this.root.origin;
    const plainHttpHint = `for a registry without TLS, write http://${registry}/${repository}`;
    const send = (): Promise<Reply> =>
      this.access.http.request(url, {
        ...request,
        plainHttpHint,
        ...(isHome && { authorization: this.authorization }),
      });
    let reply = await send();
    if (reply.status === 401 && isHome && !reply.fromAnotherHost) {
      this.authorization = await answerChallenge(reply, repository, this.access);
      reply = await send();
    }
    if (expected.includes(reply.status)) return reply;
    throw refusal(reply, [401, 403].includes(reply.status) ? this.access.credentialHint : "");
  }
}
