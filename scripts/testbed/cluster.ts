import { setTimeout as sleep } from "node:timers/promises";
import { policyCrd, providerCrd } from "../../src/api/crd.js";
import { API_VERSION, PROVIDER_KINDS } from "../../src/api/kinds.js";
import { asText } from "../../src/manifest/json.js";
import { asProvider, conditionOf, type Provider } from "../../src/api/provider.js";
import { KubeClient } from "../../src/kube/client.js";
import { Connection } from "../../src/kube/connection.js";
import { resourcePath } from "../../src/kube/discovery.js";
import { Informer } from "../../src/kube/informer.js";
import { Transport } from "../../src/kube/transport.js";
import { metadataOf, nameOf, namespaceOf, refOf, type KubeObject } from "../../src/manifest/object.js";
import { getAt } from "../../src/manifest/path.js";
import { ControlPlane, type ControlPlaneOptions } from "./control-plane.js";
import { Operator } from "./operator.js";
import { eventually } from "./process.js";

const DEPLOYMENTS = { apiVersion: "apps/v1", kind: "Deployment" };

/** A control plane with the Provider CRDs, an administrator's client, and the operators started on it. */
export class Cluster {
  readonly client: KubeClient;
  /** Namespaces whose Deployments `playKubelet` leaves alone. */
  readonly stuck = new Set<string>();
  private readonly ended = new AbortController();
  private readonly operators: Operator[] = [];

  constructor(readonly plane: ControlPlane) {
    this.client = new KubeClient(new Transport(new Connection({ kubeconfig: plane.kubeconfig })));
  }

  static async start(options: ControlPlaneOptions = {}): Promise<Cluster> {
    const cluster = new Cluster(await ControlPlane.start(options));
    // kubectl would spend seconds on reading these from their files.
    const crds = [...PROVIDER_KINDS.map(providerCrd), policyCrd()];
    await cluster.put(crds, "kubectl");
    for (const { spec } of crds) {
      const kind = { apiVersion: API_VERSION, kind: asText(getAt(spec, ["names", "kind"])) };
      await eventually(() => cluster.client.page(kind, {}, 1));
    }
    return cluster;
  }

  async installCrds(path: string): Promise<void> {
    await this.plane.kubectl(["apply", "--server-side", "-f", path]);
    await eventually(() => this.plane.kubectl(["wait", "--for=condition=Established", "-f", path]));
  }

  /** Server-side applies each object in turn, as a GitOps tool would. */
  async put(objects: readonly KubeObject[], fieldManager = "gitops"): Promise<void> {
    for (const body of objects) {
      // Discovery lags behind a new CRD, even an established one.
      const resource = await eventually(() => this.client.resource(refOf(body)));
      const path = resourcePath(resource, namespaceOf(body), nameOf(body));
      const query = { fieldManager, force: "true", fieldValidation: "Strict" };
      await this.client.transport.request({
        method: "PATCH",
        path,
        query,
        body,
        contentType: "application/apply-patch+yaml",
      });
    }
  }

  /** Not yet watching; see `Operator.logged`. */
  spawnOperator(
    flags: readonly string[] = [],
    kubeconfig = this.plane.writeKubeconfig(this.plane.tokens.operator),
    env = {},
    executable?: string,
  ): Operator {
    const operator = new Operator(kubeconfig, flags, env, executable);
    this.operators.push(operator);
    return operator;
  }

  /** No Pod can start here, so this reports each Deployment as rolled out. */
  async playKubelet(): Promise<void> {
    const informer = new Informer(DEPLOYMENTS, (_, deployment) => {
      const isSeen =
        !deployment || getAt(deployment, ["status", "observedGeneration"]) === metadataOf(deployment).generation;
      if (!isSeen && !this.stuck.has(namespaceOf(deployment))) void this.rollOut(deployment);
    });
    await informer.start(this.client.until(this.ended.signal), { timeoutMs: 60_000, onError: () => undefined });
  }

  async rollOut(deployment: KubeObject): Promise<void> {
    const replicas = getAt(deployment, ["spec", "replicas"]) ?? 1;
    const status = {
      observedGeneration: metadataOf(deployment).generation,
      replicas,
      updatedReplicas: replicas,
      readyReplicas: replicas,
      availableReplicas: replicas,
      conditions: [
        { type: "Available", status: "True", reason: "MinimumReplicasAvailable" },
        { type: "Progressing", status: "True", reason: "NewReplicaSetAvailable" },
      ],
    };
    const path = `/apis/apps/v1/namespaces/${namespaceOf(deployment)}/deployments/${nameOf(deployment)}/status`;
    const request = {
      method: "PATCH",
      path,
      query: { fieldManager: "kubelet" },
      contentType: "application/merge-patch+json",
      body: { status },
    } as const;
    for (let attempt = 0; attempt < 20 && !this.ended.signal.aborted; attempt++) {
      const failure = await this.client.transport.request(request).then(
        () => undefined,
        (error: Error) => error,
      );
      if (failure?.name !== "ConnectionError") return;
      await sleep(500);
    }
  }

  /** The Provider, once a condition has this status and reason for its current spec. */
  until(object: KubeObject, type = "Ready", status = "True", reason?: string): Promise<Provider> {
    return eventually(async () => {
      const provider = asProvider((await this.client.get(refOf(object))) ?? {});
      const condition = conditionOf(provider, type);
      const holds = condition?.status === status && condition.observedGeneration === provider.metadata.generation;
      if (holds && (reason ?? condition.reason) === condition.reason) return provider;
      throw new Error(
        `${type} of ${nameOf(object)} is not ${status} ${reason ?? ""}: ${JSON.stringify(provider.status?.conditions)}`,
      );
    });
  }

  async stop(): Promise<void> {
    this.ended.abort();
    await Promise.all(this.operators.map((operator) => operator.stop()));
    this.client.transport.connection.close();
    await this.plane.stop();
  }
}
