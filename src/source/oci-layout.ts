// How a release lies in an OCI artifact, for those who download, verify and publish one.
import { CERT_MANAGER, isCertManager, KINDS } from "../api/kinds.js";
import type { Provider } from "../api/provider.js";
import { asText, type JsonMap } from "../manifest/json.js";
import { getAt } from "../manifest/path.js";
import { parseVersion } from "../util/version.js";

export interface OciReference {
  isPlainHttp: boolean;
  registry: string;
  repository: string;
  tag?: string;
  digest?: string;
}

export const TITLE = "org.opencontainers.image.title";

const REFERENCE =
  /^(?:(?<scheme>oci|https?):\/\/)?(?<registry>(?:[\w.-]+|\[[\da-f:]+\])(?::\d+)?)\/(?<repository>[a-z0-9][a-z0-9._-]*(?:\/[a-z0-9][a-z0-9._-]*)*)(?::(?<tag>\w[\w.-]*))?(?:@(?<digest>\w+:[\da-f]+))?$/;

export function parseReference(text: string): OciReference | undefined {
  const { scheme, registry, repository, tag, digest } = REFERENCE.exec(text)?.groups ?? {};
  if (!registry || !repository || !URL.canParse(`https://${registry}`)) return undefined;
  return { isPlainHttp: scheme === "http", registry, repository, tag, digest };
}

/** A tag cannot hold "+"; Helm and Flux write it as "_". */
export const tagOf = (version: string): string => version.replace("+", "_");

/** The version that a tag stands for, if any. */
export function versionOfTag(tag = ""): string | undefined {
  const version = tag.replace("_", "+");
  return parseVersion(version) && version;
}

export const titleOf = (layer: JsonMap): string => asText(getAt(layer, ["annotations", TITLE]));

/** The titles that each file of a release may have, the most specific first. */
export function layerTitles(
  { kind, metadata }: Provider,
  version: string,
): Record<"metadata" | "components", string[]> {
  const { type } = KINDS[kind];
  const ownName = isCertManager({ kind, metadata }) ? [`${CERT_MANAGER}.yaml`] : [];
  const prefix = `${type}-${metadata.name}-${version}`;
  return {
    metadata: [`${prefix}-metadata.yaml`, "metadata.yaml"],
    components: [`${prefix}-components.yaml`, ...ownName, `${type}-components.yaml`, "components.yaml"],
  };
}

/** The first layer that has one of the titles and is not empty. */
export function findLayer(layers: readonly JsonMap[], titles: readonly string[]): JsonMap | undefined {
  return titles.flatMap((title) => layers.filter((layer) => titleOf(layer) === title && layer.size !== 0))[0];
}
