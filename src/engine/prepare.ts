import { failingAs, ProviderError } from "../api/errors.js";
import { manifestLabel, PROVIDER_LABEL } from "../api/kinds.js";
import { parsePolicies } from "../api/policies.js";
import { providerTitle, type Provider, type Release } from "../api/provider.js";
import { checkCoreName, checkVersionFormat } from "../api/validate.js";
import type { ApplySpec, Ownership } from "../apply/change.js";
import type { InventoryEntry } from "../apply/inventory.js";
import type { KubeClient } from "../kube/client.js";
import { asText } from "../manifest/json.js";
import { keyOf, labelOf, nameOf, namespaceOf, type KubeObject } from "../manifest/object.js";
import { sameVersion } from "../util/version.js";
import type { Rendered } from "../render/render.js";
import type { ConfigReader } from "../source/config-reader.js";
import { findInstalled } from "./adoption.js";
import { clusterctlRecord, hasClusterctlInventory, listClusterctlInventory } from "./clusterctl-inventory.js";
import type { ProviderIndex } from "./provider-index.js";
import { checkContract, checkCoreReady, checkOnlyOne, checkVersionStep } from "./guards.js";
import type { Inputs, Renderer } from "./renderer.js";
import { checkManifestsKey } from "./safeguards.js";

export interface PrepareContext {
  client: KubeClient;
  peers: ProviderIndex;
  renderer: Renderer;
  openReader: () => ConfigReader;
  loadRelease: (inputs: Inputs, version: string | undefined) => Promise<Release>;
  /** A preview shows what will happen once the core provider is Ready. */
  isPreview?: boolean;
  onVersion?: (version: string) => void;
}

export interface Desired {
  version: string;
  contract: string;
  /** Whether another version runs now. */
  isUpgrade: boolean;
  /** Whether the version is the newest only because nothing says which one runs. */
  isGuess: boolean;
  rendered: Rendered;
  intent: ApplySpec;
}

/** From a Provider to what the cluster should hold: preflight, fetch, render and patch. It writes to no installed object. */
export async function prepare(provider: Provider, context: PrepareContext): Promise<Desired> {
  const { client, peers, renderer } = context;
  const { spec = {}, status = {} } = provider;
  checkVersionFormat(provider);
  checkCoreName(provider);
  const inputs = await renderer.inputs(provider, context.openReader);
  checkOnlyOne(provider, peers);
  const clusterctlInstalls = status.installedVersion ? [] : await listClusterctlInventory(client);
  const running = status.installedVersion ?? versionByClusterctl(provider, clusterctlInstalls);
  checkVersionStep(provider, running, spec.version);
  const wanted = spec.version || (running ?? resolvedEarlier(provider));
  const isNewVersion = !status.installedVersion || !sameVersion(status.installedVersion, wanted ?? "");
  if (isNewVersion && !context.isPreview) checkCoreReady(provider, peers);

  const release = await renderer.release(inputs, wanted, () => context.loadRelease(inputs, wanted), client.signal);
  const { version, contract } = release;
  context.onVersion?.(version);
  if (isNewVersion) checkContract(provider, contract, peers);
  const policies = failingAs("ComponentsCustomizationError", () => parsePolicies(spec));
  const rendered = await renderer.render(provider, inputs, release, client);
  const records = (await hasClusterctlInventory(client)) ? [clusterctlRecord(provider, version)] : [];
  const inventory = await inventoryOf(provider, client, running);
  for (const entry of inventory) renderer.mask.addVariableFields(keyOf(entry), entry.secretFields);
  const objects = [...rendered.objects, ...records];
  checkManifestsKey(inputs.references, inventory, objects);
  const intent = {
    objects,
    inventory,
    secretFields: rendered.secretFields,
    ownerUid: provider.metadata.uid,
    isPreview: context.isPreview,
    ...policies,
    ...ownershipOf(provider, peers, clusterctlInstalls),
  };
  const isUpgrade = running !== undefined && !sameVersion(running, version);
  return { version, contract, isUpgrade, isGuess: !spec.version && !running && !status.inventory, rendered, intent };
}

/** Until something is written, an edit of the spec may name a source that lacks the version chosen before. */
function resolvedEarlier({ metadata, status = {} }: Provider): string | undefined {
  return status.inventory || status.observedGeneration === metadata.generation ? status.resolvedVersion : undefined;
}

function versionByClusterctl(provider: Provider, installs: readonly KubeObject[]): string | undefined {
  const record = installs.find((object) => nameOf(object) === manifestLabel(provider));
  if (!record || namespaceOf(record) === provider.metadata.namespace) return record && asText(record.version);
  const message = `clusterctl installed this provider in namespace ${namespaceOf(record)}; to adopt it, create the Provider there`;
  throw new ProviderError("MoreThanOneExists", message, { recovery: "retry" });
}

export async function inventoryOf(
  provider: Provider,
  client: KubeClient,
  running: string | undefined,
): Promise<InventoryEntry[]> {
  return provider.status?.inventory ?? (running ? findInstalled(client, provider) : []);
}

export function ownershipOf(
  provider: Provider,
  peers: ProviderIndex,
  clusterctlInstalls: readonly KubeObject[] = [],
): Ownership {
  const value = manifestLabel(provider);
  /** Where there is no inventory to ask, the label is all there is. */
  function ownerByLabel(label: string): string | undefined {
    if (label === value) return undefined;
    const labelled = peers.withLabel(label);
    if (labelled.some((peer) => peers.hasObjects(peer))) return undefined;
    const installer = labelled.find(({ status }) => status?.installedVersion);
    if (installer) return providerTitle(installer);
    return clusterctlInstalls.some((object) => nameOf(object) === label) ? `clusterctl's provider ${label}` : undefined;
  }
  return {
    mark: { label: PROVIDER_LABEL, value },
    otherOwner(ref, live) {
      const holder = peers.otherHolder(provider, ref);
      return holder ? providerTitle(holder) : live && ownerByLabel(labelOf(live, PROVIDER_LABEL));
    },
  };
}
