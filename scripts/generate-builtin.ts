// Reads the shape and merge keys of every built-in kind from a real API server's OpenAPI document.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { mapValues } from "../src/manifest/json.js";
import type { BuiltinSchemas, Schema } from "../src/manifest/schema/schema.js";
import { QUANTITY } from "../src/manifest/schema/check.js";
import { ControlPlane } from "./testbed/control-plane.js";
import { CONTROL_PLANE_PROGRAMS, installPrograms, ROOT } from "./testbed/programs.js";

interface Definition extends Pick<Schema, "$ref" | "type" | "format" | "required" | "enum"> {
  properties?: Record<string, Definition>;
  additionalProperties?: Definition;
  items?: Definition;
  "x-kubernetes-patch-strategy"?: string;
  "x-kubernetes-patch-merge-key"?: string;
  "x-kubernetes-list-type"?: string;
  "x-kubernetes-list-map-keys"?: string[];
  "x-kubernetes-group-version-kind"?: { group: string; version: string; kind: string }[];
}

const shortName = (name: string): string => name.split(".").slice(-3).join(".");

/** kubectl merges by patch strategy, not by list type, so the former is restated as the latter. */
function mergeMarkers(definition: Definition): Schema {
  const strategies = definition["x-kubernetes-patch-strategy"]?.split(",") ?? [];
  if (strategies.includes("replace")) return { "x-kubernetes-patch-strategy": "replace" };
  if (!strategies.includes("merge") || definition.type !== "array") return {};
  const key = definition["x-kubernetes-patch-merge-key"];
  if (!key) return { "x-kubernetes-list-type": "set" };
  // The one departure from kubectl, which confuses 53/TCP with 53/UDP.
  const isPort = definition["x-kubernetes-list-map-keys"]?.includes("protocol");
  return { "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": isPort ? [key, "protocol"] : [key] };
}

function convert(definition: Definition, name = ""): Schema {
  if (name.endsWith(".IntOrString")) return { "x-kubernetes-int-or-string": true };
  if (name.endsWith(".Quantity")) return { "x-kubernetes-int-or-string": true, pattern: QUANTITY.source };
  const { $ref, type, format, required, properties, additionalProperties, items } = definition;
  return {
    $ref: $ref && shortName($ref),
    type,
    format: format?.startsWith("int") || format === "byte" ? format : undefined,
    required,
    properties: properties && mapValues(properties, (property) => convert(property)),
    additionalProperties: additionalProperties && convert(additionalProperties),
    items: items && convert(items),
    ...(/\.(ContainerPort|ServicePort)$/.test(name) && {
      properties: { ...mapValues(properties ?? {}, (p) => convert(p)), protocol: { type: "string", default: "TCP" } },
    }),
    ...mergeMarkers(definition),
  };
}

/** One entry a line keeps the diff of a Kubernetes upgrade readable. */
function byLine(map: Record<string, unknown>): string {
  const lines = Object.entries(map).map(([name, value]) => `"${name}":${JSON.stringify(value)}`);
  return `{\n${lines.join(",\n")}\n}`;
}

await installPrograms(CONTROL_PLANE_PROGRAMS);
const plane = await ControlPlane.start({
  apiServerFlags: ["--runtime-config=api/all=true", "--feature-gates=AllAlpha=true,AllBeta=true"],
});
try {
  const openApi = JSON.parse(await plane.kubectl(["get", "--raw", "/openapi/v2"])) as {
    definitions: Record<string, Definition>;
  };
  const { gitVersion } = JSON.parse(await plane.kubectl(["get", "--raw", "/version"])) as { gitVersion: string };
  const rows = (await plane.kubectl(["api-resources", "--namespaced=false", "--no-headers"])).trim().split("\n");
  const clusterScoped = rows.map((row) => {
    const [apiVersion = "", , kind] = row.trim().split(/\s+/).slice(-3);
    return `${apiVersion.replace(/\/?v[^/]*$/, "")}/${kind}`;
  });
  const result: BuiltinSchemas = {
    kubernetesVersion: gitVersion,
    kinds: {},
    clusterScoped,
    enums: {},
    applyKeys: {},
    definitions: {},
  };
  for (const [name, definition] of Object.entries(openApi.definitions)) {
    const kinds = definition["x-kubernetes-group-version-kind"] ?? [];
    if (kinds.length > 1 || kinds[0]?.kind.endsWith("List")) continue;
    for (const { group, version, kind } of kinds)
      result.kinds[`${group && `${group}/`}${version}/${kind}`] = shortName(name);
    result.definitions[shortName(name)] = convert(definition, name);
    for (const [field, property] of Object.entries(definition.properties ?? {})) {
      const values = (property.items ?? property).enum;
      if (values) result.enums[`${shortName(name)}.${field}`] = values.map(String);
      const listType = property["x-kubernetes-list-type"];
      if (listType === "map" || listType === "set")
        result.applyKeys[`${shortName(name)}.${field}`] = property["x-kubernetes-list-map-keys"] ?? [];
    }
  }
  const { definitions, enums, applyKeys, ...head } = result;
  const tables = Object.entries({ enums, applyKeys, definitions }).map(([name, table]) => `"${name}":${byLine(table)}`);
  const text = `${JSON.stringify(head).slice(0, -1)},${tables.join(",")}}\n`;
  writeFileSync(join(ROOT, "src/manifest/generated/builtin.json"), text);
} finally {
  await plane.stop();
}
