import { providerKey, type Provider } from "../../api/provider.js";
import { rangeOf, wantedVersionOf } from "../../api/wanted-version.js";
import { resolveAll } from "../../engine/load/follow-range.js";
import type { Revision } from "../../engine/load/renderer.js";
import { removedContainers } from "../../review/deletions.js";
import { policyWarningLines } from "../../review/policies.js";
import { about, atImpliedVersion, withVersion } from "../../review/provider-set.js";
import { reviewFiles } from "../../review/review-files.js";
import type { Review } from "../../review/review.js";
import { parseVersionTargets } from "../../review/version-targets.js";
import { shippedRolesWith } from "../input/operator-roles.js";
import { Workspace } from "../input/workspace.js";
import { warn } from "../output/terminal.js";
import type { DiffFlags } from "./flags.js";

/** From the files of `--against` to those of `-f`; or from the files as they are to `--to-version`. */
export async function review(flags: DiffFlags): Promise<Review[]> {
  const workspace = await Workspace.open(flags);
  const roles = shippedRolesWith(workspace.objects);
  if (flags.against) {
    const earlier = await Workspace.open(flags, flags.against);
    // A pull request may add the first Providers of an environment, or remove the last.
    const providers = workspace.hasProviders || !earlier.hasProviders ? workspace.providers() : [];
    const before = await renderEach(earlier, earlier.hasProviders ? earlier.providers() : []);
    const removed = removedContainers(earlier.objects, workspace.objects);
    const after = await renderEach(workspace, providers, before);
    warn(policyWarningLines(workspace.policies(), after));
    return reviewFiles(before, after, { roles, removed });
  }
  const providers = workspace.providers();
  const targets = parseVersionTargets(flags.toVersion ?? [], providers);
  const before = await renderEach(workspace, providers);
  const after: Revision[] = [];
  for (const revision of before) {
    const { provider } = revision;
    const version = targets(provider);
    after.push(version ? await about(provider, () => workspace.render(withVersion(provider, version))) : revision);
  }
  return reviewFiles(before, after, { roles, removed: [] });
}

async function renderEach(
  workspace: Workspace,
  providers: readonly Provider[],
  running: readonly Revision[] = [],
): Promise<Revision[]> {
  const earlier = new Map(running.map((revision) => [providerKey(revision.provider), revision]));
  const asInstalled = (provider: Provider): Provider => {
    const { version: installedVersion, contract } = earlier.get(providerKey(provider)) ?? {};
    return { ...provider, status: { installedVersion, contract } };
  };
  const resolved = await resolveAll(providers.map(asInstalled), workspace.ranges);
  const revisions: Revision[] = [];
  for (const [at, written] of providers.entries()) {
    // A range with no step from the earlier files gets its newest release, and the review says what is wrong with that.
    const resolvedVersion = rangeOf(written) && wantedVersionOf(resolved[at] ?? written);
    const provider = resolvedVersion ? { ...written, status: { resolvedVersion } } : written;
    const implied = atImpliedVersion(provider, providers, earlier.get(providerKey(provider))?.version);
    revisions.push(await about(provider, () => workspace.render(implied)));
  }
  return revisions;
}
