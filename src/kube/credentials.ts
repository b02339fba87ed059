import { spawn, type SpawnOptions } from "node:child_process";
import { resolve } from "node:path";
import type { ExecAuth } from "@kubernetes/client-node/dist/exec_auth.js";
import { asMap, asText, mapsIn, type Json, type JsonMap } from "../manifest/json.js";
import { scalarText } from "../manifest/path.js";
import { InputError, messageOf } from "../util/errors.js";
import { fileIn, pemIn, type Entry, type Target } from "./kubeconfig.js";

export interface Credentials {
  headers: Record<string, string | string[]>;
  cert?: string;
  key?: string;
}

/** Turns a kubeconfig's user into headers and a client certificate. It remembers what a plugin granted, until that expires. */
export class Authenticator {
  private plugins: ExecAuth | undefined;

  async credentials(target: Target): Promise<Credentials> {
    const { user } = target;
    const authorization = authorizationOf(user);
    const credentials: Credentials = {
      headers: { ...impersonationOf(user.fields), ...(authorization && { Authorization: authorization }) },
      cert: pemIn(user, "client-certificate"),
      key: pemIn(user, "client-key"),
    };
    if (authorization) return credentials;
    if (user.fields.exec) await this.runPlugin(target, credentials);
    else if (user.fields["auth-provider"]) await askAuthProvider(target, credentials);
    return credentials;
  }

  private async runPlugin({ cluster, server, user }: Target, credentials: Credentials): Promise<void> {
    const exec = asMap(user.fields.exec);
    const interactive = exec.interactiveMode !== "Never" && process.stdin.isTTY === true;
    const spec = { interactive, ...(exec.provideClusterInfo === true && { cluster: clusterInfo(cluster, server) }) };
    const info = JSON.stringify({ apiVersion: exec.apiVersion, kind: "ExecCredential", spec });
    const named = asText(exec.command);
    const command = /[/\\]/.test(named) ? resolve(user.folder, named) : named;
    const env = [...mapsIn(exec.env), { name: "KUBERNETES_EXEC_INFO", value: info }];
    const library = await import("@kubernetes/client-node/dist/exec_auth.js");
    this.plugins ??= new library.ExecAuth();
    if (interactive) Object.assign(this.plugins, { execFn: spawnOnTerminal });
    try {
      const plugin = { command, args: textsIn(exec.args), env };
      await this.plugins.applyAuthentication({ name: JSON.stringify(plugin), exec: plugin }, credentials);
    } catch (error) {
      throw new InputError(`the kubeconfig's credential plugin ${named} ${pluginFailure(error, exec)}`);
    }
  }
}

function pluginFailure(error: unknown, exec: JsonMap): string {
  if ((error as NodeJS.ErrnoException).code === "ENOENT") return `is not installed. ${asText(exec.installHint)}`.trim();
  // The parser's message would quote the output, which may hold a token.
  if (["SyntaxError", "TypeError"].includes((error as Error).name)) return "printed no ExecCredential";
  return `failed: ${messageOf(error).trim()}`;
}

/** The library keeps a plugin from the terminal, but one that logs in has to show a link or ask for a code. */
function spawnOnTerminal(command: string, args: string[], options: SpawnOptions): ReturnType<typeof spawn> {
  const child = spawn(command, args, { ...options, stdio: ["inherit", "pipe", "pipe"] });
  child.stderr.pipe(process.stderr, { end: false });
  return child;
}

function clusterInfo(cluster: Entry, server: string): JsonMap {
  const { extensions, "certificate-authority": path, ...fields } = cluster.fields;
  const ca = pemIn(cluster, "certificate-authority");
  const config = mapsIn(extensions).find(({ name }) => name === "client.authentication.k8s.io/exec")?.extension ?? null;
  return { ...fields, server, config, ...(ca && { "certificate-authority-data": Buffer.from(ca).toString("base64") }) };
}

/** The older `auth-provider` entries, such as oidc, are the one case that needs the whole library. */
async function askAuthProvider({ server, user }: Target, credentials: Credentials): Promise<void> {
  const { KubeConfig } = await import("@kubernetes/client-node/dist/config.js");
  const config = new KubeConfig();
  const cluster = { name: "cluster", server, skipTLSVerify: true };
  config.loadFromClusterAndUser(cluster, { name: "user", authProvider: user.fields["auth-provider"] });
  const granted = { headers: {} };
  await config.applyToHTTPSOptions(granted);
  Object.assign(credentials.headers, granted.headers);
}

function authorizationOf(user: Entry): string | undefined {
  const { token, username, password } = user.fields;
  const bearer = (tokenInFile(user) ?? scalarText(token ?? "")).trim();
  if (bearer) return `Bearer ${bearer}`;
  if (!username) return undefined;
  return `Basic ${Buffer.from(`${scalarText(username)}:${scalarText(password ?? "")}`).toString("base64")}`;
}

/** The file wins over `token`, because it is the one that rotates. `token-file` is the library's spelling. */
function tokenInFile(user: Entry): string | undefined {
  try {
    return fileIn(user, "tokenFile") ?? fileIn(user, "token-file");
  } catch (error) {
    if (user.fields.token) return undefined;
    throw error;
  }
}

const textsIn = (list: Json | undefined): string[] => (Array.isArray(list) ? list.map((item) => scalarText(item)) : []);

export function impersonationOf(user: JsonMap): Credentials["headers"] {
  // Node.js sends a header as Latin-1, and the API server reads it as UTF-8.
  const asHeader = (text: string): string => Buffer.from(text).toString("latin1");
  const headers: [string, Json | undefined][] = [
    ["User", user.as ? [user.as] : []],
    ["Uid", user["as-uid"] ? [user["as-uid"]] : []],
    ["Group", user["as-groups"]],
  ];
  for (const [key, values] of Object.entries(asMap(user["as-user-extra"])))
    headers.push([`Extra-${encodeURIComponent(key)}`, values]);
  const given = headers.filter(([, values]) => textsIn(values).length > 0);
  return Object.fromEntries(given.map(([name, values]) => [`Impersonate-${name}`, textsIn(values).map(asHeader)]));
}
