import { API_VERSION, KINDS, PROVIDER_KINDS } from "../../src/api/kinds.js";
import {
  FAILURE_REASONS,
  HOLDING_REASONS,
  PHASE_MEANINGS,
  POLICY_REASONS,
  PROGRESS_REASONS,
  PUBLIC_FIELDS,
} from "../../src/api/public-status.js";
import { policySpecSchema, policyStatusSchema } from "../../src/api/schema-policy.js";
import { specSchema } from "../../src/api/schema-spec.js";
import { statusSchema } from "../../src/api/schema-status.js";
import { scalarText } from "../../src/manifest/path.js";
import type { Schema } from "../../src/manifest/schema/schema.js";

function typeOf({ $ref, type, items, additionalProperties, enum: values }: Schema): string {
  if ($ref) return $ref.replace(/.*\./, "");
  if (values) return values.map(scalarText).join(", ");
  if (items) return `list of ${typeOf(items)}`;
  return typeof additionalProperties === "object" ? `map of ${typeOf(additionalProperties)}` : (type ?? "any");
}

/** `seen` holds where each structure was first described; a repeat points there. */
function rows(schema: Schema, prefix: string, seen: Map<object, string>): string[] {
  return Object.entries(schema.properties ?? {}).flatMap(([name, field]) => {
    const path = prefix + name;
    const values = typeof field.additionalProperties === "object" ? field.additionalProperties : undefined;
    const inner = field.items ?? values ?? field;
    const innerPath = path + (field.items ? "[]" : values ? ".*" : "");
    const earlier = inner.properties && seen.get(inner.properties);
    if (inner.properties && !earlier) seen.set(inner.properties, innerPath);
    const remarks = [
      schema.required?.includes(name) && "Required.",
      field.description,
      earlier && `Fields as in \`${earlier}\`.`,
    ];
    const text = remarks
      .filter(Boolean)
      .join(" ")
      .replace(/[|<*](?![^`]*`\.$)/g, "\\$&");
    return [`| \`${path}\` | ${typeOf(field)} | ${text} |`, ...(earlier ? [] : rows(inner, `${innerPath}.`, seen))];
  });
}

function publicStatus(): Schema {
  const fields = Object.entries(PUBLIC_FIELDS).flatMap(([name, shown]): [string, Schema][] => {
    const field = statusSchema.schema.properties?.[name];
    if (!shown || !field) return [];
    if (shown === true) return [[name, field]];
    const kept = Object.entries(field.items?.properties ?? {}).filter(([inner]) => shown.includes(inner));
    return [[name, { ...field, items: { ...field.items, properties: Object.fromEntries(kept) } }]];
  });
  return { properties: Object.fromEntries(fields) };
}

function listing(headings: string[], entries: Record<string, string | string[]>): string {
  const lines = Object.entries(entries).map(([name, cells]) => [`\`${name}\``, cells].flat());
  return [headings, headings.map(() => "---"), ...lines].map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}

export function apiReference(): string {
  const seen = new Map<object, string>();
  const table = (schema: Schema, prefix = ""): string =>
    ["| Field | Type | Meaning |", "| --- | --- | --- |", ...rows(schema, prefix, seen)].join("\n");
  return `# Provider API

All seven kinds are namespaced, in \`${API_VERSION}\`, and share one schema. The provider's name is \`metadata.name\`.
\`kubectl explain coreprovider.spec\` shows the same text. For an editor, use
[config/provider.schema.json](../config/provider.schema.json).

| Kind | Short name | Type | Label on its objects |
| --- | --- | --- | --- |
${PROVIDER_KINDS.map((kind) => `| ${kind} | ${KINDS[kind].shortName} | ${KINDS[kind].type} | \`${KINDS[kind].labelPrefix}<name>\` |`).join("\n")}

## spec

${table(specSchema.schema)}

## status

Scripts may rely on the fields, phases and reasons that are listed here, but not on the wording of a message. Every other
field of the status is the operator's own note, and may change with any release.

${table(publicStatus())}

### Phases

${listing(["Phase", "Meaning"], PHASE_MEANINGS)}

### Reasons

While Ready is False, one more condition is True with the same reason: Stalled if only a change of yours can help, and
otherwise Reconciling. The message names the cause. A fix to the Provider, or to a Secret or ConfigMap that it names, is
picked up at once.

${listing(["Reason", "What to do"], FAILURE_REASONS)}

These pass by themselves:

${listing(["Reason", "Meaning"], PROGRESS_REASONS)}

The other conditions take one of the reasons above while they are False, and these while they are True:

${listing(["Reason", "Condition", "Meaning"], HOLDING_REASONS)}

## ProviderPolicy

It is cluster-scoped, and in the same API version. [Policies](policies.md) explains it.

${table({ properties: { spec: policySpecSchema.schema, status: policyStatusSchema.schema } })}

${listing(["Reason of Ready", "Meaning"], POLICY_REASONS)}
`;
}
