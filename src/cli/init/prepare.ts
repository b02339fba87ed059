// Takes a request as far as it goes without a write: its release, its namespace, its variables and its render.
import { isExpectedError } from "../../api/errors.js";
import { manifestLabel } from "../../api/kinds.js";
import { underPolicies } from "../../api/provider-policy.js";
import { providerKey, providerTitle, type Provider } from "../../api/provider.js";
import { rangeOf } from "../../api/wanted-version.js";
import { chooseRelease, renderChoice, type LoadContext } from "../../engine/desired.js";
import { resolveOne } from "../../engine/load/follow-range.js";
import type { Inputs, RenderSettings } from "../../engine/load/inputs.js";
import { Renderer, type Revision, type Sources } from "../../engine/load/renderer.js";
import { parseComponents } from "../../engine/load/revision.js";
import type { ProviderIndex } from "../../engine/provider-index.js";
import type { KubeClient } from "../../kube/client.js";
import { nameOf, type KubeObject } from "../../manifest/object.js";
import { dnsLabel } from "../../manifest/validation/formats.js";
import { formatDiagnostic } from "../../patch/diagnostic.js";
import { checkValidity } from "../../review/checks/validity.js";
import { afterApply, withVersion } from "../../review/provider-set.js";
import { listedAddress } from "../../source/address.js";
import { catalogUrl } from "../../source/catalog.js";
import { DEFAULT_CLUSTERCTL_PATH, type ClusterctlConfig } from "../../source/clusterctl-config.js";
import type { LoadedRelease } from "../../source/release.js";
import { findRelease } from "../../source/resolve.js";
import { downloadLabels, versionOf } from "../../source/store/release-configmap.js";
import { selectorText } from "../../source/store/stored.js";
import { InputError, messageOf } from "../../util/errors.js";
import { sameVersion } from "../../util/version.js";
import { finish } from "../../util/work.js";
import { withLiveLabels } from "../input/policies.js";
import { rangeSources } from "../input/ranges.js";
import { releaseFor } from "../input/releases.js";
import { warn } from "../output/terminal.js";
import type { InitFlags } from "./flags.js";
import type { InputObjects } from "./inputs.js";
import type { Request } from "./requests.js";

export interface Preparing {
  client: KubeClient;
  flags: InitFlags;
  clusterctl: ClusterctlConfig;
  inputs: InputObjects;
  /** The cluster's Providers, and those that have been prepared, as they will be. */
  providers: ProviderIndex;
}

export interface Prepared {
  /** What is applied. */
  provider: Provider;
  /** The release's own Namespace, where the Provider goes into it. */
  namespace?: KubeObject;
  /** The release, unless a ConfigMap holds it already. */
  unstored?: LoadedRelease;
  /** Its `provider` has the uid and status of the live one. */
  revision: Revision;
  loading: LoadContext;
  /** Whether only its config Secret changes. */
  staysAsItIs?: boolean;
}

/** What clusterctl.yaml says is moved into the cluster, so `init` renders without the file, as the operator will. */
export function operatorSettings<T extends RenderSettings>(flags: T): T {
  return { ...flags, clusterctlConfig: DEFAULT_CLUSTERCTL_PATH };
}

/** Gives the Provider a source where the operator would know of none, or of another than clusterctl.yaml names. */
function withSource(provider: Provider, { flags, clusterctl }: Preparing): Provider {
  const { fetchConfig = {} } = provider.spec ?? {};
  if (fetchConfig.url || fetchConfig.oci || fetchConfig.selector) return provider;
  const listed = listedAddress(provider, clusterctl);
  const isKnown = !listed && catalogUrl(provider.kind, provider.metadata.name);
  if (isKnown || (!listed && !flags.releases)) return provider;
  // The operator cannot read this machine's files, so it gets their releases in ConfigMaps.
  const url = !flags.releases && listed?.type === "url" && listed.location;
  const source = url ? { url } : { selector: { matchLabels: downloadLabels(provider) } };
  return { ...provider, spec: { ...provider.spec, fetchConfig: { ...fetchConfig, ...source } } };
}

function loadingWith(context: Preparing, settings: Partial<RenderSettings>, release?: LoadedRelease): LoadContext {
  const { client, flags, inputs, providers } = context;
  const sources: Sources = {
    client,
    isLocal: Boolean(flags.releases),
    openReader: inputs.openReader,
    loadRelease: () => Promise.resolve(release),
  };
  const renderer = new Renderer({ ...operatorSettings(flags), ...settings });
  return { client, providers, renderer, sources, isPreview: true };
}

/** A release that ConfigMaps hold wins over `--releases`, because it is the one that the operator will find. */
async function heldRelease(
  provider: Provider,
  inputs: Inputs,
  version: string | undefined,
): Promise<LoadedRelease | undefined> {
  const selector = provider.spec?.fetchConfig?.selector;
  const selected = selector && (await inputs.reader.select(provider.metadata.namespace, selectorText(selector)));
  if (selected && !selected.some((one) => !version || sameVersion(versionOf(one), version))) return undefined;
  const found = await findRelease(provider, version, inputs);
  return found.release ?? found.unverified;
}

/** The version is chosen before `withSource`, because a source of its own stops kubeadm from following the core. */
async function loadRelease(
  provider: Provider,
  context: Preparing,
): Promise<{ release: LoadedRelease; inputs: Inputs }> {
  const { flags, providers } = context;
  // The config Secret may be one that is yet to be made from the environment.
  const loading = loadingWith(context, { secrets: false, clusterctlConfig: flags.clusterctlConfig });
  const applied = afterApply(provider, providers.get(providerKey(provider)));
  // With --releases, what the selector finds now must not limit the choice of a version.
  const { selector, ...source } = provider.spec?.fetchConfig ?? {};
  const asked = flags.releases && selector ? { ...applied, spec: { ...applied.spec, fetchConfig: source } } : applied;
  const ranges = { ...rangeSources(context.inputs.openReader, flags), client: context.client };
  const resolved = rangeOf(asked) && (await resolveOne(asked, providers.all(), ranges));
  const { inputs, wanted } = await chooseRelease(resolved ? withVersion(asked, resolved) : asked, loading);
  const sourced = withSource(provider, context);
  const held = flags.releases ? await heldRelease(sourced, inputs, wanted) : undefined;
  return { inputs, release: held ?? (await releaseFor(provider, inputs, wanted, flags)) };
}

function namespaceIn(release: LoadedRelease, { references }: Inputs): KubeObject {
  // The CRDs are most of a release, and are parsed for the render.
  const documents = release.components
    .split(/^(?=---\s)/m)
    .filter((one) => /kind["']?\s*:\s*["']?Namespace\b/.test(one));
  const text = documents.length > 0 ? documents.join("") : release.components;
  const { items } = finish(parseComponents(text, { ...references, placeholdersForMissing: true }));
  const namespace = items.find(({ object }) => object.kind === "Namespace")?.object;
  if (!namespace) throw new InputError("the release names no namespace; give one with --target-namespace");
  return namespace;
}

/** An empty cluster cannot dry-run the objects, and cert-manager would be installed by the time that it refused one. */
function checkAcceptable(revision: Revision): void {
  const { namespace } = revision.provider.metadata;
  const problem = dnsLabel(namespace);
  if (problem) throw new InputError(`the namespace ${JSON.stringify(namespace)} ${problem}`);
  const errors = checkValidity({ rendered: revision }).map(formatDiagnostic);
  if (errors.length > 0) throw new InputError(revision.mask.redact(errors.join("\n")));
}

export async function prepare(
  { provider: asked, from, needsNamespace }: Request,
  context: Preparing,
): Promise<Prepared> {
  let provider = withSource(asked, context);
  const { release, inputs } = await loadRelease(asked, context);
  const namespace = needsNamespace ? namespaceIn(release, inputs) : undefined;
  if (namespace) provider = { ...provider, metadata: { ...provider.metadata, namespace: nameOf(namespace) } };
  const hasNewUrl = provider.spec?.fetchConfig?.url !== asked.spec?.fetchConfig?.url;
  if (from === "flag" || hasNewUrl) provider = withVersion(provider, provider.spec?.version || release.version);
  provider = await context.inputs.addVariables(provider, release, inputs.references.additionalManifests);
  return { ...(await render(provider, release, context)), namespace };
}

/** For a Provider that is there already. Undefined unless the environment changes one of its variables. */
export async function prepareNewVariables(live: Provider, context: Preparing): Promise<Prepared | undefined> {
  if (!(await context.inputs.mayChangeVariables(live))) return undefined;
  const loaded = await loadRelease(live, context).catch((error: unknown) => {
    if (!isExpectedError(error)) throw error;
    warn([`${providerTitle(live)} keeps its variables, since its release cannot be loaded: ${messageOf(error)}`]);
  });
  if (!loaded) return undefined;
  const { name, namespace, labels, annotations } = live.metadata;
  const asked = { ...live, metadata: { name, namespace, labels, annotations }, status: undefined };
  const provider = await context.inputs.addVariables(
    asked,
    loaded.release,
    loaded.inputs.references.additionalManifests,
  );
  if (!context.inputs.hasNewVariables(provider)) return undefined;
  return { ...(await render(provider, loaded.release, context)), unstored: undefined, staysAsItIs: provider === asked };
}

async function render(provider: Provider, release: LoadedRelease, context: Preparing): Promise<Prepared> {
  const { providers } = context;
  const loading = loadingWith(context, {}, release);
  const pinned = rangeOf(provider) ? withVersion(provider, release.version) : provider;
  const live = providers.get(providerKey(provider));
  const applied = afterApply(underPolicies(withLiveLabels(pinned, live), context.inputs.policies), live);
  const choice = await chooseRelease(applied, loading);
  if (!choice.release) throw new Error(`the release of ${manifestLabel(provider)} was not loaded`);
  const revision = await renderChoice(applied, choice.inputs, choice.release, loading);
  checkAcceptable(revision);
  const status = { ...applied.status, installedVersion: revision.version, contract: revision.contract };
  providers.set(providerKey(applied), { ...applied, status });
  const isHeld = release.sources?.[0]?.namespace === provider.metadata.namespace;
  return { provider, unstored: isHeld ? undefined : release, revision, loading };
}
