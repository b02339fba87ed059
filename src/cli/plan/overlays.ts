// Finds the versions that a kustomization sets. An edit of the Provider's own file would not reach the cluster there.
import { existsSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { isProviderKind } from "../../api/kinds.js";
import { asList, asMap, asText, mapsIn, type Json, type JsonMap } from "../../manifest/json.js";
import { kindOf } from "../../manifest/object.js";
import { getAt } from "../../manifest/path.js";
import { readDocuments } from "../../manifest/yaml/read.js";
import { readTextFile } from "../../source/store/local-repository.js";
import { InputError, within } from "../../util/errors.js";
import { expandFolders } from "../input/folders.js";

const KUSTOMIZATION = /^(?:kustomization\.ya?ml|Kustomization)$/;

/** Throws, with the way to go about it, if a kustomization among the paths sets the version of a Provider. */
export function checkNoOverlay(paths: readonly string[], recursive: boolean | undefined): void {
  const advice = expandFolders(paths, recursive)
    .filter(({ path }) => KUSTOMIZATION.test(basename(path)))
    .flatMap(({ path }) => {
      const command = `kustomize build ${dirname(path)} | provider-operator plan -f -`;
      return [...new Set(filesThatSetVersions(path))].map((file) =>
        file === path
          ? `${path} sets spec.version, so put the new versions there; see them with: ${command}`
          : `the overlay ${file} sets spec.version, so the new versions belong there: ${command} --write --into ${file}`,
      );
    });
  if (advice.length > 0) throw new InputError(advice.join("\n"));
}

/** The patch files that hold a version in a Provider's shape, and the kustomization itself for any other way to set one. */
function filesThatSetVersions(path: string): string[] {
  const kustomization = asMap(documentsIn(path)[0]);
  const entries: JsonMap[] = [
    ...[kustomization.patches, kustomization.patchesJson6902].flatMap(mapsIn),
    ...asList(kustomization.patchesStrategicMerge)
      .map(asText)
      .map((text): JsonMap => (text.includes("\n") ? { patch: text } : { path: text })),
  ];
  const byPatch = entries.flatMap((entry) => {
    const file = entry.path ? join(dirname(path), asText(entry.path)) : undefined;
    const patches = file ? documentsIn(file) : within(path, () => readDocuments(asText(entry.patch)));
    if (patches.some((patch) => isProviderKind(kindOf(asMap(patch))) && getAt(patch, ["spec", "version"])))
      return [file ?? path];
    const operations = patches.flatMap(mapsIn);
    return mayBeProvider(entry.target) && operations.some((one) => one.path === "/spec/version") ? [path] : [];
  });
  const isReplaced = mapsIn(kustomization.replacements)
    .flatMap((one) => (one.path ? documentsIn(join(dirname(path), asText(one.path))).flat() : [one]))
    .flatMap((replacement) => mapsIn(asMap(replacement).targets))
    .some(({ select, fieldPaths }) => mayBeProvider(select) && asList(fieldPaths).includes("spec.version"));
  return isReplaced ? [...byPatch, path] : byPatch;
}

/** A target's kind is a pattern, and may be left out. */
function mayBeProvider(target: Json | undefined): boolean {
  return /^$|Provider/.test(asText(asMap(target).kind));
}

function documentsIn(path: string): Json[] {
  if (!existsSync(path)) return [];
  const text = readTextFile(path);
  return within(path, () => readDocuments(text));
}
