import { policyOfVariable } from "../../api/provider-policy.js";
import type { Provider } from "../../api/provider.js";
import { placeIn, type Diagnostic } from "../../patch/diagnostic.js";
import { settingOrigin, type Origin } from "../../patch/origin.js";
import type { VariableUse } from "../../render/variables/uses.js";
import type { CheckInput } from "./check.js";

const ALTERATIONS = {
  spaces: "starts or ends with a space, which YAML drops; put the value in quotes to keep it",
  "line break": "ends with a line break, which the release's quotes turn into a space; remove the line break",
  escapes: "holds a backslash, which the release's quotes read as an escape; double it to keep it",
};

export function originOfVariable({ name, isPublic }: VariableUse, provider?: Provider): Origin {
  if (!isPublic) return settingOrigin(["spec", "configSecret"]);
  return settingOrigin(["spec", "variables", name], policyOfVariable(provider?.spec, name));
}

/** Values that YAML changes on the way to their field. They stay so, because working set-ups may rely on it. */
export function checkVariableValues({ rendered, provider }: Partial<CheckInput>): Diagnostic[] {
  return (rendered?.histories ?? []).flatMap((history) =>
    (rendered?.variables.get(history) ?? []).flatMap((use): Diagnostic[] => {
      if (!use.alteration) return [];
      const detail = `variable ${use.name} ${ALTERATIONS[use.alteration]}`;
      const place = placeIn(history.current, use.path);
      return [
        { code: "variable-altered", severity: "warning", origin: originOfVariable(use, provider), ...place, detail },
      ];
    }),
  );
}
