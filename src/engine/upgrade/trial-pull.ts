// Pulls an upgrade's new images before anything is written, with short-lived Pods that run nothing.
import { GROUP } from "../../api/kinds.js";
import type { Provider, ProviderStatus } from "../../api/provider.js";
import type { Plan } from "../../apply/change.js";
import { replicasOf } from "../../apply/health.js";
import { containerStatuses, problemOfPod } from "../../apply/rollout/pod-status.js";
import { PODS } from "../../apply/rollout/pods.js";
import type { KubeClient } from "../../kube/client.js";
import { ApiError, isTransient } from "../../kube/errors.js";
import { printJson } from "../../manifest/json-text.js";
import { asMap, asText, mapsIn, type Json, type JsonMap } from "../../manifest/json.js";
import { isTerminating, namespaceOf, objectKey, type KubeObject } from "../../manifest/object.js";
import { getAt } from "../../manifest/path.js";
import { formatSelector } from "../../manifest/selector.js";
import { containersOf, rollsOut, type ContainerAt } from "../../manifest/workload.js";
import { withOwner } from "../../render/ownership.js";
import { mapSeveral } from "../../util/concurrency.js";
import { shortHash } from "../../util/hash.js";
import { precise } from "../rollout/notes.js";
import type { Action } from "../rollout/snapshot.js";

type Note = ProviderStatus["trialPull"];

const LABEL = `${GROUP}/trial-pull`;
const PATIENCE_MS = 60_000;
const RETRY_MS = 15_000;
const POLL_MS = 500;
/** The kubelet gives these only once it has the image. */
const AFTER_PULL = ["CreateContainerConfigError", "CreateContainerError", "RunContainerError", "CrashLoopBackOff"];

export interface TrialState {
  /** Absent when there is nothing to pull. It has no Pods when the cluster would not run them. */
  wanted?: { digest: string; pods: KubeObject[] };
  live: KubeObject[];
}

/** One Pod for each workload that gets new images. */
function trialPodsOf(provider: Provider, { changes }: Plan): KubeObject[] {
  /** A pull would fail for want of what the upgrade itself brings. */
  const isStillToCome = (kind: string, name: Json | undefined, field: string): boolean =>
    changes.some(
      ({ entry, live, fields }) =>
        entry.kind === kind && entry.name === name && (!live || fields.some(({ path }) => path[0] === field)),
    );
  return changes.flatMap(({ object, live }) => {
    const pod = asMap(getAt(object, ["spec", "template", "spec"]));
    const running = containersOf(live ?? {}).map(({ container }) => container.image);
    const containers = containersOf(object).filter(({ container }) => !running.includes(container.image));
    const lacksSecrets =
      isStillToCome("ServiceAccount", pod.serviceAccountName, "imagePullSecrets") ||
      mapsIn(pod.imagePullSecrets).some(({ name }) => isStillToCome("Secret", name, "data"));
    if (!rollsOut(object) || replicasOf(object) === 0 || containers.length === 0 || lacksSecrets) return [];
    return [trialPod(provider, namespaceOf(object), pod, containers)];
  });
}

function trialPod(provider: Provider, namespace: string, pod: JsonMap, containers: ContainerAt[]): KubeObject {
  const taken = ["serviceAccountName", "imagePullSecrets", "nodeSelector", "tolerations", "runtimeClassName"];
  const nodeAffinity = getAt(pod, ["affinity", "nodeAffinity"]);
  const spec = {
    ...Object.fromEntries(Object.entries(pod).filter(([field]) => taken.includes(field))),
    ...(nodeAffinity !== undefined && { affinity: { nodeAffinity } }),
    restartPolicy: "Never",
    automountServiceAccountToken: false,
    enableServiceLinks: false,
    terminationGracePeriodSeconds: 0,
    securityContext: { runAsNonRoot: true, runAsUser: 65532, seccompProfile: { type: "RuntimeDefault" } },
    containers: containers.map(({ container: { image = "", imagePullPolicy } }, index) => ({
      ...{ name: `image-${index}`, image, ...(imagePullPolicy && { imagePullPolicy }) },
      // No image has this program, so the container ends before it has started.
      command: ["/provider-operator-trial-pull"],
      resources: { requests: { cpu: "1m", memory: "16Mi" }, limits: { cpu: "100m", memory: "64Mi" } },
      securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ["ALL"] } },
    })),
  };
  const name = `trial-pull-${shortHash(printJson([provider.metadata.uid, spec]))}`;
  const metadata = { name, namespace, labels: { [LABEL]: provider.metadata.uid ?? "" } };
  const object = { ...PODS, metadata, spec };
  return namespace === provider.metadata.namespace ? withOwner(object, provider) : object;
}

/** The Provider's trial Pods, if its status says that there may be any. */
export async function listTrialPods(client: KubeClient, { metadata, status }: Provider): Promise<KubeObject[]> {
  if (!status?.trialPull?.startedAt) return [];
  const labelSelector = formatSelector({ matchLabels: { [LABEL]: metadata.uid ?? "" } });
  return (await client.list(PODS, { labelSelector })).items.filter((pod) => !isTerminating(pod));
}

/** `plan` is given while its images must be pulled first. */
export async function readTrial(client: KubeClient, provider: Provider, plan: Plan | undefined): Promise<TrialState> {
  const live = await listTrialPods(client, provider);
  const all = plan ? [...new Map(trialPodsOf(provider, plan).map((pod) => [objectKey(pod), pod])).values()] : [];
  if (all.length === 0) return { live };
  const digest = shortHash(all.map(objectKey).join());
  const note = provider.status?.trialPull;
  if (note?.digest === digest && note.endedAt && !note.failure) return { live, wanted: { digest, pods: [] } };
  const unlessRefused = (error: unknown): undefined => {
    if (!(error instanceof ApiError) || isTransient(error)) throw error;
  };
  const nodes = await client.page({ apiVersion: "v1", kind: "Node" }, { metadataOnly: true }, 1).catch(unlessRefused);
  const admitted = await mapSeveral(nodes?.items.length ? all : [], async (pod) => {
    const exists = live.some((one) => objectKey(one) === objectKey(pod));
    return exists || (await client.create(pod, { dryRun: true, metadataOnly: true }).catch(unlessRefused)) ? [pod] : [];
  });
  return { live, wanted: { digest, pods: admitted.flat() } };
}

interface TrialStep {
  note: Note;
  /** Whether the upgrade may go on: the images are there, or no pull has shown that they are not. */
  isPulled: boolean;
  actions: Action[];
  recheckMs?: number;
}

/** What the trial does next. Its start is on record before its Pods exist, and stays until none is left. */
export function nextTrial(
  { wanted, live }: TrialState,
  note: Note,
  now: number,
  redact?: (text: string) => string,
): TrialStep {
  const isOfWanted = note?.digest === wanted?.digest;
  const hasVerdict = Date.parse(note?.endedAt ?? "") >= Date.parse(note?.startedAt ?? note?.endedAt ?? "");
  if (note?.startedAt && (!isOfWanted || hasVerdict)) {
    const kept = isOfWanted ? note : { digest: "", startedAt: note.startedAt };
    if (live.length > 0)
      return { note: kept, isPulled: false, actions: [{ type: "endTrial", pods: live }], recheckMs: POLL_MS };
    return nextTrial({ wanted, live }, { ...kept, startedAt: undefined }, now, redact);
  }
  if (!wanted) return { note: undefined, isPulled: true, actions: [] };
  const { digest, pods } = wanted;
  const last = isOfWanted ? note : undefined;
  if (last?.endedAt && !last.startedAt) {
    const dueMs = Date.parse(last.endedAt) + RETRY_MS - now;
    if (!last.failure) return { note: last, isPulled: true, actions: [] };
    if (dueMs > 0) return { note: last, isPulled: false, actions: [], recheckMs: dueMs };
  }
  if (pods.length === 0 && !last?.startedAt)
    return { note: { digest, endedAt: precise(now) }, isPulled: true, actions: [] };

  const { startedAt = precise(now) } = last ?? {};
  const failure = live.map((pod) => problemOfPod(pod, redact)).find((problem) => problem?.type === "image");
  const missing = pods.filter((pod) => !live.some((one) => objectKey(one) === objectKey(pod)));
  if (failure || (missing.length === 0 && live.every(hasPulled)) || now >= Date.parse(startedAt) + PATIENCE_MS) {
    const ended = { digest, startedAt, endedAt: precise(now), failure: failure && `the trial ${failure.message}` };
    return { note: ended, isPulled: false, actions: [], recheckMs: 0 };
  }
  const actions: Action[] = missing.length > 0 ? [{ type: "startTrial", pods: missing }] : [];
  // An earlier failure stands while the next attempt runs, so that the status does not flap.
  return { note: { digest, startedAt, failure: last?.failure }, isPulled: false, actions, recheckMs: POLL_MS };
}

function hasPulled(pod: KubeObject): boolean {
  const hasImage = ({ imageID, state }: JsonMap): boolean =>
    Boolean(imageID) || !asMap(state).waiting || AFTER_PULL.includes(asText(getAt(state, ["waiting", "reason"])));
  const statuses = containerStatuses(pod);
  return getAt(pod, ["status", "phase"]) === "Failed" || (statuses.length > 0 && statuses.every(hasImage));
}
