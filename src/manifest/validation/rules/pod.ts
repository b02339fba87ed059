import { asText } from "../../json.js";
import {
  between,
  dnsLabel,
  dnsSubdomain,
  ipAddress,
  labelKey,
  maxItems,
  oneOf,
  text,
  type Format,
} from "../formats.js";
import {
  both,
  exactlyOne,
  forbidden,
  has,
  ifPresent,
  inside,
  is,
  isPresent,
  keys,
  not,
  optional,
  refuse,
  required,
  when,
  type RuleTable,
} from "../rule.js";
import { labels, LABELS_AND_ANNOTATIONS } from "./metadata.js";
import {
  devicesAreClaims,
  hostPortsDiffer,
  hostPortsMatch,
  hostProcessNeedsHostNetwork,
  initNamesDiffer,
  refersTo,
  securityFitsOs,
  sleepsFitGracePeriod,
  unmaskedNeedsUserNamespace,
} from "./pod-references.js";
import { resourceList } from "./resources.js";

/** A search domain may also hold underscores, and end in a dot. */
const searchDomain: Format = (value) =>
  value === "."
    ? undefined
    : dnsSubdomain(
        asText(value)
          .replace(/\.$/, "")
          .replace(/(?<=^|\.)_/g, "a")
          .replaceAll("_", "-"),
      );

export const POD_RULES: RuleTable = {
  "core.v1.PodTemplateSpec": [required("spec"), inside("metadata", ...LABELS_AND_ANNOTATIONS)],
  "core.v1.PodSpec": [
    required("containers"),
    forbidden("ephemeralContainers", "cannot be set when a pod is created"),

    inside(
      "initContainers.*",

      when(
        not(is("restartPolicy", "Always")),
        ...["lifecycle", "livenessProbe", "readinessProbe", "startupProbe"].map((field) =>
          forbidden(field, "needs restartPolicy: Always on an init container"),
        ),
      ),
    ),
    initNamesDiffer,
    refersTo("resources.claims.*.name", "resourceClaims"),
    devicesAreClaims,
    hostPortsDiffer,
    when(is("hostNetwork", true), hostPortsMatch),
    sleepsFitGracePeriod,
    unmaskedNeedsUserNamespace,
    hostProcessNeedsHostNetwork,
    securityFitsOs,

    ...labels("nodeSelector"),
    optional("serviceAccountName", dnsSubdomain),
    when(not(has("serviceAccountName")), optional("serviceAccount", dnsSubdomain)),
    optional("nodeName", dnsSubdomain),
    optional("priorityClassName", dnsSubdomain),
    ifPresent("runtimeClassName", dnsSubdomain),
    optional("hostname", dnsLabel),
    optional("subdomain", dnsLabel),
    ifPresent("activeDeadlineSeconds", between(1, 2 ** 31 - 1)),
    ...resourceList("overhead"),
    inside(
      "resources",
      refuse("claims", isPresent("claims"), "can be set only on a container"),
      ...["limits", "requests"].map((field) =>
        keys(field, text(/^(?:cpu$|memory$|hugepages-)/, "must be cpu, memory or hugepages-SIZE")),
      ),
    ),
    refuse(
      "dnsConfig.nameservers",
      both(is("dnsPolicy", "None"), not(has("dnsConfig.nameservers"))),
      "required when dnsPolicy is None",
    ),
    when(is("hostPID", true), forbidden("shareProcessNamespace", "cannot be true beside hostPID")),
    when(
      is("hostUsers", false),
      ...["hostNetwork", "hostPID", "hostIPC"].map((field) =>
        forbidden(field, "cannot be true while hostUsers is false"),
      ),
    ),
  ],
  "core.v1.PodDNSConfig": [
    optional("nameservers", maxItems(3)),
    required("nameservers.*", ipAddress),
    optional("searches", maxItems(32)),
    required("searches.*", searchDomain),
    required("options.*.name"),
  ],
  "core.v1.HostAlias": [required("ip", ipAddress), required("hostnames.*", dnsSubdomain)],
  "core.v1.PodOS": [required("name", oneOf("linux", "windows"))],
  "core.v1.PodReadinessGate": [required("conditionType", labelKey)],
  "core.v1.PodSchedulingGate": [required("name", labelKey)],
  "core.v1.PodResourceClaim": [
    required("name", dnsLabel),
    exactlyOne("resourceClaimName", "resourceClaimTemplateName"),
    ifPresent("resourceClaimName", dnsSubdomain),
    ifPresent("resourceClaimTemplateName", dnsSubdomain),
  ],
};
