import { isDefaultOperator, tokensIn, withoutLegacySpaces, type VariableForm } from "./syntax.js";

/** A variable that a release refers to. */
export interface ReleaseVariable {
  name: string;
  /** Whether the render fails unless the variable is set. */
  required: boolean;
  /** The first default that the release gives it, as written there. */
  default?: string;
}

/** clusterctl keeps these two keys for its own settings, and always counts them as set. */
const RESERVED = ["images", "providers"];

/** Whether a variable needs a value, given its first use. As in clusterctl, any argument counts as a default. */
export function isRequired({ name, args }: VariableForm): boolean {
  return args.length === 0 && !RESERVED.includes(name);
}

/** The variables of a components file and any additional manifests, sorted by name. */
export function listVariables(...texts: string[]): ReleaseVariable[] {
  const variables = new Map<string, ReleaseVariable>();
  const usedAtTopLevel = new Set<string>();

  function note({ name, operator, args }: VariableForm): ReleaseVariable {
    const variable = variables.get(name) ?? { name, required: false };
    variables.set(name, variable);
    const parts = args.flat();
    if (isDefaultOperator(operator)) {
      variable.default ??= parts.map((part) => (typeof part === "string" ? part : part.source)).join("");
    }
    for (const part of parts) if (typeof part !== "string") note(part);
    return variable;
  }

  for (const text of texts) {
    for (const { form } of tokensIn(withoutLegacySpaces(text))) {
      if (!form) continue;
      const variable = note(form);
      if (!usedAtTopLevel.has(form.name)) variable.required = isRequired(form);
      usedAtTopLevel.add(form.name);
    }
  }
  return [...variables.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
}
