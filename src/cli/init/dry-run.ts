import { asJson, providerTitle } from "../../api/provider.js";
import type { Change } from "../../apply/change.js";
import { applyObjects } from "../../install/apply-objects.js";
import { isStillApplied } from "../../install/field-ownership.js";
import type { KubeClient } from "../../kube/client.js";
import { displayName, refOf, type KubeObject, type ObjectRef } from "../../manifest/object.js";
import { previewOnCluster } from "../../review/preview.js";
import { about } from "../../review/provider-set.js";
import { mapSeveral } from "../../util/concurrency.js";
import { isReachedBy } from "../input/policies.js";
import { printable, printLines, warn } from "../output/terminal.js";
import type { InitPlan } from "./plan.js";

function line(action: string, ref: ObjectRef): string {
  return `  ${action} ${displayName(ref)}${ref.namespace ? ` in ${ref.namespace}` : ""}`;
}

const linesOf = (changes: readonly Change[]): string[] => changes.map(({ action, entry }) => line(action, entry));

/** Names each object that would be written, and shows no field of any, since a Secret's values are among them. */
export async function printDryRun(client: KubeClient, plan: InitPlan): Promise<void> {
  const { operator } = plan;
  const print = (heading: string, lines: string[]): void =>
    printLines([`${heading}:${lines.length > 0 ? "" : " nothing to write"}`, ...lines].map(printable));
  async function section(heading: string, objects: readonly KubeObject[]): Promise<void> {
    if (objects.length > 0) print(heading, linesOf(await applyObjects(client, objects, { dryRun: true })));
  }

  await section("namespaces", plan.namespaces);
  await section("Provider CRDs", plan.crds);
  const isApplied = await mapSeveral(plan.inputs, (object) => isStillApplied(client, object));
  const due = plan.inputs.filter((_, index) => !isApplied[index]);
  if (plan.inputs.length > 0 && due.length === 0) print("Secrets and ConfigMaps", []);
  await section("Secrets and ConfigMaps", due);
  if (operator) await section("operator", operator.objects);
  const policies = plan.policies.map((policy) => line("apply", refOf(asJson(policy))));
  if (policies.length > 0) print("policies", policies);
  for (const provider of plan.kept)
    print(
      providerTitle(provider),
      isReachedBy(plan.policies, provider) ? ["  follows the policies; diff shows how"] : [],
    );
  for (const { provider, revision, loading, staysAsItIs } of plan.providers) {
    const { changes, removals, warnings, mask } = await about(provider, () =>
      previewOnCluster(revision.provider, loading),
    );
    warn(warnings.map((text) => `${providerTitle(provider)}: ${mask.redact(text)}`));
    const pruned = removals.filter(({ skipReason }) => !skipReason).map(({ entry }) => line("delete", entry));
    const itself = staysAsItIs ? [] : [line("apply", refOf(asJson(provider)))];
    print(`${providerTitle(provider)} ${revision.version}`, [
      ...itself,
      ...[...linesOf(changes), ...pruned].map(mask.redact),
    ]);
  }
}
