// Whether a provider is in use. This errs on the safe side, and so needs no knowledge of who refers to what.
import { isCertManager, manifestLabel, PROVIDER_LABEL } from "../../api/kinds.js";
import { providerTitle, type Provider } from "../../api/provider.js";
import { crdStateOf, type CrdState } from "../../apply/observed.js";
import type { KubeClient } from "../../kube/client.js";
import type { KindRef } from "../../kube/discovery.js";
import { hasCode, isNotFound, UnknownKindError } from "../../kube/errors.js";
import { asList } from "../../manifest/json.js";
import type { KubeObject, ObjectRef } from "../../manifest/object.js";
import { CRD_KIND, CRDS, keyOf, metadataOf, nameOf, objectKey, refOf } from "../../manifest/object.js";
import { formatSelector } from "../../manifest/selector.js";
import { mapSeveral } from "../../util/concurrency.js";
import { listSome } from "../../util/text.js";
import type { ProviderIndex } from "../provider-index.js";

export const CLUSTER_CRD = "clusters.cluster.x-k8s.io";
const CERTIFICATE_CRD = "certificates.cert-manager.io";

const PAGE_SIZE = 250;
const MOST_NAMED = 3;
/** A list that needs a conversion webhook which is down would otherwise take half a minute. */
const LONGEST_PAGE_MS = 10_000;

/** Where the questions about use are asked. The operator adds a memory of CRDs, and watches. */
export interface UsageReader {
  client: KubeClient;
  providers: ProviderIndex;
  /** The kind that a CRD defines, if it serves one. */
  kindOf: (crd: string) => Promise<KindRef | undefined>;
  /** Called before a kind is listed. Resolves to whether it is known to have no objects. */
  follow?: (kind: KindRef) => Promise<boolean>;
}

export interface Usage {
  /** A few of the objects that keep the provider in use. */
  users: ObjectRef[];
  /** One of the Clusters, if any exists. */
  cluster: ObjectRef | undefined;
  /** Its kinds that we have no right to list. */
  forbidden: KindRef[];
  /** Its kinds whose list failed, which may pass. */
  failed: KindRef[];
}

export async function readKind(client: KubeClient, name: string): Promise<KindRef | undefined> {
  const crd = await client.get({ ...CRDS, name });
  return crd && storedKindOf(crdStateOf(crd));
}

/** At the storage version, which needs no conversion webhook. */
export function storedKindOf({ group, kind, served, storage }: CrdState): KindRef | undefined {
  const version = served.includes(storage) ? storage : served[0];
  return version ? { apiVersion: `${group}/${version}`, kind } : undefined;
}

export function plainReader(client: KubeClient, providers: ProviderIndex): UsageReader {
  return { client, providers, kindOf: (crd) => readKind(client, crd) };
}

/** Reads metadata a page at a time, and keeps none, so that the number of Machines costs no memory. */
async function findOne(
  { client, follow }: UsageReader,
  kind: KindRef,
  test: (object: KubeObject) => boolean,
): Promise<ObjectRef | undefined> {
  try {
    if (follow && (await client.within(LONGEST_PAGE_MS).waitFor(follow(kind)))) return undefined;
    for (let after = ""; ;) {
      const { items, next } = await client.within(LONGEST_PAGE_MS).page(kind, { metadataOnly: true }, PAGE_SIZE, after);
      const found = items.find(test);
      if (found || !next) return found && refOf(found);
      after = next;
    }
  } catch (error) {
    // A CRD that is not established yet, or has just gone, has no objects.
    if (error instanceof UnknownKindError || isNotFound(error)) return undefined;
    throw error;
  }
}

/** Any one object of a CRD. */
export async function findAny(reader: UsageReader, crd: string): Promise<ObjectRef | undefined> {
  const kind = await reader.kindOf(crd);
  return kind && findOne(reader, kind, () => true);
}

/** A provider that was never installed has nothing to lose. */
export const hasInstalled = ({ status }: Provider): boolean => Boolean(status?.inventory ?? status?.installedVersion);

/** Tells the objects of a provider's kinds that keep it in use from those that do not. */
export function userTest(
  provider: Provider,
  providers: ProviderIndex,
  hasCluster: boolean,
): (object: KubeObject) => boolean {
  const own = new Set(provider.status?.inventory?.map(keyOf));
  return (object) => {
    const isRendered = own.has(objectKey(object)) || providers.otherHolder(provider, refOf(object)) !== undefined;
    // Without a Cluster, a rendered Certificate goes with its Provider, and cert-manager's deletion waits for that.
    if (isCertManager(provider) && object.kind === "Certificate") return hasCluster || !isRendered;
    return !isRendered && (hasCluster || asList(metadataOf(object).finalizers).length > 0);
  };
}

/** Where another installer has left no inventory, the CRDs are found by their label. */
async function crdNamesOf(client: KubeClient, provider: Provider): Promise<string[]> {
  const { inventory } = provider.status ?? {};
  if (inventory) return inventory.filter(({ kind }) => kind === CRD_KIND).map(({ name }) => name);
  const labelSelector = formatSelector({ matchLabels: { [PROVIDER_LABEL]: manifestLabel(provider) } });
  return (await client.list(CRDS, { labelSelector, metadataOnly: true })).items.map(nameOf);
}

/** `cluster` is the answer of `findAny` for CLUSTER_CRD, which is the same for all Providers. */
export async function usageOf(reader: UsageReader, provider: Provider, cluster: ObjectRef | undefined): Promise<Usage> {
  const usage: Usage = { users: [], cluster, forbidden: [], failed: [] };
  if (!hasInstalled(provider)) return usage;
  if (cluster && provider.kind === "CoreProvider") return { ...usage, users: [cluster] };
  const kinds: KindRef[] = [];
  // One at a time, since a CRD can take megabytes.
  for (const name of await crdNamesOf(reader.client, provider)) {
    const kind = await reader.kindOf(name);
    if (kind) kinds.push(kind);
  }
  const isUser = userTest(provider, reader.providers, cluster !== undefined);
  const found = await mapSeveral(kinds, (kind) =>
    findOne(reader, kind, isUser).catch((error: unknown) => {
      reader.client.signal?.throwIfAborted();
      usage[hasCode(error, 403) ? "forbidden" : "failed"].push(kind);
      return undefined;
    }),
  );
  return { ...usage, users: found.filter((ref) => ref !== undefined).slice(0, MOST_NAMED) };
}

const titleOf = ({ kind, namespace, name }: ObjectRef): string => `${kind} ${namespace ? `${namespace}/` : ""}${name}`;

export const kindNames = (kinds: readonly KindRef[]): string =>
  listSome(kinds.map(({ kind }) => kind).sort(), MOST_NAMED);

/** Completes "the provider is", if it is in use. While a Cluster exists, a kind that cannot be listed counts as used. */
export function describeUse({ users, cluster, forbidden, failed }: Usage): string | undefined {
  const isClusterNamed = !cluster || users.some((user) => keyOf(user) === keyOf(cluster));
  const besides = isClusterNamed ? "" : `, while ${titleOf(cluster)} exists`;
  if (users.length > 0) return `in use by ${users.map(titleOf).join(", ")}${besides}`;
  const unlisted = kindNames([...forbidden, ...failed]);
  return cluster && unlisted
    ? `taken to be in use by ${titleOf(cluster)}, since the objects of ${unlisted} cannot be listed`
    : undefined;
}

/** The Providers that must go before this one. cert-manager is the other way round: the core needs it. */
export function dependentsOf(provider: Provider, providers: ProviderIndex): Provider[] {
  if (provider.kind !== "CoreProvider" || !hasInstalled(provider)) return [];
  return providers.all().filter((other) => other.kind !== "CoreProvider" && !isCertManager(other));
}

/** Completes "the provider is", if a deletion that is under way has to wait. */
export async function describeNeed(
  reader: UsageReader,
  provider: Provider,
  waitsIfUnsure: boolean,
): Promise<string | undefined> {
  const cluster = await findAny(reader, CLUSTER_CRD);
  const dependents = dependentsOf(provider, reader.providers);
  if (dependents.length > 0)
    return `needed by ${listSome([...(cluster ? [titleOf(cluster)] : []), ...dependents.map(providerTitle)])}`;
  const usage = await usageOf(reader, provider, cluster);
  const certificate = isCertManager(provider) ? await findAny(reader, CERTIFICATE_CRD) : undefined;
  const use = describeUse(certificate ? { ...usage, users: [certificate] } : usage);
  const unlisted = waitsIfUnsure && kindNames(usage.failed);
  return use ?? (unlisted ? `perhaps in use: the objects of ${unlisted} cannot be listed` : undefined);
}
