import { setTimeout as sleep } from "node:timers/promises";
import { InputError } from "../util/errors.js";
import { asMap, asText, equal, type JsonMap } from "../manifest/json.js";
import type { KubeObject } from "../manifest/object.js";
import { resourcePath } from "./discovery.js";
import { absentIfNotFound, hasCode } from "./errors.js";
import type { ApiRequest, Transport } from "./transport.js";

interface LeaseOptions {
  name: string;
  namespace: string;
  identity: string;
  durationMs: number;
  renewDeadlineMs: number;
  retryPeriodMs: number;
  onError: (error: unknown) => void;
}

export class LeadershipLost extends Error {
  override message = "the leader Lease was lost";
}

const LEASES = { apiVersion: "coordination.k8s.io/v1", kind: "Lease", plural: "leases", namespaced: true };

/** Leader election, compatible with client-go's. All timing is on the local monotonic clock, so skew elects nobody. */
export class Lease {
  private renewedAt = -Infinity;
  private observed: { spec: JsonMap; at: number } | undefined;

  constructor(
    private readonly transport: Transport,
    private readonly options: LeaseOptions,
  ) {
    const { durationMs, renewDeadlineMs, retryPeriodMs } = options;
    if (!(durationMs > renewDeadlineMs && renewDeadlineMs > 1.2 * retryPeriodMs)) {
      throw new InputError("the lease duration must exceed the renew deadline, and that 1.2 times the retry period");
    }
  }

  /** False from the moment the deadline passes, even if the process was paused and no timer has fired yet. */
  get isHeld(): boolean {
    return performance.now() - this.renewedAt < this.options.renewDeadlineMs;
  }

  async acquire(signal: AbortSignal): Promise<void> {
    while (!(await this.attempt(signal)))
      await sleep(this.options.retryPeriodMs * (1 + Math.random() / 5), undefined, { signal });
  }

  /** Renews until `signal` ends; throws LeadershipLost if it cannot. */
  async hold(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      await sleep(this.options.retryPeriodMs, undefined, { signal }).catch(() => undefined);
      if (!this.isHeld) throw new LeadershipLost();
      if (!signal.aborted) await this.attempt(signal);
    }
  }

  /** Lets a standby take over at once. Call only after the last write. */
  async release(): Promise<void> {
    if (!this.isHeld) return;
    this.renewedAt = -Infinity;
    const lease = await this.call({});
    const spec = asMap(lease.spec);
    if (spec.holderIdentity !== this.options.identity) return;
    await this.call({
      method: "PUT",
      body: { ...lease, spec: { ...spec, holderIdentity: "", leaseDurationSeconds: 1 } },
    });
  }

  private async attempt(signal: AbortSignal): Promise<boolean> {
    const { name, namespace, identity, durationMs } = this.options;
    const started = performance.now();
    try {
      const lease = await this.call({ signal }).catch(absentIfNotFound);
      const spec = asMap(lease?.spec);
      if (this.isHeldByAnother(spec)) {
        this.renewedAt = -Infinity;
        return false;
      }
      const now = new Date().toISOString().replace("Z", "000Z");
      const takeover = spec.holderIdentity !== identity && {
        acquireTime: now,
        leaseTransitions: Number(spec.leaseTransitions ?? -1) + 1,
      };
      const next = {
        ...spec,
        ...takeover,
        holderIdentity: identity,
        renewTime: now,
        leaseDurationSeconds: Math.ceil(durationMs / 1000),
      };
      const body = {
        apiVersion: LEASES.apiVersion,
        kind: LEASES.kind,
        metadata: { name, namespace },
        ...lease,
        spec: next,
      };
      await this.call({ method: lease ? "PUT" : "POST", body, signal });
      this.renewedAt = started;
      return true;
    } catch (error) {
      if (!signal.aborted && !hasCode(error, 409)) this.options.onError(error);
      return false;
    }
  }

  private isHeldByAnother(spec: JsonMap): boolean {
    if (!this.observed || !equal(this.observed.spec, spec)) this.observed = { spec, at: performance.now() };
    const holder = asText(spec.holderIdentity);
    const lastsMs = Number(spec.leaseDurationSeconds ?? 0) * 1000;
    return holder !== "" && holder !== this.options.identity && performance.now() - this.observed.at < lastsMs;
  }

  private call(request: Omit<ApiRequest, "path">): Promise<KubeObject> {
    const { name, namespace, renewDeadlineMs } = this.options;
    const path = resourcePath(LEASES, namespace, request.method === "POST" ? undefined : name);
    return this.transport.request({ ...request, path, timeoutMs: renewDeadlineMs / 2 });
  }
}
