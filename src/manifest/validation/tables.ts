import { allOf, between, timestamp, type Format } from "./formats.js";
import type { RuleTable } from "./rule.js";
import { CONFIG_RULES } from "./rules/config.js";
import { CONTAINER_RULES } from "./rules/container.js";
import { CRD_RULES } from "./rules/crd.js";
import { METADATA_RULES } from "./rules/metadata.js";
import { NETWORK_RULES } from "./rules/network.js";
import { POD_RULES } from "./rules/pod.js";
import { RBAC_RULES } from "./rules/rbac.js";
import { SCHEDULING_RULES } from "./rules/scheduling.js";
import { SECURITY_RULES } from "./rules/security.js";
import { VOLUME_RULES } from "./rules/volumes.js";
import { WEBHOOK_RULES } from "./rules/webhooks.js";
import { WORKLOAD_RULES } from "./rules/workloads.js";

/** What the API server checks in code, and so leaves out of its OpenAPI document. */
export const RULES: RuleTable = {
  ...CONFIG_RULES,
  ...CONTAINER_RULES,
  ...CRD_RULES,
  ...METADATA_RULES,
  ...NETWORK_RULES,
  ...POD_RULES,
  ...RBAC_RULES,
  ...SCHEDULING_RULES,
  ...SECURITY_RULES,
  ...VOLUME_RULES,
  ...WEBHOOK_RULES,
  ...WORKLOAD_RULES,
};

const wholeNumber: Format = (value) =>
  typeof value === "number" && !Number.isInteger(value) ? "expected a whole number or a string" : undefined;

/** For the definitions that are not maps. */
export const SCALAR_FORMATS: Record<string, Format> = {
  "util.intstr.IntOrString": allOf(wholeNumber, between(-(2 ** 31), 2 ** 31 - 1)),
  "meta.v1.Time": timestamp,
};
