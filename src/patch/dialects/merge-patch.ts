import type * as JsonMergePatch from "json-merge-patch";
import { isMap, own, type Json, type JsonMap } from "../../manifest/json.js";
import { lazyModule } from "../../util/lazy.js";
import type { Path } from "../../manifest/path.js";
import { noteReplacement, type Edit, type EditContext } from "./dialect.js";
import { spend } from "../../util/work.js";

const library = lazyModule<typeof JsonMergePatch>("json-merge-patch");

// json-merge-patch drops or trips over keys such as `constructor`, so it only ever sees keys behind a prefix.
const shield = (key: string): string => `.${key}`;
const unshield = (key: string): string => key.slice(1);

/** Renames the keys of the maps that `guide` also has. Other subtrees are shared, so a small patch is cheap on a large object. */
function rekey(value: Json, guide: Json | undefined, rename: (key: string) => string): Json {
  if (!isMap(value) || !isMap(guide)) return value;
  const given = Object.entries(value);
  spend(given.length * (given.length > 100 ? 200 : 30));
  const entries = given.map(([key, item]) => {
    const plainKey = rename === shield ? key : rename(key);
    return [rename(key), rekey(item, own(guide, plainKey), rename)];
  });
  return Object.fromEntries(entries) as JsonMap;
}

function rekeyAll(value: Json, rename: (key: string) => string): Json {
  if (Array.isArray(value)) return value.map((item) => rekeyAll(item, rename));
  return isMap(value)
    ? Object.fromEntries(Object.entries(value).map(([k, item]) => [rename(k), rekeyAll(item, rename)]))
    : value;
}

/** RFC 7396. */
export function applyMergePatch(target: JsonMap, patch: JsonMap): JsonMap {
  const merged = library().apply(rekey(target, patch, shield), rekey(patch, patch, shield) as JsonMap) as Json;
  return rekey(merged, patch, unshield) as JsonMap;
}

export function createMergePatch(original: JsonMap, edited: JsonMap): JsonMap {
  const [before, after] = [original, edited].map((side) => rekeyAll(side, shield) as JsonMap);
  return rekeyAll((library().generate(before ?? {}, after ?? {}) as Json | undefined) ?? {}, unshield) as JsonMap;
}

export function mergePatchEdit(patch: JsonMap): Edit {
  return (object, context) => {
    noteReplacements(object, patch, [], context);
    return applyMergePatch(object, patch);
  };
}

function noteReplacements(before: Json | undefined, patch: Json, path: Path, context: EditContext): void {
  noteReplacement(context, path, before, patch);
  if (!isMap(before) || !isMap(patch)) return;
  for (const [key, value] of Object.entries(patch)) noteReplacements(own(before, key), value, [...path, key], context);
}
