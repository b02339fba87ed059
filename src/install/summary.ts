import { conditionOf, providerKey, type Provider } from "../api/provider.js";
import { wantedVersionOf } from "../api/wanted-version.js";
import { failed, healthOf } from "../apply/health.js";
import { isReady } from "../engine/status/conditions.js";
import { patchWarningsOf } from "../engine/status/patch-status.js";
import type { Upgrade } from "../engine/upgrade/goals.js";
import type { KubeClient } from "../kube/client.js";
import { isMissingPermission } from "../kube/server-wording.js";
import { displayName, resourceVersionOf, type ObjectRef } from "../manifest/object.js";
import { rollsOut } from "../manifest/workload.js";
import { mapSeveral } from "../util/concurrency.js";
import { listSome } from "../util/text.js";
import { timestamp } from "../util/time.js";

/** What a Provider's status says of its current spec. */
export type Summary = {
  namespace: string;
  kind: string;
  name: string;
  version: string;
  phase: string;
  ready: boolean;
  reason: string;
  message: string;
  patches: number;
  warnings: string[];
};

export function summaryOf(provider: Provider): Summary {
  const { kind, metadata, status = {} } = provider;
  const condition = conditionOf(provider, "Suspended") ?? conditionOf(provider, "Ready");
  const isCurrent = condition !== undefined && condition.observedGeneration === metadata.generation;
  const { reason, message } = isCurrent
    ? condition
    : { reason: "Pending", message: "the operator has not seen the current spec yet" };
  const drift = conditionOf(provider, "Drifted")?.message;
  return {
    namespace: metadata.namespace,
    kind,
    name: metadata.name,
    version: status.installedVersion ?? "",
    phase: status.phase ?? "",
    ready: isReady(provider),
    reason,
    message,
    patches: status.patches?.length ?? 0,
    warnings: [...patchWarningsOf(status), ...(status.warnings ?? []), ...(drift === undefined ? [] : [drift])],
  };
}

/**
 * Why a Provider whose status says Ready is not: an input has changed since, or a workload has. The status is only as
 * new as the last reconcile, and no operator may be running. What the caller may not read is taken to be as it was.
 */
export async function doubtAbout(
  client: KubeClient,
  provider: Provider,
): Promise<Pick<Summary, "reason" | "message"> | undefined> {
  const { spec = {}, status = {} } = provider;
  if (!isReady(provider) || spec.suspend) return undefined;
  const unlessForbidden = (error: unknown): undefined => {
    if (!isMissingPermission(error)) throw error;
  };
  async function changed(input: string): Promise<string[]> {
    const [kind = "", namespace, name = "", version] = input.split(/[/@]/);
    const now = await client
      .get({ apiVersion: "v1", kind, namespace, name }, { metadataOnly: true })
      .then((live) => (live ? resourceVersionOf(live) : ""), unlessForbidden);
    return (now ?? version) === version ? [] : [`${kind} ${namespace}/${name}`];
  }
  async function unhealthy(entry: ObjectRef): Promise<string[]> {
    const health = await client
      .get(entry)
      .then((live) => (live ? healthOf(live) : failed("is missing")), unlessForbidden);
    return health && health.status !== "Current" ? [`${displayName(entry)} ${health.message}`] : [];
  }
  const running = (status.inventory ?? []).filter(({ kind, awaitsPrune }) => rollsOut({ kind }) && !awaitsPrune);
  const [inputs, workloads] = await Promise.all([
    mapSeveral(status.observedInputs ?? [], changed).then((all) => all.flat()),
    mapSeveral(running, unhealthy).then((all) => all.flat()),
  ]);
  if (inputs.length > 0)
    return { reason: "Pending", message: `${listSome(inputs)} has changed, and no operator has applied that yet` };
  if (workloads.length === 0) return undefined;
  return {
    reason: "Progressing",
    message: `${listSome(workloads)}; the status does not say so yet, so perhaps no operator runs`,
  };
}

/** An upgrade in lines for people: its stage, its members, who holds it up, and until when it can be reverted. */
export function describeUpgrade({ stage, members, holdUp, commitAt }: Upgrade): string[] {
  const lines = members.map(({ provider, title, stable, asks, live }) => {
    const to = asks?.version ?? wantedVersionOf(provider) ?? live[0]?.version;
    const way = to === stable?.version ? `back to ${to}` : `${stable?.version} to ${to}`;
    return `${title}: ${way}, ${provider.status?.phase ?? "Pending"}`;
  });
  const isCommitting = members.some(({ rollout }) => rollout === "committing");
  const until = commitAt ? `until ${timestamp(commitAt)}` : "until every member has passed its stabilization window";
  const revert = isCommitting ? "It is being committed." : `It can be reverted ${until}.`;
  return [
    `Upgrade, at the stage ${stage}`,
    ...[...lines, ...(holdUp ? [`Held up by ${holdUp}.`] : []), revert].map((line) => `  ${line}`),
  ];
}

export function coreFirst(providers: readonly Provider[]): Provider[] {
  const rank = ({ kind }: Provider): number => Number(kind !== "CoreProvider");
  return providers.toSorted((a, b) => rank(a) - rank(b) || providerKey(a).localeCompare(providerKey(b)));
}
