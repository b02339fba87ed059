import type { ProviderSpec, References } from "../api/provider.js";
import { patchSpecOf } from "../api/validate.js";
import { InputError, within } from "../util/errors.js";
import { Budget } from "../manifest/budget.js";
import { isMap, typeName, type Json } from "../manifest/json.js";
import { printJson } from "../manifest/json-text.js";
import type { Limits } from "../manifest/limits.js";
import { readDocuments } from "../manifest/yaml/read.js";
import { blaming } from "../patch/blame.js";
import type { PatchSpec } from "../patch/entries.js";
import { settingOrigin } from "../patch/origin.js";

function readList(text: string): Json[] {
  return readDocuments(text).flatMap((document) => {
    const list = isMap(document) && Object.keys(document).join() === "patches" ? document.patches : document;
    if (!Array.isArray(list)) throw new InputError(`expected a list like spec.patches, found ${typeName(list)}`);
    return list;
  });
}

/** Counts the values by their marks, since parsing the texts is what would take the memory. */
function checkSize(
  { patches, manifestPatches = [], policies = [] }: ProviderSpec,
  patchesFrom: References["patchesFrom"],
  limits: Limits,
): void {
  const budget = new Budget({ ...limits, values: limits.patchValues });
  // JSON writes a line break as two characters, which would hide the marks at the ends of lines.
  const own = printJson([patches ?? [], manifestPatches, ...policies.map((one) => one.patches ?? [])]).replaceAll(
    "\\n",
    "\n",
  );
  for (const text of [own, ...patchesFrom.map((list) => list.text)]) budget.spendOnText(text);
}

export function allPatches(spec: ProviderSpec, patchesFrom: References["patchesFrom"], limits?: Limits): PatchSpec {
  if (limits) within("the patches together", () => checkSize(spec, patchesFrom, limits));
  const lists = patchesFrom.map(({ name, text }, index) => {
    const origin = settingOrigin(["spec", "patchesFrom", index]);
    return { name, patches: blaming({ origin }, () => within(name, () => readList(text))) };
  });
  return { ...patchSpecOf(spec), patchesFrom: lists, policies: spec.policies };
}
