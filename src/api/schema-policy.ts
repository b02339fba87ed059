import { PROVIDER_KINDS } from "./kinds.js";
import { choice, listOf, struct, text, whole, type Field, type Infer } from "./schema-builder.js";
import { KEEP_UNKNOWN, labelRequirements, specSchema } from "./schema-spec.js";
import { conditionsOf } from "./schema-status.js";

type Spec = Required<Infer<typeof specSchema>>;

/** A field that has the same form as in a Provider's spec. */
function asInProvider<K extends keyof Spec>(name: K, description: string): Field<Spec[K]> {
  return { schema: { ...specSchema.schema.properties?.[name], description } };
}

export const selectorSchema = struct(
  "Selects Providers by kind and by their labels. All that is given must match. Without it, every Provider.",
  { kinds: listOf("The Provider must be of one of these kinds.", choice("", PROVIDER_KINDS)), ...labelRequirements },
  KEEP_UNKNOWN,
);

export const policySpecSchema = struct(
  "Policies apply in the order of their names, and the Provider's own settings last.",
  {
    selector: selectorSchema,
    imageMirrors: asInProvider("imageMirrors", "Added to each Provider's. For the same from, the last one wins."),
    variables: asInProvider("variables", "Variables that are no secret. A Provider's own win a clash."),
    rollout: asInProvider("rollout", "Values for the fields that a Provider does not set."),
    drift: asInProvider("drift", "The mode of a Provider that sets none, and more fields to ignore."),
    patches: asInProvider("patches", "Applied before the Provider's own settings and patches."),
    manifests: text(
      "Objects to render for each Provider. They may use PROVIDER_NAME, PROVIDER_LABEL and PROVIDER_NAMESPACE, and the Provider's variables.",
    ),
  },
);

export const policyStatusSchema = struct(
  "How far the policy has got.",
  {
    observedGeneration: whole("The generation of the spec that this describes.", { format: "int64" }),
    conditions: conditionsOf("Ready, Reconciling or Stalled."),
    providers: listOf("The Providers that have the policy as it is now.", text()),
    pending: listOf("The Providers that it has yet to reach.", text()),
    heldUpBy: text("The Provider that refuses it or has failed with it."),
    warnings: listOf("What looks wrong, such as a patch that matches nothing in any Provider.", text()),
  },
  // kstatus takes an object without observedGeneration for current.
  { default: { observedGeneration: -1 } },
);
