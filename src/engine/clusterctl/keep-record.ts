import { CLUSTERCTL_LABEL } from "../../api/kinds.js";
import type { Provider } from "../../api/provider.js";
import { ONLY_IF_ABSENT, type KubeClient } from "../../kube/client.js";
import { hasCode } from "../../kube/errors.js";
import { CRDS, resourceVersionOf, type KubeObject } from "../../manifest/object.js";
import { setAt } from "../../manifest/path.js";
import { waitUntil } from "../../util/retry.js";
import type { ProviderCache, ReconcileContext } from "../context.js";
import { CLUSTERCTL_INVENTORY, recordOf, recordRefOf } from "./inventory.js";

const TEXT = { type: "string" };
const column = (name: string, jsonPath: string): KubeObject => ({ name, type: "string", jsonPath });

/** clusterctl takes the CRD for installed if it serves this version, and then leaves it as it is. */
const INVENTORY_CRD = {
  ...CRDS,
  metadata: {
    name: `providers.${CLUSTERCTL_LABEL}`,
    labels: { [CLUSTERCTL_LABEL]: "", [`${CLUSTERCTL_LABEL}/core`]: "inventory" },
  },
  spec: {
    group: CLUSTERCTL_LABEL,
    scope: "Namespaced",
    names: { kind: "Provider", plural: "providers", categories: ["cluster-api"] },
    versions: [
      {
        name: "v1alpha3",
        served: true,
        storage: true,
        additionalPrinterColumns: [
          column("Type", ".type"),
          column("Provider", ".providerName"),
          column("Version", ".version"),
        ],
        schema: {
          openAPIV3Schema: {
            type: "object",
            properties: { providerName: TEXT, type: TEXT, version: TEXT, watchedNamespace: TEXT },
          },
        },
      },
    ],
  },
};

/** Creates the CRD of clusterctl's inventory on a cluster that clusterctl never touched. */
export async function ensureInventoryCrd(client: KubeClient): Promise<void> {
  if (await client.discovery.recall(CLUSTERCTL_INVENTORY)) return;
  await client.create(INVENTORY_CRD, { metadataOnly: true }).catch((error: unknown) => {
    if (!hasCode(error, 409)) throw error;
  });
  const isServed = async (): Promise<boolean> => Boolean(await client.discovery.find(CLUSTERCTL_INVENTORY));
  await waitUntil("the cluster serves clusterctl's inventory", isServed, { signal: client.signal, timeoutMs: 10_000 });
}

/** The Provider's record, from the server only if its watch has seen a change. */
export async function readRecord(
  client: KubeClient,
  provider: Provider,
  cache: ProviderCache,
): Promise<KubeObject | undefined> {
  const ref = recordRefOf(provider);
  if (cache.liveState.trusted(ref)) return cache.clusterctlRecord;
  const record = (await client.discovery.recall(ref)) && (await client.get(ref));
  if (record) cache.liveState.record(record);
  return (cache.clusterctlRecord = record);
}

/** The record is not in the Provider's inventory: it describes the provider, and is no part of it. */
export async function keepRecord(
  context: ReconcileContext,
  record: KubeObject | undefined,
  version: string,
): Promise<void> {
  const { client, store, cache } = context;
  await ensureInventoryCrd(client);
  // With this precondition, a write that arrives late cannot put an older version back.
  const precondition = record ? resourceVersionOf(record) : ONLY_IF_ABSENT;
  cache.liveState.forget(recordRefOf(store.provider));
  cache.clusterctlRecord = await client.apply(
    setAt(recordOf(store.provider, version), ["metadata", "resourceVersion"], precondition),
  );
  cache.liveState.record(cache.clusterctlRecord);
}
