import { manifestLabel } from "../../api/kinds.js";
import { underPolicies } from "../../api/provider-policy.js";
import { providerTitle, type Provider } from "../../api/provider.js";
import { rangeOf } from "../../api/wanted-version.js";
import { resolveAll } from "../../engine/load/follow-range.js";
import { operatorRolesOn } from "../../review/operator-rights.js";
import { planUpgrade, type PlanContext, type UpgradePlan } from "../../review/plan/upgrade-plan.js";
import { clusterReader } from "../../source/config-reader.js";
import { InputError } from "../../util/errors.js";
import { parseVersion } from "../../util/version.js";
import { listProviders, policiesOn, serverVersion, withCluster } from "../cluster.js";
import type { ProviderFlags } from "../flags/common.js";
import { readManifestFiles, type ManifestFile } from "../input/manifest-files.js";
import { shippedRolesWith } from "../input/operator-roles.js";
import { listerFor } from "../input/ranges.js";
import { Workspace } from "../input/workspace.js";
import { note, warn } from "../output/terminal.js";
import { checkNoOverlay } from "../plan/overlays.js";
import { printPlan, type PlanFormat } from "../plan/report.js";
import { editsFor, writeEdits } from "../plan/write.js";

interface PlanFlags extends Omit<ProviderFlags, "filename"> {
  filename?: string[];
  to?: string;
  kubernetesVersion?: string;
  write?: boolean;
  into?: string[];
  pin?: boolean;
  output: PlanFormat;
}

type Settings = PlanFlags & ProviderFlags;

export default async function plan(flags: PlanFlags): Promise<number> {
  const { filename, kubernetesVersion, to, write, into, pin } = flags;
  if (to !== undefined && !parseVersion(to)) throw new InputError(`--to ${to}: expected a version such as v1.12.3`);
  if (kubernetesVersion !== undefined && !minorOf(kubernetesVersion))
    throw new InputError(`--kubernetes-version ${kubernetesVersion}: expected a version such as 1.34`);
  if (!write && (pin ?? into)) throw new InputError(`${pin ? "--pin" : "--into"} needs --write`);
  if (write && !filename) throw new InputError("--write needs the files to write to; name them with -f");
  // A Secret is used where it can be read, for a source's credentials and to see which variables are set.
  const settings = { ...flags, filename: filename ?? [], secrets: false, requireVariables: false };
  const { arrives } = await (filename ? planFiles(settings) : planCluster(settings));
  if (!arrives) throw new InputError(`no legal steps lead to ${to}${write ? ", so no file was changed" : ""}`);
  return 0;
}

function planCluster(flags: Settings): Promise<UpgradePlan> {
  return withCluster(flags, async (client) => {
    const all = await listProviders(client);
    if (!all?.length) throw new InputError("the cluster has no Providers; to plan from files, name them with -f");
    const isInstalled = ({ status }: Provider): boolean => Boolean(status?.installedVersion);
    warn(
      all
        .filter((one) => !isInstalled(one))
        .map((one) => `${providerTitle(one)} is not installed yet, and is left out`),
    );
    const kubernetes = flags.kubernetesVersion ?? (await serverVersion(client));
    const policies = await policiesOn(client, all);
    const providers = all.filter(isInstalled).map((provider) => underPolicies(provider, policies));
    const result = await planUpgrade(providers, {
      ...contextOf(new Workspace([], flags, clusterReader(client)), flags, kubernetes),
      roles: await operatorRolesOn(client, [], shippedRolesWith([])),
    });
    printPlan(result, flags.output);
    return result;
  });
}

async function planFiles(flags: Settings): Promise<UpgradePlan> {
  checkNoOverlay(flags.filename, flags.recursive);
  const files = await readWhole(flags.filename, flags.recursive);
  const objects = files.flatMap(({ documents }) => documents.flatMap((document) => document.objects));
  const workspace = new Workspace(objects, flags);
  const given = workspace.everyProvider().map((provider) => ({ ...provider, status: undefined }));
  const labels = given.map(manifestLabel);
  const repeated = labels.find((label, at) => labels.indexOf(label) !== at);
  if (repeated) throw new InputError(`the files hold ${repeated} more than once; plan for one cluster at a time`);

  const providers = await resolveAll(given, workspace.ranges);
  const context = { ...contextOf(workspace, flags, flags.kubernetesVersion), roles: shippedRolesWith(objects) };
  const result = await planUpgrade(providers, context);
  printPlan(result, flags.output);
  if (flags.write && result.arrives) {
    const edits = await editsFor(
      providers.filter((one) => !rangeOf(one)),
      result.steps[0] ?? [],
      workspace,
      flags.pin ?? false,
    );
    const written = writeEdits(edits, flags.into ? await readWhole(flags.into) : files);
    note(written.map((name) => `wrote ${name}`));
  }
  return result;
}

async function readWhole(paths: readonly string[], recursive?: boolean): Promise<ManifestFile[]> {
  const files = await readManifestFiles(paths, recursive);
  for (const { name, error } of files) if (error) throw new InputError(`${name}: ${error.message}`);
  return files;
}

/** Managed clusters report a minor version such as `34+`, and a server that was built by hand may report none. */
function minorOf(kubernetes = ""): number | undefined {
  const minor = /^v?1\.(\d+)(?:$|[.+-])/.exec(kubernetes)?.[1];
  return minor ? Number(minor) : undefined;
}

function contextOf(workspace: Workspace, flags: Settings, kubernetes?: string): Omit<PlanContext, "roles"> {
  return {
    to: flags.to,
    keepsRanges: flags.write,
    kubernetesMinor: minorOf(kubernetes),
    lister: listerFor(flags),
    inputs: (provider) => workspace.inputs(provider),
    release: (provider, inputs, version) => workspace.release(provider, inputs, version),
    render: workspace.render,
  };
}
