import { asText, mapsIn } from "../../json.js";
import { allOf, dns1035Label, dnsSubdomain, maxItems, maxLength, oneOf, text, type Format } from "../formats.js";
import {
  both,
  forbidden,
  has,
  is,
  isPresent,
  not,
  optional,
  refuse,
  required,
  unique,
  valueAt,
  when,
  type RuleTable,
} from "../rule.js";
import { structuralSchema } from "./crd-schema.js";
import { CLIENT_CONFIG, reviewVersions } from "./webhooks.js";

const kindName: Format = (value) => dns1035Label(asText(value).toLowerCase());
const under = (...roots: string[]): Format =>
  text((path) => roots.some((root) => path.startsWith(root)), `must start with ${roots.join(" or ")}`);

export const CRD_RULES: RuleTable = {
  "apiextensions.v1.CustomResourceDefinition": [
    refuse(
      "metadata.name",
      (crd) =>
        valueAt(crd, "metadata.name") !==
        `${asText(valueAt(crd, "spec.names.plural"))}.${asText(valueAt(crd, "spec.group"))}`,
      'must be spec.names.plural, ".", and spec.group',
    ),
  ],
  "apiextensions.v1.CustomResourceDefinitionSpec": [
    optional("group", allOf(dnsSubdomain, text(/\./, "must hold a dot"))),
    optional("scope", oneOf("Namespaced", "Cluster")),
    forbidden("preserveUnknownFields", "must be false; set x-kubernetes-preserve-unknown-fields in the schema instead"),
    unique("versions.*.name"),
    refuse(
      "versions",
      ({ versions }) => mapsIn(versions).filter(({ storage }) => storage === true).length !== 1,
      "exactly one version must have storage: true",
    ),
  ],
  "apiextensions.v1.CustomResourceDefinitionNames": [
    ...["plural", "singular"].map((field) => optional(field, dns1035Label)),
    ...["shortNames.*", "categories.*"].map((field) => required(field, dns1035Label)),
    ...["kind", "listKind"].map((field) => optional(field, kindName)),
    refuse("listKind", ({ kind, listKind }) => !!kind && kind === listKind, "must differ from kind"),
  ],
  "apiextensions.v1.CustomResourceDefinitionVersion": [
    optional("name", dns1035Label),
    required("schema"),
    refuse(
      "deprecationWarning",
      both(isPresent("deprecationWarning"), not(has("deprecated"))),
      "needs deprecated: true",
    ),
    optional("deprecationWarning", maxLength(256)),
    optional("selectableFields", maxItems(8)),
    optional("selectableFields.*.jsonPath", under(".")),
  ],
  "apiextensions.v1.CustomResourceValidation": [required("openAPIV3Schema"), structuralSchema],
  "apiextensions.v1.CustomResourceColumnDefinition": [
    optional("type", oneOf("integer", "number", "string", "boolean", "date")),
    optional("format", oneOf("int32", "int64", "float", "double", "byte", "date", "date-time", "password")),
    optional("jsonPath", under(".")),
  ],
  "apiextensions.v1.CustomResourceSubresourceScale": [
    optional("specReplicasPath", under(".spec.")),
    optional("statusReplicasPath", under(".status.")),
    optional("labelSelectorPath", under(".spec.", ".status.")),
  ],
  "apiextensions.v1.CustomResourceConversion": [
    optional("strategy", oneOf("None", "Webhook")),
    when(is("strategy", "Webhook"), required("webhook"), required("webhook.clientConfig")),
    when(
      is("strategy", "None"),
      forbidden("webhook.clientConfig", "needs the strategy Webhook; set webhook to null"),
      forbidden("webhook.conversionReviewVersions", "needs the strategy Webhook; set webhook to null"),
    ),
  ],
  "apiextensions.v1.WebhookConversion": [when(has("clientConfig"), ...reviewVersions("conversionReviewVersions"))],
  "apiextensions.v1.WebhookClientConfig": CLIENT_CONFIG,
};
