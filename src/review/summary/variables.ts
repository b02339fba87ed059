import { configsUsedBy } from "../../apply/plan/config-rollout.js";
import type { Revision } from "../../engine/load/renderer.js";
import { displayName, objectKey } from "../../manifest/object.js";
import { rollsOut } from "../../manifest/workload.js";
import { stateOf, type VariableState } from "../variables.js";

export type RequiredVariable = Pick<VariableState, "name" | "state" | "source">;

/** A variable whose value cannot be read, though the files show that it was edited. */
export interface EditedSecret {
  name: string;
  /** The workloads that restart if the value is really another. */
  restarts: string[];
}

/** The variables that need a value after the change, and needed none before. */
export function newlyRequired(before: Revision | undefined, after: Revision): RequiredVariable[] {
  const requiredBy = (revision?: Revision): string[] =>
    (revision?.components.variables ?? []).filter(({ required }) => required).map(({ name }) => name);
  const earlier = requiredBy(before);
  return requiredBy(after)
    .filter((name) => !earlier.includes(name))
    .map((name) => {
      const { state, source } = stateOf(name, after.provider, after.inputs.references);
      return { name, state, source };
    });
}

/** Both renders have the same placeholder for such a variable, so no field shows the change. */
export function editedSecrets(before: Revision, after: Revision): EditedSecret[] {
  const [old, current] = [before, after].map(({ inputs }) => inputs.references.opaqueSecret?.hidden);
  return after.components.placeholders
    .filter((name) => old?.has(name) && current?.has(name) && old.get(name) !== current.get(name))
    .map((name) => ({ name, restarts: workloadsReading(name, after) }));
}

function workloadsReading(variable: string, { histories, variables, objects }: Revision): string[] {
  const holders = new Map(
    histories
      .filter((history) => variables.get(history)?.some(({ name }) => name === variable))
      .map(({ current }) => [objectKey(current), current]),
  );
  return objects
    .filter(
      (object) => rollsOut(object) && (holders.has(objectKey(object)) || configsUsedBy(object, holders).length > 0),
    )
    .map(displayName);
}
