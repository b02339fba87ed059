// client-node loads and merges the kubeconfig files. What is here corrects it where it differs from kubectl.
import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { KubeConfig } from "@kubernetes/client-node/dist/config.js";
import type { Cluster, User } from "@kubernetes/client-node/dist/config_types.js";
import { asMap, mapsIn, type JsonMap } from "../manifest/json.js";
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

/** What the library forgets of a cluster or user: the fields that it does not know, and the file that it is in. */
interface Written {
  written?: { fields: JsonMap; path: string };
}

/** The cluster and the user of one context. */
export interface Endpoint {
  /** The context's name, or undefined for a pod's service account. */
  context: string | undefined;
  namespace: string;
  cluster: Cluster & Written;
  user: User & Written;
}

const SERVICE_ACCOUNT_TOKEN = "/var/run/secrets/kubernetes.io/serviceaccount/token";

/** The library's own search would fall back to localhost:8080, and to the pod's cluster whatever context is asked for. */
export function findEndpoint({ kubeconfig, context: wanted, preferInCluster }: ConnectOptions): Endpoint {
  const listed = (process.env.KUBECONFIG || join(homedir(), ".kube", "config")).split(delimiter).filter(existsSync);
  const inPod = process.env.KUBERNETES_SERVICE_HOST && existsSync(SERVICE_ACCOUNT_TOKEN);
  const usesPod = inPod && !kubeconfig && !wanted && (preferInCluster || listed.length === 0);
  const config = new KubeConfig();
  if (usesPod) config.loadFromCluster();
  else for (const path of kubeconfig ? [kubeconfig] : listed) mergeFile(config, resolve(path));

  const name = wanted || config.currentContext;
  if (!name) throw new InputError("no cluster is configured; set KUBECONFIG or pass --kubeconfig");
  const context = config.getContextObject(name);
  if (!context) throw new InputError(`the kubeconfig has no context ${JSON.stringify(name)}`);
  const cluster = config.getCluster(context.cluster);
  if (!cluster)
    throw new InputError(`the kubeconfig names no server for the cluster of context ${JSON.stringify(name)}`);
  // Without a user, the library would leave out the cluster's TLS settings too.
  const user = config.getUser(context.user) ?? { name: "" };
  return {
    context: usesPod ? undefined : name,
    namespace: context.namespace?.trim() || "default",
    cluster: { ...cluster, server: serverOf(cluster, user) },
    user,
  };
}

export function readKubeconfig(path: string): JsonMap {
  try {
    return asMap(readDocuments(decodeText(readFileSync(path)))[0]);
  } catch (error) {
    throw new InputError(`cannot read kubeconfig ${path}: ${messageOf(error)}`);
  }
}

/** kubectl takes a number where it wants text, and does not know the library's `token-file`. */
function asKubectlReads(key: string, value: unknown): unknown {
  if (key === "token-file") return undefined;
  return typeof value === "number" || typeof value === "bigint" ? String(value) : value;
}

/** The first file to define a name or the current context wins. The library would refuse the one, and take the last of the other. */
function mergeFile(config: KubeConfig, path: string): void {
  // The library's YAML parser fails on an empty file, and its errors quote the lines around a fault, tokens included.
  const document = readKubeconfig(path);
  const file = new KubeConfig();
  file.loadFromString(JSON.stringify(document, asKubectlReads), { onInvalidEntry: "filter" });
  file.makePathsAbsolute(dirname(path));

  function added<T extends { name: string }>(type: string, entries: T[], known: T[]): (T & Written)[] {
    const fieldsOf = (name: string): JsonMap =>
      asMap(mapsIn(document[`${type}s`]).find((entry) => scalarText(entry.name ?? "") === name)?.[type]);
    return entries
      .filter(({ name }) => !known.some((entry) => entry.name === name))
      .map((entry) => ({ ...entry, written: { fields: fieldsOf(entry.name), path } }));
  }
  file.clusters = added("cluster", file.clusters, config.clusters);
  file.users = added("user", file.users, config.users);
  file.contexts = added("context", file.contexts, config.contexts);
  config.mergeConfig(file, Boolean(config.currentContext));
}

/** A server without a scheme speaks TLS if the kubeconfig says anything about TLS. */
function serverOf({ server, caData, caFile, skipTLSVerify }: Cluster, { certData, certFile }: User): string {
  const scheme = caData || caFile || skipTLSVerify || certData || certFile ? "https" : "http";
  const url = URL.parse(server.includes("://") ? server : `${scheme}://${server}`);
  if (url && /^https?:$/.test(url.protocol)) return url.href.replace(/\/+$/, "");
  throw new InputError("the kubeconfig's server must be a URL, or a host and port");
}
