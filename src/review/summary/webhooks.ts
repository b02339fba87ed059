import { asText, mapsIn } from "../../manifest/json.js";
import { CRD_KIND, displayName, groupOf, type KubeObject } from "../../manifest/object.js";
import { getAt } from "../../manifest/path.js";
import { groupBy, notIn, type Transition } from "./transition.js";

/** A change to what the API server calls, or checks, before it stores an object. */
export interface WebhookChange {
  /** A webhook configuration, an admission policy or its binding, or a CRD for its conversion webhook. */
  object: string;
  /** Absent for an admission policy or binding, which has no webhooks in it. */
  webhook?: string;
  change: "added" | "removed" | "changed";
  /** Such as `failurePolicy` or `rules`. */
  fields?: string[];
}

export function webhookChangesOf(transitions: readonly Transition[]): WebhookChange[] {
  return transitions.flatMap((transition) => {
    const { object } = transition;
    if (object.kind === CRD_KIND) return conversionChanges(transition);
    if (groupOf(object) !== "admissionregistration.k8s.io") return [];
    return asText(object.kind).endsWith("WebhookConfiguration") ? hookChanges(transition) : policyChanges(transition);
  });
}

function hookChanges({ object, before, after, fields }: Transition): WebhookChange[] {
  const namesIn = (configuration?: KubeObject): string[] =>
    mapsIn(configuration?.webhooks).map(({ name }) => asText(name));
  const [old, current] = [namesIn(before), namesIn(after)];
  const edits = fields.flatMap(({ path: [list, element, field] }) =>
    list === "webhooks" && typeof element === "object" && typeof field === "string"
      ? [{ webhook: element.name ?? "", field }]
      : [],
  );
  const name = displayName(object);
  return [
    ...notIn(current, old).map((webhook) => ({ object: name, webhook, change: "added" as const })),
    ...notIn(old, current).map((webhook) => ({ object: name, webhook, change: "removed" as const })),
    ...groupBy(edits, ({ webhook }) => webhook).map((group) => ({
      object: name,
      webhook: group[0].webhook,
      change: "changed" as const,
      fields: [...new Set(group.map(({ field }) => field))],
    })),
  ];
}

function policyChanges({ object, before, after, fields }: Transition): WebhookChange[] {
  if (!before || !after) return [{ object: displayName(object), change: after ? "added" : "removed" }];
  const edited = fields.flatMap(({ path: [top, field] }) => (top === "spec" && typeof field === "string" ? field : []));
  return edited.length > 0 ? [{ object: displayName(object), change: "changed", fields: [...new Set(edited)] }] : [];
}

function conversionChanges({ object, before, after }: Transition): WebhookChange[] {
  const converts = (crd: KubeObject): boolean => getAt(crd, ["spec", "conversion", "strategy"]) === "Webhook";
  if (!before || !after || converts(before) === converts(after)) return [];
  return [{ object: displayName(object), webhook: "conversion", change: converts(after) ? "added" : "removed" }];
}
