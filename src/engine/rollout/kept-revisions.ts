// The revisions that a rollout may need again. They hold secret values, so they are kept in a Secret beside the Provider.
import { promisify } from "node:util";
import { gzip } from "node:zlib";
import { GROUP, manifestLabel } from "../../api/kinds.js";
import type { Provider, ProviderStatus, Variables } from "../../api/provider.js";
import { asJson } from "../../api/provider.js";
import type { LiveStateCache } from "../../apply/live-state.js";
import { KubeClient, ONLY_IF_ABSENT } from "../../kube/client.js";
import { parseJson, printJson } from "../../manifest/json-text.js";
import { asMap, asText, equal, mapsIn, without, withSortedKeys, type JsonMap } from "../../manifest/json.js";
import {
  metadataOf,
  nameOf,
  refOf,
  resourceVersionOf,
  type KubeObject,
  type ObjectRef,
} from "../../manifest/object.js";
import { formatSelector } from "../../manifest/selector.js";
import { withOwner } from "../../render/ownership.js";
import { mapSeveral } from "../../util/concurrency.js";
import { shortHash } from "../../util/hash.js";
import { notesCopyOf, type NotesCopy } from "./evidence.js";
import type { Notes, RevisionRef } from "./notes.js";
import { readFrozen, unpack, withCurrentValues, type KeptRevision, type RenderedRevision } from "./revision.js";

const SECRET_TYPE = `${GROUP}/revision.v1`;
const PART_OF = `${GROUP}/part-of`;
const INDEX = "revisions";
/** In characters of base64. A larger value goes into Secrets of its own, which are written once and never change. */
const LONGEST_INLINE = 32_768;
const LONGEST_PART = 1_200_000;

/** In the index, `release` names the key of the Secret that holds it. */
type Index = NotesCopy & { revisions: KeptRevision[] };

function secretRefOf(provider: Provider, suffix = ""): ObjectRef {
  const name = `${manifestLabel(provider).slice(0, suffix ? 200 : 240)}-rollback${suffix}`;
  return { apiVersion: "v1", kind: "Secret", namespace: provider.metadata.namespace, name };
}

const partLabelOf = (provider: Provider): Record<string, string> => ({ [PART_OF]: shortHash(manifestLabel(provider)) });
const base64 = (text: string): string => Buffer.from(text).toString("base64");

async function listParts(client: KubeClient, provider: Provider): Promise<KubeObject[]> {
  const labelSelector = formatSelector({ matchLabels: partLabelOf(provider) });
  const options = { namespace: provider.metadata.namespace, labelSelector, metadataOnly: true };
  return (await client.list(secretRefOf(provider), options)).items;
}

export async function dropKept(client: KubeClient, provider: Provider): Promise<void> {
  const secret = await client.get(secretRefOf(provider));
  await mapSeveral(await listParts(client, provider), (part) => client.delete(part));
  if (secret?.type === SECRET_TYPE) await client.delete(secret);
}

/** Memory and the Secret, each of which mends the other. */
export class KeptRevisions {
  copy: NotesCopy = {};
  private readonly known = new Map<string, KeptRevision>();
  private readonly renders = new Map<string, RenderedRevision>();
  /** The Secrets as last seen, without their data. The first is the main one. */
  private secrets: KubeObject[] = [];
  /** Identifies what they hold, if that is whole. */
  private stored: string | undefined;

  constructor(private readonly liveState: LiveStateCache) {}

  /** Every secret value that a kept revision was given. */
  get values(): string[] {
    return [...this.known.values()].flatMap(({ variables }) => Object.values(variables).filter((one) => one !== null));
  }

  get refs(): RevisionRef[] {
    return [...this.known.values()].map(({ id, version, contract }) => ({ id, version, contract }));
  }

  get rendered(): RenderedRevision[] {
    return [...this.renders.values()];
  }

  get(id: string): KeptRevision | undefined {
    return this.known.get(id);
  }

  set(kept: KeptRevision): void {
    this.known.set(kept.id, kept);
  }

  /** The last render of a revision, if it had these values. */
  renderOf({ id, variables }: KeptRevision): RenderedRevision | undefined {
    const rendered = this.renders.get(id);
    return equal(rendered?.kept.variables, variables) ? rendered : undefined;
  }

  /** Holds a render. Its values count as the revision's own only where it has none yet, or once it is run. */
  remember(rendered: RenderedRevision, isRun = false): void {
    const { kept } = rendered;
    this.renders.set(kept.id, rendered);
    if (isRun || !this.known.has(kept.id)) this.known.set(kept.id, kept);
  }

  /** The Secrets to watch, so that one that is deleted is written again. */
  refsOf(provider: Provider): ObjectRef[] {
    return [secretRefOf(provider), ...this.secrets.slice(1).map(refOf)];
  }

  /** Reads the Secrets, unless nobody has touched them. What is damaged counts as absent. */
  async load(client: KubeClient, provider: Provider): Promise<void> {
    // After etcd is restored, the Secret has gone back in time with the status, and no watch may have said so yet.
    const isAhead = (this.copy.serial ?? 0) > (provider.status?.serial ?? 0);
    if (!isAhead && this.refsOf(provider).every((ref) => this.liveState.trusted(ref))) return;
    const secrets: KubeObject[] = [];
    const read = async (ref: ObjectRef): Promise<JsonMap> => {
      const secret = await client.get(ref);
      if (secret) secrets.push(without(secret, "data"));
      return secret?.type === SECRET_TYPE ? asMap(secret.data) : {};
    };
    const data = await read(secretRefOf(provider));
    const valueOf = async (key: string): Promise<string> => {
      const parts = Buffer.from(asText(data[`${key}.parts`]), "base64")
        .toString()
        .split(" ")
        .filter(Boolean);
      const texts = await mapSeveral(parts, async (part) => asText((await read(secretRefOf(provider, part))).part));
      return texts.includes("") ? "" : asText(data[key]) + texts.join("");
    };
    const { revisions = [], ...copy } = await readIndex(await valueOf(INDEX), asText(data.revision));
    const keys = [...new Set(revisions.map(({ release }) => release))];
    const releases = await mapSeveral(keys, valueOf);
    const whole = revisions.map((one) => ({ ...one, release: releases[keys.indexOf(one.release)] ?? "" }));
    for (const kept of whole) if (kept.release && !this.known.has(kept.id)) this.known.set(kept.id, kept);
    for (const secret of secrets) this.liveState.record(secret);
    const isOwned = secrets.every((one) => mapsIn(metadataOf(one).ownerReferences)[0]?.uid === provider.metadata.uid);
    const isWhole = isOwned && !data.revision && !releases.includes("");
    Object.assign(this, { copy, secrets, stored: isWhole ? fingerprintOf(copy, whole) : undefined });
  }

  /**
   * Makes the Secret hold the revisions that the `next` status names, with the current values. Those of the `recorded`
   * one stay until the next write. So does its serial, since only a status that went back in time may be behind.
   * `beforeWrite` is called only if there is something to write.
   */
  async save(
    client: KubeClient,
    provider: Provider,
    { next, recorded = {}, values }: { next: ProviderStatus; recorded?: ProviderStatus; values: Variables },
    beforeWrite: () => Promise<void>,
  ): Promise<void> {
    const [notes, earlier] = [next.rollout ?? {}, recorded.rollout ?? {}];
    const idsOf = ({ current, previous, superseded, good }: Notes): string[] =>
      [current, previous, superseded, good].flatMap((ref) => ref?.id ?? []);
    const needed = new Set([...idsOf(notes), ...idsOf(earlier)]);
    for (const [id, kept] of this.known)
      if (needed.has(id)) this.known.set(id, withCurrentValues(kept, values));
      else this.known.delete(id);
    for (const id of this.renders.keys())
      if (id !== notes.current?.id && id !== notes.previous?.id) this.renders.delete(id);

    const revisions = [...this.known.values()];
    if (this.stored === undefined) await this.load(client, provider);
    const copy = { ...notesCopyOf(next), serial: Math.max(recorded.serial ?? 0, this.copy.serial ?? 0) };
    const stored = this.stored?.split(" ") ?? [];
    const fingerprint = fingerprintOf(copy, revisions);
    if (fingerprint.split(" ").every((part) => stored.includes(part))) return;
    await beforeWrite();
    await this.write(client, provider, copy, revisions);
    Object.assign(this, { copy, stored: fingerprint });
  }

  private async write(
    client: KubeClient,
    provider: Provider,
    copy: NotesCopy,
    revisions: KeptRevision[],
  ): Promise<void> {
    const [main, ...oldParts] = this.secrets;
    if (main && main.type !== SECRET_TYPE)
      throw new Error(`Secret ${nameOf(main)} exists, and is not of type ${SECRET_TYPE}`);
    const wasWhole = this.stored !== undefined;
    const keyOf = ({ inputs, releaseHash, id }: KeptRevision): string => `release-${inputs ? releaseHash : id}`;
    const index = { ...copy, revisions: revisions.map((one) => ({ ...one, release: keyOf(one) })) };
    const packed = (await promisify(gzip)(printJson(index))).toString("base64");
    const data: JsonMap = {};
    const parts = new Map<string, string>();
    for (const [key, value] of [
      [INDEX, packed] as const,
      ...revisions.map((one) => [keyOf(one), one.release] as const),
    ]) {
      const length = value.length > LONGEST_INLINE ? Math.ceil(value.length / LONGEST_PART) : 0;
      const suffixes = Array.from({ length }, (_, at) => `-${shortHash(value)}-${at}`);
      suffixes.forEach((suffix, at) => parts.set(suffix, value.slice(at * LONGEST_PART, (at + 1) * LONGEST_PART)));
      Object.assign(data, length > 0 ? { [`${key}.parts`]: base64(suffixes.join(" ")) } : { [key]: value });
    }
    const put = async (
      { apiVersion, kind, ...identity }: ObjectRef,
      more: JsonMap,
      content: JsonMap,
    ): Promise<KubeObject> => {
      const secret = { apiVersion, kind, metadata: { ...identity, ...more }, type: SECRET_TYPE, data: content };
      const written = await client.apply(withOwner(secret, provider), { metadataOnly: true });
      this.liveState.record(written);
      return { ...written, type: SECRET_TYPE };
    };
    // Whatever comes of the writes, what was known of the Secrets no longer holds.
    this.stored = undefined;
    this.liveState.forget(secretRefOf(provider));
    const written = await mapSeveral([...parts], async ([suffix, part]) => {
      const ref = secretRefOf(provider, suffix);
      const present = wasWhole ? oldParts.find((one) => nameOf(one) === ref.name) : undefined;
      return present ?? put(ref, { labels: partLabelOf(provider) }, { part });
    });
    // With this precondition, a write that arrives late cannot put older revisions back.
    const resourceVersion = main ? resourceVersionOf(main) : ONLY_IF_ABSENT;
    this.secrets = [await put(secretRefOf(provider), { resourceVersion }, data), ...written];
    const isUnused = (part: KubeObject): boolean => !written.some((one) => nameOf(one) === nameOf(part));
    if (oldParts.some(isUnused))
      await mapSeveral((await listParts(client, provider)).filter(isUnused), (one) => client.delete(one));
  }
}

/** `frozen` is the one revision of format version 2, whose release is the value that holds it. */
async function readIndex(packed: string, frozen: string): Promise<Partial<Index>> {
  try {
    if (!frozen) return parseJson(await unpack(packed)) as unknown as Index;
    const kept = await readFrozen(frozen);
    const { id, version, contract } = kept;
    return { good: { id, version, contract }, revisions: [{ ...kept, release: "revision" }] };
  } catch {
    return {};
  }
}

/** One word for the copy, and one for each revision with its values. */
function fingerprintOf(copy: NotesCopy, revisions: readonly KeptRevision[]): string {
  const words = revisions.map(({ id, variables }) => shortHash(printJson([id, variables])));
  return [shortHash(printJson(withSortedKeys(asJson(copy)))), ...words].join(" ");
}
