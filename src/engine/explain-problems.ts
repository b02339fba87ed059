import { ProviderError, type Reason, type Recovery } from "../api/errors.js";
import { alwaysKeptReason } from "../apply/prune.js";
import type { FieldProblem, ApplyProblem, ApplyError } from "../apply/problems.js";
import { formatChanges } from "../diff/format.js";
import { HIDDEN, isSecretData, type Mask } from "../diff/mask.js";
import { asText } from "../manifest/json.js";
import { displayName, groupOf, kindOf, nameOf, objectKey, refOf, type KubeObject } from "../manifest/object.js";
import { formatPath, type Path } from "../manifest/path.js";
import { schemaOf } from "../manifest/schema/schema.js";
import { checkSchema } from "../manifest/schema/check.js";
import { listSome, truncate } from "../util/text.js";
import type { History } from "../patch/history.js";

export const PERMISSION_REMEDY =
  "grant it to the operator with a ClusterRole labelled operator.cluster.x-k8s.io/aggregate-to-operator=true";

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

/** Says which object, which field, and which patch or setting made it so. */
export function explainRefused(
  { refusals, inPlan }: ApplyError,
  histories: readonly History[],
  mask: Mask,
): ProviderError {
  const [, [reason, recovery] = OUTCOMES.denied] =
    Object.entries(OUTCOMES).find(([type]) => refusals.some((refusal) => refusal.type === type)) ?? [];
  if (reason === "WaitingForKinds") return waitingForKinds(refusals.map(({ object }) => object));
  const historyOf = (object: KubeObject): History | undefined =>
    histories.find(({ current }) => objectKey(current) === objectKey(object));
  const lines = refusals.flatMap((refusal) => explain(refusal, historyOf(refusal.object), mask));
  const rest = lines.length > MOST_SHOWN ? [`and ${lines.length - MOST_SHOWN} more`] : [];
  const message = [...lines.slice(0, MOST_SHOWN), ...rest, ...(inPlan ? ["Nothing was written."] : [])].join("\n");
  // After a write, the cause may be a CRD or a role that the server has not caught up with.
  return new ProviderError(reason, message, { recovery: inPlan ? recovery : "retry" });
}

function waitingForKinds(objects: readonly KubeObject[]): ProviderError {
  const kinds = listSome([...new Set(objects.map((object) => `${kindOf(object)} (${asText(object.apiVersion)})`))]);
  const needsCertManager = objects.every((object) => groupOf(object) === "cert-manager.io");
  const remedy = needsCertManager ? "install cert-manager" : "install their CRDs";
  const message = `the release needs kinds that the cluster does not serve: ${kinds}; ${remedy}, or remove those objects with a patch`;
  return new ProviderError(needsCertManager ? "WaitingForCertManager" : "WaitingForKinds", message, {
    recovery: "wait",
  });
}

function explain(refusal: ApplyProblem, history: History | undefined, mask: Mask): string[] {
  const { object } = refusal;
  const name = displayName(object);
  switch (refusal.type) {
    case "foreign":
      return [`${name} belongs to ${refusal.owner}; remove it from one of the two with a "$patch: delete" patch`];
    case "no-permission":
      return [`${name}: ${truncate(mask.redact(refusal.message), 1000)}; ${PERMISSION_REMEDY}`];
    case "denied":
      return [`${name}: ${truncate(mask.redact(refusal.message), 1000)}${changedBy(history)}`];
    case "invalid":
      return clearest(refusal.fields, object).map(
        (field) => `${name}: ${describeField(field, object, mask)}${setBy(history, field.path)}`,
      );
    case "immutable": {
      const fields = refusal.paths.map((path) => formatPath(path) + setBy(history, path)).join(", ");
      const recreate = `add {kind: ${kindOf(object)}, name: ${nameOf(object)}} to spec.recreate to have it deleted and created again`;
      const remedy = alwaysKeptReason(refOf(object)) ? "Undo the change." : `Undo the change, or ${recreate}.`;
      const diff = formatChanges(refusal.changes, object, { mask, maxLines: 10 }).filter(
        (line) => !line.endsWith("unchanged)"),
      );
      return [[`${name}: ${fields} is immutable:`, ...diff, remedy].join("\n")];
    }
    case "unknown-kind":
      return [];
  }
}

/** The server stops at the first misfit and suggests nothing. Where it found one, our own check says more. */
function clearest(fields: FieldProblem[], object: KubeObject): FieldProblem[] {
  const isMisfit = fields.some(
    ({ path, message }) => path.length === 0 || /not declared in schema|^expected /.test(message),
  );
  const own = isMisfit ? checkSchema(object, schemaOf(object)) : [];
  return own.length > 0 ? own : fields;
}

function describeField({ path, message }: FieldProblem, object: KubeObject, mask: Mask): string {
  const isSecret = isSecretData(object, path) || mask.isVariableField(object, path);
  const safe = isSecret ? message.replace(/value: .*(?=: )/s, `value: ${HIDDEN}`) : message;
  // The server quotes whole structures; their field is enough.
  const brief = mask.redact(safe).replace(/value: \S*\{.{80,}\}(?=: )/s, "value");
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

function changedBy(history: History | undefined): string {
  const titles = new Set(history?.revisions.flatMap(({ origin }) => (origin.entry ? [origin.title] : [])));
  return titles.size > 0 ? ` (patched by ${listSome([...titles])})` : "";
}
