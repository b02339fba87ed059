import { underPolicies } from "../../api/provider-policy.js";
import { providerKey, providerTitle, type Provider } from "../../api/provider.js";
import { isAppliedByUs } from "../../apply/managed-fields/managed-fields.js";
import { Renderer, type Sources } from "../../engine/load/renderer.js";
import { withRealChanges } from "../../install/migrate/changes.js";
import { findKeepers, type Keeper } from "../../install/migrate/keepers.js";
import { findUpstream, type Upstream } from "../../install/migrate/upstream.js";
import { preloadOf } from "../../install/preload.js";
import { coreFirst } from "../../install/summary.js";
import type { KubeClient } from "../../kube/client.js";
import type { KubeObject } from "../../manifest/object.js";
import { checkKinds, operatorRolesOn } from "../../review/operator-rights.js";
import { about } from "../../review/provider-set.js";
import { reviewCluster } from "../../review/review-cluster.js";
import type { Review } from "../../review/review.js";
import { DEFAULT_CLUSTERCTL_PATH } from "../../source/clusterctl-config.js";
import { clusterReader, objectsReader } from "../../source/config-reader.js";
import type { LoadedRelease } from "../../source/release.js";
import { findRelease } from "../../source/resolve.js";
import { STORED_LIMITS } from "../../source/store/release-configmap.js";
import { InputError } from "../../util/errors.js";
import { listProviders, policiesOn } from "../cluster.js";
import type { Prepared } from "../init/prepare.js";
import { rangeSources } from "../input/ranges.js";
import { releaseFor } from "../input/releases.js";
import type { Progress } from "../wait/progress.js";
import { recoverAll } from "./clusterctl.js";
import { filesOf, type OutFile } from "./files.js";
import type { MigrateFlags } from "./flags.js";
import { findOperator, mountedConfig, renderSuccessor, type Successor } from "./operator.js";

/** All that `migrate` will do. To make it takes only reads and dry runs. */
export interface MigratePlan {
  upstream: Upstream | undefined;
  keepers: Keeper[];
  /** The Providers that the cluster has. Their specs are never written. */
  existing: Provider[];
  /** The Providers for what clusterctl installed. */
  recovered: Prepared[];
  /** Their config Secrets, and the releases of `--releases`. */
  inputs: KubeObject[];
  /** What would restart or change. */
  reviews: Review[];
  files: OutFile[];
  /** This operator's Deployment, if the cluster has it already. */
  installed: KubeObject | undefined;
  successor: Successor | undefined;
  /** The flags, with the clusterctl.yaml that the operator will have. */
  settings: MigrateFlags;
}

export interface Planning {
  client: KubeClient;
  flags: MigrateFlags;
  progress: Progress;
  /** Puts a text into a file that lasts as long as the command, and returns its path. */
  keep: (text: string) => string;
}

/** The operator that will run, and the clusterctl.yaml that it will have: the given one, or the one that is mounted now. */
async function planOperator(
  { client, flags, keep }: Planning,
  former: KubeObject | undefined,
): Promise<Pick<MigratePlan, "installed" | "successor" | "settings">> {
  const installed = await findOperator(client);
  if (flags.image && installed && !isAppliedByUs(installed))
    throw new InputError("the cluster has this operator already; leave out --image to use that one");
  // From clusterctl, what the file says goes into the Providers instead.
  const isGiven = flags.clusterctlConfig !== DEFAULT_CLUSTERCTL_PATH && (former ?? (!flags.image && installed));
  const given = isGiven ? flags : { ...flags, clusterctlConfig: DEFAULT_CLUSTERCTL_PATH };
  const model = flags.image ? (former ?? installed) : (installed ?? former);
  const text = !isGiven && model && (await mountedConfig(client, model));
  return {
    installed,
    successor: flags.image ? renderSuccessor(flags.image, given, model) : undefined,
    settings: text ? { ...flags, clusterctlConfig: keep(text) } : given,
  };
}

function checkAnyToTake(providers: readonly Provider[], upstream: Upstream | undefined): void {
  const leaving = providers.find(({ metadata }) => metadata.deletionTimestamp);
  if (leaving) throw new InputError(`${providerTitle(leaving)} is being deleted; let that finish first`);
  if (providers.length === 0 && !upstream)
    throw new InputError("the cluster has no provider of clusterctl or cluster-api-operator; `init` installs some");
}

export async function planMigration(planning: Planning): Promise<MigratePlan> {
  const { client, flags, progress } = planning;
  const existing = coreFirst((await listProviders(client)) ?? []);
  const upstream = await findUpstream(client, existing);
  const keepers = upstream ? await findKeepers(client, upstream) : [];
  const { installed, successor, settings } = await planOperator(planning, upstream?.deployments[0]);

  const { recovered, secrets } = await recoverAll(client, flags, progress);
  const providers = coreFirst([...existing, ...recovered.map(({ provider }) => provider)]);
  checkAnyToTake(providers, upstream);

  /** The releases that no ConfigMap holds yet. */
  const unstored = new Map<Provider, LoadedRelease>();
  for (const { provider, unstored: release } of recovered) if (release) unstored.set(provider, release);
  const sources: Sources = {
    client,
    isLocal: Boolean(flags.releases),
    openReader: () => objectsReader(secrets, clusterReader(client)),
    async loadRelease(provider, inputs, version) {
      const prepared = recovered.find((one) => providerKey(one.provider) === providerKey(provider));
      if (prepared) return prepared.loading.sources.loadRelease(provider, inputs, version);
      // What the cluster holds wins over `--releases`, because it is what the operator will find.
      const { release } = await findRelease(provider, version, inputs);
      if (release) return release;
      const fetched = await releaseFor(provider, inputs, version, settings);
      unstored.set(provider, fetched);
      return fetched;
    },
  };
  const renderInstalled = (provider: Provider): ReturnType<Renderer["load"]> =>
    new Renderer(settings).load(provider, { ...sources, loadRelease: (...args) => releaseFor(...args, settings) });
  const roles = await operatorRolesOn(client, successor?.objects ?? [], undefined);
  const ranges = rangeSources(sources.openReader, settings);
  const context = { client, installed: existing, settings, sources, ranges, renderInstalled, roles: undefined };
  const policies = await policiesOn(client, existing);
  const governed = providers.map((provider) => underPolicies(provider, policies));
  // Upstream and clusterctl could write any kind, so every kind is new to this operator.
  const reviews = (await reviewCluster(governed, context)).map((review) => {
    const objects = review.revision?.objects ?? [];
    return { ...withRealChanges(review), diagnostics: [...review.diagnostics, ...checkKinds(objects, objects, roles)] };
  });
  const preloads = await Promise.all(
    [...(flags.releases ? unstored : [])].map(([provider, release]) =>
      about(provider, () => preloadOf(provider, release, STORED_LIMITS)),
    ),
  );
  return {
    upstream,
    keepers,
    existing,
    recovered,
    inputs: [...secrets, ...preloads.flat()],
    reviews,
    files: await filesOf(providers, sources.openReader()),
    installed,
    successor,
    settings,
  };
}
