import { asMap, asText } from "../../manifest/json.js";
import { fetchError, jsonOf, refusal, type Reply } from "./http.js";
import { credential, type RemoteContext } from "./remote.js";

export const CREDENTIAL_HINT = "check OCI_USERNAME and OCI_PASSWORD, or OCI_ACCESS_TOKEN, in the configSecret";

/** The Authorization header that answers a registry's 401. */
export async function answerChallenge(
  challenged: Reply,
  repository: string,
  { credentials, http }: RemoteContext,
): Promise<string> {
  const challenge = challenged.headers.get("www-authenticate") ?? "";
  const [user, password] = [credential(credentials, "OCI_USERNAME"), credential(credentials, "OCI_PASSWORD")];
  const basic = user && password && `Basic ${Buffer.from(`${user}:${password}`).toString("base64")}`;
  if (!/^bearer\b/i.test(challenge)) {
    if (!basic) throw refusal(challenged, CREDENTIAL_HINT);
    return basic;
  }
  const accessToken = credential(credentials, "OCI_ACCESS_TOKEN");
  if (accessToken) return `Bearer ${accessToken}`;

  const pairs = [...challenge.matchAll(/(\w+)=(?:"([^"]*)"|([^\s,]*))/g)];
  const parameters = new Map(pairs.map(([, key = "", quoted, bare]) => [key.toLowerCase(), quoted ?? bare ?? ""]));
  const realm = URL.parse(parameters.get("realm") ?? "");
  if (!realm || (realm.protocol !== "https:" && realm.protocol !== challenged.url.protocol)) {
    throw fetchError(`${challenged.url.host} names no HTTPS token service`);
  }
  const service = parameters.get("service") ?? "";
  const scopes = [...new Set([`repository:${repository}:pull`, ...(parameters.get("scope")?.split(" ") ?? [])])];
  const refreshToken = credential(credentials, "OCI_REFRESH_TOKEN");
  let reply: Reply;
  if (refreshToken) {
    const form = {
      grant_type: "refresh_token",
      refresh_token: refreshToken,
      service,
      client_id: "provider-operator",
      scope: scopes.join(" "),
    };
    reply = await http.request(realm, { form });
  } else {
    if (service) realm.searchParams.set("service", service);
    for (const scope of scopes) realm.searchParams.append("scope", scope);
    reply = await http.request(realm, { authorization: basic });
  }
  if (reply.status !== 200) throw refusal(reply, CREDENTIAL_HINT);
  const granted = asMap(jsonOf(reply));
  return `Bearer ${asText(granted.access_token) || asText(granted.token)}`;
}
