import type { References } from "../api/provider.js";
import { warning, type Diagnostic } from "../patch/diagnostic.js";
import { settingOrigin } from "../patch/origin.js";

/** A variable that is set in Git and in the Secret alike. Editing the one in Git would change nothing. */
export function variableClashes({ variables, publicVariables, placeholders }: References): Diagnostic[] {
  const isInSecret = (name: string): boolean => variables.has(name) || Boolean(placeholders?.has(name));
  const detail = "has no effect: the Secret that spec.configSecret names has the same key, and the Secret wins";
  return [...(publicVariables?.keys() ?? [])]
    .filter(isInSecret)
    .map((name) => warning("variable-clash", settingOrigin(["spec", "variables", name]), detail));
}
