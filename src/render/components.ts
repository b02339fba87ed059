import { withReason } from "../api/errors.js";
import type { References } from "../api/provider.js";
import { InputError, within } from "../util/errors.js";
import { asText } from "../manifest/json.js";
import { Budget } from "../manifest/budget.js";
import { COMMAND_LIMITS, type Limits } from "../manifest/limits.js";
import { kindOf, nameOf, objectsInDocument, type KubeObject } from "../manifest/object.js";
import type { Work } from "../util/work.js";
import { documentsWithValues, traceVariables, usesByObject, type VariableUse } from "./variables/uses.js";
import { protectValues } from "./variables/whole-values.js";
import type { ReleaseVariable } from "./variables/list.js";
import { inPiece, type Piece } from "./variables/pieces.js";
import { fitPlaceholders } from "./variables/placeholders.js";
import { Substitution } from "./variables/substitution.js";

interface Component {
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
      ([source, raw]) => ({ source, pieces: within(source, () => substitution.applyInPieces(raw)) }),
    );
    substitution.checkNoneMissing();
    yield;
    const reader = { budget: new Budget(limits), limits, secrets: substitution.derived };
    const items: Component[] = [];
    for (const { source, pieces } of files) {
      // Each piece is let go once it is read, since reading makes a copy of its text.
      for (let piece = pieces.shift(); piece; piece = pieces.shift()) {
        const documents = componentsIn(piece, source, reader);
        const step = (): IteratorResult<Component[]> => documents.next();
        for (let next; !(next = within(source, () => inPiece(piece, step))).done; yield)
          next.value.forEach((item) => items.push(item));
      }
      if (items.length === 0) throw new InputError("the release holds no objects");
    }
    const { derived, unknown, list } = substitution;
    return { items, derivedSecrets: [...derived], placeholders: [...unknown].sort(), variables: list.sorted() };
  } catch (error) {
    throw withReason("ComponentsFetchError", error);
  }
}

interface Reader {
  budget: Budget;
  limits: Limits;
  /** Gains the secret values that YAML gave another shape. */
  secrets: Set<string>;
}

/** The components of each document in turn. */
function* componentsIn(piece: Piece, source: string, { budget, limits, secrets }: Reader): Generator<Component[]> {
  const file = protectValues(piece, limits);
  for (const document of documentsWithValues(file, budget)) {
    const objects = objectsInDocument(document, file.text).map(checkIdentity);
    budget.spendOnObjects(objects.length);
    const { uses, reshapedSecrets } = traceVariables(document, file);
    for (const secret of reshapedSecrets) secrets.add(secret);
    const usesOf = usesByObject(objects, document, uses);
    yield objects.map((object) => {
      const variables = usesOf.get(object) ?? [];
      return { object: fitPlaceholders(object, variables), source, variables };
    });
  }
}

export function checkIdentity(object: KubeObject): KubeObject {
  if (!nameOf(object)) throw new InputError(`a ${kindOf(object)} has no metadata.name`);
  if (!asText(object.apiVersion)) throw new InputError(`${kindOf(object)}/${nameOf(object)} has no apiVersion`);
  return object;
}
