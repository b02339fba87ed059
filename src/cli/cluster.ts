import { text } from "node:stream/consumers";
import { API_VERSION, POLICY_KIND, PROVIDER_KINDS } from "../api/kinds.js";
import { appliedPolicies, asPolicy, byName, type ProviderPolicy } from "../api/provider-policy.js";
import { asProvider, providerKey, type Provider } from "../api/provider.js";
import { ProviderIndex } from "../engine/provider-index.js";
import { KubeClient } from "../kube/client.js";
import { Connection } from "../kube/connection.js";
import { isMissingPermission } from "../kube/server-wording.js";
import { Transport } from "../kube/transport.js";
import { asMap, asText } from "../manifest/json.js";
import { readDocument } from "../manifest/yaml/read.js";
import { InputError } from "../util/errors.js";
import type { GlobalFlags } from "./flags/common.js";
import { lastByName } from "./input/policies.js";
import { warn } from "./output/terminal.js";

export async function withCluster<T>(flags: GlobalFlags, action: (client: KubeClient) => Promise<T>): Promise<T> {
  const connection = new Connection(flags);
  try {
    return await action(new KubeClient(new Transport(connection)));
  } finally {
    connection.close();
  }
}

/** Undefined when the cluster has no Provider CRDs. */
export async function listProviders(client: KubeClient, namespace?: string): Promise<Provider[] | undefined> {
  const resources = await Promise.all(
    PROVIDER_KINDS.map((kind) => client.discovery.find({ apiVersion: API_VERSION, kind })),
  );
  const served = resources.filter((resource) => resource !== undefined);
  const lists = await Promise.all(served.map((resource) => client.list(resource, { namespace })));
  return served.length > 0 ? lists.flatMap(({ items }) => items.map(asProvider)) : undefined;
}

export async function indexProviders(client: KubeClient, namespace?: string): Promise<ProviderIndex> {
  const index = new ProviderIndex();
  const [providers = [], policies] = await Promise.all([listProviders(client, namespace), listPolicies(client)]);
  for (const provider of providers) index.set(providerKey(provider), provider);
  index.policies = policies;
  return index;
}

export function stillThere(index: ProviderIndex, key: string): Provider {
  const provider = index.get(key);
  if (!provider) throw new InputError(`${key} was deleted meanwhile`);
  return provider;
}

/** Undefined for a caller who may not list them. */
export async function listPolicies(client: KubeClient): Promise<ProviderPolicy[] | undefined> {
  const resource = await client.discovery.find({ apiVersion: API_VERSION, kind: POLICY_KIND });
  try {
    return resource ? byName((await client.list(resource, {})).items.map(asPolicy)) : [];
  } catch (error) {
    if (isMissingPermission(error)) return undefined;
    throw error;
  }
}

/** The reply is no Kubernetes object, and so is read as text. */
export async function serverVersion({ transport }: KubeClient): Promise<string> {
  const { major, minor } = asMap(readDocument(await text(transport.stream({ path: "/version", timeoutMs: 60_000 }))));
  return `${asText(major)}.${asText(minor)}`;
}

/** A caller that may not list policies gets those that the statuses of the `installed` Providers hold. */
export async function policiesOn(client: KubeClient, installed: readonly Provider[]): Promise<ProviderPolicy[]> {
  const policies = await listPolicies(client);
  if (!policies)
    warn(["you may not list providerpolicies, so only those that a Provider already has are taken into account"]);
  return policies ?? lastByName(installed.flatMap(appliedPolicies));
}
