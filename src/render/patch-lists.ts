import type { ProviderSpec, References } from "../api/provider.js";
import { patchSpecOf } from "../api/validate.js";
import { InputError, within } from "../util/errors.js";
import { isMap, typeName, type Json } from "../manifest/json.js";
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

export function allPatches(spec: ProviderSpec, patchesFrom: References["patchesFrom"]): PatchSpec {
  const lists = patchesFrom.map(({ name, text }, index) => {
    const origin = settingOrigin(["spec", "patchesFrom", index]);
    return { name, patches: blaming({ origin }, () => within(name, () => readList(text))) };
  });
  return { ...patchSpecOf(spec), patchesFrom: lists };
}
