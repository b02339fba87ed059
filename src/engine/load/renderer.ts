import { contractOf } from "../../api/metadata.js";
import type { Provider } from "../../api/provider.js";
import type { KubeClient } from "../../kube/client.js";
import { printJson } from "../../manifest/json-text.js";
import type { Limits } from "../../manifest/limits.js";
import { groupKindOf, refOf, type ObjectRef } from "../../manifest/object.js";
import { own } from "../../manifest/json.js";
import { builtin } from "../../manifest/schema/schema.js";
import type { Components } from "../../render/components.js";
import type { ConfigReader } from "../../source/config-reader.js";
import type { LoadedRelease } from "../../source/release.js";
import { shortHash } from "../../util/hash.js";
import { finishInSlices } from "../../util/work.js";
import { clusterctlConfigOf, loadInputs, type Inputs, type RenderSettings } from "./inputs.js";
import { checkRenderSize, parseComponents, renderMasked, type MaskedRender } from "./revision.js";

/** Where the engine reads from. This is all that tells the operator's render from a command's. */
export interface Sources {
  /** Called once for each reading of a Provider's inputs. */
  openReader: () => ConfigReader;
  /** Resolves to undefined while a download is running in the background. */
  loadRelease: (provider: Provider, inputs: Inputs, version: string | undefined) => Promise<LoadedRelease | undefined>;
  /** Whether releases come from a local repository, so that a Provider needs no source. */
  isLocal?: boolean;
  /** By default, the limits of the commands. */
  limits?: Limits;
  /** Tells which kinds have no namespace. Without it, only the built-in kinds and the release's CRDs are known. */
  client?: KubeClient;
}

export interface ParsedRelease {
  version: string;
  contract: string;
  /** Identifies the text of the components file. */
  releaseHash: string;
  /** The ConfigMaps that hold the release. */
  sources: ObjectRef[];
  components: Components;
}

/** One render of a Provider, with all that it was made from. */
export interface Revision extends MaskedRender, ParsedRelease {
  provider: Provider;
  inputs: Inputs;
}

/** The last result of a step, kept for as long as what it was made from stays the same. */
class Memo<T> {
  private kept: { from: unknown[]; value: T } | undefined;

  async get<U extends T | undefined>(from: unknown[], make: () => Promise<U>): Promise<T | U> {
    if (this.kept?.from.every((part, index) => part === from[index])) return this.kept.value;
    this.kept = undefined;
    const value = await make();
    if (value !== undefined) this.kept = { from, value };
    return value;
  }
}

/** Renders one Provider, repeating only the steps whose inputs changed: an edited patch parses nothing. */
export class Renderer {
  private edition = 0;
  /** The config Secret's values now, and before its last change. */
  private secrets: { current: string[]; former: string[] } = { current: [], former: [] };
  private readonly memos = {
    inputs: new Memo<Inputs>(),
    release: new Memo<ParsedRelease>(),
    components: new Memo<Components>(),
    revision: new Memo<Revision>(),
  };

  constructor(private readonly settings: RenderSettings) {}

  /** Every value that the Provider's config Secret is known to hold or to have held. */
  get knownSecrets(): string[] {
    return [...this.secrets.current, ...this.secrets.former];
  }

  /** Call when a Secret or ConfigMap that was read may have changed. */
  invalidate(): void {
    this.edition++;
  }

  /** All three steps, for sources that do not download in the background. */
  async load(provider: Provider, sources: Sources, version = provider.spec?.version || undefined): Promise<Revision> {
    const inputs = await this.inputs(provider, sources);
    const release = await this.release(provider, inputs, version, sources);
    if (!release) throw new Error(`${version ?? "the latest release"} is still being downloaded`);
    return this.render(provider, inputs, release, sources);
  }

  inputs(provider: Provider, { openReader }: Sources): Promise<Inputs> {
    const { configSecret, variables, fetchConfig, additionalManifests, patchesFrom } = provider.spec ?? {};
    const named = [configSecret, variables, fetchConfig, additionalManifests, patchesFrom];
    return this.memos.inputs.get([this.edition, printJson([named, clusterctlConfigOf(this.settings)])], async () => {
      const inputs = await loadInputs(provider, openReader(), this.settings);
      const current = [...inputs.references.variables.values()];
      if (printJson(current) !== printJson(this.secrets.current))
        this.secrets = { current, former: this.secrets.current };
      return inputs;
    });
  }

  release(
    provider: Provider,
    inputs: Inputs,
    version: string | undefined,
    { loadRelease, client, limits }: Sources,
  ): Promise<ParsedRelease | undefined> {
    return this.memos.release.get([inputs, version], async () => {
      const release = await loadRelease(provider, inputs, version);
      if (!release) return undefined;
      const contract = contractOf(release);
      const { variables, publicVariables = [], additionalManifests } = inputs.references;
      const releaseHash = shortHash(release.components);
      const from = [releaseHash, shortHash(printJson([additionalManifests, [...variables], [...publicVariables]]))];
      const components = await this.memos.components.get(from, () =>
        finishInSlices(parseComponents(release.components, inputs.references, limits), client?.signal),
      );
      return { version: release.version, contract, releaseHash, sources: release.sources ?? [], components };
    });
  }

  async render(
    provider: Provider,
    inputs: Inputs,
    release: ParsedRelease,
    { client, limits }: Sources,
  ): Promise<Revision> {
    const clusterScoped = client ? await discoverClusterScoped(release.components, client) : [];
    const context = {
      version: release.version,
      references: inputs.references,
      images: inputs.clusterctl.images,
      defaultPatchType: this.settings.defaultPatchType,
      clusterScoped,
      limits,
    };
    return this.memos.revision.get([inputs, release, provider.metadata.generation, clusterScoped.join()], async () => {
      const work = renderMasked(provider, release.components, context, this.secrets.former);
      const rendered = await finishInSlices(work, client?.signal);
      if (limits) checkRenderSize(rendered.objects, limits);
      return { ...rendered, ...release, provider, inputs };
    });
  }
}

async function discoverClusterScoped({ items }: Components, client: KubeClient): Promise<string[]> {
  const custom = items
    .map(({ object }) => refOf(object))
    .filter(({ apiVersion, kind }) => !own(builtin().kinds, `${apiVersion}/${kind}`));
  const resources = await Promise.all(custom.map((ref) => client.discovery.recall(ref)));
  return [...new Set(resources.flatMap((resource) => (resource?.namespaced === false ? [groupKindOf(resource)] : [])))];
}
