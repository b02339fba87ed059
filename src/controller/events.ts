import { randomBytes } from "node:crypto";
import { hostname } from "node:os";
import type { Provider } from "../api/provider.js";
import type { Notice } from "../engine/result.js";
import { FIELD_MANAGER, type KubeClient } from "../kube/client.js";
import { truncate } from "../util/text.js";
import { timestamp } from "../util/time.js";

const LONGEST_MESSAGE = 2000;

export async function createEvent(
  client: KubeClient,
  { apiVersion, kind, metadata }: Provider,
  { type, reason, message }: Notice,
): Promise<void> {
  const { name, namespace, uid = "" } = metadata;
  const now = timestamp();
  const event = {
    apiVersion: "v1",
    kind: "Event",
    // Events of one second list in the order of their names.
    metadata: {
      name: `${name.slice(0, 200).replace(/\W+$/, "")}.${Date.now().toString(16)}${randomBytes(3).toString("hex")}`,
      namespace,
    },
    involvedObject: { apiVersion, kind, name, namespace, uid },
    type,
    reason,
    message: truncate(message, LONGEST_MESSAGE),
    source: { component: FIELD_MANAGER },
    reportingComponent: FIELD_MANAGER,
    reportingInstance: hostname(),
    firstTimestamp: now,
    lastTimestamp: now,
    count: 1,
  };
  await client.create(event, { metadataOnly: true });
}
