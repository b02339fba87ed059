import { atLeast, between, dnsLabel, dnsSubdomain, labelKey, labelValue, oneOf } from "../formats.js";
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
  when,
  type Rule,
  type RuleTable,
} from "../rule.js";

const oneValue = refuse(
  "values",
  ({ values }) => !Array.isArray(values) || values.length !== 1,
  "needs exactly one value",
);

const labelKeys = (field: string): Rule[] => [
  required(`${field}.*`, labelKey),
  when(not(has("labelSelector")), forbidden(field, "needs a labelSelector")),
];

export const SCHEDULING_RULES: RuleTable = {
  "core.v1.Toleration": [
    optional("key", labelKey),
    refuse("operator", both(is("key", ""), not(is("operator", "Exists"))), "must be Exists when there is no key"),
    refuse(
      "effect",
      both(isPresent("tolerationSeconds"), not(is("effect", "NoExecute"))),
      "must be NoExecute beside tolerationSeconds",
    ),
    when(is("operator", "Exists"), forbidden("value", "must be empty when the operator is Exists")),
    when(is("operator", "Equal", ""), optional("value", labelValue)),
  ],
  "core.v1.NodeSelector": [
    required("nodeSelectorTerms"),
    optional("nodeSelectorTerms.*.matchExpressions.*.values.*", labelValue),
  ],
  "core.v1.NodeSelectorTerm": [
    inside(
      "matchExpressions.*",
      required("key", labelKey),
      when(is("operator", "In", "NotIn"), required("values")),
      when(is("operator", "Exists", "DoesNotExist"), forbidden("values", "must be empty with this operator")),
      when(is("operator", "Gt", "Lt"), oneValue),
    ),
    inside(
      "matchFields.*",
      required("key", oneOf("metadata.name")),
      required("operator", oneOf("In", "NotIn")),
      required("values.*", dnsSubdomain),
      oneValue,
    ),
  ],
  "core.v1.PreferredSchedulingTerm": [required("weight", between(1, 100))],
  "core.v1.WeightedPodAffinityTerm": [required("weight", between(1, 100))],
  "core.v1.PodAffinityTerm": [
    required("topologyKey", labelKey),
    required("namespaces.*", dnsLabel),
    ...labelKeys("matchLabelKeys"),
    ...labelKeys("mismatchLabelKeys"),
  ],
  "core.v1.TopologySpreadConstraint": [
    required("maxSkew", atLeast(1)),
    ifPresent("minDomains", atLeast(1)),
    when(
      not(is("whenUnsatisfiable", "DoNotSchedule")),
      forbidden("minDomains", "needs whenUnsatisfiable: DoNotSchedule"),
    ),
    ...labelKeys("matchLabelKeys"),
  ],
};
