// Where the API server accepts more than its OpenAPI document says. Each entry is `<definition>.<field>`.

const core = (...fields: string[]): string[] => fields.map((field) => `core.v1.${field}`);

/** Listed as required, but defaulted or never checked. */
export const NOT_REQUIRED = new Set([
  ...core("HTTPHeader.value", "Sysctl.value", "SleepAction.seconds", "PreferredSchedulingTerm.preference"),
  ...core("ISCSIVolumeSource.lun", "ScaleIOVolumeSource.secretRef"),
  "rbac.v1.RoleRef.apiGroup",
  "apiextensions.v1.CustomResourceDefinitionVersion.served",
  "apiextensions.v1.CustomResourceDefinitionVersion.storage",
  "apiextensions.v1.WebhookConversion.conversionReviewVersions",
  // These are checked by a rule, and only on an object's own metadata.
  ...["apiVersion", "kind", "name", "uid"].map((field) => `meta.v1.OwnerReference.${field}`),
]);

/** Dropped before validation while a feature gate is off, so that only their types are sure to be checked. */
export const FEATURE_GATED = new Set([
  ...core("Container.restartPolicyRules", "Lifecycle.stopSignal", "EnvVarSource.fileKeyRef"),
  ...core("VolumeProjection.clusterTrustBundle", "VolumeProjection.podCertificate"),
  "apps.v1.RollingUpdateStatefulSetStrategy.maxUnavailable",
]);

/** While its feature gate is off, this field takes the whole map that holds it along. */
export const GATES_ITS_MAP: Record<string, string> = { "core.v1.Volume": "image" };

/** Enums in which an empty text is refused. In the others it stands for the default. */
export const NO_EMPTY_VALUE = new Set([
  ...core("VolumeMount.mountPropagation", "SecurityContext.procMount", "PodSpec.preemptionPolicy"),
  ...core("PodSecurityContext.fsGroupChangePolicy", "PodSecurityContext.supplementalGroupsPolicy"),
  ...core("TopologySpreadConstraint.nodeAffinityPolicy", "TopologySpreadConstraint.nodeTaintsPolicy"),
  ...core("ServiceSpec.internalTrafficPolicy", "ServiceSpec.ipFamilyPolicy"),
  ...["Mutating", "Validating"].flatMap((type) =>
    ["failurePolicy", "matchPolicy"].map((field) => `admissionregistration.v1.${type}Webhook.${field}`),
  ),
]);

/** Lists whose elements may leave out their key. */
export const KEY_HAS_DEFAULT = new Set(core("PodSpec.imagePullSecrets"));
