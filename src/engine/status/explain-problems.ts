import { ProviderError, type Reason, type Recovery } from "../../api/errors.js";
import type { ApplyError, ApplyProblem } from "../../apply/problems.js";
import { alwaysKeptReason } from "../../apply/prune.js";
import { formatChanges } from "../../diff/format.js";
import { HIDDEN, isSecretData, type Mask } from "../../diff/mask.js";
import { replaceQuotedValue, withoutQuotedStructure, type FieldProblem } from "../../kube/server-wording.js";
import { asText } from "../../manifest/json.js";
import { displayName, groupOf, kindOf, nameOf, objectKey, refOf, type KubeObject } from "../../manifest/object.js";
import { formatPath, type Path } from "../../manifest/path.js";
import { checkSchema } from "../../manifest/schema/check.js";
import { schemaOf } from "../../manifest/schema/schema.js";
import type { History } from "../../patch/history.js";
import { listSome, truncate } from "../../util/text.js";
import { isWebhookDown, NO_ANSWER, waitingForCertManager } from "../guards/cert-manager.js";
import { PERMISSION_REMEDY } from "../result.js";
import { blame } from "./blame.js";

/** From the gravest down: the first that occurs gives the reason. */
const OUTCOMES: Record<ApplyProblem["type"], [Reason, Recovery]> = {
  foreign: ["OwnedByAnotherProvider", "stall"],
  invalid: ["InvalidObject", "stall"],
  immutable: ["ImmutableField", "stall"],
  "no-permission": ["MissingPermission", "retry"],
  denied: ["InstallFailed", "retry"],
  "unknown-kind": ["WaitingForKinds", "wait"],
};

const MOST_SHOWN = 5;

/** Finding whom to blame validates the whole object, so a line is made only if it is shown. */
type Line = () => string;

/** Says which object, which field, and which patch or setting made it so. `isUnwritten` is whether no earlier attempt wrote a part of the revision. */
export function explainApplyError(
  { problems, inPlan }: ApplyError,
  histories: readonly History[],
  mask: Mask,
  isUnwritten: boolean,
): ProviderError {
  const [, [reason, recovery] = OUTCOMES.denied] =
    Object.entries(OUTCOMES).find(([type]) => problems.some((problem) => problem.type === type)) ?? [];
  if (reason === "WaitingForKinds") return waitingForKinds(problems.map(({ object }) => object));
  const silences = problems.flatMap((one) => (one.type === "denied" && isWebhookDown(one.message) ? one.message : []));
  if (silences[0] && silences.length === problems.length)
    return waitingForCertManager(`${NO_ANSWER}: ${mask.redact(silences[0])}`);
  const historyOf = (object: KubeObject): History | undefined =>
    histories.find(({ current }) => objectKey(current) === objectKey(object));
  const lines = problems.flatMap((problem) => explain(problem, historyOf(problem.object), mask));
  const rest = lines.length > MOST_SHOWN ? [`and ${lines.length - MOST_SHOWN} more`] : [];
  const message = [
    ...lines.slice(0, MOST_SHOWN).map((line) => line()),
    ...rest,
    ...(inPlan && isUnwritten ? ["Nothing was written."] : []),
  ].join("\n");
  // After a write, the cause may be a CRD or a role that the server has not caught up with.
  return new ProviderError(reason, message, { recovery: inPlan ? recovery : "retry" });
}

function waitingForKinds(objects: readonly KubeObject[]): ProviderError {
  const kinds = listSome([...new Set(objects.map((object) => `${kindOf(object)} (${asText(object.apiVersion)})`))]);
  const needsCertManager = objects.every((object) => groupOf(object) === "cert-manager.io");
  const remedy = needsCertManager
    ? "install cert-manager, such as with the AddonProvider cert-manager"
    : "install their CRDs";
  const message = `the release needs kinds that the cluster does not serve: ${kinds}; ${remedy}, or remove those objects with a patch`;
  return new ProviderError(needsCertManager ? "WaitingForCertManager" : "WaitingForKinds", message, {
    recovery: "wait",
  });
}

function explain(problem: ApplyProblem, history: History | undefined, mask: Mask): Line[] {
  const { object } = problem;
  const name = displayName(object);
  switch (problem.type) {
    case "foreign":
      return [() => `${name} belongs to ${problem.owner}; remove it from one of the two with a "$patch: delete" patch`];
    case "no-permission":
      return [() => `${name}: ${truncate(mask.redact(problem.message), 1000)}; ${PERMISSION_REMEDY}`];
    case "denied":
      return [() => `${name}: ${truncate(mask.redact(problem.message), 1000)}${changedBy(history)}`];
    case "invalid":
      return clearest(problem.fields, object).map(
        (field) => () => `${name}: ${describeField(field, object, mask)}${blamed(history, field.path)}`,
      );
    case "immutable": {
      const fields = problem.paths.map((path) => formatPath(path) + setBy(history, path)).join(", ");
      const recreate = `add {kind: ${kindOf(object)}, name: ${nameOf(object)}} to spec.recreate to have it deleted and created again`;
      const remedy = alwaysKeptReason(refOf(object)) ? "Undo the change." : `Undo the change, or ${recreate}.`;
      const diff = formatChanges(problem.changes, object, { mask, maxLines: 10 }).filter((line) => /^[-+~]/.test(line));
      return [() => [`${name}: ${fields} is immutable:`, ...diff, remedy].join("\n")];
    }
    case "unknown-kind":
      return [];
  }
}

/** The server stops at the first misfit and suggests nothing. Where it found one, our own check says more. */
function clearest(fields: FieldProblem[], object: KubeObject): FieldProblem[] {
  const isMisfit = fields.some(({ cause }) => cause === "misfit" || cause === "unknown-field");
  const own = isMisfit ? checkSchema(object, schemaOf(object)) : [];
  return own.length > 0 ? own : fields;
}

function describeField({ path, message }: FieldProblem, object: KubeObject, mask: Mask): string {
  const isSecret = isSecretData(object, path) || mask.isVariableField(object, path);
  const safe = isSecret ? replaceQuotedValue(message, HIDDEN) : message;
  const brief = withoutQuotedStructure(mask.redact(safe));
  return (path.length > 0 ? `${formatPath(path)}: ` : "") + truncate(brief, 500);
}

/** The last step that changed the field or, for one that was never set, the nearest thing around it. */
function setBy(history: History | undefined, path: Path): string {
  for (let length = path.length; history && length > 0; length--) {
    const origin = history.changesAt(path.slice(0, length)).at(-1)?.origin;
    if (origin) return ` (set by ${origin.title})`;
  }
  return changedBy(history);
}

function blamed(history: History | undefined, path: Path): string {
  const origin = history && blame(history, path);
  return origin ? ` (set by ${origin.title})` : changedBy(history);
}

function changedBy(history: History | undefined): string {
  const titles = new Set(history?.revisions.flatMap(({ origin }) => (origin.entry ? [origin.title] : [])));
  return titles.size > 0 ? ` (patched by ${listSome([...titles])})` : "";
}
