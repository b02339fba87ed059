import { isCertManager } from "../api/kinds.js";
import { parseReleaseSeries } from "../api/metadata.js";
import type { Provider, Release, Variables } from "../api/provider.js";
import { asMap, asText, mapsIn, type Json, type JsonMap } from "../manifest/json.js";
import { Budget } from "../manifest/budget.js";
import { COMMAND_LIMITS, fileTooLarge, MAX_DEPTH, tooDeep } from "../manifest/limits.js";
import { kindOf, nameOf, objectsInDocument } from "../manifest/object.js";
import { documentsOf } from "../manifest/yaml/read.js";
import { LimitError, InputError } from "../util/errors.js";
import { finishInSlices, type Work } from "../util/work.js";
import { digestOf, hasDigest } from "./digest.js";
import { findLayer, layerTitles, parseReference } from "./oci-layout.js";
import { contentDigest, filesOf, tooLarge, type LoadedRelease } from "./release.js";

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
  for (const file of filesOf(provider)) {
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

/** It is stored as it is, in a ConfigMap. */
const MOST_METADATA_BYTES = 2 ** 20;

/** The digests of releases that have passed, so that a stored one is not parsed again at every resync. */
const parsed = new Set<string>();

/** Gives the text that replaces a `${...}`, from what stands between its braces. */
type StandIn = (form: string) => string;

/**
 * Refuses a download that is cut short or is no release at all. The components are YAML only once their variables are
 * filled in, and a wrong variable is not the download's fault. So they pass if they parse with any of three fillings:
 * the values and defaults, a plain word, or nothing.
 */
export async function checkParses(
  release: Release,
  provider: Provider,
  variables: Variables,
  limits = COMMAND_LIMITS,
): Promise<void> {
  const { metadata, components } = release;
  const digest = contentDigest(release);
  if (metadata.length > MOST_METADATA_BYTES) throw new InputError(`metadata.yaml is ${tooLarge(MOST_METADATA_BYTES)}`);
  if (!isCertManager(provider)) parseReleaseSeries(metadata);
  if (parsed.has(digest)) return;
  if (!/["']?kind["']?\s*:/.test(components)) throw new InputError("the components file holds no Kubernetes object");
  const likelyValue: StandIn = (form) => {
    const [, name = "", fallback = "x"] = /^\s*(\w*)(?::?[=-](.*))?/s.exec(form) ?? [];
    return variables.get(name) || fallback;
  };
  const standIns: StandIn[] = components.includes("${") ? [() => "x", likelyValue, () => ""] : [() => ""];
  let firstProblem: string | undefined;
  for (const standIn of standIns) {
    try {
      await finishInSlices(parseObjects(fill(components, standIn, limits.bytes), new Budget(limits)));
      parsed.add(digest);
      return;
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      if (error instanceof LimitError) throw new InputError(`the components file: ${error.message}`);
      // Only the first attempt is quoted, because the second holds secret values.
      firstProblem ??= error.message;
    }
  }
  throw new InputError(`the components file is cut short or damaged: ${firstProblem}`);
}

function fill(components: string, standIn: StandIn, maxBytes: number): string {
  // Forms nest. This holds the text before each one that is still open.
  const outer: string[] = [];
  let [text, at] = ["", 0];
  for (const { 0: token, index } of components.matchAll(/\$\$|\$\{|\}/g)) {
    if (token === "}" && outer.length === 0) continue;
    text += components.slice(at, index);
    at = index + token.length;
    if (token === "$$") text += "$";
    else if (token === "}") text = (outer.pop() ?? "") + standIn(text);
    else {
      outer.push(text);
      text = "";
    }
    if (outer.length > MAX_DEPTH) throw tooDeep();
    if (text.length > maxBytes) throw fileTooLarge("with its variables filled in", maxBytes);
  }
  if (outer.length > 0) throw new InputError("it ends inside a ${...}");
  return text + components.slice(at);
}

function* parseObjects(text: string, budget: Budget): Work<void> {
  for (const document of documentsOf(text, budget)) {
    const partial = objectsInDocument(document, text).find((object) => !nameOf(object) || !object.apiVersion);
    if (partial) throw new InputError(`a ${kindOf(partial)} lacks its apiVersion or its name`);
    yield;
  }
}
