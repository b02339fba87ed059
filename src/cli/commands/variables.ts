import { providerTitle } from "../../api/provider.js";
import { about } from "../../review/provider-set.js";
import { variableStates, type VariableState } from "../../review/variables.js";
import type { ProviderFlags } from "../flags/common.js";
import { Workspace } from "../input/workspace.js";
import { printObjects, printTable } from "../output/terminal.js";

export default async function variables(flags: ProviderFlags & { output: "text" | "json" }): Promise<number> {
  const workspace = await Workspace.open({ ...flags, secrets: false });
  const rows = [];
  for (const provider of workspace.providers()) {
    const states = await about(provider, async () => {
      const inputs = await workspace.inputs(provider);
      const release = await workspace.release(provider, inputs, provider.spec?.version || undefined);
      return variableStates(provider, release, inputs.references);
    });
    rows.push(...states.map((state) => ({ provider: providerTitle(provider), ...state })));
  }
  if (flags.output === "json") printObjects(rows, "json");
  else
    printTable([
      ["PROVIDER", "VARIABLE", "DEFAULT", "SET"],
      ...rows.map((row) => [row.provider, row.name, describeDefault(row), describeState(row)]),
    ]);
  return 0;
}

function describeDefault({ required, default: value = "" }: VariableState): string {
  return required ? "(required)" : value || '""';
}

function describeState({ state, source, value, required }: VariableState): string {
  if (state === "unknown") return `unknown: it may be in ${source}`;
  if (state === "unset") return required ? "no, so the render fails" : "no";
  return value === undefined ? `in ${source}` : `in ${source}, to ${JSON.stringify(value)}`;
}
