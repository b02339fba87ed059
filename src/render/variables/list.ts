import type { Variables } from "../../api/provider.js";
import { detach } from "../../manifest/yaml/detach.js";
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

export class VariableList {
  private readonly variables = new Map<string, ReleaseVariable>();
  private readonly usedAtTopLevel = new Set<string>();

  /** As in clusterctl, a name's first use outside other forms decides whether it is required, and any argument excuses it. */
  add(form: VariableForm, given?: Variables): ReleaseVariable {
    const { name, args } = form;
    const variable = this.note(form, given);
    if (given?.has(name)) return variable;
    if (!this.usedAtTopLevel.has(name)) variable.required = args.length === 0 && !RESERVED.includes(name);
    this.usedAtTopLevel.add(name);
    return variable;
  }

  sorted(): ReleaseVariable[] {
    return [...this.variables.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
  }

  /** The names that are `given` to a file are not the user's to set, so they stay out of the list. */
  private note({ name, operator, args }: VariableForm, given?: Variables): ReleaseVariable {
    const known = given?.has(name) ? new Map<string, ReleaseVariable>() : this.variables;
    const variable = known.get(name) ?? { name, required: false };
    known.set(name, variable);
    const parts = args.flat();
    if (isDefaultOperator(operator)) {
      variable.default ??= parts.map((part) => (typeof part === "string" ? part : detach(part.source))).join("");
    }
    for (const part of parts) if (typeof part !== "string") this.note(part, given);
    return variable;
  }
}

/** The variables of a components file and any additional manifests, sorted by name. */
export function listVariables(...files: (string | { text: string; given: Variables })[]): ReleaseVariable[] {
  const list = new VariableList();
  for (const file of files) {
    const { text, given } = typeof file === "string" ? { text: file, given: undefined } : file;
    for (const { form } of tokensIn(withoutLegacySpaces(text))) if (form) list.add(form, given);
  }
  return list.sorted();
}
