import { mapValues, type JsonMap } from "../manifest/json.js";
import type { KubeObject } from "../manifest/object.js";
import { resolveSchema, type Schema } from "../manifest/schema/schema.js";
import { CATEGORY, GROUP, KINDS, pluralOf, VERSION, type ProviderKind } from "./kinds.js";
import { struct, text } from "./schema-builder.js";
import { specSchema } from "./schema-spec.js";
import { statusSchema } from "./schema-status.js";

/** Raise it with each change of a schema. The operator replaces an installed schema whose number is lower. */
export const SCHEMA_REVISION = 3;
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

export function providerSchema(kind: ProviderKind): Schema {
  const root = struct(`${kind} installs a Cluster API ${KINDS[kind].type} provider, patched, and keeps it that way.`, {
    apiVersion: text(`Always ${GROUP}/${VERSION}.`),
    kind: text(`Always ${kind}.`),
    metadata: { schema: { type: "object" } },
    spec: specSchema,
    status: statusSchema,
  });
  return inlined(root.schema);
}

export function providerCrd(kind: ProviderKind): KubeObject {
  const names = {
    kind,
    listKind: `${kind}List`,
    plural: pluralOf(kind),
    singular: kind.toLowerCase(),
    shortNames: [KINDS[kind].shortName],
    categories: [CATEGORY],
  };
  const version = {
    name: VERSION,
    served: true,
    storage: true,
    subresources: { status: {} },
    additionalPrinterColumns: [
      { name: "InstalledVersion", type: "string", jsonPath: ".status.installedVersion" },
      { name: "Ready", type: "string", jsonPath: ".status.conditions[?(@.type=='Ready')].status" },
      { name: "Phase", type: "string", jsonPath: ".status.phase" },
      { name: "Reason", type: "string", jsonPath: ".status.conditions[?(@.type=='Ready')].reason" },
    ],
    schema: { openAPIV3Schema: providerSchema(kind) as JsonMap },
  };
  // Deleting a CRD would delete every Provider of its kind.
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
    spec: { group: GROUP, scope: "Namespaced", names, versions: [version] },
  };
}
