import { withReason } from "../api/errors.js";
import { manifestLabel } from "../api/kinds.js";
import type { Provider, References, Variables } from "../api/provider.js";
import { InputError, within } from "../util/errors.js";
import { asText } from "../manifest/json.js";
import { Budget } from "../manifest/budget.js";
import { COMMAND_LIMITS, type Limits } from "../manifest/limits.js";
import { kindOf, nameOf, objectsInDocument, type KubeObject } from "../manifest/object.js";
import { blaming } from "../patch/blame.js";
import { ofPolicy, type Origin } from "../patch/origin.js";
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
  /** The ProviderPolicy in whose `manifests` it is. */
  policy?: string;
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

/** The `manifests` of a policy, with the variables that only they see. */
export interface PolicyManifests {
  policy: string;
  text: string;
  given: Variables;
}

export function policyManifestsOf(provider: Provider): PolicyManifests[] {
  const given = new Map([
    ["PROVIDER_NAME", provider.metadata.name],
    ["PROVIDER_LABEL", manifestLabel(provider)],
    ["PROVIDER_NAMESPACE", provider.metadata.namespace],
  ]);
  return (provider.spec?.policies ?? []).flatMap(({ name, manifests }) =>
    manifests ? [{ policy: name, text: manifests, given }] : [],
  );
}

export function originOfFile({ source, policy }: Pick<Component, "source" | "policy">): Origin {
  return { type: source === RELEASE ? "release" : "additionalManifests", title: source, ...(policy && { policy }) };
}

function inFile<T>(file: Pick<Component, "source" | "policy">, action: () => T): T {
  return blaming(file.policy ? { origin: originOfFile(file) } : {}, () => within(file.source, action));
}

export function* readComponents(
  release: string,
  references: Omit<References, "patchesFrom">,
  limits = COMMAND_LIMITS,
  ofPolicies: readonly PolicyManifests[] = [],
): Work<Components> {
  try {
    const substitution = new Substitution(references.variables, references, limits);
    const texts: (Partial<PolicyManifests> & { source: string; text: string })[] = [
      { source: RELEASE, text: release },
      ...ofPolicies.map((one) => ({ ...one, source: ofPolicy("spec.manifests", one.policy) })),
      { source: "additionalManifests", text: references.additionalManifests },
    ];
    const files = texts.map(({ text, given, ...file }) => ({
      file,
      pieces: inFile(file, () => substitution.applyInPieces(text, given, file.policy && file.source)),
    }));
    substitution.checkNoneMissing();
    yield;
    const reader = { budget: new Budget(limits), limits, secrets: substitution.derived };
    const items: Component[] = [];
    for (const { file, pieces } of files) {
      // Each piece is let go once it is read, since reading makes a copy of its text.
      for (let piece = pieces.shift(); piece; piece = pieces.shift()) {
        const documents = componentsIn(piece, file, reader);
        const step = (): IteratorResult<Component[]> => documents.next();
        for (let next; !(next = inFile(file, () => inPiece(piece, step))).done; yield)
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
function* componentsIn(
  piece: Piece,
  from: Pick<Component, "source" | "policy">,
  { budget, limits, secrets }: Reader,
): Generator<Component[]> {
  const file = protectValues(piece, limits);
  for (const document of documentsWithValues(file, budget)) {
    const objects = objectsInDocument(document, file.text).map(checkIdentity);
    budget.spendOnObjects(objects.length);
    const { uses, reshapedSecrets } = traceVariables(document, file);
    for (const secret of reshapedSecrets) secrets.add(secret);
    const usesOf = usesByObject(objects, document, uses);
    yield objects.map((object) => {
      const variables = usesOf.get(object) ?? [];
      return { object: fitPlaceholders(object, variables), ...from, variables };
    });
  }
}

export function checkIdentity(object: KubeObject): KubeObject {
  if (!nameOf(object)) throw new InputError(`a ${kindOf(object)} has no metadata.name`);
  if (!asText(object.apiVersion)) throw new InputError(`${kindOf(object)}/${nameOf(object)} has no apiVersion`);
  return object;
}
