// Finds the cluster and the user as kubectl does. The loader of @kubernetes/client-node drops tokenFile and most of
// impersonation, refuses a file for a fault in an entry that is not in use, and takes 78 MiB to import.
import { existsSync, readFileSync } from "node:fs";
import { isIPv6 } from "node:net";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { asMap, asText, mapsIn, type JsonMap } from "../manifest/json.js";
import { scalarText } from "../manifest/path.js";
import { readDocuments } from "../manifest/yaml/read.js";
import { InputError, messageOf } from "../util/errors.js";
import { decodeText } from "../util/text.js";

export interface ConnectOptions {
  kubeconfig?: string;
  context?: string;
  /** Whether a pod's service account wins over KUBECONFIG. */
  preferInCluster?: boolean;
}

/** A `cluster`, `user` or `context` of a kubeconfig. */
export interface Entry {
  fields: JsonMap;
  /** The folder of its file, which its relative paths start from. */
  folder: string;
}

export interface Target {
  /** The context's name, or undefined for a pod's service account. */
  context: string | undefined;
  server: string;
  namespace: string;
  cluster: Entry;
  user: Entry;
}

interface File {
  content: JsonMap;
  folder: string;
}

const SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount";

export function findTarget({ kubeconfig, context: wanted, preferInCluster }: ConnectOptions): Target {
  const listed = (process.env.KUBECONFIG || join(homedir(), ".kube", "config")).split(delimiter).filter(existsSync);
  const inPod = process.env.KUBERNETES_SERVICE_HOST && existsSync(join(SERVICE_ACCOUNT, "token"));
  if (inPod && !kubeconfig && !wanted && (preferInCluster || listed.length === 0)) return podTarget();
  const files = (kubeconfig ? [kubeconfig] : listed).map(readKubeconfig);
  const name = wanted || files.map(({ content }) => scalarText(content["current-context"] ?? "")).find(Boolean);
  if (!name) throw new InputError("no cluster is configured; set KUBECONFIG or pass --kubeconfig");
  const context = findEntry(files, "context", name)?.fields;
  if (!context) throw new InputError(`the kubeconfig has no context ${JSON.stringify(name)}`);
  const cluster = findEntry(files, "cluster", scalarText(context.cluster ?? ""));
  if (!cluster?.fields.server)
    throw new InputError(`the kubeconfig names no server for the cluster of context ${JSON.stringify(name)}`);
  const user = findEntry(files, "user", scalarText(context.user ?? "")) ?? { fields: {}, folder: "" };
  const namespace = scalarText(context.namespace ?? "").trim() || "default";
  return { context: name, server: serverOf(cluster.fields, user.fields), namespace, cluster, user };
}

function readKubeconfig(path: string): File {
  try {
    return { content: asMap(readDocuments(decodeText(readFileSync(path)))[0]), folder: dirname(resolve(path)) };
  } catch (error) {
    throw new InputError(`cannot read kubeconfig ${path}: ${messageOf(error)}`);
  }
}

/** The first file to define a name wins. */
function findEntry(files: readonly File[], type: "cluster" | "user" | "context", name: string): Entry | undefined {
  for (const { content, folder } of files) {
    const entry = mapsIn(content[`${type}s`]).find((candidate) => scalarText(candidate.name ?? "") === name);
    if (entry) return { fields: asMap(entry[type]), folder };
  }
  return undefined;
}

/** A server without a scheme speaks TLS if the kubeconfig says anything about TLS. */
function serverOf(cluster: JsonMap, user: JsonMap): string {
  const server = asText(cluster.server).replace(/\/+$/, "");
  const settings = Object.entries({ ...cluster, ...user });
  const usesTls = settings.some(([key, value]) => value && /certificate|insecure-skip-tls-verify/.test(key));
  const address = server.includes("://") ? server : `${usesTls ? "https" : "http"}://${server}`;
  if (/^https?:$/.test(URL.parse(address)?.protocol ?? "")) return address;
  throw new InputError("the kubeconfig's server must be a URL, or a host and port");
}

function podTarget(): Target {
  const { KUBERNETES_SERVICE_HOST: host = "", KUBERNETES_SERVICE_PORT: port = "443" } = process.env;
  const namespaceFile = join(SERVICE_ACCOUNT, "namespace");
  return {
    context: undefined,
    server: `https://${isIPv6(host) ? `[${host}]` : host}:${port}`,
    namespace: (existsSync(namespaceFile) && readFileSync(namespaceFile, "utf8").trim()) || "default",
    cluster: { fields: { "certificate-authority": "ca.crt" }, folder: SERVICE_ACCOUNT },
    user: { fields: { tokenFile: "token" }, folder: SERVICE_ACCOUNT },
  };
}

/** The text of the file that a field names, if it names one. */
export function fileIn({ fields, folder }: Entry, field: string): string | undefined {
  const path = asText(fields[field]);
  try {
    return path ? readFileSync(resolve(folder, path), "utf8") : undefined;
  } catch (error) {
    throw new InputError(`cannot read the kubeconfig's ${field}: ${messageOf(error)}`);
  }
}

/** A certificate or key, which is either in `<field>-data` or in the file that `<field>` names. */
export function pemIn(entry: Entry, field: string): string | undefined {
  const data = asText(entry.fields[`${field}-data`]);
  return data ? Buffer.from(data, "base64").toString() : fileIn(entry, field);
}
