// The chart's values schema. It checks only the names of keys; the API server checks types when the chart is applied.
import { readFileSync } from "node:fs";
import { policySchema, providerSchema } from "../../src/api/crd.js";
import { asMap, isMap, mapValues, type Json } from "../../src/manifest/json.js";
import type { Schema } from "../../src/manifest/schema/schema.js";
import { readDocument } from "../../src/manifest/yaml/read.js";

const PROVIDER_TYPES = ["core", "bootstrap", "controlPlane", "infrastructure", "ipam", "runtimeExtension", "addon"];

/** Values that have defaults, but take any key that Kubernetes does. */
const PASSED_THROUGH = ["resources.manager", "containerSecurityContext.manager", "securityContext", "nodeSelector"];

/** Keys that have no effect here. Helm adds the first two to a subchart, and the rest are for upstream's chart. */
const IGNORED = [
  ...["global", "enabled", "cert-manager", "contentionProfiling", "enableHelmHook", "profilerAddress"],
  ...["secretName", "secretNamespace", "watchConfigMap", "watchConfigSecret", "manager", "metricsBindAddr"],
];

const ANY = {};
const only = (properties: object): object => ({ properties, additionalProperties: false });
const each = (names: string[], schema: object): object => Object.fromEntries(names.map((name) => [name, schema]));

function keysOfField({ properties, items, additionalProperties }: Schema, name = ""): object {
  // An entry of patches may be a bare object, with any field. The operator checks those.
  if (name === "patches") return ANY;
  if (properties) return only(mapValues(properties, keysOfField));
  if (items) return { items: keysOfField(items) };
  return typeof additionalProperties === "object" ? { additionalProperties: keysOfField(additionalProperties) } : ANY;
}

function keysOfValue(value: Json, path: string): object {
  if (!isMap(value) || Object.keys(value).length === 0 || PASSED_THROUGH.includes(path)) return ANY;
  return only(mapValues(value, (child, key) => keysOfValue(child, `${path}.${key}`)));
}

export function chartSchema(): object {
  const values = asMap(readDocument(readFileSync("config/chart/values.yaml", "utf8")));
  const fields = mapValues(providerSchema("CoreProvider").properties?.spec?.properties ?? {}, keysOfField);
  const field = (name: string): object => ({ $ref: `#/definitions/spec/properties/${name}` });
  const provider = {
    ...mapValues(fields, (_, name) => field(name)),
    ...each(["enabled", "namespace", "createNamespace", "labels"], ANY),
  };
  return {
    $schema: "http://json-schema.org/draft-07/schema#",
    ...only({
      ...mapValues(values, keysOfValue),
      ...each(IGNORED, ANY),
      ...each(PROVIDER_TYPES, { type: ["object", "null"], additionalProperties: { $ref: "#/definitions/provider" } }),
      policies: {
        type: ["object", "null"],
        additionalProperties: { type: ["object", "null"], ...keysOfField(policySchema().properties?.spec ?? {}) },
      },
      providerDefaults: { $ref: "#/definitions/spec" },
      additionalDeployments: field("additionalDeployments"),
      fetchConfig: { additionalProperties: field("fetchConfig") },
    }),
    definitions: {
      provider: { type: ["object", "null"], ...only(provider) },
      spec: only({ ...fields, additionalManifests: only(each(["name", "namespace", "manifests"], ANY)) }),
    },
  };
}
