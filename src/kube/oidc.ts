// The `oidc` auth-provider of a kubeconfig. client-node's own fails at every refresh, and would not store the new
// refresh token, although an issuer may accept each only once.
import { once } from "node:events";
import { accessSync, constants, writeFileSync } from "node:fs";
import type { IncomingMessage } from "node:http";
import https from "node:https";
import { text } from "node:stream/consumers";
import { createSecureContext, type SecureContext } from "node:tls";
import { bufferFromFileOrString } from "@kubernetes/client-node/dist/config.js";
import { asMap, asText, type JsonMap } from "../manifest/json.js";
import { getAt, scalarText, setAt } from "../manifest/path.js";
import { printYaml } from "../manifest/yaml/write.js";
import { InputError, messageOf } from "../util/errors.js";
import { isLoopback, proxyFor } from "../util/proxy.js";
import { ANY_AS_ROOT, trustingMachine } from "../util/trust.js";
import { readKubeconfig } from "./kubeconfig.js";

const EXPIRY_MARGIN_S = 10;
const TIMEOUT_MS = 30_000;

/** The user's id-token. An expired one is renewed and written back to the file, as kubectl does. */
export async function oidcToken(path: string, user: string): Promise<string> {
  const place = ["users", { name: user }, "user", "auth-provider", "config"];
  const config = asMap(getAt(readKubeconfig(path), place));
  const token = asText(config["id-token"]);
  const { exp } = mapIn(Buffer.from(token.split(".")[1] ?? "", "base64url").toString());
  if (Number(exp) > Date.now() / 1000 + EXPIRY_MARGIN_S) return token;
  try {
    // Checked first, so that no refresh token is used up whose successor cannot be kept.
    accessSync(path, constants.W_OK);
    const renewed = await refresh((key) => scalarText(config[key] ?? ""));
    writeFileSync(path, printYaml(setAt(readKubeconfig(path), place, { ...config, ...renewed })));
    return renewed["id-token"];
  } catch (error) {
    throw new InputError(`the OIDC id-token has expired, and cannot be renewed: ${messageOf(error)}`);
  }
}

async function refresh(setting: (key: string) => string): Promise<Record<"id-token" | "refresh-token", string>> {
  const missing = ["refresh-token", "idp-issuer-url", "client-id"].find((key) => !setting(key));
  if (missing) throw new InputError(`the auth-provider has no ${missing}`);
  const ca = bufferFromFileOrString(setting("idp-certificate-authority"), setting("idp-certificate-authority-data"));
  const trust = ca ? createSecureContext({ ca, ...ANY_AS_ROOT }) : trustingMachine({});
  const issuer = setting("idp-issuer-url").replace(/\/$/, "");
  const endpoint = asText((await ask(`${issuer}/.well-known/openid-configuration`, trust)).token_endpoint);
  if (!endpoint) throw new InputError(`${issuer} names no token endpoint`);

  const form = { grant_type: "refresh_token", refresh_token: setting("refresh-token") };
  const [id, secret] = [setting("client-id"), setting("client-secret")];
  // Some issuers want the client's credentials in a header, and others in the form.
  let reply = await ask(endpoint, trust, form, `${encodeURIComponent(id)}:${encodeURIComponent(secret)}`);
  if (!reply.access_token && !reply.id_token)
    reply = await ask(endpoint, trust, { ...form, client_id: id, ...(secret && { client_secret: secret }) });
  if (!asText(reply.id_token))
    throw new InputError(`${issuer} gave no id-token (${asText(reply.error) || "no reason"}); log in again`);
  return { "id-token": asText(reply.id_token), "refresh-token": asText(reply.refresh_token) || form.refresh_token };
}

async function ask(
  address: string,
  secureContext: SecureContext,
  form?: Record<string, string>,
  auth?: string,
): Promise<JsonMap> {
  const url = URL.parse(address);
  if (url?.protocol !== "https:") throw new InputError(`${address} is not an https:// address`);
  const proxy = isLoopback(url) ? undefined : proxyFor(url);
  const { proxyAgent } = await import("../util/proxy-agent.js");
  const agent = proxy ? proxyAgent(proxy, url, {}, () => trustingMachine({})) : false;
  const headers = { accept: "application/json", ...(form && { "content-type": "application/x-www-form-urlencoded" }) };
  const options = { method: form ? "POST" : "GET", headers, auth, agent, secureContext };
  const request = https.request(url, { ...options, signal: AbortSignal.timeout(TIMEOUT_MS) });
  const [response] = (await once(request.end(new URLSearchParams(form).toString()), "response")) as [IncomingMessage];
  return mapIn(await text(response));
}

function mapIn(json: string): JsonMap {
  try {
    return asMap(JSON.parse(json) as JsonMap);
  } catch {
    return {};
  }
}
