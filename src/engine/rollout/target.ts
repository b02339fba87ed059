import type { ProviderSpec } from "../../api/provider.js";
import { hashOf } from "../../apply/hash.js";
import type { InventoryEntry } from "../../apply/inventory.js";
import { Mask } from "../../diff/mask.js";
import { keyOf } from "../../manifest/object.js";
import { shortHash } from "../../util/hash.js";
import type { Revision } from "../load/renderer.js";

/** A revision to converge on: a fresh render, or one that was kept and so has no history of its fields. */
export type Target = Pick<
  Revision,
  "version" | "contract" | "releaseHash" | "objects" | "secretFields" | "variableFields" | "secrets"
> &
  Partial<Pick<Revision, "histories" | "applications" | "sources" | "mask">> & {
    digest: string;
    /** The spec that it was rendered from. */
    spec: ProviderSpec;
  };

const targets = new WeakMap<Revision, Target>();

export function targetOf(revision: Revision): Target {
  const known = targets.get(revision);
  if (known) return known;
  const digest = shortHash([revision.version, ...revision.objects.map((object) => hashOf(object))].join());
  const target = { ...revision, digest, spec: revision.provider.spec ?? {} };
  targets.set(revision, target);
  return target;
}

/** Hides the secrets of a revision, and the fields in which the live objects may still hold earlier ones. */
export function maskOf(
  target: Target,
  inventory: readonly InventoryEntry[],
  otherSecrets: readonly string[] = [],
): Mask {
  const mask = new Mask();
  if (target.mask) mask.addSecretsOf(target.mask);
  else mask.addSecrets([...target.secrets, ...otherSecrets]).addSecretsIn(target.objects);
  for (const [key, fields] of target.variableFields) mask.addVariableFields(key, fields);
  for (const entry of inventory) mask.addVariableFields(keyOf(entry), entry.secretFields);
  return mask;
}
