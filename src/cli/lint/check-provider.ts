import type { Provider } from "../../api/provider.js";
import type { Revision } from "../../engine/load/renderer.js";
import { specProblems } from "../../api/validate.js";
import { newAtVersion, renderFailure, runChecks } from "../../engine/checks/index.js";
import { checkVersionStep } from "../../engine/guards.js";
import type { Diagnostic } from "../../patch/diagnostic.js";
import type { MapPatchType } from "../../patch/entries.js";
import { settingOrigin } from "../../patch/origin.js";
import { FailedPatchError } from "../../render/render.js";
import { withVersion, type Workspace } from "../workspace.js";

export interface Checked {
  diagnostics: Diagnostic[];
  /** For the text of the diagnostics. The message of a failed render is already free of secret values. */
  redact?: (text: string) => string;
}

/** Everything to say about a Provider that fits the schema. */
export async function checkProvider(
  provider: Provider,
  workspace: Workspace,
  options: { defaultPatchType: MapPatchType; toVersion?: string },
): Promise<Checked> {
  const problems = specProblems(provider, options.defaultPatchType);
  if (problems.length > 0) return { diagnostics: problems };
  const current = await attempt(provider, workspace);
  const { rendered } = current;
  if (!rendered) return { diagnostics: current.failures };
  const previous = { ...current, provider, version: rendered.version };
  const diagnostics = runChecks(previous);
  const { toVersion: version } = options;
  if (!version) return { diagnostics, redact: rendered.mask.redact };

  const upgraded = withVersion(provider, version);
  const next = await attempt(upgraded, workspace);
  const later = [...runChecks({ ...next, provider: upgraded, version, previous }), ...next.failures];
  return {
    diagnostics: [...diagnostics, ...newAtVersion(diagnostics, later, version), ...checkStep(rendered, version)],
    redact: (text) => rendered.mask.redact(next.rendered?.mask.redact(text) ?? text),
  };
}

interface Attempt {
  rendered?: Revision;
  applications: Revision["applications"];
  failures: Diagnostic[];
}

async function attempt(provider: Provider, workspace: Workspace): Promise<Attempt> {
  try {
    const rendered = await workspace.render(provider);
    return { rendered, applications: rendered.applications, failures: [] };
  } catch (error) {
    const applications = error instanceof FailedPatchError ? error.applications : [];
    return { applications, failures: [renderFailure(error)] };
  }
}

function checkStep({ provider, version }: Revision, toVersion: string): Diagnostic[] {
  try {
    checkVersionStep(provider, version, toVersion);
    return [];
  } catch (error) {
    return [{ ...renderFailure(error), code: "bad-upgrade", origin: settingOrigin(["spec", "version"]) }];
  }
}
