import type { KubeClient } from "../../kube/client.js";
import { printJson } from "../../manifest/json-text.js";
import { asText, mapsIn, type JsonMap } from "../../manifest/json.js";
import type { KubeObject } from "../../manifest/object.js";
import { getAt } from "../../manifest/path.js";

/** The webhook configurations, made to skip this client's requests. None, if the server cannot tell its user name. */
export async function withExemption(client: KubeClient, configurations: readonly KubeObject[]): Promise<KubeObject[]> {
  const question = { apiVersion: "authentication.k8s.io/v1", kind: "SelfSubjectReview" };
  const answer = await client.create(question, { dryRun: true }).catch(() => undefined);
  const username = asText(getAt(answer, ["status", "userInfo", "username"]));
  const condition = {
    name: "operator.cluster.x-k8s.io/not-the-operator",
    expression: `request.userInfo.username != ${printJson(username)}`,
  };
  const exempt = (webhook: JsonMap): JsonMap => ({
    ...webhook,
    matchConditions: [...mapsIn(webhook.matchConditions), condition],
  });
  return username ? configurations.map((one) => ({ ...one, webhooks: mapsIn(one.webhooks).map(exempt) })) : [];
}
