import { conditionOf, type Provider } from "../api/provider.js";
import type { Notice, Result } from "../engine/result.js";
import { lastChangeOf } from "../engine/status/last-change.js";
import { patchWarningsOf } from "../engine/status/patch-status.js";
import type { KubeClient } from "../kube/client.js";
import { messageOf } from "../util/errors.js";
import { createEvent } from "./events.js";
import type { Logger, ReconcileMetrics } from "./observability.js";

interface Outlets {
  client: KubeClient;
  logger: Logger;
  metrics: ReconcileMetrics;
}

const warning = (reason: string, lines: readonly string[]): Notice[] =>
  lines.length > 0 ? [{ type: "Warning", reason, message: lines.join("\n") }] : [];

/** Tells the log, the metrics and the Events what a reconcile did. Only what the status did not say before is news. */
export async function report(outlets: Outlets, before: Provider, after: Provider, result: Result): Promise<void> {
  const { client, logger, metrics } = outlets;
  const { outcome, writes = [], remarks = [], drift } = result;
  const added = (read: (provider: Provider) => string[] | undefined): string[] =>
    (read(after) ?? []).filter((text) => !read(before)?.includes(text));
  const addedTo = (type: string): string[] => added((one) => [conditionOf(one, type)?.message ?? ""].filter(Boolean));

  for (const { headline, lines, isDrift } of writes) {
    logger.info(headline, lines.length > 0 ? { diff: lines } : {});
    if (isDrift) metrics.onDrift(before, "repaired");
  }
  for (const remark of remarks) logger.info(remark);
  const [newDrift, newReadiness] = [addedTo("Drifted"), addedTo("Ready")];
  const reason = conditionOf(after, "Ready")?.reason ?? "";
  const isFault = outcome.state === "unhealthy" || (outcome.state === "failed" && outcome.error.recovery !== "wait");
  if (newDrift.length > 0) metrics.onDrift(before, "reported");
  if (!isFault) for (const message of newReadiness) logger.info(message, { reason });

  const notices = [
    ...(result.notices ?? []),
    ...warning(
      "PatchWarning",
      added(({ status }) => patchWarningsOf(status)),
    ),
    ...warning(
      "SettingWarning",
      added(({ status }) => status?.warnings),
    ),
    ...warning(
      "DriftDetected",
      newDrift.flatMap((message) => [message, ...(drift?.lines ?? [])]),
    ),
    ...warning(reason, isFault ? newReadiness : []),
  ];
  for (const notice of notices)
    logger[notice.type === "Warning" ? "warn" : "info"](notice.message, { reason: notice.reason });
  if (writes.length > 0) {
    const written = writes.every(({ isDrift }) => isDrift) ? "DriftRepaired" : "Applied";
    notices.unshift({ type: "Normal", reason: written, message: lastChangeOf(writes).diff });
  }
  // A terminating namespace refuses Events, and that must not fail the reconcile.
  for (const notice of notices)
    await createEvent(client, before, notice).catch((error: unknown) =>
      logger.debug("cannot record an Event", { error: messageOf(error) }),
    );
}
