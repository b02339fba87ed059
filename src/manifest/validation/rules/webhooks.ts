import { asList, asText } from "../../json.js";
import { isDnsSubdomain } from "../../selector.js";
import {
  allOf,
  between,
  dns1035Label,
  dnsSubdomain,
  labelKey,
  maxItems,
  oneOf,
  portNumber,
  text,
  type Format,
} from "../formats.js";
import { exactlyOne, ifPresent, optional, required, unique, type Rule, type RuleTable } from "../rule.js";
import { named } from "./metadata.js";

const httpsUrl = text(
  /^https:\/\/[^/@?#\s]+(?:\/[^?#]*)?[?#]?$/i,
  "must be an https URL with no user, query or fragment",
);

const servicePath = text(
  (path) => path === "/" || (path.startsWith("/") && path.slice(1).replace(/\/$/, "").split("/").every(isDnsSubdomain)),
  'must start with "/", and each segment must be lower-case letters, digits, "-" and "."',
);

const wildcardAlone: Format = (list) =>
  asList(list).length > 1 && asList(list).includes("*") ? 'cannot hold other entries beside "*"' : undefined;

/** A wildcard for resources, or for subresources, cannot stand beside an entry that it covers. */
const noOverlap: Format = (list) => {
  const names = asList(list).map(asText);
  const isCovered = (name: string, index: number): boolean => {
    const [resource, subresource] = name.split("/");
    if (names.includes("*/*")) return names.length > 1;
    if (subresource === undefined) return false;
    return names.slice(0, index).some((earlier) => earlier === `${resource}/*` || earlier === `*/${subresource}`);
  };
  const lastPlain = names.findLast((name) => name !== "" && !name.includes("/"));
  const overlaps = names.some(isCovered) || (names.includes("*") && lastPlain !== "*");
  return overlaps ? "cannot hold a wildcard beside an entry that it covers" : undefined;
};

/** The versions of the review object that a webhook understands. */
export const reviewVersions = (field: string): Rule[] => [
  required(field, (list) =>
    asList(list).some((name) => name === "v1" || name === "v1beta1") ? undefined : "must hold v1 or v1beta1",
  ),
  required(`${field}.*`, dns1035Label),
  unique(`${field}.*`),
];

export const CLIENT_CONFIG: Rule[] = [
  exactlyOne("service", "url"),
  ifPresent("url", httpsUrl),
  ifPresent("service.port", portNumber),
  optional("service.path", servicePath),
];

const WEBHOOK: Rule[] = [
  required("name", allOf(dnsSubdomain, text(/\..*\./, "must have at least three parts, as in check.example.com"))),
  optional("sideEffects", oneOf("None", "NoneOnDryRun")),
  ifPresent("timeoutSeconds", between(1, 30)),
  ifPresent("reinvocationPolicy", oneOf("Never", "IfNeeded")),
  optional("matchConditions", maxItems(64)),
  optional("matchConditions.*.name", labelKey),
  ...reviewVersions("admissionReviewVersions"),
];

export const WEBHOOK_RULES: RuleTable = {
  "admissionregistration.v1.ValidatingWebhookConfiguration": [named()],
  "admissionregistration.v1.MutatingWebhookConfiguration": [named()],
  "admissionregistration.v1.ValidatingWebhook": WEBHOOK,
  "admissionregistration.v1.MutatingWebhook": WEBHOOK,
  "admissionregistration.v1.WebhookClientConfig": CLIENT_CONFIG,
  "admissionregistration.v1.RuleWithOperations": [
    required("operations", wildcardAlone),
    required("operations.*"),
    required("apiGroups", wildcardAlone),
    required("apiVersions", wildcardAlone),
    required("apiVersions.*"),
    required("resources", noOverlap),
    required("resources.*"),
    ifPresent("scope", oneOf("Cluster", "Namespaced", "*")),
  ],
};
