import { failingAs } from "../api/errors.js";
import type { Provider } from "../api/provider.js";
import { checkCoreName, checkVersionFormat } from "../api/validate.js";
import { parsePolicies } from "../api/policies.js";
import type { KubeClient } from "../kube/client.js";
import type { KubeObject } from "../manifest/object.js";
import { addressOf } from "../source/address.js";
import { versionOf } from "../source/store/release-configmap.js";
import { selectorText } from "../source/store/stored.js";
import { compareVersions, sameVersion } from "../util/version.js";
import { listRecords, recordedVersion } from "./clusterctl/inventory.js";
import { checkNoInputRendered } from "./guards/inputs.js";
import { checkContract, checkCoreReady, checkOnlyOne } from "./guards/peers.js";
import { checkVersionStep } from "./guards/versions.js";
import type { Inputs } from "./load/inputs.js";
import type { ParsedRelease, Renderer, Revision, Sources } from "./load/renderer.js";
import type { ProviderIndex } from "./provider-index.js";
import { phaseOf, stableVersionOf } from "./rollout/state.js";

export interface LoadContext {
  client: KubeClient;
  providers: ProviderIndex;
  renderer: Renderer;
  sources: Sources;
  /** A preview shows what will happen once the core provider is Ready. */
  isPreview?: boolean;
}

/** The release that a Provider asks for, and what runs in its place. */
export interface Choice {
  inputs: Inputs;
  /** Undefined while it is being downloaded. */
  release: ParsedRelease | undefined;
  wanted: string | undefined;
  /** The version that runs, by the status or else by clusterctl's inventory. */
  running: string | undefined;
  /** clusterctl's records, for a Provider that has installed nothing yet. */
  records: KubeObject[];
  /** Whether the version is the newest only because nothing says which one runs. */
  isGuess: boolean;
}

/** Picks the version, runs the guards that need no render, and loads the release. It writes to no installed object. */
export async function chooseRelease(provider: Provider, context: LoadContext): Promise<Choice> {
  const { client, providers, renderer, sources } = context;
  const { spec = {}, status = {} } = provider;
  checkVersionFormat(provider);
  checkCoreName(provider);
  const inputs = await renderer.inputs(provider, sources);
  // A provider without a source is refused before it waits for anything.
  if (!spec.fetchConfig?.selector && !sources.isLocal)
    addressOf(provider, inputs.clusterctl, inputs.references.variables);
  checkOnlyOne(provider, providers);
  const records = status.installedVersion ? [] : await listRecords(client, provider);
  const running = status.installedVersion ?? recordedVersion(provider, records);
  checkVersionStep(provider, baseOfStep(provider) ?? running, spec.version);

  const named = spec.version || (running ?? resolvedEarlier(provider));
  const isNewVersion = !status.installedVersion || !sameVersion(status.installedVersion, named ?? "");
  // The way back must stay open while the core provider is down, since the same commit may have broken it.
  const isGoingBack = sameVersion(stableVersionOf(status) ?? "none", named ?? "");
  if (isNewVersion && !isGoingBack && !context.isPreview) checkCoreReady(provider, providers);
  const wanted = named ?? (await versionOfCore(provider, providers, inputs));
  const release = await renderer.release(provider, inputs, wanted, sources);
  if (release && isNewVersion) checkContract(provider, release.contract, providers);
  return { inputs, release, wanted, running, records, isGuess: !spec.version && !running && !status.inventory };
}

/** Renders, and runs the guards that need nothing but the render. */
export async function renderChoice(
  provider: Provider,
  inputs: Inputs,
  release: ParsedRelease,
  { renderer, sources }: LoadContext,
): Promise<Revision> {
  failingAs("ComponentsCustomizationError", () => parsePolicies(provider.spec ?? {}));
  const revision = await renderer.render(provider, inputs, release, sources);
  checkNoInputRendered(provider, revision.sources, revision.objects);
  return revision;
}

/** Steps are judged from the committed version. A further step forward commits a healthy one at once. */
function baseOfStep({ spec, status = {} }: Provider): string | undefined {
  const isFurther = compareVersions(spec?.version ?? "", status.installedVersion ?? "") > 0;
  return isFurther && phaseOf(status) === "Stabilizing" ? status.installedVersion : stableVersionOf(status);
}

/** Until something is written, an edit of the spec may name a source that lacks the version chosen before. */
export function resolvedEarlier({ metadata, status = {} }: Provider): string | undefined {
  return status.inventory || status.observedGeneration === metadata.generation ? status.resolvedVersion : undefined;
}

/** The kubeadm providers are released with the core, so without a version they take the core's if their source has it. */
async function versionOfCore(
  provider: Provider,
  providers: ProviderIndex,
  { reader }: Inputs,
): Promise<string | undefined> {
  const core = providers.core();
  const version = core?.spec?.version || core?.status?.installedVersion;
  const { url, oci, selector } = provider.spec?.fetchConfig ?? {};
  const isKubeadm =
    provider.metadata.name === "kubeadm" && ["BootstrapProvider", "ControlPlaneProvider"].includes(provider.kind);
  if (!version || !isKubeadm || url || oci) return undefined;
  const held = selector && (await reader.select(provider.metadata.namespace, selectorText(selector))).map(versionOf);
  return !held || held.some((one) => sameVersion(one, version)) ? version : undefined;
}
