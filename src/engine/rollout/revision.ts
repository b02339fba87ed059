// A revision is a spec with its inputs. It is kept as those, and not as objects, so that each render of it gets the
// config Secret's current values.
import { promisify } from "node:util";
import { gunzip } from "node:zlib";
import type { ImageOverrides } from "../../api/images.js";
import {
  asJson,
  type Provider,
  type ProviderSpec,
  type References,
  type Release,
  type Variables,
} from "../../api/provider.js";
import { hashOf } from "../../apply/hash.js";
import type { InventoryEntry } from "../../apply/inventory.js";
import { Mask } from "../../diff/mask.js";
import { parseJson, printJson } from "../../manifest/json-text.js";
import { asMap, mapsIn, mapValues, without } from "../../manifest/json.js";
import { MAX_FILE_BYTES } from "../../manifest/limits.js";
import { keyOf, metadataOf, objectKey, type KubeObject } from "../../manifest/object.js";
import { refersTo, withOwner } from "../../render/ownership.js";
import { objectsReader } from "../../source/config-reader.js";
import { shortHash } from "../../util/hash.js";
import { memoized } from "../../util/lazy.js";
import { clusterctlConfigOf, type RenderSettings } from "../load/inputs.js";
import { Renderer, type Revision, type Sources } from "../load/renderer.js";
import type { RevisionRef } from "./notes.js";

/** All that a revision is rendered from. */
export interface KeptRevision {
  id: string;
  version: string;
  contract: string | undefined;
  releaseHash: string;
  spec: ProviderSpec;
  /** The components file, compressed and in base64. */
  release: string;
  /** Absent when `release` holds rendered objects instead, as format version 2 kept them. */
  inputs?: Pick<References, "additionalManifests" | "patchesFrom"> & { metadata: string; images: ImageOverrides };
  /** The config Secret's last value of each variable that it reads, or null. */
  variables: Record<string, string | null>;
  /** For rendered objects, the values that they were rendered with. */
  frozenValues?: Record<string, string>;
}

/** A render of a revision, as a rollout needs it. */
export interface RenderedRevision extends Pick<
  Revision,
  "version" | "contract" | "releaseHash" | "objects" | "secretFields" | "variableFields" | "secrets"
> {
  /** Identifies the objects. */
  digest: string;
  ref: RevisionRef;
  spec: ProviderSpec;
  kept: KeptRevision;
  /** How each field came about. Objects that format version 2 kept have no such history. */
  source?: Revision;
}

/** The fields of a spec that change no object. */
const NOT_RENDERED = [
  "version",
  "configSecret",
  "fetchConfig",
  "rollout",
  "suspend",
  "drift",
  "deletionPolicy",
  "recreate",
];

export const renderedOf = memoized(describe);

function describe(source: Revision): RenderedRevision {
  const { version, contract, releaseHash, objects, secretFields, variableFields, secrets, metadata } = source;
  const { spec = {} } = source.provider;
  const { additionalManifests, patchesFrom, variables: values } = source.inputs.references;
  const inputs = { additionalManifests, patchesFrom, images: source.inputs.clusterctl.images };
  const id = shortHash(printJson([version, releaseHash, without(asJson(spec), ...NOT_RENDERED), inputs]));
  // Only what the release reads. A download token must not be copied out of its own Secret.
  const names = ["images", ...source.components.variables.map(({ name }) => name)];
  const variables = Object.fromEntries(names.map((name) => [name, values.get(name) ?? null]));
  const release = source.packed ?? "";
  return {
    ...{ version, contract, releaseHash, objects, secretFields, variableFields, secrets, spec, source },
    digest: digestOf(version, objects),
    ref: { id, version, contract },
    kept: { id, version, contract, releaseHash, spec, release, variables, inputs: { ...inputs, metadata } },
  };
}

/** Stored statuses hold this, so the method must not change. */
function digestOf(version: string, objects: readonly KubeObject[]): string {
  return shortHash([version, ...objects.map((object) => hashOf(object))].join());
}

/** Credentials only move forward. A variable that the Secret no longer has keeps its last value. */
export function withCurrentValues(kept: KeptRevision, values: Variables): KeptRevision {
  return { ...kept, variables: mapValues(kept.variables, (last, name) => values.get(name) ?? last) };
}

export async function unpack(packed: string): Promise<string> {
  return (await promisify(gunzip)(Buffer.from(packed, "base64"), { maxOutputLength: MAX_FILE_BYTES })).toString();
}

/** Needs neither the source nor the Provider's inputs. */
export async function renderAgain(
  kept: KeptRevision,
  provider: Provider,
  settings: RenderSettings,
  { client, limits }: Sources,
): Promise<RenderedRevision> {
  const { version, spec, inputs } = kept;
  const components = await unpack(kept.release);
  if (!inputs) return thaw(kept, parseJson(components) as unknown as Frozen, provider);
  const { metadata, images, ...texts } = inputs;
  const values = Object.entries(kept.variables).flatMap(([name, value]) =>
    value === null ? [] : [[name, value] as const],
  );
  const variables = { variables: new Map(values), publicVariables: new Map(Object.entries(spec.variables ?? {})) };
  const reader = objectsReader([]);
  const references = { ...texts, ...variables, ca: undefined, strayManifestKeys: [] };
  const loaded = { reader, references, clusterctl: { ...clusterctlConfigOf(settings), images } };
  const loadRelease = (): Promise<Release> => Promise.resolve({ version, metadata, components });
  const sources = { client, limits, loadRelease, openReader: () => reader };
  const source = await new Renderer(settings).load({ ...provider, spec }, sources, version, loaded);
  return { ...renderedOf(source), kept, ref: { id: kept.id, version, contract: kept.contract } };
}

/** What a rollback Secret of format version 2 holds. */
type Frozen = Pick<
  RenderedRevision,
  "digest" | "version" | "contract" | "releaseHash" | "spec" | "objects" | "secrets"
> &
  Record<"secretFields" | "variableFields", [string, string[]][]>;

export async function readFrozen(packed: string): Promise<KeptRevision> {
  const { digest, version, contract, releaseHash, spec } = parseJson(await unpack(packed)) as unknown as Frozen;
  return { id: digest, version, contract, releaseHash, spec, release: packed, variables: {} };
}

/** Rendered objects do not say which variable a value came from, but the config Secret does until that value changes. */
export async function withVariableNames(kept: KeptRevision, values: Variables): Promise<KeptRevision> {
  const { secrets } = parseJson(await unpack(kept.release)) as unknown as Frozen;
  // A shorter value may stand in a field by chance.
  const used = Object.fromEntries([...values].filter(([, value]) => value.length >= 8 && secrets.includes(value)));
  return kept.frozenValues ? kept : { ...kept, variables: used, frozenValues: used };
}

function thaw(kept: KeptRevision, frozen: Frozen, provider: Provider): RenderedRevision {
  const { id, version, contract, variables, frozenValues = {} } = kept;
  const secretFields = new Map(frozen.secretFields);
  const inJson = (value: string): string => printJson(value).slice(1, -1);
  const withValues = (text: string): string =>
    Object.entries(frozenValues).reduce(
      (all, [name, old]) => all.replaceAll(inJson(old), () => inJson(variables[name] ?? old)),
      text,
    );
  const objects = frozen.objects.map((object) => {
    const current = secretFields.has(objectKey(object)) ? asMap(parseJson(withValues(printJson(object)))) : object;
    // A Provider that was restored from a backup has another uid.
    const isOwned = mapsIn(metadataOf(object).ownerReferences).some((owner) => refersTo(owner, provider));
    return isOwned ? withOwner(current, provider) : current;
  });
  const [ref, variableFields] = [{ id, version, contract }, new Map(frozen.variableFields)];
  return { ...frozen, kept, ref, objects, secretFields, variableFields, digest: digestOf(version, objects) };
}

/** Hides the secrets of a revision, and the fields in which the live objects may still hold earlier ones. */
export function maskOf(
  revision: RenderedRevision,
  inventory: readonly InventoryEntry[],
  otherSecrets: readonly string[] = [],
): Mask {
  const mask = new Mask().addSecrets(otherSecrets);
  if (revision.source) mask.addSecretsOf(revision.source.mask);
  else mask.addSecrets(revision.secrets).addSecretsIn(revision.objects);
  for (const [key, fields] of revision.variableFields) mask.addVariableFields(key, fields);
  for (const entry of inventory) mask.addVariableFields(keyOf(entry), entry.secretFields);
  return mask;
}
