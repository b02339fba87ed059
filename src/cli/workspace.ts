import { ProviderError } from "../api/errors.js";
import { API_VERSION, GROUP, isProviderKind, PROVIDER_KINDS } from "../api/kinds.js";
import { isProviderObject, providerKey, providerTitle, type Provider, type Release } from "../api/provider.js";
import { readProvider, specProblems } from "../api/validate.js";
import { loadInputs, type Inputs } from "../engine/load/inputs.js";
import { Renderer, type Revision, type Sources } from "../engine/load/renderer.js";
import { withoutUid } from "../engine/load/revision.js";
import { InputError, within } from "../util/errors.js";
import { asText } from "../manifest/json.js";
import { displayName, groupOf, kindOf, namespaceOf, type KubeObject } from "../manifest/object.js";
import { suggestOneOf } from "../util/suggest.js";
import { warningLines } from "../patch/report.js";
import type { Rendered } from "../render/render.js";
import { objectsReader, type ConfigReader } from "../source/config-reader.js";
import { localRelease } from "../source/store/local-repository.js";
import { readObjects } from "./files.js";
import type { ProviderFlags } from "./flags.js";
import { showProgress, warn } from "./output.js";

/** Whether it is meant to be a Provider, even with its kind or apiVersion wrong. */
export function looksLikeProvider(object: KubeObject): boolean {
  return groupOf(object) === GROUP || isProviderKind(object.kind);
}

export function checkProviderIdentity(object: KubeObject, namespace: string | undefined): void {
  if (!isProviderKind(object.kind))
    throw new InputError(`unknown kind ${kindOf(object)}${suggestOneOf(kindOf(object), PROVIDER_KINDS)}`);
  if (!isProviderObject(object))
    throw new InputError(`apiVersion must be ${API_VERSION}, not ${JSON.stringify(asText(object.apiVersion))}`);
  if (namespace && ![namespace, ""].includes(namespaceOf(object)))
    throw new InputError(`its namespace ${namespaceOf(object)} does not match --namespace ${namespace}`);
}

export const NO_PROVIDER = `the files hold no Provider (${PROVIDER_KINDS.join(", ")})`;

export const givenTwice = (provider: Provider): string =>
  `${providerTitle(provider)} is given twice, and only the last one counts`;

export function withVersion(provider: Provider, version: string): Provider {
  return { ...provider, spec: { ...provider.spec, version } };
}

/** Puts the Provider's name in front of any failure that is about it. */
export async function about<T>(provider: Provider, action: () => Promise<T>): Promise<T> {
  try {
    return await action();
  } catch (error) {
    if (error instanceof InputError || error instanceof ProviderError)
      error.message = `${providerTitle(provider)}: ${error.message}`;
    throw error;
  }
}

export function warnAbout(
  provider: Provider,
  { report, warnings }: Rendered,
  redact = (text: string): string => text,
): void {
  warn([...warnings, ...warningLines(report)].map((message) => `${providerTitle(provider)}: ${redact(message)}`));
}

function hintAtFiles(error: unknown): never {
  if (error instanceof ProviderError && error.message.endsWith("not found"))
    error.message += "; give the file that holds it with -f";
  throw error;
}

/** The files of one command: Providers, and the Secrets and ConfigMaps that they name. */
export class Workspace {
  constructor(
    readonly objects: readonly KubeObject[],
    private readonly flags: ProviderFlags,
    /** For what the files do not hold. */
    private readonly fallback?: ConfigReader,
  ) {}

  static async open(flags: ProviderFlags, paths = flags.filename): Promise<Workspace> {
    return new Workspace(await readObjects(paths), flags);
  }

  /** Of one that is given twice, the last, as applying the files would leave it. */
  providers(defaultNamespace?: string): Provider[] {
    const all = this.everyProvider(defaultNamespace);
    const last = new Map(all.map((provider) => [providerKey(provider), provider]));
    warn(all.filter((provider) => last.get(providerKey(provider)) !== provider).map(givenTwice));
    return [...last.values()];
  }

  everyProvider(defaultNamespace = this.flags.namespace): Provider[] {
    const found = this.objects.filter(looksLikeProvider);
    if (found.length === 0) throw new InputError(NO_PROVIDER);
    return found.map((object) =>
      within(displayName(object), () => {
        checkProviderIdentity(object, this.flags.namespace);
        const provider = readProvider(object, defaultNamespace);
        const problems = specProblems(provider, this.flags.defaultPatchType);
        if (problems.length > 0) throw new InputError(problems.map(({ message }) => message).join("\n"));
        return provider;
      }),
    );
  }

  inputs(provider: Provider): Promise<Inputs> {
    return loadInputs(provider, this.sources.openReader(), this.flags).catch(hintAtFiles);
  }

  async release(provider: Provider, inputs: Inputs, version: string | undefined): Promise<Release> {
    if (this.flags.releases) return localRelease(this.flags.releases, provider, version);
    const { variables: credentials, ca } = inputs.references;
    const onProgress = (file: string, bytes: number): void =>
      showProgress(`downloading ${file}: ${Math.round(bytes / 1024)} KiB`);
    const { loadRelease } = await import("../source/resolve.js");
    return loadRelease(provider, version, {
      ...inputs,
      async download(address) {
        const { download } = await import("../source/remote/download.js");
        return download({ provider, address, credentials, ca, onProgress }, version).finally(() => showProgress(""));
      },
    });
  }

  /** The files, and behind them the fallback, as the engine reads them. */
  get sources(): Sources {
    return {
      openReader: () => objectsReader(this.objects, this.fallback),
      loadRelease: (provider, inputs, version) => this.release(provider, inputs, version),
    };
  }

  render(provider: Provider): Promise<Revision> {
    return new Renderer(this.flags).load(withoutUid(provider), this.sources).catch(hintAtFiles);
  }

  /** Renders each in turn, and prints its warnings. */
  async renderAll(providers = this.providers()): Promise<Revision[]> {
    const renders: Revision[] = [];
    for (const provider of providers) {
      const rendered = await about(provider, () => this.render(provider));
      warnAbout(provider, rendered);
      renders.push(rendered);
    }
    return renders;
  }
}
