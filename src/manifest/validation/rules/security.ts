import { asList } from "../../json.js";
import { allOf, maxLength, notEmpty, dnsSubdomain, oneOf, relativePath, text, nonNegative32 } from "../formats.js";
import {
  both,
  ifPresent,
  is,
  isPresent,
  not,
  optional,
  refuse,
  required,
  unique,
  valueAt,
  when,
  type Rule,
  type RuleTable,
} from "../rule.js";

const ids = (...fields: string[]): Rule[] => fields.map((field) => optional(field, nonNegative32));

const localhostProfile = [
  refuse(
    "localhostProfile",
    both(is("type", "Localhost"), not(isPresent("localhostProfile"))),
    "required for this type",
  ),
  refuse(
    "localhostProfile",
    both(not(is("type", "Localhost")), isPresent("localhostProfile")),
    "needs type: Localhost",
  ),
];

const sysctlName = allOf(
  maxLength(253),
  text(
    /^[a-z\d](?:[\w-]*[a-z\d])?(?:[./][a-z\d](?:[\w-]*[a-z\d])?)*$(?<![A-Z].*)/,
    "must be a name such as net.core.somaxconn",
  ),
);

export const SECURITY_RULES: RuleTable = {
  "core.v1.SecurityContext": [
    ...ids("runAsUser", "runAsGroup"),
    when(
      is("allowPrivilegeEscalation", false),
      refuse("privileged", is("privileged", true), "cannot be true while allowPrivilegeEscalation is false"),
      refuse(
        "capabilities.add",
        (node) => asList(valueAt(node, "capabilities.add")).includes("CAP_SYS_ADMIN"),
        "cannot hold CAP_SYS_ADMIN while allowPrivilegeEscalation is false",
      ),
    ),
  ],
  "core.v1.PodSecurityContext": [
    ...ids("runAsUser", "runAsGroup", "fsGroup", "supplementalGroups.*"),
    unique("sysctls.*.name"),
    ifPresent("seLinuxChangePolicy", oneOf("Recursive", "MountOption")),
  ],
  "core.v1.Sysctl": [required("name", sysctlName)],
  "core.v1.SeccompProfile": [...localhostProfile, optional("localhostProfile", relativePath)],
  "core.v1.AppArmorProfile": [
    ...localhostProfile,
    ifPresent(
      "localhostProfile",
      text((name) => name !== "" && name === name.trim(), "must be a name with no space around it"),
    ),
  ],
  "core.v1.WindowsSecurityContextOptions": [
    ifPresent("gmsaCredentialSpecName", dnsSubdomain),
    ifPresent("gmsaCredentialSpec", notEmpty),
    ifPresent(
      "runAsUserName",
      text(/^(?:[^\\]+\\)?(?![. ]+$)[^"/\\:;|=,+*?<>@[\]]{1,104}$/, "must be a Windows user name"),
    ),
  ],
};
