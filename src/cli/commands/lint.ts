import { underPolicies } from "../../api/provider-policy.js";
import { asProvider, type Provider } from "../../api/provider.js";
import { readProvider, schemaProblems } from "../../api/validate.js";
import { displayName } from "../../manifest/object.js";
import { formatDiagnostic, type Diagnostic } from "../../patch/diagnostic.js";
import { lintProviders } from "../../review/lint.js";
import { identityProblem, looksLikeProvider, NO_PROVIDER } from "../../review/provider-set.js";
import { parseVersionTargets } from "../../review/version-targets.js";
import { InputError } from "../../util/errors.js";
import type { ProviderFlags } from "../flags/common.js";
import { readManifestFiles, type ManifestFile } from "../input/manifest-files.js";
import { shippedRolesWith } from "../input/operator-roles.js";
import { Workspace } from "../input/workspace.js";
import type { Finding } from "../lint/finding.js";
import { WrittenPolicies } from "../lint/policies.js";
import { positionOfPlace, Written } from "../lint/positions.js";
import { repeatedKeys } from "../lint/repeated-keys.js";
import { countOf, printFindings, type LintFormat } from "../lint/report.js";

interface LintFlags extends ProviderFlags {
  toVersion?: string[];
  strict?: boolean;
  output: LintFormat;
}

/** A Provider as it is written. One with `problems` does not fit the schema, and is checked no further. */
interface Candidate {
  written: Written;
  provider: Provider;
  problems: Diagnostic[];
}

export default async function lint(flags: LintFlags): Promise<number> {
  const files = await readManifestFiles(flags.filename, flags.recursive);
  const all = files.flatMap((file) => Written.allIn(file));
  const policies = new WrittenPolicies(all, flags.defaultPatchType);
  const candidates = all
    .filter(({ object }) => looksLikeProvider(object))
    .map((one) => candidateOf(one, policies, flags));
  const ofFiles = files.flatMap(syntaxFindings);
  if (candidates.length + policies.count + ofFiles.length === 0) throw new InputError(NO_PROVIDER);

  const findings = [...ofFiles, ...policies.findings, ...(await providerFindings(candidates, policies, all, flags))];
  printFindings(findings, candidates.length, flags.output);
  return countOf(findings, "error") > 0 || (flags.strict && countOf(findings, "warning") > 0) ? 1 : 0;
}

function syntaxFindings(file: ManifestFile): Finding[] {
  if (!file.error) return repeatedKeys(file);
  const { line, reason: message } = file.error;
  return [{ file: file.name, line, severity: "error", code: "invalid-yaml", message }];
}

function candidateOf(written: Written, policies: WrittenPolicies, { namespace }: LintFlags): Candidate {
  const { object } = written;
  const identity = identityProblem(object, namespace);
  const problems = [...(identity ? [identity] : []), ...schemaProblems(object)];
  if (problems.length > 0) return { written, problems, provider: asProvider(object) };
  return { written, problems, provider: underPolicies(readProvider(object, namespace), policies.valid) };
}

async function providerFindings(
  candidates: Candidate[],
  policies: WrittenPolicies,
  all: Written[],
  flags: LintFlags,
): Promise<Finding[]> {
  const providers = candidates.filter(({ problems }) => problems.length === 0).map(({ provider }) => provider);
  const objects = all.map(({ object }) => object);
  // A label may name a Provider that could not be read, whose own error says more.
  const isComplete = providers.length > 0 && providers.length === candidates.length;
  const { diagnostics, ofPolicies, mask } = await lintProviders(providers, {
    render: new Workspace(objects, flags).render,
    targets: parseVersionTargets(flags.toVersion ?? [], providers, { allowUnknown: !isComplete }),
    defaultPatchType: flags.defaultPatchType,
    roles: shippedRolesWith(objects),
    policies: isComplete ? policies.valid : [],
  });
  const inPolicies = policies.locate([...diagnostics.filter(({ origin }) => origin?.policy), ...ofPolicies], mask);
  const inProviders = candidates.flatMap(({ written, provider, problems }) =>
    [...problems, ...diagnostics.filter((diagnostic) => diagnostic.provider === provider && !diagnostic.origin?.policy)]
      .map((diagnostic) => ({
        ...positionOfPlace(diagnostic, provider, written, all),
        severity: diagnostic.severity,
        code: diagnostic.code,
        message: mask.redact(formatDiagnostic(diagnostic)),
        provider: displayName(written.object),
      }))
      .sort((a, b) => a.file.localeCompare(b.file) || a.line - b.line),
  );
  return [...inPolicies, ...inProviders];
}
