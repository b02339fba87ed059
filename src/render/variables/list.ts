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
  add(form: VariableForm): ReleaseVariable {
    const { name, args } = form;
    const variable = this.note(form);
    if (!this.usedAtTopLevel.has(name)) variable.required = args.length === 0 && !RESERVED.includes(name);
    this.usedAtTopLevel.add(name);
    return variable;
  }

  sorted(): ReleaseVariable[] {
    return [...this.variables.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
  }

  private note({ name, operator, args }: VariableForm): ReleaseVariable {
    const variable = this.variables.get(name) ?? { name, required: false };
    this.variables.set(name, variable);
    const parts = args.flat();
    if (isDefaultOperator(operator)) {
      variable.default ??= parts.map((part) => (typeof part === "string" ? part : detach(part.source))).join("");
    }
    for (const part of parts) if (typeof part !== "string") this.note(part);
    return variable;
  }
}

/** The variables of a components file and any additional manifests, sorted by name. */
export function listVariables(...texts: string[]): ReleaseVariable[] {
  const list = new VariableList();
  for (const text of texts) {
    for (const { form } of tokensIn(withoutLegacySpaces(text))) if (form) list.add(form);
  }
  return list.sorted();
}
