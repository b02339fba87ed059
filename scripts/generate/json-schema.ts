import { policySchema, providerSchema } from "../../src/api/crd.js";
import { API_VERSION, POLICY_KIND, PROVIDER_KINDS } from "../../src/api/kinds.js";
import { mapValues } from "../../src/manifest/json.js";
import type { Schema } from "../../src/manifest/schema/schema.js";

/** Closed wherever the operator refuses an unknown key, so that an editor marks a misspelling. */
function convert(schema: Schema, name = ""): object {
  const { properties, items, additionalProperties, nullable, format, ...rest } = schema;
  const standard = Object.entries(rest).filter(([key]) => !key.startsWith("x-"));
  // An entry of patches may be a bare object, with any field.
  const bareObjects = name === "patches" && {
    if: { anyOf: [{ required: ["patch"] }, { required: ["paths"] }] },
    then: { propertyNames: { enum: Object.keys(properties ?? {}) } },
  };
  return {
    ...Object.fromEntries(standard),
    ...(properties && {
      properties: mapValues(properties, convert),
      ...(bareObjects || { additionalProperties: false }),
    }),
    ...(items && { items: convert(items, name) }),
    ...(typeof additionalProperties === "object" && { additionalProperties: convert(additionalProperties) }),
  };
}

/** One schema for the seven kinds of Provider and for ProviderPolicy, for editors. */
export function jsonSchema(): object {
  const { spec = {} } = providerSchema("CoreProvider").properties ?? {};
  return {
    $schema: "http://json-schema.org/draft-07/schema#",
    title: "Cluster API Provider",
    type: "object",
    required: ["apiVersion", "kind", "metadata"],
    additionalProperties: false,
    properties: {
      apiVersion: { const: API_VERSION },
      kind: { enum: [...PROVIDER_KINDS, POLICY_KIND] },
      metadata: { type: "object", required: ["name"] },
      spec: { type: "object" },
      status: { type: "object" },
    },
    if: { properties: { kind: { const: POLICY_KIND } } },
    then: { properties: { spec: convert(policySchema().properties?.spec ?? {}) } },
    else: { properties: { spec: convert(spec) } },
  };
}
