import { failingAs } from "../api/errors.js";
import { isCertManager } from "../api/kinds.js";
import { parsePolicies } from "../api/policies.js";
import type { Provider } from "../api/provider.js";
import { checkCoreName, checkVersionFormat } from "../api/validate.js";
import { rangeOf, wantedVersionOf } from "../api/wanted-version.js";
import type { KubeObject } from "../manifest/object.js";
import { addressOf } from "../source/address.js";
import { versionOf } from "../source/store/release-configmap.js";
import { selectorText } from "../source/store/stored.js";
import { sameVersion } from "../util/version.js";
import { listRecords, recordedVersion } from "./clusterctl/inventory.js";
import type { ReconcileContext } from "./context.js";
import { checkCertManagerStarted, versionToAdopt } from "./guards/cert-manager.js";
import { checkNoInputRendered } from "./guards/inputs.js";
import { checkContractOfCore, checkCoreInstalled, checkFirstContract, checkOnlyOne } from "./guards/peers.js";
import { checkVersionStep } from "./guards/versions.js";
import type { Inputs } from "./load/inputs.js";
import type { ParsedRelease, Renderer, Revision } from "./load/renderer.js";
import type { ProviderIndex } from "./provider-index.js";
import { begunVersionOf, isFurtherStep, stableVersionOf } from "./rollout/notes.js";
import { checkRangeResolved } from "./upgrade/ranges.js";

export interface LoadContext extends Pick<ReconcileContext, "client" | "providers" | "sources" | "isCorePrepared"> {
  renderer: Renderer;
  /** A preview shows what will happen once the core provider is installed. */
  isPreview?: boolean;
}

/** The release that a Provider asks for, and what runs in its place. */
export interface ReleaseChoice {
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
export async function chooseRelease(provider: Provider, context: LoadContext): Promise<ReleaseChoice> {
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
  const recorded = async (): Promise<string | undefined> =>
    isCertManager(provider) ? versionToAdopt(client, provider) : recordedVersion(provider, records);
  const { running, stable } = checkAskedVersion(provider, status.installedVersion ? undefined : await recorded());
  checkRangeResolved(provider, stable, () => providers.all());

  const named = wantedVersionOf(provider) ?? running ?? resolvedEarlier(provider);
  // Any other change of version is checked with the rest of its upgrade.
  const isNewVersion = !sameVersion(begunVersionOf(status) ?? "", named ?? "none");
  const isFirst = isNewVersion && (!stable || !status.installedVersion);
  if (isFirst && !context.isPreview && !context.isCorePrepared) checkCoreInstalled(provider, providers);
  const wanted = named ?? (await versionOfCore(provider, providers, inputs));
  const release = await renderer.release(provider, inputs, wanted, sources);
  if (release && isNewVersion && context.isPreview) checkContractOfCore({ ...release, provider }, providers);
  else if (release && isNewVersion && !stable) checkFirstContract({ ...release, provider }, providers);
  return { inputs, release, wanted, running, records, isGuess: !spec.version && !running && !status.inventory };
}

/** Refuses a step that providers do not support. `recorded` is the version in clusterctl's inventory. */
export function checkAskedVersion(
  provider: Provider,
  recorded: string | undefined,
): { running?: string; stable?: string } {
  const { status = {} } = provider;
  const wanted = wantedVersionOf(provider) ?? "";
  const running = status.installedVersion ?? recorded ?? status.stableVersion;
  const stable = status.history ? stableVersionOf(status) : (status.stableVersion ?? running);
  // A further step is judged from the version that it commits.
  checkVersionStep(provider, isFurtherStep(status, wanted) ? running : stable, wanted);
  return { running, stable };
}

/** Renders, and runs the guards that need no plan. */
export async function renderChoice(
  provider: Provider,
  inputs: Inputs,
  release: ParsedRelease,
  { client, providers, renderer, sources, isPreview }: LoadContext,
): Promise<Revision> {
  failingAs("ComponentsCustomizationError", () => parsePolicies(provider.spec ?? {}));
  const revision = await renderer.render(provider, inputs, release, sources);
  checkNoInputRendered(provider, revision.sources, revision.objects);
  if (!isPreview) await checkCertManagerStarted(client, provider, revision.objects, providers);
  return revision;
}

/** What `status.resolvedVersion` says until the release is loaded. */
export function resolvedEarlier(provider: Provider): string | undefined {
  const { metadata, spec, status = {} } = provider;
  if (spec?.version) return rangeOf(provider) && wantedVersionOf(provider);
  // Until something is written, an edit of the spec may name a source that lacks the version chosen before.
  return status.inventory || status.observedGeneration === metadata.generation ? status.resolvedVersion : undefined;
}

/** The kubeadm providers are released with the core, so without a version they take the core's if their source has it. */
async function versionOfCore(
  provider: Provider,
  providers: ProviderIndex,
  { reader }: Inputs,
): Promise<string | undefined> {
  const core = providers.core();
  const version = core && (wantedVersionOf(core) ?? core.status?.installedVersion);
  const { url, oci, selector } = provider.spec?.fetchConfig ?? {};
  const isKubeadm =
    provider.metadata.name === "kubeadm" && ["BootstrapProvider", "ControlPlaneProvider"].includes(provider.kind);
  if (!version || !isKubeadm || url || oci) return undefined;
  const held = selector && (await reader.select(provider.metadata.namespace, selectorText(selector))).map(versionOf);
  return !held || held.some((one) => sameVersion(one, version)) ? version : undefined;
}
