export const GROUP = "operator.cluster.x-k8s.io";
export const VERSION = "v1alpha2";
export const API_VERSION = `${GROUP}/${VERSION}`;

/** `type` names ConfigMaps and release files; `labelPrefix` starts the label on installed objects. */
export const KINDS = {
  CoreProvider: { shortName: "cacp", type: "core", labelPrefix: "" },
  BootstrapProvider: { shortName: "cabp", type: "bootstrap", labelPrefix: "bootstrap-" },
  ControlPlaneProvider: { shortName: "cacpp", type: "control-plane", labelPrefix: "control-plane-" },
  InfrastructureProvider: { shortName: "caip", type: "infrastructure", labelPrefix: "infrastructure-" },
  IPAMProvider: { shortName: "caipamp", type: "ipam", labelPrefix: "ipam-" },
  RuntimeExtensionProvider: { shortName: "carep", type: "runtimeextension", labelPrefix: "runtime-extension-" },
  AddonProvider: { shortName: "caap", type: "addon", labelPrefix: "addon-" },
} as const;

export type ProviderKind = keyof typeof KINDS;

export const PROVIDER_KINDS = Object.keys(KINDS) as ProviderKind[];
export const POLICY_KIND = "ProviderPolicy";
export const POLICY_PLURAL = "providerpolicies";
/** `kubectl get capi-providers` lists all seven kinds. */
export const CATEGORY = "capi-providers";
export const CORE_PROVIDER_NAME = "cluster-api";
export const CERT_MANAGER = "cert-manager";
export const FINALIZER = "provider.cluster.x-k8s.io";
export const PROVIDER_LABEL = "cluster.x-k8s.io/provider";
export const CLUSTERCTL_LABEL = "clusterctl.cluster.x-k8s.io";

/** Annotations by which a user tells the operator to go on. */
export const RETRY_ANNOTATION = `${GROUP}/retry`;
export const ALLOW_DOWNGRADE_ANNOTATION = `${GROUP}/allow-downgrade`;
export const AFTER_POLICIES_ANNOTATION = `${GROUP}/after-policies`;
export const ALLOW_RESET_ANNOTATION = `${GROUP}/allow-reset`;
export const ALLOW_PRUNE_ANNOTATION = `${GROUP}/allow-prune`;

export function isProviderKind(kind: unknown): kind is ProviderKind {
  return PROVIDER_KINDS.includes(kind as ProviderKind);
}

/** It is no Cluster API provider: it has no contract and no metadata.yaml, and keeps the namespaces of its release. */
export function isCertManager({ kind, metadata }: { kind: ProviderKind; metadata: { name: string } }): boolean {
  return kind === "AddonProvider" && metadata.name === CERT_MANAGER;
}

export function pluralOf(kind: ProviderKind): string {
  return `${kind.toLowerCase()}s`;
}

/** The value of PROVIDER_LABEL on a provider's objects, and its folder in a clusterctl repository. */
export function manifestLabel({ kind, metadata }: { kind: ProviderKind; metadata: { name: string } }): string {
  return KINDS[kind].labelPrefix + metadata.name;
}
