// For what no Provider owns: the operator, namespaces and inputs. Nothing here is ever pruned.
import type { ApplySpec, Change } from "../apply/change.js";
import { LiveStateCache } from "../apply/live-state.js";
import { observe, type Observed } from "../apply/observed.js";
import { viewOfCluster } from "../apply/plan/cluster-view.js";
import { planChanges } from "../apply/plan/plan.js";
import { ApplyError } from "../apply/problems.js";
import { readPods, type Pods } from "../apply/rollout/pods.js";
import { Writer } from "../apply/write/writer.js";
import { Mask } from "../diff/mask.js";
import { MANAGED_BY } from "../engine/clusterctl/inventory.js";
import { failure } from "../engine/result.js";
import { assess, type Assessment } from "../engine/rollout/facts.js";
import { explainApplyError } from "../engine/status/explain-problems.js";
import { FIELD_MANAGER, type KubeClient } from "../kube/client.js";
import { keyOf, objectKey, refOf, type KubeObject } from "../manifest/object.js";
import { mapSeveral } from "../util/concurrency.js";

function specOf(objects: readonly KubeObject[], isPreview: boolean): ApplySpec {
  return {
    objects,
    inventory: [],
    secretFields: new Map(),
    ownerUid: undefined,
    mark: { label: MANAGED_BY, value: FIELD_MANAGER },
    otherOwner: () => undefined,
    ignoredPaths: () => [],
    driftMode: () => "Repair",
    mayRecreate: () => false,
    isPreview,
  };
}

/** Plans the objects as a Provider's are planned, and writes those that differ. Their namespaces must exist. */
export async function applyObjects(
  client: KubeClient,
  objects: readonly KubeObject[],
  { dryRun = false } = {},
): Promise<Change[]> {
  const spec = specOf(objects, dryRun);
  try {
    const plan = await planChanges(viewOfCluster(client), spec);
    if (plan.problems.length > 0) throw new ApplyError(plan.problems);
    if (!dryRun) await new Writer(client, spec, plan, new LiveStateCache()).apply(plan.changes);
    return plan.changes;
  } catch (error) {
    const mask = new Mask();
    mask.addSecretsIn(objects);
    const explained = error instanceof ApplyError ? explainApplyError(error, [], mask, false) : error;
    throw failure(explained, "InstallFailed", mask.redact).error;
  }
}

/** Whether the objects are healthy now and, if not, what their pods say. */
export async function healthOfObjects(client: KubeClient, objects: readonly KubeObject[]): Promise<Assessment> {
  const refs = objects.map(refOf);
  const observed = new Map<string, Observed>();
  for (const live of await mapSeveral(refs, (ref) => client.get(ref)))
    if (live) observed.set(objectKey(live), observe(live));
  const pods = new Map<string, Pods>();
  await mapSeveral(refs, async (ref) => {
    const { workload, health } = observed.get(keyOf(ref)) ?? {};
    if (workload && health?.status !== "Current") pods.set(keyOf(ref), await readPods(client, ref, workload));
  });
  return assess(refs, observed, pods);
}
