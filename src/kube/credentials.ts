// client-node turns a kubeconfig's user into headers and TLS options. What is here corrects it where it differs from kubectl.
import { spawn, type SpawnOptions } from "node:child_process";
import { existsSync } from "node:fs";
import type { RequestOptions } from "node:https";
import { dirname, resolve } from "node:path";
import { Readable } from "node:stream";
import { bufferFromFileOrString, KubeConfig } from "@kubernetes/client-node/dist/config.js";
import type { User } from "@kubernetes/client-node/dist/config_types.js";
import { ExecAuth, type CredentialStatus } from "@kubernetes/client-node/dist/exec_auth.js";
import { asList, asMap, asText, mapsIn, type Json, type JsonMap } from "../manifest/json.js";
import { scalarText } from "../manifest/path.js";
import { InputError, messageOf } from "../util/errors.js";
import type { Endpoint } from "./kubeconfig.js";
import { oidcToken } from "./oidc.js";

type Headers = Record<string, string | string[]>;

export interface Credentials extends Pick<RequestOptions, "auth" | "servername" | "rejectUnauthorized"> {
  headers: Headers;
  ca?: string;
  cert?: string;
  key?: string;
}

/** What a credential plugin has granted. */
export interface Grant extends Pick<Credentials, "headers" | "cert" | "key"> {
  /** In milliseconds since the epoch. Infinity if the plugin named no time. */
  expires: number;
}

/** The TLS settings of the cluster, and all credentials of the user but a plugin's. */
export async function credentialsOf({ cluster, user }: Endpoint): Promise<Credentials> {
  const config = new KubeConfig();
  const options: RequestOptions = {};
  try {
    config.loadFromClusterAndUser({ ...cluster, proxyUrl: undefined }, await forLibrary(user));
    await config.applyToHTTPSOptions(options);
  } catch (error) {
    throw new InputError(`cannot use the kubeconfig's credentials: ${messageOf(error)}`);
  }
  const { auth, servername, rejectUnauthorized, ca, cert, key } = options;
  // The library sends a token file's last newline too.
  const Authorization = (options.headers as Record<string, string | undefined>).Authorization?.trim();
  const textOf = (pem: unknown): string | undefined => (pem as Buffer | undefined)?.toString();
  return {
    headers: Authorization ? { Authorization } : {},
    ...{ ca: textOf(ca), cert: textOf(cert), key: textOf(key), auth, servername },
    ...(rejectUnauthorized === false && { rejectUnauthorized }),
  };
}

async function forLibrary({ exec, ...user }: Endpoint["user"]): Promise<User> {
  const { fields = {}, path = "" } = user.written ?? {};
  const tokenFile = fields.tokenFile && resolve(dirname(path), scalarText(fields.tokenFile));
  // The library knows a token file only as an auth-provider. The file wins over `token`, since it is the one that rotates.
  if (tokenFile && (existsSync(tokenFile) || !user.token))
    return { ...user, token: undefined, authProvider: { config: { tokenFile } } };
  if (user.token) return { ...user, authProvider: undefined };
  if (asMap(fields["auth-provider"]).name !== "oidc") return user;
  return { ...user, authProvider: undefined, token: await oidcToken(path, user.name) };
}

const textsIn = (list: Json | undefined): string[] => asList(list).map((item) => scalarText(item));

/** The library sends only the user's name. */
export function impersonationOf({ user }: Endpoint): Headers {
  const fields = user.written?.fields ?? {};
  // Node.js sends a header as Latin-1, and the API server reads it as UTF-8.
  const asHeader = (text: string): string => Buffer.from(text).toString("latin1");
  const headers: [string, Json | undefined][] = [
    ["User", fields.as ? [fields.as] : []],
    ["Uid", fields["as-uid"] ? [fields["as-uid"]] : []],
    ["Group", fields["as-groups"]],
  ];
  for (const [key, values] of Object.entries(asMap(fields["as-user-extra"])))
    headers.push([`Extra-${encodeURIComponent(key)}`, values]);
  const given = headers.filter(([, values]) => textsIn(values).length > 0);
  return Object.fromEntries(given.map(([name, values]) => [`Impersonate-${name}`, textsIn(values).map(asHeader)]));
}

/** Runs the user's credential plugin. The library by itself tells it nothing, hides its messages, and never ends its input. */
export async function runPlugin({ cluster, user }: Endpoint): Promise<Grant> {
  const exec = asMap(user.exec as Json);
  const named = asText(exec.command);
  const failure = (problem: string): Error => new InputError(`the kubeconfig's credential plugin ${named} ${problem}`);
  const interactive = exec.interactiveMode !== "Never" && process.stdin.isTTY === true;
  if (exec.interactiveMode === "Always" && !interactive) throw failure("needs a terminal as standard input");
  const spec = { interactive, ...(exec.provideClusterInfo === true && { cluster: clusterInfo(cluster) }) };
  const info = JSON.stringify({ apiVersion: exec.apiVersion, kind: "ExecCredential", spec });
  const plugin = {
    command: /[/\\]/.test(named) ? resolve(dirname(user.written?.path ?? ""), named) : named,
    args: textsIn(exec.args),
    env: [...mapsIn(exec.env), { name: "KUBERNETES_EXEC_INFO", value: info }],
  };

  let child: ReturnType<typeof spawn> | undefined;
  function execFn(command: string, args: string[], options: SpawnOptions): unknown {
    child = spawn(command, args, { ...options, stdio: [interactive ? "inherit" : "ignore", "pipe", "inherit"] });
    return Object.assign(child, { stderr: Readable.from([]) });
  }
  // The library's cache is the only place where it shows when the grant expires.
  const tokenCache: { plugin?: { status: Partial<CredentialStatus> } } = {};
  const library = new ExecAuth();
  Object.assign(library, { execFn, tokenCache });
  const granted: Omit<Grant, "expires"> = { headers: {} };
  try {
    await library.applyAuthentication({ name: "plugin", exec: plugin }, granted);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOENT")
      throw failure(`is not installed. ${asText(exec.installHint)}`.trim());
    // The parser's message would quote the output, which may hold a token.
    if (child?.exitCode === 0) throw failure("printed no ExecCredential");
    throw failure(`failed: ${messageOf(error) || `it ended with ${child?.exitCode ?? child?.signalCode}`}`);
  }
  if (!granted.headers.Authorization && !(granted.cert && granted.key))
    throw failure("printed neither a token nor a certificate with its key");
  const expires = Date.parse(tokenCache.plugin?.status.expirationTimestamp ?? "");
  return { ...granted, expires: Number.isNaN(expires) ? Infinity : expires };
}

function clusterInfo({ server, caFile, caData, written }: Endpoint["cluster"]): JsonMap {
  const { extensions, "certificate-authority": path, ...fields } = written?.fields ?? {};
  const ca = bufferFromFileOrString(caFile, caData)?.toString("base64");
  const config = mapsIn(extensions).find(({ name }) => name === "client.authentication.k8s.io/exec")?.extension ?? null;
  return { ...fields, server, config, ...(ca && { "certificate-authority-data": ca }) };
}
