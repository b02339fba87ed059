// What `controller` is to the operator, this is to a command: it decides when to look and, with a Reconciler, when to act.
import { POLICY_KIND } from "../../api/kinds.js";
import { providerKey, providerTitle, type Provider } from "../../api/provider.js";
import { spreadsOf } from "../../engine/policy/spread.js";
import { progressOf, recordSpreads } from "../../engine/policy/status.js";
import type { ProviderIndex } from "../../engine/provider-index.js";
import type { Result } from "../../engine/result.js";
import { isReady, isStuck } from "../../engine/status/conditions.js";
import { goalsOf } from "../../engine/upgrade/goals.js";
import { standingOf } from "../../engine/upgrade/member.js";
import { Reconciler } from "../../install/reconciler.js";
import { findRunningOperator } from "../../install/running-operator.js";
import { coreFirst, doubtAbout, summaryOf } from "../../install/summary.js";
import type { KubeClient } from "../../kube/client.js";
import { clusterReader } from "../../source/config-reader.js";
import { mapSeveral } from "../../util/concurrency.js";
import { InputError } from "../../util/errors.js";
import { timestamp } from "../../util/time.js";
import { indexProviders } from "../cluster.js";
import type { ProviderFlags } from "../flags/common.js";
import { releaseFor } from "../input/releases.js";
import { printable, warn } from "../output/terminal.js";
import { poll } from "./poll.js";
import type { Progress } from "./progress.js";

/** A stall must last this long, since the operator may not yet have seen the Secret or ConfigMap that mends it. */
const STALL_MS = 3000;
/** Time enough for the writes of a commit. */
const COMMIT_MS = 10_000;

export interface Waiting {
  client: KubeClient;
  progress: Progress;
  /** Without one, the work is left to the operator. */
  reconciler?: Reconciler;
  /** The only one to look at. A Reconciler must see them all. */
  namespace?: string;
}

/** It reads what the operator would read: the cluster, and no file of this machine. */
export function reconcilerFor(client: KubeClient, flags: ProviderFlags): Reconciler {
  const settings = { ...flags, releases: undefined };
  return new Reconciler(client, settings, {
    client,
    openReader: () => clusterReader(client),
    loadRelease: (provider, inputs, version) => releaseFor(provider, inputs, version, settings),
  });
}

export async function isOperatorRunning(client: KubeClient, progress: Progress): Promise<boolean> {
  const namespace = await findRunningOperator(client);
  if (namespace) progress.say("operator", `runs in ${namespace}`);
  return namespace !== undefined;
}

function warningsOf(provider: Provider, result: Result | undefined): string[] {
  const warnings = result?.notices?.filter(({ type }) => type === "Warning") ?? [];
  return warnings.map(({ message }) => `${providerTitle(provider)}: ${message}`);
}

/**
 * Waits until `wanted` picks some Providers and all of those are Ready with their current inputs, and resolves to the
 * index that showed it. Throws when one is stuck. A Reconciler makes one pass over the Providers in `recheck` even if they
 * are Ready, and sees an upgrade through to its commit if there is time, since nobody else will.
 */
export async function untilReady(
  { client, progress, reconciler, namespace }: Waiting,
  wanted: (index: ProviderIndex) => Provider[],
  recheck: readonly string[] = [],
): Promise<ProviderIndex> {
  const unchecked = new Set(recheck);
  let stuckSince: number | undefined;
  return poll(client, progress, async () => {
    const index = await indexProviders(client, namespace);
    const { unresolved } = goalsOf(index.all(), Date.now());
    const isMember = (one: Provider): boolean =>
      standingOf(one).isMember || Boolean(unresolved?.includes(providerKey(one)));
    const isDue = (one: Provider): boolean => !isReady(one) || unchecked.has(providerKey(one));
    const { goals } = spreadsOf(index.all(), index.policies, Date.now());
    const isBusy = (one: Provider): boolean =>
      isMember(one) || goals.has(providerKey(one)) || one.status?.unprovenPolicies !== undefined;
    const due = new Set([...wanted(index).filter(isDue), ...index.all().filter(isBusy)]);
    for (const group of reconciler?.inOrder([...due], index) ?? [[...due]])
      await mapSeveral(group, async (provider) => {
        const result = await reconciler?.pass(provider, index);
        warn(warningsOf(provider, result));
        if (result || !reconciler) unchecked.delete(providerKey(provider));
      });
    const providers = coreFirst(wanted(index));
    const readiness = await mapSeveral(providers, async (provider) => {
      const doubt = await doubtAbout(client, provider);
      const { ready, version, reason, message } = { ...summaryOf(provider), ...(doubt && { ...doubt, ready: false }) };
      if (ready) progress.say(providerTitle(provider), `Ready at ${version}`);
      else progress.waiting(providerTitle(provider), `${reason}: ${message}`);
      if (doubt && reconciler) {
        reconciler.forget(provider);
        unchecked.add(providerKey(provider));
      }
      return ready;
    });
    const spreads = spreadsOf(index.all(), index.policies, Date.now());
    if (reconciler) await recordSpreads(client, index, spreads);
    const policies = [...spreads.byName].map(([name, spread]) => ({
      title: `${POLICY_KIND} ${name}`,
      ...progressOf(spread),
    }));
    for (const { title, reason, message } of policies) progress.waiting(title, `${reason}: ${message}`);
    // A way back and a trial pull are seen through first.
    const isTidying = ({ status }: Provider): boolean =>
      status?.phase === "RollingBack" || Boolean(status?.trialPull?.startedAt);
    const [stuck] = [
      ...providers.filter(isStuck).map((one) => ({ title: providerTitle(one), ...summaryOf(one) })),
      ...policies.filter(({ type }) => type === "Stalled"),
    ];
    stuckSince = stuck && (stuckSince ?? performance.now());
    if (stuck && performance.now() - (stuckSince ?? 0) >= STALL_MS && !(reconciler && index.all().some(isTidying)))
      throw new InputError(
        printable(`${stuck.title} will not become Ready as it is: ${stuck.reason}: ${stuck.message}`),
      );
    const areReady = providers.length > 0 && readiness.every(Boolean) && unchecked.size + policies.length === 0;
    return areReady && (!reconciler || isUpgradeOver(index, progress)) && index;
  });
}

/** Whether there is no commit to wait for, or none that comes in time. */
function isUpgradeOver(index: ProviderIndex, progress: Progress): boolean {
  const { upgrade } = goalsOf(index.all(), Date.now());
  if (!upgrade) return true;
  const { commitAt, holdUp } = upgrade;
  if (commitAt !== undefined && commitAt + COMMIT_MS < progress.deadline) {
    if (commitAt > Date.now())
      progress.waiting("upgrade", `it is committed at ${timestamp(commitAt)}, if the pods stay ready`);
    return false;
  }
  const cause =
    commitAt === undefined ? `it waits for ${holdUp}` : `its stabilization window lasts until ${timestamp(commitAt)}`;
  warn([
    `the upgrade is not committed, since ${cause}. Until it is, clusterctl of the new version may refuse the cluster. ` +
      "To commit it, run this command again then, or now with a longer --timeout",
  ]);
  return true;
}

/** Waits until these deleted Providers are gone. Resolves to whether the Reconciler, if any, left nothing behind. */
export async function untilGone({ client, progress, reconciler }: Waiting, deleted: Provider[]): Promise<boolean> {
  let isClean = true;
  await poll(client, progress, async () => {
    const index = await indexProviders(client);
    const liveOf = (provider: Provider): Provider | undefined =>
      [index.get(providerKey(provider))].find((live) => live?.metadata.uid === provider.metadata.uid);
    await mapSeveral(deleted, async (provider) => {
      const live = liveOf(provider);
      const warnings = warningsOf(provider, live && (await reconciler?.pass(live, index)));
      warn(warnings);
      isClean &&= warnings.length === 0;
      const left = liveOf(provider);
      const { reason, message } = summaryOf(left ?? provider);
      // Other finalizers than ours may hold it, and the status then says nothing new.
      const finalizers = `waiting for its finalizers (${left?.metadata.finalizers?.join(", ")})`;
      if (left) progress.waiting(providerTitle(left), reason === "Pending" ? finalizers : `${reason}: ${message}`);
      else progress.say(providerTitle(provider), "deleted");
    });
    return !deleted.some(liveOf);
  });
  return isClean;
}
