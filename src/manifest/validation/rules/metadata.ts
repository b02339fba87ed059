import { asMap, asText, mapsIn } from "../../json.js";
import { annotationKey, dnsSubdomain, labelKey, labelValue, oneOf, pathSegment, text } from "../formats.js";
import { forbidden, is, keys, optional, refuse, required, when, type Rule, type RuleTable } from "../rule.js";

const MAX_ANNOTATION_BYTES = 256 * 1024;

export const labels = (field: string): Rule[] => [keys(field, labelKey), optional(`${field}.*`, labelValue)];

export const LABELS_AND_ANNOTATIONS: Rule[] = [
  ...labels("labels"),
  keys("annotations", annotationKey),
  refuse(
    "annotations",
    ({ annotations }) =>
      Object.entries(asMap(annotations)).reduce(
        (sum, [key, value]) => sum + Buffer.byteLength(key + asText(value)),
        0,
      ) > MAX_ANNOTATION_BYTES,
    "must be at most 256 KiB together",
  ),
];

/** For the metadata of an object itself. Of a template's, the server reads only the labels and annotations. */
export const OBJECT_METADATA: Rule[] = [
  ...LABELS_AND_ANNOTATIONS,
  required("finalizers.*", labelKey),
  required(
    "ownerReferences.*.apiVersion",
    text(/^(?:[^/]*\/)?[^/]+$/, 'must be a version, or a group, "/" and a version'),
  ),
  required("ownerReferences.*.kind"),
  required("ownerReferences.*.name"),
  required("ownerReferences.*.uid"),
  refuse(
    "ownerReferences",
    ({ ownerReferences }) => mapsIn(ownerReferences).filter(({ controller }) => controller === true).length > 1,
    "only one owner can be the controller",
  ),
];

/** A built-in kind takes no finalizer without a prefix, other than Kubernetes' own. */
export const BUILTIN_FINALIZERS = optional(
  "metadata.finalizers.*",
  text(/\/|^(?:kubernetes|orphan|foregroundDeletion)$/, 'needs a prefix such as "example.com/"'),
);

export function named(format = dnsSubdomain): Rule {
  const prefix = optional("metadata.generateName", (value) => format(asText(value).replace(/.-$/s, "a")));
  return (node) => [...required("metadata.name", format)(node), ...prefix(node)];
}

export const anyName = named(pathSegment);

export const METADATA_RULES: RuleTable = {
  "meta.v1.LabelSelector": labels("matchLabels"),
  "meta.v1.LabelSelectorRequirement": [
    required("key", labelKey),
    required("operator", oneOf("In", "NotIn", "Exists", "DoesNotExist")),
    optional("values.*", labelValue),
    when(is("operator", "In", "NotIn"), required("values")),
    when(is("operator", "Exists", "DoesNotExist"), forbidden("values", "must be empty with this operator")),
  ],
};
