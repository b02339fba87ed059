import { randomUUID } from "node:crypto";
import { once, setMaxListeners } from "node:events";
import { hostname } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { Controller } from "../controller/controller.js";
import { clusterctlConfigOf } from "../engine/load/inputs.js";
import { LEASE_NAME } from "../install/running-operator.js";
import { KubeClient } from "../kube/client.js";
import { Connection } from "../kube/connection.js";
import { LeadershipLost, Lease } from "../kube/lease.js";
import { Transport } from "../kube/transport.js";
import { unusedKeys } from "../source/clusterctl-config.js";
import { InputError, messageOf } from "../util/errors.js";
import { shortHash } from "../util/hash.js";
import type { Logger } from "./logger.js";
import { Metrics } from "./metrics.js";
import type { OperatorOptions } from "./options.js";
import { serveMetrics, serveProbes } from "./probes.js";
import { tuneV8 } from "./v8.js";
import { serveWebhook } from "./webhook.js";

const SYNC_LIMIT_MS = 120_000;
/** Short, because a pass that is cut off anywhere is finished by the next. */
const GRACE_MS = 5000;

function leaseName({ namespace, watchFilter }: OperatorOptions): string {
  const shard = [namespace, watchFilter].filter(Boolean).join("-");
  if (!shard) return LEASE_NAME;
  const isPlain = !namespace && /^[a-z0-9]+(?:-[a-z0-9]+)*$/.test(shard);
  return `${LEASE_NAME}-${isPlain ? shard : shortHash(`${namespace}/${watchFilter}`)}`;
}

function warnOfUnusedKeys(options: OperatorOptions, logger: Logger): void {
  try {
    for (const warning of unusedKeys(clusterctlConfigOf(options))) logger.warn(warning);
  } catch (error) {
    logger.warn(messageOf(error));
  }
}

/** Runs until `stop` is signalled. Rejects when it cannot start, or when it loses the Lease. */
export async function runOperator(options: OperatorOptions, logger: Logger, stop: AbortSignal): Promise<void> {
  const metrics = new Metrics();
  tuneV8();
  const connection = new Connection({ ...options, preferInCluster: true });
  warnOfUnusedKeys(options, logger);
  const host = new URL(connection.server).host;
  const transportOptions = {
    timeoutMs: options.requestTimeout,
    onResponse: (method: string, code: string) => metrics.requests.inc({ method, code, host }),
  };
  // The Lease and the checks of metrics readers must work on a standby too.
  const unguarded = new Transport(connection, transportOptions);
  const name = leaseName(options);
  const lease = options.leaderElect
    ? new Lease(unguarded, {
        name,
        namespace: options.leaderElectNamespace ?? connection.namespace,
        identity: `${hostname()}_${randomUUID()}`,
        durationMs: options.leaderElectLeaseDuration,
        renewDeadlineMs: options.leaderElectRenewDeadline,
        retryPeriodMs: options.leaderElectRetryPeriod,
        onError: (error) => logger.warn("cannot reach the leader Lease", { error: messageOf(error) }),
      })
    : undefined;
  const work = new AbortController();
  setMaxListeners(0, work.signal);
  const beforeWrite = (): void => {
    if (lease && !lease.isHeld) work.abort(new LeadershipLost());
    work.signal.throwIfAborted();
  };
  const client = new KubeClient(new Transport(connection, { ...transportOptions, beforeWrite })).until(work.signal);
  const controller = new Controller(client, options, logger, metrics);

  // A standby is ready, or a rolling update would wait for ever on the old leader.
  let isReady = lease !== undefined;
  const servers = await Promise.all(
    [
      options.healthAddr && serveProbes(options.healthAddr, () => isReady, logger),
      options.diagnosticsAddress &&
        serveMetrics(options.diagnosticsAddress, options, metrics, new KubeClient(unguarded), logger),
      serveWebhook(options, logger),
    ].map(async (server) => server),
  );

  async function lead(): Promise<void> {
    if (lease) {
      metrics.leader.set({ name }, 0);
      logger.info("waiting for the leader Lease", { lease: name });
      await lease.acquire(stop);
      metrics.leader.set({ name }, 1);
      logger.info("leading");
      lease.hold(work.signal).catch((error: unknown) => work.abort(error));
    }
    const limit = setTimeout(
      () => work.abort(new InputError("cannot list the Providers after 2 minutes; are their CRDs installed?")),
      SYNC_LIMIT_MS,
    );
    await controller.start(() => (isReady = true)).finally(() => clearTimeout(limit));
    isReady = true;
    logger.info("watching Providers", { server: connection.server });
  }

  lead().catch((error: unknown) => stop.aborted || work.abort(error));
  const ended = AbortSignal.any([stop, work.signal]);
  if (!ended.aborted) await once(ended, "abort");
  for (const server of servers) if (server) server.close();
  work.signal.throwIfAborted();

  logger.info("stopping");
  const drained = controller.stop();
  await Promise.race([drained, sleep(GRACE_MS, undefined, { ref: false })]);
  work.abort();
  await drained;
  await lease
    ?.release()
    .catch((error: unknown) => logger.warn("cannot release the leader Lease", { error: messageOf(error) }));
  connection.close();
}
