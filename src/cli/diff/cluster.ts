import { asApplied } from "../../api/provider-policy.js";
import { isMissingPermission } from "../../kube/server-wording.js";
import { operatorRolesOn } from "../../review/operator-rights.js";
import { policyWarningLines } from "../../review/policies.js";
import { reviewCluster } from "../../review/review-cluster.js";
import type { Review } from "../../review/review.js";
import { clusterReader, type ConfigReader } from "../../source/config-reader.js";
import { listProviders, policiesOn, withCluster } from "../cluster.js";
import { shippedRolesWith } from "../input/operator-roles.js";
import { Workspace } from "../input/workspace.js";
import { warn } from "../output/terminal.js";
import type { DiffFlags } from "./flags.js";
import { affectedProviders } from "./policies.js";

/** From what the cluster holds to the files of `-f`. */
export async function review(flags: DiffFlags): Promise<Review[]> {
  const { objects } = await Workspace.open(flags);
  return withCluster(flags, async (client) => {
    const workspace = new Workspace(objects, flags, withHint(clusterReader(client)));
    const policies = workspace.policies();
    const hasOnlyPolicies = policies.length > 0 && !workspace.hasProviders && !flags.prune;
    const providers = hasOnlyPolicies
      ? []
      : workspace.writtenProviders(flags.namespace ?? client.transport.connection.namespace);
    const installed = (await listProviders(client)) ?? [];
    const cluster = { providers: installed, policies: await policiesOn(client, installed) };
    const affected = affectedProviders({ providers, policies }, cluster, flags.prune ?? false);
    if (affected.length === 0) warn(["no Provider of the cluster is selected by these policies"]);
    const reviews = await reviewCluster(affected, {
      client,
      installed: installed.map(asApplied),
      settings: flags,
      prune: flags.prune,
      roles: await operatorRolesOn(client, objects, shippedRolesWith(objects)),
      sources: { ...workspace.sources, client },
      ranges: workspace.ranges,
      // Only the names of the variables and the list indexes are read from this render, so it needs no Secret.
      renderInstalled: new Workspace([], { ...flags, secrets: false, requireVariables: false }, clusterReader(client))
        .render,
    }).catch(workspace.addHint);
    warn(
      policyWarningLines(
        policies,
        reviews.flatMap(({ revision }) => revision ?? []),
      ),
    );
    return reviews;
  });
}

/** Read-only roles seldom include Secrets, so a refusal to read one names the way round it. */
function withHint(reader: ConfigReader): ConfigReader {
  return {
    ...reader,
    get: (kind, namespace, name) =>
      reader.get(kind, namespace, name).catch((error: unknown) => {
        if (kind === "Secret" && isMissingPermission(error)) error.message += "; go on without it with --no-secrets";
        throw error;
      }),
  };
}
