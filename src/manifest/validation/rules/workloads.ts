import { asList, asMap, asText, mapsIn, own, type JsonMap } from "../../json.js";
import {
  countOrPercent,
  countOrPercentTo100,
  dnsLabel,
  nonNegative,
  nonNegative32,
  oneOf,
  allOf,
  dnsSubdomain,
  maxLength,
  text,
} from "../formats.js";
import {
  both,
  forbidden,
  has,
  ifPresent,
  inside,
  is,
  isPresent,
  not,
  optional,
  refuse,
  required,
  valueAt,
  when,
  type Condition,
  type Rule,
  type RuleTable,
} from "../rule.js";
import { named } from "./metadata.js";
import { mountsHaveVolumes } from "./pod-references.js";

function meets({ key, operator, values }: JsonMap, labels: JsonMap): boolean {
  const label = own(labels, asText(key));
  const isListed = label !== undefined && asList(values).includes(label);
  if (operator === "In" || operator === "NotIn") return isListed === (operator === "In");
  return (label !== undefined) === (operator === "Exists");
}

const missesTemplate: Condition = (spec) => {
  const labels = asMap(valueAt(spec, "template.metadata.labels"));
  const { matchLabels, matchExpressions } = asMap(spec.selector);
  return (
    Object.entries(asMap(matchLabels)).some(
      ([key, value]) => own(labels, key) === undefined || (own(labels, key) ?? "") !== (value ?? ""),
    ) || mapsIn(matchExpressions).some((expression) => !meets(expression, labels))
  );
};

const counts = (...fields: string[]): Rule[] => fields.map((field) => optional(field, nonNegative32));
const isNone = (field: string): Condition => is(field, 0, "0%");

const LONG_RUNNING: Rule[] = [
  mountsHaveVolumes,
  ...counts("replicas", "minReadySeconds"),
  refuse(
    "selector",
    both(has("selector"), both(not(has("selector.matchLabels.*")), not(has("selector.matchExpressions")))),
    "must not be empty",
  ),
  refuse("template.metadata.labels", missesTemplate, "do not match spec.selector"),
  optional("template.spec.restartPolicy", oneOf("Always")),
  forbidden("template.spec.activeDeadlineSeconds", "cannot be set on pods that restart"),
];

export const WORKLOAD_RULES: RuleTable = {
  "apps.v1.Deployment": [named(), required("spec")],
  "apps.v1.DeploymentSpec": [
    ...LONG_RUNNING,
    ...counts("revisionHistoryLimit", "progressDeadlineSeconds"),
    refuse(
      "progressDeadlineSeconds",
      (spec) => Number(spec.progressDeadlineSeconds ?? 600) <= Number(spec.minReadySeconds ?? 0),
      "must be above minReadySeconds; it is 600 by default",
    ),
  ],
  "apps.v1.DeploymentStrategy": [
    when(is("type", "Recreate"), forbidden("rollingUpdate", "cannot be set when the type is Recreate; set it to null")),
  ],
  "apps.v1.RollingUpdateDeployment": [
    ifPresent("maxSurge", countOrPercent),
    ifPresent("maxUnavailable", countOrPercentTo100),
    refuse("maxUnavailable", both(isNone("maxUnavailable"), isNone("maxSurge")), "cannot be 0 while maxSurge is 0"),
  ],

  "apps.v1.DaemonSet": [named(), required("spec")],
  "apps.v1.DaemonSetSpec": [...LONG_RUNNING, ...counts("revisionHistoryLimit")],
  "apps.v1.DaemonSetUpdateStrategy": [
    when(
      not(is("type", "OnDelete")),
      inside(
        "rollingUpdate",
        ifPresent("maxSurge", countOrPercentTo100),
        ifPresent("maxUnavailable", countOrPercentTo100),
        refuse(
          "maxUnavailable",
          (node) => isNone("maxUnavailable")(node) === is("maxSurge", "", 0, "0%")(node),
          "exactly one of maxUnavailable and maxSurge must be 0",
        ),
      ),
    ),
  ],

  "apps.v1.StatefulSet": [named(dnsLabel), required("spec")],
  "apps.v1.StatefulSetSpec": [
    ...LONG_RUNNING,
    ...counts("ordinals.start", "updateStrategy.rollingUpdate.partition"),
    optional("serviceName", dnsLabel),
    optional("persistentVolumeClaimRetentionPolicy.*", oneOf("Retain", "Delete")),
    when(
      is("updateStrategy.type", "OnDelete"),
      forbidden("updateStrategy.rollingUpdate", "needs the type RollingUpdate"),
    ),
  ],

  "batch.v1.Job": [named(allOf(dnsSubdomain, maxLength(63))), required("spec")],
  "batch.v1.JobSpec": [
    mountsHaveVolumes,
    ...counts("parallelism", "completions", "backoffLimit", "ttlSecondsAfterFinished"),
    optional("activeDeadlineSeconds", nonNegative),
    required("template.spec.restartPolicy", oneOf("OnFailure", "Never")),
    when(
      not(is("completionMode", "Indexed")),
      ...["backoffLimitPerIndex", "maxFailedIndexes", "successPolicy"].map((field) =>
        refuse(field, isPresent(field), "needs completionMode: Indexed"),
      ),
    ),
    when(has("podFailurePolicy"), optional("template.spec.restartPolicy", oneOf("Never"))),
    ifPresent("managedBy", text(/^[^/]+\/./, 'needs a prefix such as "example.com/"')),
  ],
  "batch.v1.CronJob": [named(allOf(dnsSubdomain, maxLength(52))), required("spec")],
  "batch.v1.CronJobSpec": [
    required(
      "schedule",
      text(/^(?:@\w+(?: \S+)?|\s*(?:\S+\s+){4}\S+\s*)$/, 'must be five fields, or a word such as "@daily"'),
    ),
    optional("startingDeadlineSeconds", nonNegative),
    ...counts("successfulJobsHistoryLimit", "failedJobsHistoryLimit"),
  ],

  "policy.v1.PodDisruptionBudgetSpec": [
    ifPresent("minAvailable", countOrPercentTo100),
    ifPresent("maxUnavailable", countOrPercentTo100),
    refuse(
      "maxUnavailable",
      both(isPresent("minAvailable"), isPresent("maxUnavailable")),
      "cannot be set beside minAvailable",
    ),
  ],
};
