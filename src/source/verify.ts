import { parseReleaseSeries } from "../api/metadata.js";
import type { Provider, Release, Variables } from "../api/provider.js";
import { asMap, asText, mapsIn, type Json, type JsonMap } from "../manifest/json.js";
import { kindOf, nameOf, objectsInDocument } from "../manifest/object.js";
import { documentsOf } from "../manifest/yaml/read.js";
import { InputError } from "../util/errors.js";
import { finishInSlices, type Work } from "../util/work.js";
import { digestOf, hasDigest } from "./digest.js";
import { findLayer, layerTitles, parseReference } from "./oci-layout.js";
import { contentDigest, type LoadedRelease } from "./release.js";

/** The `@sha256:` in `spec.fetchConfig.oci`. */
export function ociPinOf(provider: Provider): string | undefined {
  return parseReference(provider.spec?.fetchConfig?.oci ?? "")?.digest;
}

/** Checks `spec.fetchConfig.digest` and, where the release carries its manifests, an OCI reference's digest. */
export function checkDigests(release: LoadedRelease, provider: Provider): void {
  const expected = provider.spec?.fetchConfig?.digest?.toLowerCase();
  if (expected && !hasDigest(release.components, expected)) {
    const actual = digestOf(release.components);
    throw new InputError(
      `the components file of ${release.version} has digest ${actual}, but spec.fetchConfig.digest is ${expected}`,
    );
  }
  const pin = ociPinOf(provider);
  if (!pin || !release.ociManifests) return;
  const layers = layersBelow(pin, release.ociManifests);
  const titles = layerTitles(provider, release.version);
  for (const file of ["metadata", "components"] as const) {
    const layer = findLayer(layers, titles[file]);
    if (!layer || !hasDigest(release[file], asText(layer.digest)))
      throw new InputError(`the ${file} file is not the one in the artifact ${pin}, which spec.fetchConfig.oci names`);
  }
}

/** The layers that a digest vouches for. A manifest counts only if it has a digest that is already vouched for. */
function layersBelow(pin: string, manifests: readonly string[]): JsonMap[] {
  const layers: JsonMap[] = [];
  const digests = new Set([pin]);
  for (const digest of digests) {
    const text = manifests.find((candidate) => hasDigest(candidate, digest));
    const manifest = asMap(JSON.parse(text ?? "{}") as Json);
    layers.push(...mapsIn(manifest.layers));
    for (const child of mapsIn(manifest.manifests)) digests.add(asText(child.digest));
  }
  return layers;
}

/** The digests of releases that have passed, so that a stored one is not parsed again at every resync. */
const parsed = new Set<string>();

/** `$$`, or a `${...}` with no other inside it. */
const INNERMOST_FORM = /\$\$|\$\{\s*(\w*)([^$}]*(?:\$(?!\{)[^$}]*)*)\}/g;
const DEEPEST_FORM = 8;

type StandIn = (name: string, rest: string) => string;

/**
 * Refuses a download that is cut short or is no release at all. The components are YAML only once their variables are
 * filled in, and a wrong variable is not the download's fault. So they pass if they parse with any of three fillings:
 * the values and defaults, a plain word, or nothing.
 */
export async function checkParses(release: Release, variables: Variables): Promise<void> {
  const { metadata, components } = release;
  const digest = contentDigest(release);
  if (parsed.has(digest)) return;
  parseReleaseSeries(metadata);
  if (!/["']?kind["']?\s*:/.test(components)) throw new InputError("the components file holds no Kubernetes object");
  const likelyValue: StandIn = (name, rest) => variables.get(name) || (/^:?[=-](.*)/s.exec(rest)?.[1] ?? "x");
  const standIns: StandIn[] = components.includes("${") ? [() => "x", likelyValue, () => ""] : [() => ""];
  let firstProblem: string | undefined;
  for (const standIn of standIns) {
    try {
      await finishInSlices(parseObjects(fill(components, standIn)));
      parsed.add(digest);
      return;
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      // Only the first attempt is quoted, because the second holds secret values.
      firstProblem ??= error.message;
    }
  }
  throw new InputError(`the components file is cut short or damaged: ${firstProblem}`);
}

function fill(components: string, standIn: StandIn): string {
  let text = components;
  for (let depth = 0; depth < DEEPEST_FORM && text.includes("${"); depth++) {
    // An escaped "$" becomes a letter, so that the next round does not take "$${" for a form.
    text = text.replace(INNERMOST_FORM, (form, name: string, rest: string) =>
      form === "$$" ? "S" : standIn(name, rest).replaceAll("$", "S"),
    );
  }
  if (text.lastIndexOf("${") > text.lastIndexOf("}")) throw new InputError("it ends inside a ${...}");
  return text;
}

function* parseObjects(text: string): Work<void> {
  for (const document of documentsOf(text)) {
    const partial = objectsInDocument(document, text).find((object) => !nameOf(object) || !object.apiVersion);
    if (partial) throw new InputError(`a ${kindOf(partial)} lacks its apiVersion or its name`);
    yield;
  }
}
