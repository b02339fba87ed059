import { asMap, asText, isMap, typeName, type Json } from "../manifest/json.js";
import { MAX_PATCH_ENTRIES, MAX_PATTERNS_SIZE } from "../manifest/limits.js";
import { YamlError } from "../manifest/yaml/read.js";
import { InputError, LimitError } from "../util/errors.js";
import { blame } from "./blame.js";
import type { Place } from "./diagnostic.js";
import { parseEntry, parseManifestPatch, type Entry, type EntryPlace, type RawEntry } from "./entry.js";
import { KeyError } from "./fields.js";
import { ofPolicy, patchOrigin } from "./origin.js";
import { patternsSize } from "./target.js";

/** The patches of one Provider, with `patchesFrom` already read. */
export interface PatchSpec {
  /** The patches of each ProviderPolicy, applied first. */
  policies?: readonly { name: string; patches?: readonly Json[] }[];
  manifestPatches?: readonly Json[];
  /** Lists like `patches`, applied before it. `name` says where each came from. */
  patchesFrom?: readonly { name: string; patches: readonly Json[] }[];
  patches?: readonly Json[];
}

export type MapPatchType = "strategic" | "merge";

/** A patch that cannot be read or applied. The message names the entry. */
export class PatchError extends InputError {
  override name = "PatchError";

  constructor(
    readonly entry: RawEntry,
    override readonly cause: InputError,
  ) {
    super(`${entry.title}: ${cause.message}`);
  }
}

export function inEntry<T>(entry: RawEntry, action: () => T): T {
  try {
    return action();
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    throw blame(new PatchError(entry, error), { origin: patchOrigin(entry), ...placeWithin(entry, error) });
  }
}

function placeWithin({ raw }: RawEntry, error: InputError): Place {
  if (error instanceof YamlError) return { key: typeof raw === "string" ? [] : ["patch"], innerLine: error.line };
  return error instanceof KeyError ? { key: error.key, word: error.word } : {};
}

/** Every entry in the order of application, not yet checked. */
export function listEntries({ policies = [], manifestPatches, patchesFrom = [], patches }: PatchSpec): RawEntry[] {
  const lists: { label: string; items?: readonly Json[]; place: Omit<EntryPlace, "index"> }[] = [
    ...policies.map((one) => ({
      label: "patches",
      items: one.patches,
      place: { list: "patches", policy: one.name } as const,
    })),
    { label: "manifestPatches", items: manifestPatches, place: { list: "manifestPatches" } as const },
    ...patchesFrom.map((from, source) => ({
      label: from.name,
      items: from.patches,
      place: { list: "patchesFrom", source } as const,
    })),
    { label: "patches", items: patches, place: { list: "patches" } as const },
  ];
  const entries = lists.flatMap(({ label, items, place }) => {
    if (!Array.isArray(items ?? [])) throw new InputError(`${label} must be a list, not ${typeName(items as Json)}`);
    return (items ?? []).map((raw, index) => {
      const ownName = isMap(raw) ? asText(raw.name) : "";
      const name = ownName || `${label}[${index}]`;
      const origin = place.list === "patchesFrom" ? ` of ${label}` : "";
      return {
        name: ofPolicy(name, place.policy),
        title: ofPolicy(ownName ? `patch ${JSON.stringify(name)}${origin}` : name, place.policy),
        place: { ...place, index },
        raw,
      };
    });
  });
  if (entries.length > MAX_PATCH_ENTRIES) {
    throw new InputError(`${entries.length} patch entries are more than the limit of ${MAX_PATCH_ENTRIES}`);
  }
  if (entries.reduce((sum, { raw }) => sum + patternsSize(asMap(raw).target), 0) > MAX_PATTERNS_SIZE) {
    const limit = MAX_PATTERNS_SIZE.toLocaleString("en");
    throw new LimitError(
      `the targets' expressions together are longer than the limit of ${limit} characters, with each {n} written out`,
    );
  }
  return entries;
}

export function checkEntry(entry: RawEntry, defaultType: MapPatchType = "strategic"): Entry {
  const parse = entry.place.list === "manifestPatches" ? parseManifestPatch : parseEntry;
  return { ...entry, ...inEntry(entry, () => parse(entry.raw, defaultType)) };
}
