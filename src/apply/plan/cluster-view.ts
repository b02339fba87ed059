import type { KubeClient } from "../../kube/client.js";
import { hasCode } from "../../kube/errors.js";
import { asMap } from "../../manifest/json.js";
import { keyOf, nameOf, namespaceOf, objectKey, type KubeObject, type ObjectRef } from "../../manifest/object.js";
import { getAt } from "../../manifest/path.js";
import type { CrdState } from "../observed.js";
import { isPlaceholder } from "../placeholder.js";
import { mayHaveObjects } from "../write/stored-objects.js";

/** What the planner compares a render with: a cluster or, offline, an earlier render. */
export interface ClusterView {
  read: (ref: ObjectRef) => Promise<KubeObject | undefined>;
  /** Whether a HorizontalPodAutoscaler targets the workload. Undefined when that cannot be found out. */
  isAutoscaled: (workload: KubeObject) => Promise<boolean | undefined>;
  /** Whether the kind of a CRD has objects, or may have. */
  hasObjects: (crd: CrdState) => Promise<boolean>;
  /** For dry runs. */
  client?: KubeClient;
}

const AUTOSCALERS = { apiVersion: "autoscaling/v2", kind: "HorizontalPodAutoscaler" };

function targets(autoscaler: KubeObject, workload: KubeObject): boolean {
  const { kind, name } = asMap(getAt(autoscaler, ["spec", "scaleTargetRef"]));
  return kind === workload.kind && name === nameOf(workload);
}

/** Each of the objects in `seen` stands in for one read. */
export function viewOfCluster(client: KubeClient, seen: readonly KubeObject[] = []): ClusterView {
  const unused = new Map(seen.map((object) => [objectKey(object), object]));
  async function read(ref: ObjectRef): Promise<KubeObject | undefined> {
    const object = unused.get(keyOf(ref));
    const live = unused.delete(keyOf(ref)) ? object : await client.get(ref);
    // A CRD that a crash has left as a placeholder has yet to be created.
    return live && isPlaceholder(live) ? undefined : live;
  }
  async function isAutoscaled(workload: KubeObject): Promise<boolean | undefined> {
    try {
      const { items } = await client.list(AUTOSCALERS, { namespace: namespaceOf(workload) });
      return items.some((autoscaler) => targets(autoscaler, workload));
    } catch (error) {
      if (hasCode(error, 403)) return undefined;
      throw error;
    }
  }
  return { client, read, isAutoscaled, hasObjects: (crd) => mayHaveObjects(client, crd) };
}

export function viewOfObjects(objects: readonly KubeObject[]): ClusterView {
  const byKey = new Map(objects.map((object) => [objectKey(object), object]));
  return {
    read: (ref) => Promise.resolve(byKey.get(keyOf(ref))),
    hasObjects: () => Promise.resolve(true),
    isAutoscaled: (workload) =>
      Promise.resolve(objects.some((object) => object.kind === AUTOSCALERS.kind && targets(object, workload))),
  };
}
