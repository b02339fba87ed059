import { KINDS } from "../../api/kinds.js";
import { InputError } from "../../util/errors.js";
import { asMap, asText, mapsIn, type JsonMap } from "../../manifest/json.js";
import { getAt } from "../../manifest/path.js";
import { listSome } from "../../util/text.js";
import { parseVersion } from "../../util/version.js";
import { fetchError, jsonOf, refusal, textOf, verifyDigest, type Reply } from "./http.js";
import { answerChallenge, CREDENTIAL_HINT } from "./oci-auth.js";
import type { Remote, RemoteContext } from "./remote.js";

const REFERENCE =
  /^(?:(?<scheme>oci|https?):\/\/)?(?<registry>(?:[\w.-]+|\[[\da-f:]+\])(?::\d+)?)\/(?<repository>[a-z0-9][a-z0-9._-]*(?:\/[a-z0-9][a-z0-9._-]*)*)(?::(?<tag>\w[\w.-]*))?(?:@(?<digest>\w+:[\da-f]+))?$/;
const MANIFEST_TYPES = [
  "application/vnd.oci.image.manifest.v1+json",
  "application/vnd.oci.image.index.v1+json",
  "application/vnd.docker.distribution.manifest.v2+json",
  "application/vnd.docker.distribution.manifest.list.v2+json",
].join(", ");
const MOST_MANIFESTS = 64;

const titleOf = (layer: JsonMap): string => asText(getAt(layer, ["annotations", "org.opencontainers.image.title"]));

/** An OCI artifact whose layers are the release's files, named by their titles. */
export class OciArtifact implements Remote {
  readonly pinned: string | undefined;
  private readonly root: string;
  private readonly repository: string;
  private readonly reference: string | undefined;
  private authorization: string | undefined;

  constructor(
    private readonly address: string,
    private readonly context: RemoteContext,
  ) {
    const { scheme, registry, repository, tag, digest } = REFERENCE.exec(address)?.groups ?? {};
    if (!registry || !repository) {
      throw new InputError("spec.fetchConfig.oci must be registry/repository, with an optional :tag or @sha256:digest");
    }
    this.root = `${scheme === "http" ? "http" : "https"}://${registry === "docker.io" ? "registry-1.docker.io" : registry}/v2/${repository}`;
    this.repository = repository;
    this.reference = digest ?? tag;
    this.pinned = tag && parseVersion(tag) && tag;
  }

  readonly download: Remote["download"] = async (version) => {
    // A tag cannot hold "+"; Helm and Flux write it as "_".
    const layers = await this.layersOf(this.reference ?? version.replace("+", "_"));
    const { type } = KINDS[this.context.provider.kind];
    const prefix = `${type}-${this.context.provider.metadata.name}-${version}`;
    return {
      version,
      metadata: await this.file(layers, [`${prefix}-metadata.yaml`, "metadata.yaml"]),
      components: await this.file(layers, [`${prefix}-components.yaml`, `${type}-components.yaml`, "components.yaml"]),
    };
  };

  readonly listVersions = async (): Promise<string[]> => {
    const { tags } = asMap(jsonOf(await this.get("tags/list?n=1000")));
    return Array.isArray(tags) ? tags.map(asText).filter(parseVersion) : [];
  };

  private async layersOf(first: string): Promise<JsonMap[]> {
    const layers: JsonMap[] = [];
    const references = new Set([first]);
    for (const reference of references) {
      if (references.size > MOST_MANIFESTS)
        throw fetchError(`${this.address} has more than ${MOST_MANIFESTS} manifests`);
      const reply = await this.get(`manifests/${encodeURIComponent(reference).replace("%3A", ":")}`, MANIFEST_TYPES);
      const manifest = asMap(jsonOf(reply));
      const digest = reference.includes(":") ? reference : reply.headers.get("docker-content-digest");
      if (digest) verifyDigest(reply, digest);
      layers.push(...mapsIn(manifest.layers));
      for (const child of mapsIn(manifest.manifests)) references.add(asText(child.digest));
    }
    return layers;
  }

  private async file(layers: JsonMap[], titles: string[]): Promise<string> {
    const [layer] = titles.flatMap((title) =>
      layers.filter((candidate) => titleOf(candidate) === title && candidate.size !== 0),
    );
    if (!layer) {
      throw fetchError(
        `${this.address} has no file ${titles.join(" or ")}; it has ${listSome(layers.map(titleOf).filter(Boolean)) || "no titled layer"}`,
      );
    }
    const digest = asText(layer.digest);
    if (!/^\w+:[\da-f]+$/.test(digest))
      throw fetchError(`${this.address}: layer ${titleOf(layer)} has a malformed digest`);
    const reply = await this.get(`blobs/${digest}`);
    verifyDigest(reply, digest);
    return textOf(reply);
  }

  private async get(path: string, accept?: string): Promise<Reply> {
    const send = (): Promise<Reply> =>
      this.context.http.request(new URL(`${this.root}/${path}`), { accept, authorization: this.authorization });
    let reply = await send();
    // A challenge from a host that the registry redirected to is not the registry's, and gets no credentials.
    if (reply.status === 401 && !reply.fromAnotherHost) {
      this.authorization = await answerChallenge(reply, this.repository, this.context);
      reply = await send();
    }
    if (reply.status !== 200) throw refusal(reply, [401, 403].includes(reply.status) ? CREDENTIAL_HINT : "");
    return reply;
  }
}
