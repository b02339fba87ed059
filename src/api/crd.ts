import { mapValues, type JsonMap } from "../manifest/json.js";
import type { KubeObject } from "../manifest/object.js";
import { resolveSchema, type Schema } from "../manifest/schema/schema.js";
import { CATEGORY, GROUP, KINDS, pluralOf, POLICY_KIND, POLICY_PLURAL, VERSION, type ProviderKind } from "./kinds.js";
import { struct, text, type Field } from "./schema-builder.js";
import { policySpecSchema, policyStatusSchema } from "./schema-policy.js";
import { specSchema } from "./schema-spec.js";
import { statusSchema } from "./schema-status.js";

/** Raise it with each change of a schema. The operator replaces an installed schema whose number is lower. */
export const SCHEMA_REVISION = 4;
export const SCHEMA_REVISION_ANNOTATION = `${GROUP}/schema-revision`;

/** A CRD cannot refer to other definitions, so built-in types are written out. */
function inlined(reference: Schema): Schema {
  const { properties, items, additionalProperties, ...rest } = resolveSchema(reference) ?? {};
  return {
    ...rest,
    ...(rest["x-kubernetes-int-or-string"] && { anyOf: [{ type: "integer" }, { type: "string" }] }),
    ...(properties && { properties: mapValues(properties, inlined) }),
    ...(items && { items: inlined(items) }),
    ...(typeof additionalProperties === "object" && { additionalProperties: inlined(additionalProperties) }),
  };
}

function rootSchema(kind: string, description: string, spec: Field<unknown>, status: Field<unknown>): Schema {
  const root = struct(description, {
    apiVersion: text(`Always ${GROUP}/${VERSION}.`),
    kind: text(`Always ${kind}.`),
    metadata: { schema: { type: "object" } },
    spec,
    status,
  });
  return inlined(root.schema);
}

export function providerSchema(kind: ProviderKind): Schema {
  const description = `${kind} installs a Cluster API ${KINDS[kind].type} provider, patched, and keeps it that way.`;
  return rootSchema(kind, description, specSchema, statusSchema);
}

export function policySchema(): Schema {
  const description = `${POLICY_KIND} holds settings, patches and manifests for all the Providers that it selects.`;
  return rootSchema(POLICY_KIND, description, policySpecSchema, policyStatusSchema);
}

const column = (name: string, jsonPath: string): JsonMap => ({ name, type: "string", jsonPath });
const READY = column("Ready", ".status.conditions[?(@.type=='Ready')].status");
const REASON = column("Reason", ".status.conditions[?(@.type=='Ready')].reason");

export function providerCrd(kind: ProviderKind): KubeObject {
  const names = { ...namesOf(kind, pluralOf(kind)), shortNames: [KINDS[kind].shortName], categories: [CATEGORY] };
  const columns = [
    column("InstalledVersion", ".status.installedVersion"),
    READY,
    column("Phase", ".status.phase"),
    REASON,
  ];
  return crdOf(names, "Namespaced", columns, providerSchema(kind));
}

export function policyCrd(): KubeObject {
  return crdOf(namesOf(POLICY_KIND, POLICY_PLURAL), "Cluster", [READY, REASON], policySchema());
}

type Names = JsonMap & { plural: string };

function namesOf(kind: string, plural: string): Names {
  return { kind, listKind: `${kind}List`, plural, singular: kind.toLowerCase() };
}

function crdOf(names: Names, scope: string, additionalPrinterColumns: JsonMap[], schema: Schema): KubeObject {
  const version = {
    name: VERSION,
    served: true,
    storage: true,
    subresources: { status: {} },
    additionalPrinterColumns,
    schema: { openAPIV3Schema: schema as JsonMap },
  };
  // Deleting a CRD would delete every object of its kind.
  const annotations = {
    [SCHEMA_REVISION_ANNOTATION]: String(SCHEMA_REVISION),
    "helm.sh/resource-policy": "keep",
    "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
    "argocd.argoproj.io/compare-options": "IgnoreExtraneous",
    "kustomize.toolkit.fluxcd.io/prune": "disabled",
    // Argo CD calls a CRD Degraded in the moment before it is established, and looks again only minutes later.
    "argocd.argoproj.io/ignore-healthcheck": "true",
  };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${names.plural}.${GROUP}`, annotations },
    spec: { group: GROUP, scope, names, versions: [version] },
  };
}
