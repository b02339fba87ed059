import { contractOf } from "../api/metadata.js";
import type { Provider, Release } from "../api/provider.js";
import { shortHash } from "../util/hash.js";
import { Mask } from "../diff/mask.js";
import type { KubeClient } from "../kube/client.js";
import { own } from "../manifest/json.js";
import { printJson } from "../manifest/json-text.js";
import { groupKindOf, refOf } from "../manifest/object.js";
import { builtin } from "../manifest/schema/schema.js";
import { finishInSlices } from "../util/work.js";
import { readComponents, type Components } from "../render/components.js";
import { renderComponents, type Rendered } from "../render/render.js";
import { expandFromEnvironment } from "../render/variables/substitution.js";
import { addressOf } from "../source/address.js";
import { readClusterctlConfig, type ClusterctlConfig } from "../source/clusterctl-config.js";
import type { ConfigReader } from "../source/config-reader.js";
import { loadReferences, type LoadedReferences } from "../source/references.js";
import type { RenderSettings } from "./load/inputs.js";

export interface Inputs {
  reader: ConfigReader;
  references: LoadedReferences;
  clusterctl: ClusterctlConfig;
}

export interface ParsedRelease {
  version: string;
  contract: string;
  components: Components;
}

/** The last result of a step, for as long as what it was made from stays the same. */
class Last<T> {
  private kept: { from: unknown[]; value: T } | undefined;

  async get(from: unknown[], make: () => Promise<T>): Promise<T> {
    if (this.kept?.from.every((part, index) => part === from[index])) return this.kept.value;
    this.kept = undefined;
    this.kept = { from, value: await make() };
    return this.kept.value;
  }
}

/** Renders one Provider, repeating only the steps whose inputs changed: an edited patch parses nothing. */
export class Renderer {
  /** Knows the secret values of the latest inputs, and of those before, which live objects may still hold. */
  mask = new Mask();
  private secrets: string[] = [];
  private edition = 0;
  private readonly last = {
    inputs: new Last<Inputs>(),
    release: new Last<ParsedRelease>(),
    components: new Last<Components>(),
    rendered: new Last<Rendered>(),
  };

  constructor(private readonly settings: RenderSettings) {}

  /** Call when a Secret or ConfigMap that was read may have changed. */
  invalidate(): void {
    this.edition++;
  }

  async inputs(provider: Provider, openReader: () => ConfigReader): Promise<Inputs> {
    const { configSecret, fetchConfig, additionalManifests, patchesFrom } = provider.spec ?? {};
    const clusterctl = readClusterctlConfig(this.settings.clusterctlConfig, expandFromEnvironment);
    const named = printJson([configSecret, fetchConfig, additionalManifests, patchesFrom, clusterctl]);
    return this.last.inputs.get([this.edition, named], async () => {
      const reader = openReader();
      const references = await loadReferences(provider, reader, {
        noCrossNamespace: this.settings.crossNamespaceRefs === false,
      });
      const secrets = [...references.variables.values()];
      if (printJson(secrets) !== printJson(this.secrets))
        this.mask = new Mask().addSecrets([...this.secrets, ...secrets]);
      this.secrets = secrets;
      // Only to refuse a provider without a source before it waits for anything.
      if (!fetchConfig?.selector) addressOf(provider, clusterctl, references.variables);
      return { reader, references, clusterctl };
    });
  }

  release(
    inputs: Inputs,
    version: string | undefined,
    load: () => Promise<Release>,
    signal?: AbortSignal,
  ): Promise<ParsedRelease> {
    return this.last.release.get([inputs, version], async () => {
      const release = await load();
      const contract = contractOf(release);
      const { variables, additionalManifests } = inputs.references;
      const texts = [release.components, additionalManifests, printJson([...variables])].map(shortHash);
      const components = await this.last.components.get(texts, () =>
        finishInSlices(readComponents(release.components, inputs.references), signal),
      );
      this.mask.addSecrets(components.derivedSecrets);
      return { version: release.version, contract, components };
    });
  }

  async render(
    provider: Provider,
    inputs: Inputs,
    { version, components }: ParsedRelease,
    client: KubeClient,
  ): Promise<Rendered> {
    const clusterScoped = await discoverClusterScoped(components, client);
    const { references, clusterctl } = inputs;
    const context = {
      version,
      references,
      images: clusterctl.images,
      defaultPatchType: this.settings.defaultPatchType,
      clusterScoped,
    };
    const from = [inputs, components, version, provider.metadata.generation, clusterScoped.join()];
    return this.last.rendered.get(from, async () => {
      const rendered = await finishInSlices(renderComponents(components, provider, context), client.signal);
      this.mask.addSecretsIn(rendered.objects);
      for (const [key, fields] of rendered.variableFields) this.mask.addVariableFields(key, fields);
      return rendered;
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
