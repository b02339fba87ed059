// Why a plan must not be written, or could not be.
import type { Provider, ProviderStatus } from "../../api/provider.js";
import { hasApplied } from "../../apply/inventory.js";
import { ApplyError } from "../../apply/problems.js";
import { checkMigration } from "../../apply/write/stored-objects.js";
import { mapSeveral } from "../../util/concurrency.js";
import { sameVersion } from "../../util/version.js";
import { checkNotUpgradedByClusterctl } from "../clusterctl/inventory.js";
import type { ReconcileContext } from "../context.js";
import type { ReleaseChoice } from "../desired.js";
import { checkOthersInputs } from "../guards/inputs.js";
import { checkManifestsKey, suspectPrune } from "../guards/prune.js";
import { checkNoVariableReset } from "../guards/takeover.js";
import { allowsDowngradeTo, checkNoBlindUpgrade } from "../guards/versions.js";
import { failure, type Failure } from "../result.js";
import { explainApplyError } from "../status/explain-problems.js";
import { isUnderWay } from "./notes.js";
import type { Planned } from "./snapshot.js";

/** Throws what refuses a plan. A prune that is withheld is returned, since the status says how to confirm it. */
export async function guardPlan(
  { client, providers, isPreview }: Pick<ReconcileContext, "client" | "providers"> & { isPreview?: boolean },
  provider: Provider,
  planned: Planned,
  asked: ReleaseChoice | undefined,
): Promise<Partial<Planned>> {
  const { plan, spec, revision, record } = planned;
  const { installedVersion = "", inventory } = provider.status ?? {};
  if (
    hasApplied(inventory) &&
    sameVersion(installedVersion, revision.version) &&
    !allowsDowngradeTo(provider, revision.version)
  )
    checkNotUpgradedByClusterctl(provider, record, plan.changes);
  if (plan.problems.length > 0) throw new ApplyError(plan.problems);
  checkOthersInputs(plan, spec.inventory, providers);
  // The caller of a preview has other rights than the operator.
  if (!isPreview) await mapSeveral(plan.changes, (change) => checkMigration(client, change));
  if (!asked) return {};
  checkManifestsKey(asked.inputs.references, spec.inventory, revision.objects);
  if (revision.source) checkNoVariableReset(provider, revision.source, plan, spec.inventory);
  if (asked.isGuess) checkNoBlindUpgrade(revision.version, plan.changes);
  const suspect = suspectPrune(provider, revision, plan.stale);
  return suspect
    ? { refusal: failure(suspect.error, "PruneWithheld", planned.mask.redact), withheldPrune: suspect.digest }
    : {};
}

/** Says which object, which field and which patch, and whether anything of the revision was written before. */
export function failureOf(
  error: unknown,
  status: ProviderStatus,
  { revision, mask }: Pick<Planned, "revision" | "mask">,
): Failure {
  // An entry without a hash is left by any attempt that stopped part of the way, also one for an earlier spec.
  const isPartlyWritten =
    (status.rollout?.digest === revision.digest && isUnderWay(status)) ||
    status.inventory?.some(({ digest }) => !digest);
  const histories = revision.source?.histories ?? [];
  const explained = error instanceof ApplyError ? explainApplyError(error, histories, mask, !isPartlyWritten) : error;
  return failure(explained, "InstallFailed", mask.redact);
}
