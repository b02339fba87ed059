import { dnsSubdomain, oneOf, pathSegment } from "../formats.js";
import { forbidden, has, inside, is, not, optional, required, when, type RuleTable } from "../rule.js";
import { anyName } from "./metadata.js";

const RBAC_GROUP = "rbac.authorization.k8s.io";

export const RBAC_RULES: RuleTable = {
  "rbac.v1.Role": [anyName, forbidden("rules.*.nonResourceURLs", "can be set only in a ClusterRole")],
  "rbac.v1.ClusterRole": [anyName, required("aggregationRule.clusterRoleSelectors")],
  "rbac.v1.PolicyRule": [
    when(not(has("nonResourceURLs")), required("apiGroups"), required("resources")),
    when(
      has("nonResourceURLs"),
      ...["apiGroups", "resources", "resourceNames"].map((field) =>
        forbidden(field, "cannot be set beside nonResourceURLs"),
      ),
    ),
  ],
  "rbac.v1.RoleBinding": [anyName, optional("roleRef.kind", oneOf("Role", "ClusterRole"))],
  "rbac.v1.ClusterRoleBinding": [
    anyName,
    optional("roleRef.kind", oneOf("ClusterRole")),
    inside("subjects.*", when(is("kind", "ServiceAccount"), required("namespace"))),
  ],
  "rbac.v1.RoleRef": [optional("apiGroup", oneOf(RBAC_GROUP)), optional("name", pathSegment)],
  "rbac.v1.Subject": [
    optional("kind", oneOf("ServiceAccount", "User", "Group")),
    when(
      is("kind", "ServiceAccount"),
      optional("name", dnsSubdomain),
      forbidden("apiGroup", "must be empty for a ServiceAccount"),
    ),
    when(is("kind", "User", "Group"), optional("apiGroup", oneOf(RBAC_GROUP))),
  ],
};
