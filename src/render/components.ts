import { withReason } from "../api/errors.js";
import type { References } from "../api/provider.js";
import { InputError, within } from "../util/errors.js";
import { asText } from "../manifest/json.js";
import { fileTooLarge, MAX_FILE_BYTES } from "../manifest/limits.js";
import { kindOf, nameOf, objectsInDocument, type KubeObject } from "../manifest/object.js";
import type { Work } from "../util/work.js";
import { documentsBlamingVariables, traceVariables, usesIn, type VariableUse } from "./variables/uses.js";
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

export function* readComponents(release: string, references: Omit<References, "patchesFrom">): Work<Components> {
  try {
    const substitution = new Substitution(references.variables, references);
    const files = Object.entries({ [RELEASE]: release, additionalManifests: references.additionalManifests }).map(
      ([source, raw]) =>
        within(source, () => {
          if (raw.length > MAX_FILE_BYTES) throw fileTooLarge();
          return { source, ...substitution.apply(raw) };
        }),
    );
    substitution.checkNoneMissing();
    const items: Component[] = [];
    for (const { source, text, spans } of files) {
      const documents = documentsBlamingVariables(text, spans);
      for (let next; !(next = within(source, () => documents.next())).done; yield) {
        const document = next.value;
        const { uses, reshapedSecrets } = traceVariables(document, text, spans);
        for (const secret of reshapedSecrets) substitution.derived.add(secret);
        for (const object of within(source, () => objectsInDocument(document, text).map(checkIdentity))) {
          const variables = usesIn(object, document, uses);
          items.push({ object: fitPlaceholders(object, variables), source, variables });
        }
      }
      if (items.length === 0) throw new InputError("the release holds no objects");
    }
    return {
      items,
      derivedSecrets: [...substitution.derived],
      placeholders: [...substitution.unknown].sort(),
      variables: substitution.list.sorted(),
    };
  } catch (error) {
    throw withReason("ComponentsFetchError", error);
  }
}

export function checkIdentity(object: KubeObject): KubeObject {
  if (!nameOf(object)) throw new InputError(`a ${kindOf(object)} has no metadata.name`);
  if (!asText(object.apiVersion)) throw new InputError(`${kindOf(object)}/${nameOf(object)} has no apiVersion`);
  return object;
}
