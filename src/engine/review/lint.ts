import type { Provider } from "../../api/provider.js";
import { specProblems } from "../../api/validate.js";
import { Mask } from "../../diff/mask.js";
import { formatDiagnostic, type Diagnostic } from "../../patch/diagnostic.js";
import type { MapPatchType } from "../../patch/entries.js";
import { FailedPatchError } from "../../render/render.js";
import { newAtVersion, renderFailure, runChecks } from "../checks/index.js";
import type { Revision } from "../load/renderer.js";
import { lastOfEach, withVersion, type ProviderDiagnostic } from "./provider-set.js";
import { checkAcrossProviders, checkStep, type Member } from "./refusals.js";
import { placeholderNotes, unusedVariables } from "./variable-notes.js";
import type { VersionTargets } from "./version-targets.js";

export interface LintContext {
  render: (provider: Provider) => Promise<Revision>;
  targets: VersionTargets;
  defaultPatchType: MapPatchType;
}

export interface LintResult {
  diagnostics: ProviderDiagnostic[];
  /** For the text of the diagnostics, which may quote secret values. */
  mask: Mask;
}

interface Checked {
  provider: Provider;
  diagnostics: Diagnostic[];
  current?: Revision;
  /** At the version of `--to-version`. */
  upgraded?: Revision;
}

/** Everything to say about Providers that fit the schema: each by itself, and all together. */
export async function lintProviders(all: readonly Provider[], context: LintContext): Promise<LintResult> {
  const checked: Checked[] = [];
  for (const provider of all) checked.push(await checkProvider(provider, context));
  const mask = new Mask();
  for (const revision of checked.flatMap(({ current, upgraded }) => [current, upgraded]))
    if (revision) mask.addSecretsOf(revision.mask);

  const { providers, repeats } = lastOfEach(all);
  const counted = checked.filter(({ provider }) => providers.includes(provider));
  const diagnostics = checked.flatMap((one) => one.diagnostics.map((found) => ({ ...found, provider: one.provider })));
  return { diagnostics: [...diagnostics, ...repeats, ...checkTogether(counted)], mask };
}

function checkTogether(checked: readonly Checked[]): ProviderDiagnostic[] {
  const memberOf = (provider: Provider, revision?: Revision): Member => ({ ...revision, provider });
  const now = checkAcrossProviders(checked.map(({ provider, current }) => memberOf(provider, current)));
  if (!checked.some(({ upgraded }) => upgraded)) return now;
  const later = checkAcrossProviders(checked.map((one) => memberOf(one.provider, one.upgraded ?? one.current)));
  const known = new Set(now.map(formatDiagnostic));
  const added = later.filter((diagnostic) => !known.has(formatDiagnostic(diagnostic)));
  return [...now, ...added.map((diagnostic) => ({ ...diagnostic, atVersion: "the versions of --to-version" }))];
}

async function checkProvider(provider: Provider, context: LintContext): Promise<Checked> {
  const problems = specProblems(provider, context.defaultPatchType);
  if (problems.length > 0) return { provider, diagnostics: problems };
  const first = await attempt(provider, context);
  const current = first.rendered;
  if (!current) return { provider, diagnostics: first.failures };
  const previous = { ...first, provider, version: current.version };
  const diagnostics = [...runChecks(previous), ...unusedVariables(current), ...placeholderNotes(current)];
  const version = context.targets(provider);
  if (!version) return { provider, diagnostics, current };

  const target = withVersion(provider, version);
  const next = await attempt(target, context);
  const later = [...runChecks({ ...next, provider: target, version, previous }), ...next.failures];
  const fromUpgrade = [...newAtVersion(diagnostics, later, version), ...checkStep(provider, current.version, version)];
  return { provider, diagnostics: [...diagnostics, ...fromUpgrade], current, upgraded: next.rendered };
}

interface Attempt {
  rendered?: Revision;
  applications: Revision["applications"];
  failures: Diagnostic[];
}

async function attempt(provider: Provider, { render }: LintContext): Promise<Attempt> {
  try {
    const rendered = await render(provider);
    return { rendered, applications: rendered.applications, failures: [] };
  } catch (error) {
    const applications = error instanceof FailedPatchError ? error.applications : [];
    return { applications, failures: [renderFailure(error)] };
  }
}
