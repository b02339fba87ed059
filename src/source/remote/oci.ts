import { isCertManager } from "../../api/kinds.js";
import { asMap, asText, mapsIn, type JsonMap } from "../../manifest/json.js";
import { InputError } from "../../util/errors.js";
import { listSome } from "../../util/text.js";
import {
  findLayer,
  layerTitles,
  parseReference,
  tagOf,
  titleOf,
  versionOfTag,
  type OciReference,
} from "../oci-layout.js";
import { MANIFEST_TYPES, Registry } from "./registry.js";
import { allPages, type Remote, type RemoteContext } from "./remote.js";
import { fetchError, headerOf, jsonOf, textOf, verifyDigest } from "./reply.js";

const CREDENTIAL_HINT = "check OCI_USERNAME and OCI_PASSWORD, or OCI_ACCESS_TOKEN, in the configSecret";
const MOST_MANIFESTS = 64;

/** An OCI artifact whose layers are the release's files, named by their titles. */
export class OciArtifact implements Remote {
  readonly pinned: string | undefined;
  private readonly reference: OciReference;
  private readonly registry: Registry;

  constructor(
    private readonly address: string,
    private readonly context: RemoteContext,
  ) {
    const reference = parseReference(address);
    if (!reference)
      throw new InputError("spec.fetchConfig.oci must be registry/repository, with an optional :tag or @sha256:digest");
    this.reference = reference;
    this.registry = new Registry(reference, { ...context, actions: "pull", credentialHint: CREDENTIAL_HINT });
    this.pinned = versionOfTag(reference.tag);
  }

  readonly download: Remote["download"] = async (version) => {
    const { digest, tag } = this.reference;
    const { layers, manifests } = await this.readManifests(digest ?? tag ?? tagOf(version));
    const titles = layerTitles(this.context.provider, version);
    return {
      version,
      metadata: isCertManager(this.context.provider) ? "" : await this.file(layers, titles.metadata),
      components: await this.file(layers, titles.components),
      ...(digest && { ociManifests: manifests }),
    };
  };

  readonly listVersions = async (): Promise<string[]> => {
    const versions: string[] = [];
    for await (const page of allPages((next) => this.registry.request(next ?? "tags/list?n=1000"))) {
      const { tags } = asMap(jsonOf(page));
      if (Array.isArray(tags)) versions.push(...tags.flatMap((tag) => versionOfTag(asText(tag)) ?? []));
    }
    return versions;
  };

  /** Reads one manifest and, if it is an index, all below it. */
  private async readManifests(first: string): Promise<{ layers: JsonMap[]; manifests: string[] }> {
    const layers: JsonMap[] = [];
    const manifests: string[] = [];
    const references = new Set([first]);
    for (const reference of references) {
      if (references.size > MOST_MANIFESTS)
        throw fetchError(`${this.address} has more than ${MOST_MANIFESTS} manifests`);
      const path = `manifests/${encodeURIComponent(reference).replace("%3A", ":")}`;
      const reply = await this.registry.request(path, { accept: MANIFEST_TYPES });
      const manifest = asMap(jsonOf(reply));
      const digest = reference.includes(":") ? reference : headerOf(reply, "docker-content-digest");
      if (digest) verifyDigest(reply, digest);
      manifests.push(textOf(reply));
      layers.push(...mapsIn(manifest.layers));
      for (const child of mapsIn(manifest.manifests)) references.add(asText(child.digest));
    }
    return { layers, manifests };
  }

  private async file(layers: JsonMap[], titles: string[]): Promise<string> {
    const layer = findLayer(layers, titles);
    if (!layer) {
      const found = listSome(layers.map(titleOf).filter(Boolean)) || "no titled layer";
      throw fetchError(`${this.address} has no file ${titles.join(" or ")}; it has ${found}`);
    }
    const digest = asText(layer.digest);
    if (!/^\w+:[\da-f]+$/.test(digest))
      throw fetchError(`${this.address}: layer ${titleOf(layer)} has a malformed digest`);
    const reply = await this.registry.request(`blobs/${digest}`);
    verifyDigest(reply, digest);
    return textOf(reply);
  }
}
