import { readPolicy, underPolicies, type ProviderPolicy } from "../../api/provider-policy.js";
import { providerTitle, type Provider, type Release } from "../../api/provider.js";
import { readProvider, specProblems } from "../../api/validate.js";
import { wantedVersionOf } from "../../api/wanted-version.js";
import type { RangeSources } from "../../engine/load/follow-range.js";
import { loadInputs, type Inputs } from "../../engine/load/inputs.js";
import { Renderer, type Revision, type Sources } from "../../engine/load/renderer.js";
import { withoutUid } from "../../engine/load/revision.js";
import { displayName, type KubeObject } from "../../manifest/object.js";
import { formatDiagnostic } from "../../patch/diagnostic.js";
import { warningLines } from "../../patch/report.js";
import type { Rendered } from "../../render/render.js";
import {
  about,
  identityProblem,
  lastOfEach,
  looksLikePolicy,
  looksLikeProvider,
  NO_PROVIDER,
  withVersion,
} from "../../review/provider-set.js";
import { placeholderNotes } from "../../review/variable-notes.js";
import { objectsReader, type ConfigReader } from "../../source/config-reader.js";
import { BadReferenceError } from "../../source/references.js";
import { InputError, within } from "../../util/errors.js";
import { isRange } from "../../util/version.js";
import type { ProviderFlags } from "../flags/common.js";
import { note, warn } from "../output/terminal.js";
import { readManifestFiles } from "./manifest-files.js";
import { lastByName } from "./policies.js";
import { peersIn, rangeSources } from "./ranges.js";
import { releaseFor } from "./releases.js";

export function warnAbout(
  provider: Provider,
  { report, warnings }: Rendered,
  redact = (text: string): string => text,
): void {
  warn([...warnings, ...warningLines(report)].map((message) => `${providerTitle(provider)}: ${redact(message)}`));
}

/** The files of one command: Providers, policies, and the Secrets and ConfigMaps that the Providers name. */
export class Workspace {
  readonly ranges: RangeSources;
  private knownPolicies: ProviderPolicy[] | undefined;

  constructor(
    readonly objects: readonly KubeObject[],
    private readonly flags: ProviderFlags,
    /** For what the files do not hold. */
    private readonly fallback?: ConfigReader,
  ) {
    this.ranges = rangeSources(() => this.sources.openReader(), flags);
  }

  static async open(flags: ProviderFlags, paths = flags.filename): Promise<Workspace> {
    const files = await readManifestFiles(paths, flags.recursive);
    for (const { name, error } of files) if (error) throw new InputError(`${name}: ${error.message}`);
    return new Workspace(
      files.flatMap(({ documents }) => documents.flatMap(({ objects }) => objects)),
      flags,
    );
  }

  get hasProviders(): boolean {
    return this.objects.some(looksLikeProvider);
  }

  policies(): ProviderPolicy[] {
    return (this.knownPolicies ??= this.readPolicies());
  }

  private readPolicies(): ProviderPolicy[] {
    const all = this.objects
      .filter(looksLikePolicy)
      .map((object) => within(displayName(object), () => readPolicy(object, this.flags.defaultPatchType)));
    const last = lastByName(all);
    const lost = all.filter((policy) => !last.includes(policy));
    warn(lost.map(({ kind, metadata }) => `${kind} ${metadata.name} is given twice, and only the last one counts`));
    return last;
  }

  /** The Providers as applying the files would leave them, each with the policies of the files that select it. */
  providers(defaultNamespace?: string): Provider[] {
    const policies = this.policies();
    return this.writtenProviders(defaultNamespace).map((provider) => underPolicies(provider, policies));
  }

  /** The same without any policy. */
  writtenProviders(defaultNamespace?: string): Provider[] {
    const { providers, repeats } = lastOfEach(this.readProviders(defaultNamespace));
    warn(repeats.map(formatDiagnostic));
    return providers;
  }

  /** Includes each copy of a Provider that is given twice. */
  everyProvider(): Provider[] {
    const policies = this.policies();
    return this.readProviders().map((provider) => underPolicies(provider, policies));
  }

  private readProviders(defaultNamespace = this.flags.namespace): Provider[] {
    if (!this.hasProviders) throw new InputError(NO_PROVIDER);
    return this.objects.filter(looksLikeProvider).map((object) =>
      within(displayName(object), () => {
        const problem = identityProblem(object, this.flags.namespace);
        if (problem) throw new InputError(formatDiagnostic(problem));
        const provider = readProvider(object, defaultNamespace);
        const problems = specProblems(provider, this.flags.defaultPatchType);
        if (problems.length > 0) throw new InputError(problems.map(formatDiagnostic).join("\n"));
        return provider;
      }),
    );
  }

  inputs(provider: Provider): Promise<Inputs> {
    return loadInputs(provider, this.sources.openReader(), this.flags).catch(this.addHint);
  }

  /** A range stands for its `status.resolvedVersion`, or else for what a first install of the files would get. */
  async release(provider: Provider, inputs: Inputs, version: string | undefined): Promise<Release> {
    if (!version || !isRange(version)) return releaseFor(provider, inputs, version, this.flags);
    // Loaded on first use, since it brings the Kubernetes client with it.
    const { resolveOne } = await import("../../engine/load/follow-range.js");
    const asked = withVersion(provider, version);
    const peers = peersIn(this.objects, this.flags.namespace);
    const resolved = wantedVersionOf(asked) ?? (await resolveOne({ ...asked, status: undefined }, peers, this.ranges));
    return releaseFor(provider, inputs, resolved, this.flags);
  }

  /** The files, and behind them the fallback, as the engine reads them. */
  get sources(): Sources {
    return {
      isLocal: Boolean(this.flags.releases),
      openReader: () => objectsReader(this.objects, this.fallback),
      loadRelease: (provider, inputs, version) => this.release(provider, inputs, version),
    };
  }

  readonly render = (provider: Provider): Promise<Revision> => {
    return new Renderer(this.flags).load(withoutUid(provider), this.sources).catch(this.addHint);
  };

  /** Renders each in turn, and prints its warnings. */
  async renderAll(providers = this.providers()): Promise<Revision[]> {
    const revisions: Revision[] = [];
    for (const provider of providers) {
      const revision = await about(provider, () => this.render(provider));
      warnAbout(provider, revision);
      note(placeholderNotes(revision).map((one) => `${providerTitle(provider)}: ${formatDiagnostic(one)}`));
      revisions.push(revision);
    }
    return revisions;
  }

  /** Says how to supply a Secret or ConfigMap that was not found, and throws the error again. */
  readonly addHint = (error: unknown): never => {
    if (error instanceof BadReferenceError && error.problem === "absent") {
      // `secrets` is set only for the commands that have the flag.
      const canSkip = error.reference.kind === "Secret" && this.flags.secrets;
      error.message += `; give the file that holds it with -f${canSkip ? ", or go on without it with --no-secrets" : ""}`;
    }
    throw error;
  };
}
