import { withReason } from "../api/errors.js";
import type { References } from "../api/provider.js";
import { InputError, within } from "../util/errors.js";
import { asText } from "../manifest/json.js";
import { Budget, COMMAND_LIMITS } from "../manifest/limits.js";
import { kindOf, nameOf, objectsInDocument, type KubeObject } from "../manifest/object.js";
import type { Work } from "../util/work.js";
import { documentsWithValues, traceVariables, usesByObject, type VariableUse } from "./variables/uses.js";
import { protectValues } from "./variables/whole-values.js";
import type { ReleaseVariable } from "./variables/list.js";
import { fitPlaceholders } from "./variables/placeholders.js";
import { Substitution } from "./variables/substitution.js";

export interface Component {
  object: KubeObject;
  /** The file that it came from, as messages name it. */
  source: string;
  variables: VariableUse[];
}

/** The parsed release: the costly part of a render, and one that no edit of the spec invalidates. */
export interface Components {
  items: Component[];
  /** Texts made from secret values. */
  derivedSecrets: string[];
  /** The variables that were rendered as placeholders, sorted. */
  placeholders: string[];
  /** Every variable that the release and additionalManifests refer to. */
  variables: ReleaseVariable[];
}

export const RELEASE = "the release";

export function* readComponents(
  release: string,
  references: Omit<References, "patchesFrom">,
  limits = COMMAND_LIMITS,
): Work<Components> {
  try {
    const substitution = new Substitution(references.variables, references, limits);
    const files = Object.entries({ [RELEASE]: release, additionalManifests: references.additionalManifests }).map(
      ([source, raw]) => ({ source, substituted: within(source, () => substitution.apply(raw)) }),
    );
    substitution.checkNoneMissing();
    const budget = new Budget(limits);
    const items: Component[] = [];
    for (const { source, substituted } of files) {
      const file = within(source, () => protectValues(substituted, limits));
      const documents = documentsWithValues(file, budget);
      for (let next; !(next = within(source, () => documents.next())).done; yield) {
        const document = next.value;
        const objects = within(source, () => objectsInDocument(document, file.text).map(checkIdentity));
        within(source, () => budget.spendOnObjects(objects.length));
        const { uses, reshapedSecrets } = traceVariables(document, file);
        for (const secret of reshapedSecrets) substitution.derived.add(secret);
        const usesOf = usesByObject(objects, document, uses);
        for (const object of objects) {
          const variables = usesOf.get(object) ?? [];
          items.push({ object: fitPlaceholders(object, variables), source, variables });
        }
      }
      if (items.length === 0) throw new InputError("the release holds no objects");
    }
    const { derived, unknown, list } = substitution;
    return { items, derivedSecrets: [...derived], placeholders: [...unknown].sort(), variables: list.sorted() };
  } catch (error) {
    throw withReason("ComponentsFetchError", error);
  }
}

export function checkIdentity(object: KubeObject): KubeObject {
  if (!nameOf(object)) throw new InputError(`a ${kindOf(object)} has no metadata.name`);
  if (!asText(object.apiVersion)) throw new InputError(`${kindOf(object)}/${nameOf(object)} has no apiVersion`);
  return object;
}
