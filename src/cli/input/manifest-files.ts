import { basename, dirname, resolve } from "node:path";
import { asList, asMap, asText, isMap, type Json, type JsonMap } from "../../manifest/json.js";
import { objectsInDocument, type KubeObject } from "../../manifest/object.js";
import { documentsOf, YamlError, type YamlDocument } from "../../manifest/yaml/read.js";
import { readFile, type TextFile } from "./files.js";
import { expandFolders } from "./folders.js";
import { note } from "../output/terminal.js";

/** A file that holds Kubernetes objects, or is meant to. */
export interface ManifestFile extends TextFile {
  documents: (YamlDocument & { objects: KubeObject[] })[];
  /** Why it could not be read. It then has no documents. */
  error?: YamlError;
}

interface ParsedFile extends TextFile {
  documents: YamlDocument[];
  error?: YamlError;
}

/** The keys of a kustomization that change nothing about the objects that it lists. */
const LISTING_KEYS = ["apiVersion", "kind", "metadata", "resources", "bases"];

/** Reads files and folders as a Git repository has them, and skips the files that hold no objects. */
export async function readManifestFiles(paths: readonly string[], recursive?: boolean): Promise<ManifestFile[]> {
  const files: ParsedFile[] = [];
  for (const { path, isNamed } of expandFolders(paths, recursive)) {
    const file = parse(await readFile(path));
    // Such as JSON with comments. A broken file that may hold an object is always reported.
    const isForeign = file.error && !isNamed && !/\b(?:kind|apiVersion)["']?\s*:/.test(file.text);
    if (!isForeign) files.push(file);
  }
  note(files.flatMap(adviceOnSkipped));
  const fragments = new Set(files.flatMap(patchFilesOf));
  return files
    .filter((file) => file.error ?? file.documents.some(({ value }) => isMeantAsObject(value)))
    .filter((file) => !kustomizationIn(file) && !fragments.has(resolve(file.name)))
    .map(withObjects);
}

function parse(file: TextFile): ParsedFile {
  try {
    return { ...file, documents: [...documentsOf(file.text)].filter(({ value }) => !isHelmPullLog(value)) };
  } catch (error) {
    if (error instanceof YamlError) return { ...file, documents: [], error };
    throw error;
  }
}

function withObjects(file: ParsedFile): ManifestFile {
  try {
    const documents = file.documents.map((one) => ({ ...one, objects: objectsInDocument(one, file.text) }));
    return { ...file, documents };
  } catch (error) {
    if (error instanceof YamlError) return { ...file, documents: [], error };
    throw error;
  }
}

/** An object that lacks its kind still counts, so that it is reported. Chart.yaml has only an apiVersion. */
function isMeantAsObject(value: Json): boolean {
  if (Array.isArray(value)) return value.some(isMeantAsObject);
  const keys = ["apiVersion", "kind", "metadata", "spec", "items"];
  return isMap(value) && keys.filter((key) => key in value).length >= 2;
}

/** For a chart in an OCI registry, some versions of `helm template` print these two lines ahead of the objects. */
function isHelmPullLog(value: Json): boolean {
  return isMap(value) && Object.keys(value).join() === "Pulled,Digest";
}

function kustomizationIn({ name, documents }: ParsedFile): JsonMap | undefined {
  const isKustomization = /^(?:kustomization\.ya?ml|Kustomization)$/.test(basename(name));
  const value = documents[0]?.value;
  return isKustomization && isMap(value) ? value : undefined;
}

/** A kustomize patch looks like an object, but is only a part of one. */
function patchFilesOf(file: ParsedFile): string[] {
  const { patches, patchesStrategicMerge } = kustomizationIn(file) ?? {};
  const paths = [...asList(patches).map((patch) => asMap(patch).path), ...asList(patchesStrategicMerge)].map(asText);
  return paths.filter(Boolean).map((path) => resolve(dirname(file.name), path));
}

/** Skipping these files may leave other objects than the cluster will get, so the user is told. */
function adviceOnSkipped(file: ParsedFile): string[] {
  const folder = dirname(file.name);
  const pipe = (command: string): string => `pipe \`${command} ${folder}\` into -f -`;
  if (basename(file.name) === "Chart.yaml")
    return [`${folder} is a Helm chart, and its templates are skipped; to check them, ${pipe("helm template")}`];
  const edits = Object.keys(kustomizationIn(file) ?? {}).filter((key) => !LISTING_KEYS.includes(key));
  if (edits.length === 0) return [];
  return [`${file.name} is skipped, with its ${edits.join(", ")}; to check the result, ${pipe("kustomize build")}`];
}
