import { promisify } from "node:util";
import { gzip } from "node:zlib";
import { isExpectedError } from "../../api/errors.js";
import { contractFor } from "../../api/metadata.js";
import { asJson, type Provider, type Variables } from "../../api/provider.js";
import { LAST_APPLIED } from "../../diff/mask.js";
import type { KubeClient } from "../../kube/client.js";
import { printJson } from "../../manifest/json-text.js";
import { own } from "../../manifest/json.js";
import type { Limits } from "../../manifest/limits.js";
import { groupKindOf, keyOf, refOf, resourceVersionOf, type ObjectRef } from "../../manifest/object.js";
import { builtin } from "../../manifest/schema/schema.js";
import { policyManifestsOf, type Components } from "../../render/components.js";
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
  contract: string | undefined;
  /** Identifies the text of the components file. */
  releaseHash: string;
  /** The ConfigMaps that hold the release. */
  sources: ObjectRef[];
  components: Components;
  metadata: string;
  /** The components file, compressed and in base64, from a Renderer that was asked for it. */
  packed?: string;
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
    packed: new Memo<string>(),
    revision: new Memo<Revision>(),
  };
  /** The reader of the last attempt to read the inputs, and the resourceVersion of each object that it has read. */
  private reading: { reader: ConfigReader; versions: Map<string, string> } | undefined;

  /** With `packsRelease`, each revision has its release in a form that can be kept. */
  constructor(
    readonly settings: RenderSettings,
    private readonly packsRelease = false,
  ) {}

  /** The resourceVersion at which an input was last read. It is empty for one that was absent. */
  versionRead(ref: ObjectRef): string | undefined {
    return this.reading?.versions.get(keyOf(ref));
  }

  /** The values of a Provider's config Secret, even while its other inputs fail. Undefined if there is no such Secret. */
  async secretValues(provider: Provider, sources: Sources): Promise<Variables | undefined> {
    const { configSecret } = provider.spec ?? {};
    const { reader } = (this.reading ??= recording(sources.openReader()));
    try {
      return (
        configSecret &&
        (await loadInputs({ ...provider, spec: { configSecret } }, reader, this.settings)).references.variables
      );
    } catch (error) {
      if (isExpectedError(error)) return undefined;
      throw error;
    }
  }

  /** Every value that the Provider's config Secret is known to hold or to have held. */
  get knownSecrets(): string[] {
    return [...this.secrets.current, ...this.secrets.former];
  }

  /** Call when a Secret or ConfigMap that was read may have changed. */
  invalidate(): void {
    this.edition++;
  }

  /** All three steps, for sources that do not download in the background. */
  async load(
    provider: Provider,
    sources: Sources,
    version = provider.spec?.version || undefined,
    given?: Inputs,
  ): Promise<Revision> {
    const inputs = given ?? (await this.inputs(provider, sources));
    const release = await this.release(provider, inputs, version, sources);
    if (!release) throw new Error(`${version ?? "the latest release"} is still being downloaded`);
    return this.render(provider, inputs, release, sources);
  }

  inputs(provider: Provider, { openReader }: Sources): Promise<Inputs> {
    const { configSecret, variables, fetchConfig, additionalManifests, patchesFrom } = provider.spec ?? {};
    const named = [configSecret, variables, fetchConfig, additionalManifests, patchesFrom];
    return this.memos.inputs.get([this.edition, printJson([named, clusterctlConfigOf(this.settings)])], async () => {
      this.reading = recording(openReader());
      const inputs = await loadInputs(provider, this.reading.reader, this.settings);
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
    const ofPolicies = policyManifestsOf(provider);
    const policyHash = shortHash(printJson(ofPolicies.map(({ policy, text }) => [policy, text])));
    return this.memos.release.get([inputs, version, policyHash], async () => {
      const release = await loadRelease(provider, inputs, version);
      if (!release) return undefined;
      const contract = contractFor(provider, release);
      const { variables, publicVariables = [], additionalManifests } = inputs.references;
      const releaseHash = shortHash(release.components);
      const from = [
        releaseHash,
        policyHash,
        shortHash(printJson([additionalManifests, [...variables], [...publicVariables]])),
      ];
      const parse = (): Promise<Components> =>
        finishInSlices(parseComponents(release.components, inputs.references, limits, ofPolicies), client?.signal);
      const pack = async (): Promise<string> =>
        (await promisify(gzip)(release.components, { level: 1 })).toString("base64");
      // The packing starts first, since it runs on another thread.
      const [packed, components] = await Promise.all([
        this.packsRelease ? this.memos.packed.get([releaseHash], pack) : undefined,
        this.memos.components.get(from, parse),
      ]);
      const { metadata, sources = [] } = release;
      return { version: release.version, contract, releaseHash, sources, components, metadata, packed };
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
    // A null that client-side apply removed from a patch shows only in that annotation.
    const { generation, annotations: { [LAST_APPLIED]: lastApplied } = {} } = provider.metadata;
    // A policy changes the spec within one generation.
    const specHash = shortHash(printJson(asJson(provider.spec ?? {})));
    return this.memos.revision.get(
      [inputs, release, generation, specHash, lastApplied, clusterScoped.join()],
      async () => {
        const work = renderMasked(provider, release.components, context, this.secrets.former);
        const rendered = await finishInSlices(work, client?.signal);
        if (limits) checkRenderSize(rendered.objects, limits);
        return { ...rendered, ...release, provider, inputs };
      },
    );
  }
}

function recording(reader: ConfigReader): { reader: ConfigReader; versions: Map<string, string> } {
  const versions = new Map<string, string>();
  const get: ConfigReader["get"] = async (kind, namespace, name) => {
    const object = await reader.get(kind, namespace, name);
    const key = keyOf({ apiVersion: "v1", kind, namespace, name });
    // A later read is not the one that the render was made from.
    if (!versions.has(key)) versions.set(key, object ? resourceVersionOf(object) : "");
    return object;
  };
  return { reader: { ...reader, get }, versions };
}

async function discoverClusterScoped({ items }: Components, client: KubeClient): Promise<string[]> {
  const custom = items
    .map(({ object }) => refOf(object))
    .filter(({ apiVersion, kind }) => !own(builtin().kinds, `${apiVersion}/${kind}`));
  const resources = await Promise.all(custom.map((ref) => client.discovery.recall(ref)));
  return [...new Set(resources.flatMap((resource) => (resource?.namespaced === false ? [groupKindOf(resource)] : [])))];
}
