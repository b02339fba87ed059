import type { ProviderPolicy } from "../api/provider-policy.js";
import type { Provider } from "../api/provider.js";
import { specProblems } from "../api/validate.js";
import { Mask } from "../diff/mask.js";
import type { Revision } from "../engine/load/renderer.js";
import { formatDiagnostic, type Diagnostic } from "../patch/diagnostic.js";
import type { MapPatchType } from "../patch/entries.js";
import { FailedPatchError } from "../render/render.js";
import type { CheckInput } from "./checks/check.js";
import { newAtVersion, renderFailure, runChecks } from "./checks/index.js";
import { judgeImmutableFields } from "./immutable-fields.js";
import { checkKinds, checkRights, type OperatorRoles } from "./operator-rights.js";
import { checkPolicy } from "./policies.js";
import { previewOffline } from "./preview.js";
import { atImpliedVersion, lastOfEach, withVersion, type ProviderDiagnostic } from "./provider-set.js";
import { checkAcrossProviders, checkStep, type Member } from "./refusals.js";
import { placeholderNotes, unusedVariables } from "./variable-notes.js";
import type { VersionTargets } from "./version-targets.js";

export interface LintContext {
  render: (provider: Provider) => Promise<Revision>;
  targets: VersionTargets;
  defaultPatchType: MapPatchType;
  roles: OperatorRoles;
  /** The policies to judge. The Providers have them already. */
  policies: readonly ProviderPolicy[];
}

export interface LintResult {
  diagnostics: ProviderDiagnostic[];
  /** What holds of a policy for all of its Providers together. */
  ofPolicies: Diagnostic[];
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
  for (const provider of all) checked.push(await checkProvider(provider, all, context));
  const mask = new Mask();
  for (const revision of checked.flatMap(({ current, upgraded }) => [current, upgraded]))
    if (revision) mask.addSecretsOf(revision.mask);

  const { providers, repeats } = lastOfEach(all);
  const counted = checked.filter(({ provider }) => providers.includes(provider));
  const diagnostics = checked.flatMap((one) => one.diagnostics.map((found) => ({ ...found, provider: one.provider })));
  const ofPolicies = all.length > 0 ? context.policies.flatMap((policy) => checkPolicy(policy, counted)) : [];
  return { diagnostics: [...diagnostics, ...repeats, ...checkTogether(counted)], ofPolicies, mask };
}

function checkTogether(checked: readonly Checked[]): ProviderDiagnostic[] {
  const memberOf = (provider: Provider, revision?: Revision): Member => ({ ...revision, provider });
  const now = checkAcrossProviders(checked.map(({ provider, current }) => memberOf(provider, current)));
  if (!checked.some(({ upgraded }) => upgraded)) return now;
  const later = checkAcrossProviders(
    checked.map((one) => memberOf(one.provider, one.upgraded ?? one.current)),
    checked.flatMap(({ current }) => current ?? []),
  );
  const known = new Set(now.map(formatDiagnostic));
  const isSaid = (diagnostic: ProviderDiagnostic): boolean =>
    known.has(formatDiagnostic(diagnostic)) ||
    (diagnostic.severity === "warning" && diagnostic.code === "contract-mismatch");
  const added = later.filter((diagnostic) => !isSaid(diagnostic));
  return [...now, ...added.map((diagnostic) => ({ ...diagnostic, atVersion: "the versions of --to-version" }))];
}

async function checkProvider(provider: Provider, all: readonly Provider[], context: LintContext): Promise<Checked> {
  const problems = specProblems(provider, context.defaultPatchType);
  if (problems.length > 0) return { provider, diagnostics: problems };
  const first = await attempt(atImpliedVersion(provider, all), context);
  const current = first.rendered;
  if (!current) return { provider, diagnostics: first.failures };
  const diagnostics = [
    ...runChecks(checkInputOf(current)),
    ...unusedVariables(current),
    ...placeholderNotes(current),
    // Only a note, since a Provider that is installed has been given the right somewhere else.
    ...checkKinds(current.objects, current.objects, context.roles).map((one) => ({
      ...one,
      severity: "note" as const,
    })),
  ];
  const version = context.targets(provider);
  if (!version) return { provider, diagnostics, current };
  const { upgraded, diagnostics: ofUpgrade } = await checkUpgrade(provider, current, version, context);
  const ofStep = checkStep(provider, current.version, version);
  return { provider, diagnostics: [...diagnostics, ...ofUpgrade, ...ofStep], current, upgraded };
}

/** What goes wrong at `version` that is not wrong in the `current` render. Without that render, all that is wrong there. */
export async function checkUpgrade(
  provider: Provider,
  current: Revision | undefined,
  version: string,
  context: Pick<LintContext, "render" | "roles">,
): Promise<{ upgraded?: Revision; diagnostics: Diagnostic[] }> {
  const target = withVersion(provider, version);
  const next = await attempt(target, context);
  const previous = current && checkInputOf(current);
  const later = [
    ...runChecks({ ...next, provider: target, version, previous }),
    ...next.failures,
    ...(next.rendered ? await checkWrites(current, next.rendered, context.roles) : []),
  ];
  return { upgraded: next.rendered, diagnostics: newAtVersion(previous ? runChecks(previous) : [], later, version) };
}

async function checkWrites(before: Revision | undefined, after: Revision, roles: OperatorRoles): Promise<Diagnostic[]> {
  try {
    const preview = await previewOffline(before, after);
    return [...judgeImmutableFields(preview).refusals, ...checkRights(preview, roles)];
  } catch (error) {
    return [renderFailure(error)];
  }
}

function checkInputOf(rendered: Revision): CheckInput {
  const { provider, version, applications } = rendered;
  return { provider, version, applications, rendered };
}

interface Attempt {
  rendered?: Revision;
  applications: Revision["applications"];
  failures: Diagnostic[];
}

async function attempt(provider: Provider, { render }: Pick<LintContext, "render">): Promise<Attempt> {
  try {
    const rendered = await render(provider);
    return { rendered, applications: rendered.applications, failures: [] };
  } catch (error) {
    const applications = error instanceof FailedPatchError ? error.applications : [];
    return { applications, failures: [renderFailure(error)] };
  }
}
