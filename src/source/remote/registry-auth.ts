import { asMap, asText } from "../../manifest/json.js";
import { credential, type RemoteContext } from "./remote.js";
import { fetchError, headerOf, jsonOf, refusal, type Reply } from "./reply.js";

export interface RegistryAccess extends Pick<RemoteContext, "credentials" | "http"> {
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

/** The Authorization header that answers a registry's 401. A token service is preferred to a password. */
export async function answerChallenge(challenged: Reply, repository: string, access: RegistryAccess): Promise<string> {
  const { credentials, http, credentialHint } = access;
  const bearer = parseChallenges(headerOf(challenged, "www-authenticate")).get("bearer");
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
