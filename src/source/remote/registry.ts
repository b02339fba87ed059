import { asMap, asText } from "../../manifest/json.js";
import { isLoopback, proxyFor } from "../../util/proxy.js";
import type { OciReference } from "../oci-layout.js";
import type { HttpRequest } from "./http.js";
import { credential, type RemoteContext } from "./remote.js";
import { fetchError, headerOf, jsonOf, refusal, type Reply } from "./reply.js";

export const IMAGE_MANIFEST = "application/vnd.oci.image.manifest.v1+json";
export const MANIFEST_TYPES = [
  IMAGE_MANIFEST,
  "application/vnd.oci.image.index.v1+json",
  "application/vnd.docker.distribution.manifest.v2+json",
  "application/vnd.docker.distribution.manifest.list.v2+json",
].join(", ");

const ALLOW_PLAIN_HTTP = "OCI_ALLOW_PLAIN_HTTP";

/** Whether a request to this address leaves the machine without TLS. */
export function isInTheClear(url: URL): boolean {
  return url.protocol === "http:" && (!isLoopback(url) || proxyFor(url) !== undefined);
}

/** One repository in an OCI registry. It logs in when the registry asks for that. */
export class Registry {
  private readonly root: URL;
  private authorization: string | undefined;

  constructor(
    private readonly reference: OciReference,
    private access: RegistryAccess,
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
      if (this.reference.isPlainHttp) this.access = withoutExposure(reply, this.access);
      this.authorization = await answerChallenge(reply, repository, this.access);
      reply = await send();
    }
    if (expected.includes(reply.status)) return reply;
    throw refusal(reply, [401, 403].includes(reply.status) ? this.access.credentialHint : "");
  }
}

interface RegistryAccess extends Pick<RemoteContext, "credentials" | "http"> {
  actions: "pull" | "pull,push";
  /** Tells the user where the credentials are set. */
  credentialHint: string;
}

/** The challenges in a WWW-Authenticate header: the parameters of each, by its scheme in lower case. */
export function parseChallenges(header: string): Map<string, Map<string, string>> {
  const challenges = new Map<string, Map<string, string>>();
  let parameters = new Map<string, string>();
  // A word with a value is a parameter of the current challenge. A word without one starts the next challenge.
  for (const [, word = "", quoted, bare] of header.matchAll(/([\w-]+)(?:\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*)))?/g)) {
    const [name, value] = [word.toLowerCase(), quoted?.replace(/\\(.)/g, "$1") ?? bare];
    if (value !== undefined) {
      parameters.set(name, value);
      continue;
    }
    parameters = new Map();
    if (!challenges.has(name)) challenges.set(name, parameters);
  }
  return challenges;
}

const bearerOf = (challenged: Reply): Map<string, string> | undefined =>
  parseChallenges(headerOf(challenged, "www-authenticate")).get("bearer");

/**
 * Logs in anonymously where credentials would be exposed, so that a public repository still works. A token service
 * with TLS is no help to a registry without: anyone on the way can name another service, or read the token it grants.
 */
function withoutExposure(challenged: Reply, access: RegistryAccess): RegistryAccess {
  const realm = URL.parse(bearerOf(challenged)?.get("realm") ?? "");
  const exposed = [challenged.url, realm].find((url) => url && isInTheClear(url));
  if (!exposed || credential(access.credentials, ALLOW_PLAIN_HTTP) === "true") return access;
  const remedy = isLoopback(exposed) ? "Add it to NO_PROXY" : "Give it TLS";
  const credentialHint =
    `no credentials were sent, since they would travel to ${exposed.host} in the clear. ` +
    `${remedy}, or set ${ALLOW_PLAIN_HTTP} to "true" where the OCI_ credentials are set`;
  return { ...access, credentials: new Map(), credentialHint };
}

/** The Authorization header that answers a registry's 401. A token service is preferred to a password. */
async function answerChallenge(challenged: Reply, repository: string, access: RegistryAccess): Promise<string> {
  const { credentials, http, credentialHint } = access;
  const bearer = bearerOf(challenged);
  const [user, password] = [credential(credentials, "OCI_USERNAME"), credential(credentials, "OCI_PASSWORD")];
  // Some registries take a token as the password of any user, and others as a user without one.
  const basic = (user || password) && `Basic ${Buffer.from(`${user ?? ""}:${password ?? ""}`).toString("base64")}`;
  if (!bearer) {
    if (!basic) throw refusal(challenged, credentialHint);
    return basic;
  }
  const accessToken = credential(credentials, "OCI_ACCESS_TOKEN");
  if (accessToken) return `Bearer ${accessToken}`;

  const realm = URL.parse(bearer.get("realm") ?? "");
  if (!realm || (realm.protocol !== "https:" && realm.protocol !== challenged.url.protocol)) {
    throw fetchError(`${challenged.url.host} names no HTTPS token service`);
  }
  const service = bearer.get("service") ?? "";
  const asked = bearer.get("scope")?.split(" ") ?? [];
  const scopes = [...new Set([`repository:${repository}:${access.actions}`, ...asked])];
  const refreshToken = credential(credentials, "OCI_REFRESH_TOKEN");
  let reply: Reply;
  if (refreshToken) {
    const form = new URLSearchParams({
      grant_type: "refresh_token",
      refresh_token: refreshToken,
      service,
      client_id: "provider-operator",
      scope: scopes.join(" "),
    });
    const body = { type: "application/x-www-form-urlencoded", content: form.toString() };
    reply = await http.request(realm, { method: "POST", body, secrets: [refreshToken] });
  } else {
    if (service) realm.searchParams.set("service", service);
    for (const scope of scopes) realm.searchParams.append("scope", scope);
    reply = await http.request(realm, { authorization: basic, secrets: [password ?? ""] });
  }
  if (reply.status !== 200) throw refusal(reply, credentialHint);
  const granted = asMap(jsonOf(reply));
  return `Bearer ${asText(granted.access_token) || asText(granted.token)}`;
}
