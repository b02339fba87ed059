import type { Json, JsonMap } from "../manifest/json.js";
import type { KubeObject } from "../manifest/object.js";
import { API_VERSION, isProviderKind, type ProviderKind } from "./kinds.js";
import type { ProviderPolicy } from "./provider-policy.js";
import type { Infer } from "./schema-builder.js";
import type { deploymentSchema, managerSchema } from "./schema-deployment.js";
import type { specSchema } from "./schema-spec.js";
import type { statusSchema } from "./schema-status.js";

type WrittenSpec = Infer<typeof specSchema>;
type Drift = NonNullable<WrittenSpec["drift"]>;

/** An element of a list in the spec. One that a ProviderPolicy added says where it is written. */
export type Inherited<T> = T & { policy?: { name: string; index: number } };

/** What a ProviderPolicy gives a Provider beyond the fields that both have. */
export type PolicyPart = Pick<WrittenSpec, "patches"> & {
  name: string;
  manifests?: string;
  /** The keys of `spec.variables` that have this policy's value. */
  variables?: string[];
};

export type ProviderSpec = Omit<WrittenSpec, "imageMirrors" | "drift"> & {
  imageMirrors?: Inherited<NonNullable<WrittenSpec["imageMirrors"]>[number]>[];
  drift?: Omit<Drift, "ignore"> & { ignore?: Inherited<NonNullable<Drift["ignore"]>[number]>[] };
  /** Set by `withPolicies`, in the order of application. It is not in the CRD. */
  policies?: PolicyPart[];
};
export type ProviderStatus = Infer<typeof statusSchema>;
export type DeploymentSettings = Infer<typeof deploymentSchema>;
export type ManagerSettings = Infer<typeof managerSchema>;
export type Condition = NonNullable<ProviderStatus["conditions"]>[number];

export interface Provider {
  apiVersion: string;
  kind: ProviderKind;
  metadata: {
    name: string;
    namespace: string;
    uid?: string;
    generation?: number;
    resourceVersion?: string;
    creationTimestamp?: string;
    deletionTimestamp?: string;
    finalizers?: string[];
    labels?: Record<string, string>;
    annotations?: Record<string, string>;
  };
  spec?: ProviderSpec;
  status?: ProviderStatus;
}

/** The two files of one provider version, before any rendering. */
export interface Release {
  version: string;
  /** Empty for cert-manager, which has no metadata.yaml. */
  metadata: string;
  components: string;
}

/** The data of a Provider's `configSecret`. */
export type Variables = ReadonlyMap<string, string>;

export function isProviderObject(object: KubeObject): boolean {
  return object.apiVersion === API_VERSION && isProviderKind(object.kind);
}

/** For objects that an API server or `readProvider` has checked against the schema. */
export function asProvider(object: KubeObject): Provider {
  return object as unknown as Provider;
}

/** The typed views above are plain JSON underneath. */
export function asJson(value: Provider | ProviderSpec | ProviderStatus | ProviderPolicy): JsonMap {
  return value as Record<string, Json>;
}

export function providerKey({ kind, metadata }: Provider): string {
  return `${kind}/${metadata.namespace}/${metadata.name}`;
}

export function providerTitle({ kind, metadata }: Provider): string {
  return `${kind} ${metadata.namespace}/${metadata.name}`;
}

export function conditionOf(provider: Provider, type: string): Condition | undefined {
  return provider.status?.conditions?.find((condition) => condition.type === type);
}

/** What the Secrets and ConfigMaps that a Provider names contain. */
export interface References {
  variables: Variables;
  /** From `spec.variables`. They are never masked, and `variables` wins a clash. */
  publicVariables?: Variables;
  /** The variables whose values are unknown offline, such as the keys of an encrypted Secret. They get placeholders. */
  placeholders?: ReadonlySet<string>;
  /** Whether every variable that has neither a value nor a default gets a placeholder too. */
  placeholdersForMissing?: boolean;
  additionalManifests: string;
  /** The text of each `patchesFrom` list, and how messages name it. */
  patchesFrom: { name: string; text: string }[];
}
